"""A deterministic policy's chain, from the links of its own actions alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastil.kernels.arrange import arrange
from fastil.kernels.layout import work_of
from fastil.kernels.pushes import LISTING_WORK, list_pushes
from fastil.kernels.sweeps import Matrix
from fastil.kernels.transitions import Afterstates, Transitions
from fastil.kernels.transposing import transpose

# Arranging some rows costs about this much work for each entry, and for the call.
ARRANGING_WORK = 40
_CALL_WORK = 150_000
# With more than this within a state's reach, tiles outgrow the cache, and runs take twice as long.
_TILED_WEIGHTS = 1 << 15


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


def chain_work(transitions: Transitions, after: Afterstates | None = None) -> int:
    """The `work_of` a chain with every action's links, or of one that goes through `after`."""
    if after:
        return chain_work(after.choices) + work_of(after.outcomes(forward=False))
    pattern = transitions.pattern(forward=False).layout
    runs = len(pattern.weights) - len(pattern.columns)
    is_cached = runs * transitions.slice_reach <= _TILED_WEIGHTS * transitions.slices
    return work_of(pattern) + (0 if is_cached else runs)


def thinning_pays(
    transitions: Transitions,
    entries: int,
    steps: int,
    forward: bool,
    after: Afterstates | None = None,
) -> bool:
    if len(transitions.successors) < 4_000:
        return False
    work, cost = thin_costs(transitions, entries, forward)
    return (chain_work(transitions, after) - work) * steps > cost


def thin_chain(transitions: Transitions, actions: NDArray[Any], forward: bool) -> Matrix:
    """The S × S chain of a policy that takes `actions`, transposed for going `forward`."""
    chosen = np.add(transitions.first_rows, actions, dtype=np.int32)
    rows = transitions.rows._replace(chosen=chosen)
    if forward and transitions.is_dispersed:
        return list_pushes(rows, transitions.slices)
    if forward:
        rows = transpose(rows, transitions.n_states)
    return arrange(rows, transitions.size)
