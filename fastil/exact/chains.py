"""Collapsing a policy into an S × S chain, which is cheaper to follow than its actions are.

A stationary policy has one chain. An optimal one often settles, far enough from the horizon, or
changes in so few states at each step that its chain can be patched. Near the steps where it has
settled, most states already take their settled actions, and the others take detours.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastil.exact.dense import dense_chain, dense_steps
from fastil.kernels.buffers import NO_ROWS, WIDTH
from fastil.kernels.bundles import TOGETHER
from fastil.kernels.collapsing import full_chain
from fastil.kernels.dense import Dense
from fastil.kernels.detours import Detours, count_detours
from fastil.kernels.forms import backup_work
from fastil.kernels.layout import work_of
from fastil.kernels.patching import Patches, share_changed
from fastil.kernels.picking import Picks, picking_pays, picking_work
from fastil.kernels.rule import Rule, steady_steps, varies_by_bytes
from fastil.kernels.staging import Staged
from fastil.kernels.sweeps import Matrix
from fastil.kernels.thinning import chain_work, thin_chain, thinning_pays
from fastil.kernels.transitions import Afterstates, Transitions
from fastil.model import rules
from fastil.model.mdp import MDP

# Below these, collapsing costs more than it saves.
CHAIN_STEPS = 8
CHAIN_WORK = 20_000
# The least that a full chain costs to make, for each entry and pair.
_MAKING_WORK = 2
# What a second stage adds to a step.
STAGE_WORK, _STAGE_WORK_PER_STATE = 5_000, 8
# A chain of chosen actions can pay sooner.
THIN_STEPS = 4
# Patching pays while fewer than this share of the states change at a step.
PATCHED_SHARE = 0.05
# A rest from patching pays with this many times the work that a chain needs.
_RESTING_FACTOR = 100
# Moves are so quick that beyond a core's cache it needs smaller shares.
MOVED_STATES = 40_000
MOVED_SHARES = {"backward": 0.012, "forward": 0.025}
# Detours pay while no more than this share of the states take one.
DETOUR_SHARE = 0.3
# Doubling pays from this many steps, if they are this share of all.
DOUBLED_STEPS = 64
DOUBLED_SHARE = 0.8
# Up to this many states times steps, jumping is quicker than a chain, even one that settles.
JUMPED_ITEMS = 1 << 18


class Chain(NamedTuple):
    """The layout of a rule at `step`, which serves from `begin` until `end`.

    With `Patches`, it changes as it is followed, and serves for one pass.
    """

    begin: int
    end: int
    step: int
    layout: Matrix | Staged | Dense
    changes: Patches | Detours | None = None


class Leap(NamedTuple):
    """Steps with no chance in them, which are all like `begin`, and are doubled."""

    begin: int
    end: int
    picks: Picks


Stretch = Chain | Leap


def picks_of(mdp: MDP, transitions: Transitions, rule: Rule) -> Picks:
    return Picks(transitions.rows, mdp.prepared.costs, rule.actions[0])


def _unpatched_work(transitions: Transitions, rule: Rule, forward: bool) -> float:
    """That of a step that need not read every entry, if there is one."""
    work = backup_work(transitions.backups) if transitions.afterstates else math.inf
    # Going forward, picked rows have one thread.
    return min(work, (1 + forward) * picking_work(transitions)) if rules.is_chosen(rule) else work


def _patching_pays(transitions: Transitions, rule: Rule, forward: bool, steps: int) -> bool:
    is_large = transitions.n_states >= MOVED_STATES
    is_quick = is_large and transitions.n_actions <= TOGETHER and transitions.moves is not None
    most = MOVED_SHARES["forward" if forward else "backward"] if is_quick else PATCHED_SHARE
    if share_changed(rule) >= most:
        return False
    # The chain has every action's links, and must be made. The first test may spare the pattern.
    budget = _unpatched_work(transitions, rule, forward) - len(transitions.successors) // steps
    links = len(transitions.departures[1])
    is_beaten = budget < links or budget < work_of(transitions.pattern(forward).layout)
    return not (is_beaten and (transitions.afterstates or picking_pays(transitions, forward)))


def _patched(mdp: MDP, rule: Rule, transitions: Transitions, forward: bool, first: int) -> Chain:
    step = max(0, first - 1) if forward else mdp.horizon - 1
    table_weight, weight = rule.weights[0].tolist()
    fixed = table_weight * rule.tables[rule.table_of_step[0]] if table_weight else NO_ROWS
    entries = transitions.starts, transitions.probabilities, transitions.pattern(forward).places
    patches = Patches(*entries, mdp.prepared.costs[0], fixed, rule.actions[0], weight)
    return Chain(first, mdp.horizon, step, full_chain(transitions, rule, step, forward), patches)


def _with_a_rest(patched: Chain, begin: int, end: int, forward: bool) -> list[Chain]:
    """No patches while the rule is steady, from `begin` until `end`, so that steps can settle.

    The first of them to be taken may still need its own.
    """
    if not begin <= patched.step < end:
        begin, end = (begin + 1, end) if forward else (begin, end - 1)
    rest = patched._replace(begin=begin, end=end, changes=None)
    return [patched._replace(end=begin), rest, patched._replace(begin=end)]


def _with_detours(mdp: MDP, rule: Rule, transitions: Transitions, steady: Chain) -> list[Chain]:
    """A thin chain, and the same with detours for the steps before and after it that are near."""
    begin, end, step, _, _ = steady
    actions, most = rule.actions[0], int(DETOUR_SHARE * mdp.n_states)
    first = begin - count_detours(actions, step, begin - 1, -1, most)
    last = end + count_detours(actions, step, end, mdp.horizon, most)
    picks = picks_of(mdp, transitions, rule)
    near = steady._replace(changes=Detours(picks, step, np.empty(transitions.size)))
    return [near._replace(begin=first, end=begin), steady, near._replace(begin=end, end=last)]


def _afterstates_for(transitions: Transitions, steps: int) -> Afterstates | None:
    """Those that a chain of so many steps should go through. Few links are quicker in one stage."""
    if not (after := transitions.afterstates):
        return None
    work = chain_work(transitions, after) + STAGE_WORK + _STAGE_WORK_PER_STATE * transitions.size
    saved = _MAKING_WORK * len(transitions.successors) // steps
    return after if work - saved < len(transitions.departures[1]) else None


def _thin(
    mdp: MDP, rule: Rule, begin: int, end: int, forward: bool, after: Afterstates | None
) -> list[Chain]:
    """The chains for a rule that is steady from `begin` until `end`, if it is deterministic."""
    transitions = mdp.prepared.dynamics[0].transitions
    can_compare = rules.is_chosen(rule) and varies_by_bytes(rule, transitions.size)
    pays = thinning_pays(transitions, mdp.prepared.entries_per_policy, end - begin, forward, after)
    has_detours = pays and can_compare and end - begin < mdp.horizon
    # Detours cannot be taken in two stages.
    after = None if has_detours else after
    if not (thinning_pays(after.choices, mdp.n_states, end - begin, forward) if after else pays):
        return []
    moment = rules.at_step(rule, begin, mdp.n_actions, transitions.size)
    actions = rules.certain_actions(moment, mdp.n_states, 1, mdp.n_actions)
    if actions is None:
        return []
    thin = thin_chain(after.choices if after else transitions, actions[0], forward)
    steady = Chain(begin, end, begin, after.around(thin, forward) if after else thin)
    return _with_detours(mdp, rule, transitions, steady) if has_detours else [steady]


def doubling_pays(mdp: MDP, rule: Rule, steps: int, forward: bool) -> bool:
    if not rules.is_chosen(rule) or steps < max(DOUBLED_STEPS, DOUBLED_SHARE * mdp.horizon):
        return False
    # Backward, one vector of costs must serve, and no power of the discount may underflow.
    suits = forward or (not mdp.payoff_varies and mdp.discount**steps > 1e-300)
    return suits and mdp.prepared.dynamics[0].transitions.is_certain


def jumps_of(mdp: MDP, rule: Rule, forward: bool) -> Picks | None:
    """What `kernels.jumps` needs, if it is the quickest way to list every step."""
    if not (rules.is_chosen(rule) and rules.is_constant(rule)) or mdp.dynamics_vary:
        return None
    if mdp.n_states < WIDTH or mdp.n_states * mdp.horizon > JUMPED_ITEMS:
        return None
    transitions = mdp.prepared.dynamics[0].transitions
    suits = (forward or not mdp.payoff_varies) and transitions.is_certain
    return picks_of(mdp, transitions, rule) if suits else None


def _steady_range(rule: Rule, horizon: int) -> tuple[int, int]:
    return (0, horizon) if rules.is_constant(rule) else steady_steps(rule, horizon)


def chains_of(
    mdp: MDP, rule: Rule, forward: bool, lists_steps: bool = True, first: int = 0
) -> Sequence[Stretch]:
    """The chains, in order, that save most of a pass from step `first` on. They share a layout.

    Steps can be doubled only in a pass that never `lists_steps` one by one.
    """
    transitions, horizon = mdp.prepared.dynamics[0].transitions, mdp.horizon
    # With a table beside actions that change, patching spares reading every row.
    is_mixed = len(rule.tables) and varies_by_bytes(rule, transitions.size)
    if not is_mixed and (dense := dense_steps(mdp, rule)):
        begin, end = _steady_range(rule, horizon)
        begin = max(begin, first)
        if end - begin < 2:
            return []
        return [Chain(begin, end, begin, dense_chain(dense, begin, end - begin))]
    by_work = CHAIN_WORK // mdp.prepared.items
    fewest, steps = max(CHAIN_STEPS, by_work), horizon - first
    soonest = fewest if len(rule.tables) else min(fewest, max(THIN_STEPS, by_work))
    if steps < soonest or mdp.dynamics_vary:
        return []
    begin, end = _steady_range(rule, horizon)
    # Steps already taken must not turn doubling off for the rest.
    can_leap = not lists_steps and doubling_pays(mdp, rule, end - begin, forward)
    begin = max(begin, first)
    if can_leap and begin < end:
        return [Leap(begin, end, picks_of(mdp, transitions, rule))]
    # A short stretch does not repay a second kind of layout.
    is_long = end - begin >= max(1, steps // 3)
    after = _afterstates_for(transitions, end - begin) if is_long else None
    thin = _thin(mdp, rule, begin, end, forward, after) if is_long else []
    if thin or steps < fewest:
        return thin
    # Patches keep one vector of costs up to date.
    may_patch = end - begin < steps and (forward or not mdp.payoff_varies)
    may_patch = may_patch and varies_by_bytes(rule, transitions.size)
    if may_patch and _patching_pays(transitions, rule, forward, steps):
        patched = _patched(mdp, rule, transitions, forward, first)
        can_rest = is_long and end - begin >= max(fewest, _RESTING_FACTOR * by_work)
        return _with_a_rest(patched, begin, end, forward) if can_rest else [patched]
    if not is_long or end - begin < fewest:
        return []
    # A chain may settle, so picked rows are sure to win only if they end before it could be made.
    is_short = (end - begin) * picking_work(transitions) < _MAKING_WORK * transitions.items
    if is_short and rules.is_chosen(rule) and picking_pays(transitions, forward):
        return []
    full = full_chain(after.choices if after else transitions, rule, begin, forward)
    return [Chain(begin, end, begin, after.around(full, forward) if after else full)]


def legs(chains: Sequence[Stretch], begin: int, end: int) -> list[tuple[int, int, Stretch | None]]:
    """Cut the steps from `begin` to `end` where a chain starts or stops serving."""
    pieces: list[tuple[int, int, Stretch | None]] = []
    for chain in chains:
        low, high = max(begin, chain.begin), min(end, chain.end)
        if low >= high:
            continue
        if begin < low:
            pieces.append((begin, low, None))
        pieces.append((low, high, chain))
        begin = high
    return [*pieces, (begin, end, None)] if begin < end else pieces
