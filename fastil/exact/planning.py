"""Optimal and soft-optimal policies, by backward induction."""

import math
from dataclasses import dataclass

import numpy as np

from fastil.exact.passes import Descent
from fastil.exact.pruning import stages
from fastil.kernels.backups import best_backup, soft_backup
from fastil.kernels.buffers import NO_ROWS, Floats, empty
from fastil.model import inputs, rules
from fastil.model.mdp import MDP
from fastil.model.policy import Policy, of_rule, of_tables
from fastil.support.memory import ensure_room


@dataclass(frozen=True, eq=False)
class Solution:
    """A time-varying `policy`, its `value`, and its `(T+1, S)` `values` if they were kept."""

    policy: Policy
    value: float
    values: Floats | None

    def __repr__(self) -> str:
        return f"Solution(value={self.value:.10g}, policy={self.policy!r})"


def _plan(mdp: MDP, descent: Descent, history: Floats) -> Policy:
    kind, shape = rules.action_type(mdp.n_actions), (mdp.horizon, len(descent.vector))
    ensure_room(shape, "solve's policy", "Use a shorter horizon.", np.dtype(kind).itemsize)
    rule = rules.of_actions(empty(*shape, dtype=kind))
    for steps, costs, shortlist in stages(descent):
        rows = history[descent.step - steps : descent.step]
        descent.back_up(best_backup, costs, steps, rows, rule.actions[0], instead=shortlist)
    return of_rule(mdp, rule)


def _plan_softly(mdp: MDP, descent: Descent, history: Floats, temperature: float) -> Policy:
    prepared = mdp.prepared
    shape = mdp.horizon, *prepared.costs.shape[1:]
    ensure_room(shape, "solve's soft policy", "At temperature 0 the policy is far smaller.")
    tables = empty(*shape)
    descent.back_up(soft_backup, prepared.barred_costs, mdp.horizon, history, temperature, tables)
    return of_tables(mdp, tables, is_stationary=False)


def solve(mdp: MDP, temperature: float = 0, keep_values: bool = True) -> Solution:
    """The optimal policy. Actions within a relative 1e-12 of the best tie, and the lowest wins.

    At a `temperature` τ above 0, V = −τ log Σ exp(−Q/τ) and π ∝ exp(−Q/τ), for costs. The values
    then include the entropy term.
    """
    inputs.expect(mdp, MDP, "mdp")
    hottest = 1e300 / (mdp.horizon * math.log(mdp.n_actions + 1))
    temperature = inputs.as_number(temperature, "temperature", 0, hottest)
    values = NO_ROWS
    if keep_values:
        ensure_room((mdp.horizon + 1, mdp.n_states), "solve's values", "Pass keep_values=False.")
        values = empty(mdp.horizon + 1, mdp.n_states)
    descent = Descent(mdp)
    if temperature:
        policy = _plan_softly(mdp, descent, values[1:], temperature)
    else:
        policy = _plan(mdp, descent, values[1:])
    if keep_values:
        values[0] = descent.user_values()
    return Solution(policy, descent.value(), values if keep_values else None)
