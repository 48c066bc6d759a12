"""Rows over states, moved between a model's numbering and a copy's. See `selecting`."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastil.kernels import driver
from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import WIDTH, Bytes2, Indices, Integers, empty, padded
from fastil.kernels.compiler import helper, kernel, kernel_by_type
from fastil.kernels.patching import LISTED, list_changes
from fastil.kernels.primitives import index_at, number_at, pair_at, put
from fastil.kernels.schedule import next_task

# Items moved between one chance to hear Ctrl-C and the next.
ITEMS_PER_STEP = 1 << 25
# A row is moved whole once more than this share of the row before changed.
CHANGED_SHARE = 0.25

Items2 = Annotated[NDArray[Any], 2]


@helper
def _move(items: NDArray[Any], out: NDArray[Any], own: int, other: int, is_put: bool) -> None:
    put(out, other if is_put else own, number_at(items, own if is_put else other))


@helper
def _move_row(items: NDArray[Any], out: NDArray[Any], places: Indices, is_put: bool) -> None:
    """`out[places] = items` if it `is_put`, or else `out = items[places]`."""
    whole = len(places) & -WIDTH
    for first in range(0, whole, WIDTH):
        for own in range(first, first + WIDTH, 2):
            other, next_other = pair_at(places, own)
            _move(items, out, own, other, is_put)
            _move(items, out, own + 1, next_other, is_put)
    for own in range(whole, len(places)):
        _move(items, out, own, index_at(places, own), is_put)


@helper
def _copy(items: NDArray[Any], out: NDArray[Any]) -> None:
    for index in range(len(out)):
        put(out, index, number_at(items, index))


@kernel_by_type
def _move_rows(
    plan: Integers,
    worker: int,
    source: Items2,
    places: Indices,
    length: int,
    out: Items2,
    is_put: bool,
    held: Items2,
) -> None:
    """A step has `length` rows. If `out` is `source`, a row goes through the worker's in `held`."""
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for row in range(step * length + low, min(step * length + high, len(out))):
            items = source[row]
            if held.size:
                _copy(items, held[worker])
                items = held[worker]
            if is_put:
                _move_row(items, out[row], places, True)
            else:
                _move_row(items, out[row], places, False)


@kernel
def _put_changes(
    plan: Integers, worker: int, source: Bytes2, places: Indices, length: int, out: Bytes2
) -> None:
    """Put rows of actions, moving only those that differ from the row before."""
    size = source.shape[1]
    # The latest two rows, since `out` may be `source`.
    held, changed = np.empty((2, size), np.uint8), np.empty(LISTED, np.int64)
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        begin = step * length + low
        for row in range(begin, min(step * length + high, len(out))):
            items, now, before = borrow(held)[row & 1], (row & 1) * size, (~row & 1) * size
            _copy(source[row], items)
            first, moved = 0, 0
            if row > begin:
                _copy(out[row - 1], out[row])
            while row > begin and first < size and moved <= CHANGED_SHARE * first + LISTED:
                first, count = list_changes(borrow(held), now, before, first, size, borrow(changed))
                for index in range(count):
                    state = index_at(changed, index)
                    if state < len(places):  # Not padding.
                        put(out, row * size + index_at(places, state), index_at(items, state))
                moved += count
            if first < size:
                _move_row(items, out[row], places, True)


def _run(
    kernel: Callable[..., None],
    source: NDArray[Any],
    places: Indices,
    out: NDArray[Any],
    *others: Any,
) -> None:
    rows, moved = (array.reshape(-1, array.shape[-1]) for array in (source, out))
    length = min(len(rows), max(driver.max_threads(), ITEMS_PER_STEP // len(places)))
    work, steps = 8 * length * len(places), -(-len(rows) // length)
    driver.run(kernel, (rows, places, length, moved, *others), length, work, steps)


@kernel
def _invert(states: Indices, numbers: Indices) -> None:
    for new, old in enumerate(states):
        put(numbers, old, new)


def _inverse(states: Indices) -> Indices:
    numbers = np.empty_like(states)
    _invert(states, numbers)
    return numbers


def _is_reordered(rows: NDArray[Any], states: Indices, n_states: int) -> bool:
    """Whether there are many rows, and no state is left out, so that an inverse is worth having."""
    return len(states) == n_states and rows.size >= 8 * rows.shape[-1]


def _move_all(rows: NDArray[Any], places: Indices, out: NDArray[Any], is_put: bool) -> None:
    held = np.empty((driver.max_threads(), len(places) if rows is out else 0), out.dtype)
    _run(_move_rows(out.dtype.type), rows, places, out, is_put, held)


def take_states(rows: NDArray[Any], states: Indices, n_states: int) -> NDArray[Any]:
    """`rows[..., states]`, padded. The rows are over `n_states`, and padded too."""
    out = empty(*rows.shape[:-1], padded(len(states)), dtype=rows.dtype)
    out[..., len(states) :] = 0
    if rows.dtype == np.uint8 and _is_reordered(rows, states, n_states):
        _run(_put_changes, rows, _inverse(states), out)
    else:
        _move_all(rows, states, out, is_put=False)
    return out


def put_states(rows: NDArray[Any], states: Indices, n_states: int, out: NDArray[Any]) -> None:
    """`out[..., states] = rows`, less their padding. The two may be one array."""
    if not _is_reordered(rows, states, n_states):
        _move_all(rows, states, out, is_put=True)
    elif rows.dtype == np.uint8:
        _run(_put_changes, rows, states, out)
    else:  # Reading out of order is quicker than writing so.
        _move_all(rows, _inverse(states), out, is_put=False)
