"""A deterministic policy's chain, from the links of its own actions alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastil.kernels.arrange import Rows, arrange, row_ahead, send_for
from fastil.kernels.buffers import Floats, Indices
from fastil.kernels.compiler import kernel
from fastil.kernels.layout import work_of
from fastil.kernels.primitives import borrow, following, index_at, number_at, prefetch, put
from fastil.kernels.pushes import LISTING_WORK, list_pushes
from fastil.kernels.sweeps import Matrix
from fastil.kernels.transitions import Transitions

# Arranging some rows costs about this much work for each entry, and for the call.
ARRANGING_WORK = 40
_CALL_WORK = 150_000


@kernel
def _count_arrivals(rows: Rows, bounds: Indices) -> None:
    """Where each row of the chosen rows' transpose starts, one place late in `bounds`."""
    rows = borrow(rows)
    starts, successors, _, _, chosen = rows
    for state, row in enumerate(chosen):
        prefetch(successors, index_at(starts, row_ahead(rows, state)))
        entry, end = index_at(starts, row), index_at(starts, row + 1)
        while entry < end:
            counter = index_at(successors, entry) + 2
            put(bounds, counter, index_at(bounds, counter) + 1)
            entry = following(entry)
    total = 0
    for index in range(len(bounds)):
        total += index_at(bounds, index)
        put(bounds, index, total)


@kernel
def _list_arrivals(rows: Rows, bounds: Indices, inputs: Indices, values: Floats) -> None:
    """Fill the rows that `_count_arrivals` made room for, which moves `bounds` into place."""
    rows = borrow(rows)
    starts, successors, probabilities, _, chosen = rows
    for state, row in enumerate(chosen):
        send_for(rows, row_ahead(rows, state))
        entry, end = index_at(starts, row), index_at(starts, row + 1)
        while entry < end:
            cursor = index_at(successors, entry) + 1
            place = index_at(bounds, cursor)
            put(bounds, cursor, place + 1)
            put(inputs, place, state)
            put(values, place, number_at(probabilities, entry))
            entry = following(entry)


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
    return (work_of(transitions.pattern(forward=False).layout) - work) * steps > cost


def thin_chain(transitions: Transitions, actions: NDArray[Any], forward: bool) -> Matrix:
    """The S × S chain of a policy that takes `actions`, transposed for going `forward`."""
    chosen = np.add(transitions.first_rows, actions, dtype=np.int32)
    rows = transitions.rows._replace(chosen=chosen)
    if forward and transitions.is_dispersed:
        return list_pushes(rows, transitions.slices)
    if forward:
        starts = np.zeros(transitions.n_states + 2, np.int32)
        _count_arrivals(rows, starts)
        inputs, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        _list_arrivals(rows, starts, inputs, values)
        rows = Rows(starts[:-1], inputs, values)
    return arrange(rows, transitions.size)
