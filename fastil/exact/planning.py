"""Optimal and soft-optimal policies, by backward induction."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastil.exact import stand_ins
from fastil.exact.descent import Descent
from fastil.exact.passes import block_steps
from fastil.exact.pruning import stages
from fastil.exact.settling import PLANNING_TOLERANCE
from fastil.kernels.backups import best_backup, soft_backup
from fastil.kernels.buffers import NO_ROWS, Bytes, Floats, empty
from fastil.kernels.forms import backup_work
from fastil.kernels.pages import paged
from fastil.kernels.rule import Rule
from fastil.kernels.shortlists import Shortlist
from fastil.model import inputs, rules
from fastil.model.mdp import MDP
from fastil.model.policy import Policy, of_rule, of_tables
from fastil.support.memory import ensure_room

# For the exponential and the probability of each pair.
_SOFT_WORK = 12


@dataclass(frozen=True, eq=False)
class Solution:
    """A time-varying `policy`, its `value`, and its `(T+1, S)` `values` if they were kept."""

    policy: Policy
    value: float
    values: Floats | None

    def __repr__(self) -> str:
        return f"Solution(value={self.value:.10g}, policy={self.policy!r})"


def _take(
    descent: Descent,
    history: Floats,
    actions: Bytes,
    costs: Floats,
    shortlist: Shortlist | None,
    steps: int,
) -> None:
    rows = history[descent.step - steps : descent.step]
    descent.back_up(best_backup, costs, steps, rows, actions, instead=shortlist)


def _coast(
    descent: Descent, take: Callable[[int], None], rate: float, history: Floats, actions: Bytes
) -> None:
    """Finish from values that have settled.

    Ties widen as values grow. If that has changed no choice at the start, it has changed none.
    """
    left, settled = descent.step, descent.vector.copy()
    descent.coast(left - 1, rate, history)
    take(1)
    if np.array_equal(actions[0], actions[left]):
        # In blocks, between which Ctrl-C is heard.
        length = block_steps(actions.shape[1])
        for first in range(1, left, length):
            actions[first : min(left, first + length)] = actions[0]
    else:
        descent.step, descent.vector[:] = left, settled
        take(left)


def _plan(descent: Descent, history: Floats) -> Rule:
    mdp = descent.mdp
    kind, shape = rules.action_type(mdp.n_actions), (mdp.horizon, len(descent.vector))
    ensure_room(shape, "solve's policy", "Use a shorter horizon.", np.dtype(kind).itemsize)
    rule = rules.of_actions(empty(*shape, dtype=kind))
    actions = rule.actions[0]
    for steps, costs, shortlist in stages(descent):
        take = partial(_take, descent, history, actions, costs, shortlist)
        if steps < descent.step or mdp.dynamics_vary or mdp.payoff_varies:
            take(steps)
        else:
            work = backup_work(shortlist or mdp.prepared.dynamics[0].transitions.backups)
            left, rate = descent.settle(take, steps, work, mdp.horizon - steps, PLANNING_TOLERANCE)
            if left:
                _coast(descent, take, rate, history, actions)
    return rule


def _plan_softly(mdp: MDP, descent: Descent, history: Floats, temperature: float) -> Policy:
    prepared = mdp.prepared
    shape = mdp.horizon, *prepared.costs.shape[1:]
    ensure_room(shape, "solve's soft policy", "At temperature 0 the policy is far smaller.")
    tables = paged(empty(*shape))
    arguments = prepared.barred_costs, mdp.horizon, history, temperature, tables
    descent.back_up(soft_backup, *arguments, extra_work=_SOFT_WORK * tables[0].size)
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
        values = paged(empty(mdp.horizon + 1, mdp.n_states))
    stand_in = None if temperature else stand_ins.for_every_state(mdp)
    descent = Descent(stand_in.mdp if stand_in else mdp)
    if temperature:
        policy = _plan_softly(mdp, descent, values[1:], temperature)
    else:
        policy = of_rule(mdp, _plan(descent, values[1:]))
    if keep_values:
        descent.write_values(values[0])
    if stand_in:
        size = len(descent.vector)
        stand_in.restored(rules.actions_of(policy.rule, size), size)
        values = stand_in.restored(values, mdp.n_states) if keep_values else values
    return Solution(policy, descent.value(), values if keep_values else None)
