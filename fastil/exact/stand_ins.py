"""Answering for a model on a copy that is quicker to sweep.

Questions about the start need only the states that it can reach in time. And a model whose states
are numbered at random spends its time waiting for memory, unless they are renumbered.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastil.kernels import neighbourhoods
from fastil.kernels.buffers import Indices
from fastil.kernels.reordering import put_states, take_states
from fastil.kernels.rule import Rule
from fastil.model import rules
from fastil.model.mdp import MDP

# The most bytes of a policy that are copied.
COPIED_BYTES = 1 << 28


class StandIn(NamedTuple):
    """A model, and the `original`'s number for each of its states."""

    mdp: MDP
    states: Indices
    original: MDP

    def copies(self, *given: Rule) -> list[Rule]:
        """The rules over the stand-in's states. An array that several share stays shared."""
        size, taken = len(self.original.prepared.start), {}
        for rule in given:
            if len(rule.tables) and id(rule.tables) not in taken:
                taken[id(rule.tables)] = take_states(
                    rule.tables, self.states, self.original.n_states
                )
            if len(rule.actions) and id(rule.actions) not in taken:
                actions = take_states(
                    rules.actions_of(rule, size), self.states, self.original.n_states
                )
                taken[id(rule.actions)] = actions.view(np.uint8)
        return [
            Rule(taken.get(id(tables), tables), steps, taken.get(id(actions), actions), weights)
            for tables, steps, actions, weights in given
        ]

    def copy(self, rule: Rule) -> Rule:
        return self.copies(rule)[0]

    def restored(self, rows: NDArray[Any], width: int, can_reuse: bool = True) -> NDArray[Any]:
        """Rows over the stand-in's states as rows of `width` over the original's.

        If those are the same states, and the width is that of `rows`, and it `can_reuse`
        them, they are moved in place.
        """
        is_same = len(self.states) == self.original.n_states and rows.shape[-1] == width
        out = rows if is_same and can_reuse else np.zeros((*rows.shape[:-1], width), rows.dtype)
        put_states(rows, self.states, self.original.n_states, out)
        return out


def _fit(given: Sequence[Rule], share: float) -> bool:
    return share * sum(rule.tables.nbytes + rule.actions.nbytes for rule in given) <= COPIED_BYTES


def for_every_state(mdp: MDP, *given: Rule) -> StandIn | None:
    """A stand-in with all the states, if the `given` rules are worth copying to one."""
    # Renumbering a table takes as long as following it for a step.
    if mdp.n_states < neighbourhoods.CACHED_STATES or any(
        4 * len(rule.tables) > mdp.horizon for rule in given
    ):
        return None
    return StandIn(*mdp.renumbered, mdp) if _fit(given, 1) and mdp.renumbered else None


def for_the_start(mdp: MDP, *given: Rule) -> StandIn | None:
    """As `for_every_state`, but it may lack the states that the start cannot reach."""
    if mdp.reachable and _fit(given, mdp.reachable[0].n_states / mdp.n_states):
        return StandIn(*mdp.reachable, mdp)
    return for_every_state(mdp, *given)
