"""Answering for a model on a copy that is quicker to sweep.

Questions about the start need only the states that it can reach in time. And a model whose states
are numbered at random spends its time waiting for memory, unless they are renumbered.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastil.kernels.buffers import Indices
from fastil.kernels.rule import Rule
from fastil.kernels.selecting import put_states, take_states
from fastil.model import rules
from fastil.model.mdp import MDP

# The most bytes of a policy that are copied.
COPIED_BYTES = 1 << 28


class StandIn(NamedTuple):
    """A model, and the `original`'s number for each of its states."""

    mdp: MDP
    states: Indices
    original: MDP

    def copy(self, rule: Rule) -> Rule:
        if len(rule.tables):
            rule = rule._replace(tables=take_states(rule.tables, self.states))
        if len(rule.actions):
            actions = rules.actions_of(rule, len(self.original.prepared.start))
            rule = rule._replace(actions=take_states(actions, self.states).view(np.uint8))
        return rule

    def restored(self, rows: NDArray[Any], width: int) -> NDArray[Any]:
        """Rows over the stand-in's states as rows of `width` over the original's.

        If those are the same states, and the width is that of `rows`, they are moved in place.
        """
        is_same = len(self.states) == self.original.n_states and rows.shape[-1] == width
        out = rows if is_same else np.zeros((*rows.shape[:-1], width), rows.dtype)
        put_states(rows, self.states, out)
        return out


def _bytes_of(rule: Rule) -> int:
    return rule.tables.nbytes + rule.actions.nbytes


def for_every_state(mdp: MDP, rule: Rule | None = None) -> StandIn | None:
    # Renumbering a table takes as long as following it for a step.
    if rule and (4 * len(rule.tables) > mdp.horizon or _bytes_of(rule) > COPIED_BYTES):
        return None
    return mdp.renumbered and StandIn(*mdp.renumbered, mdp)


def for_the_start(mdp: MDP, rule: Rule) -> StandIn | None:
    if mdp.reachable and _bytes_of(rule) * len(mdp.reachable[1]) <= COPIED_BYTES * mdp.n_states:
        return StandIn(*mdp.reachable, mdp)
    return for_every_state(mdp, rule)
