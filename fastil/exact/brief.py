"""Passes so brief that one kernel call takes less time than choosing a route."""

from typing import NamedTuple

import numpy as np

from fastil.kernels.brief import brief_survey, brief_value
from fastil.kernels.buffers import NO_ROWS, Floats
from fastil.kernels.layout import Layout
from fastil.kernels.rule import Rule
from fastil.kernels.stacks import Stack
from fastil.model.mdp import MDP

# The most entries and pairs, over all steps.
BRIEF_WORK = 100_000
# Going forward, each counts twice, and a step waits for the one before as long as for this many.
_STEP_ITEMS = 200


class Visits(NamedTuple):
    counts: Floats  # The table Σ_t d_t(s) π_t(a|s).
    distributions: Floats  # Unpadded or padded, as asked; empty if not.
    value: float


def is_brief(mdp: MDP) -> bool:
    return not mdp.dynamics_vary and mdp.horizon * mdp.prepared.items <= BRIEF_WORK


def back(mdp: MDP, rule: Rule, values: Floats = NO_ROWS) -> float:
    """J on a brief model. Any `(T+1, S)` `values` are filled."""
    prepared = mdp.prepared
    layout = prepared.dynamics[0].transitions.direct_backups
    model = prepared.costs, mdp.discount, mdp.horizon, prepared.final, prepared.start, prepared.sign
    return brief_value(type(layout))(layout, rule, *model, values)


def flows_of(mdp: MDP) -> Layout | Stack | None:
    """What `forth` needs to collect the flows of every step, if one layout does."""
    (moving, _, _), *others = mdp.prepared.sweeps(0, mdp.horizon)
    matrix = None if others else moving.action_flows.matrix
    return matrix if isinstance(matrix, Layout | Stack) else None


def forth(flows: Layout | Stack, mdp: MDP, under: Rule, tallied: Rule, width: int = 0) -> Visits:
    """Follow `under`, and count the `tallied` rule's actions. Rows of a `width` are kept."""
    prepared = mdp.prepared
    counts = np.empty(prepared.costs.shape[1:])
    rows = np.empty((mdp.horizon, width)) if width else NO_ROWS
    model = prepared.costs, mdp.discount, mdp.horizon, prepared.final, prepared.start
    cost = brief_survey(type(flows))(flows, under, tallied, *model, counts, rows)
    return Visits(counts, rows, prepared.sign * cost + 0.0)


def visits(mdp: MDP, rule: Rule, width: int = 0) -> Visits | None:
    """A rule's own, if the pass is brief."""
    work = 2 * mdp.horizon * (mdp.prepared.items + _STEP_ITEMS)
    flows = flows_of(mdp) if work <= BRIEF_WORK else None
    return flows and forth(flows, mdp, rule, rule, width)
