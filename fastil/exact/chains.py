"""Collapsing a policy into an S × S chain, which is cheaper to follow than its actions are.

A stationary policy has one chain. An optimal one often settles, far enough from the horizon, or
changes in so few states at each step that its chain can be patched.
"""

from typing import NamedTuple

from fastil.kernels.buffers import NO_ROWS
from fastil.kernels.collapsing import full_chain
from fastil.kernels.layout import Layout
from fastil.kernels.patching import Patches, can_patch, share_changed
from fastil.kernels.rule import Rule, steady_steps
from fastil.kernels.thinning import thin_chain, thinning_pays
from fastil.kernels.transitions import Transitions
from fastil.model import rules
from fastil.model.mdp import MDP

# Below these, collapsing costs more than it saves.
CHAIN_STEPS = 8
CHAIN_WORK = 20_000
# Patching pays while fewer than this share of the states change at a step.
PATCHED_SHARE = 0.05


class Chain(NamedTuple):
    """The layout of a rule's steps from `begin` until `end`.

    With `patches`, it changes as it is followed, and serves for one pass.
    """

    begin: int
    end: int
    layout: Layout
    patches: Patches | None = None


def _patched(mdp: MDP, rule: Rule, transitions: Transitions, forward: bool) -> Chain:
    layout = full_chain(transitions, rule, 0 if forward else mdp.horizon - 1, forward)
    table_weight, weight = rule.weights[0].tolist()
    fixed = table_weight * rule.tables[rule.table_of_step[0]] if table_weight else NO_ROWS
    entries = transitions.starts, transitions.probabilities, transitions.pattern(forward).places
    patches = Patches(*entries, mdp.prepared.costs[0], fixed, rule.actions[0], weight)
    return Chain(0, mdp.horizon, layout, patches)


def chain_of(mdp: MDP, rule: Rule, forward: bool) -> Chain | None:
    """The chain that saves most of a pass over all the steps, if any is worth making."""
    transitions = mdp.prepared.dynamics[0].transitions
    fewest = CHAIN_WORK // (len(transitions.successors) + transitions.size * mdp.n_actions)
    fewest = max(CHAIN_STEPS, fewest)
    if mdp.horizon < fewest or mdp.dynamics_vary:
        return None
    begin, end = (0, mdp.horizon) if rules.is_constant(rule) else steady_steps(rule, mdp.horizon)
    # A short stretch does not repay a second kind of layout.
    is_long = end - begin >= max(fewest, mdp.horizon // 3)
    if is_long and thinning_pays(transitions, end - begin):
        moment = rules.at_step(rule, begin, mdp.n_actions, transitions.size)
        actions = rules.certain_actions(moment, mdp.n_states, 1, mdp.n_actions)
        if actions is not None:
            return Chain(begin, end, thin_chain(transitions, actions[0], forward))
    may_patch = end - begin < mdp.horizon and can_patch(rule, transitions.size)
    if may_patch and share_changed(rule) < PATCHED_SHARE:
        return _patched(mdp, rule, transitions, forward)
    return Chain(begin, end, full_chain(transitions, rule, begin, forward)) if is_long else None


def legs(chain: Chain | None, begin: int, end: int) -> list[tuple[int, int, Chain | None]]:
    """Cut the steps from `begin` to `end` where the chain starts and stops serving."""
    if chain is None:
        return [(begin, end, None)]
    low, high = min(max(begin, chain.begin), end), max(min(end, chain.end), begin)
    pieces = (begin, low, None), (low, high, chain), (high, end, None)
    return [piece for piece in pieces if piece[0] < piece[1]]
