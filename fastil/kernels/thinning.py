"""A deterministic policy's chain, from the links of its own actions alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastil.kernels.arrange import arrange
from fastil.kernels.collapsing import chain_work
from fastil.kernels.pushes import LISTING_WORK, list_pushes
from fastil.kernels.sweeps import Matrix
from fastil.kernels.transitions import Transitions
from fastil.kernels.transposing import transpose

# Arranging some rows costs about this much work for each entry, and for the call.
ARRANGING_WORK = 40
_CALL_WORK = 150_000


def thin_work(entries: int, rows: int) -> int:
    """At a guess, the `work_of` a layout of some of a model's rows."""
    return 5 * entries + rows


def thin_costs(transitions: Transitions, entries: int, forward: bool) -> tuple[int, int]:
    """The work of a step along a chain of about so many entries, and of making it."""
    work, cost = thin_work(entries, transitions.size), ARRANGING_WORK * entries + _CALL_WORK
    if forward and transitions.is_dispersed:
        return work, LISTING_WORK * entries + _CALL_WORK
    # Going forward, the rows must be turned round, and then are uneven.
    return (5 * work // 4, 3 * cost // 2) if forward else (work, cost)


def thinning_pays(transitions: Transitions, entries: int, steps: int, forward: bool) -> bool:
    if len(transitions.successors) < 4_000:
        return False
    work, cost = thin_costs(transitions, entries, forward)
    return (chain_work(transitions) - work) * steps > cost


def thin_chain(transitions: Transitions, actions: NDArray[Any], forward: bool) -> Matrix:
    """The S × S chain of a policy that takes `actions`, transposed for going `forward`."""
    chosen = np.add(transitions.first_rows, actions, dtype=np.int32)
    rows = transitions.rows._replace(chosen=chosen)
    if forward and transitions.is_dispersed:
        return list_pushes(rows, transitions.slices)
    if forward:
        rows = transpose(rows, transitions.n_states)
    return arrange(rows, transitions.size)
