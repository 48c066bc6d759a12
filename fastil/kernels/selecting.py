"""Copies of a matrix and of rows over states, with only some states or in another order.

A list of `states` gives the old number of each new state.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastil.kernels import driver
from fastil.kernels.arrange import Rows, send_for
from fastil.kernels.buffers import WIDTH, Indices, Integers, empty, padded
from fastil.kernels.compiler import helper, kernel, kernel_by_type
from fastil.kernels.primitives import (
    borrow,
    following,
    index_at,
    number_at,
    pair_at,
    prefetch,
    put,
    signed_at,
)
from fastil.kernels.schedule import next_task

_STATES_AHEAD = 8
_ROWS_PER_STEP = 16


@kernel
def _copy_rows(rows: Rows, n_actions: int, states: Indices, numbers: Indices, out: Rows) -> int:
    """Gives the copy's reach."""
    rows, states, numbers, out = borrow((rows, states, numbers, out))
    count, reach, last = 0, 0, len(states) - 1
    for new, state in enumerate(states):
        prefetch(rows.starts, index_at(states, min(new + 2 * _STATES_AHEAD, last)) * n_actions)
        soon = index_at(states, min(new + _STATES_AHEAD, last)) * n_actions
        send_for(rows, soon)
        send_for(rows, soon + n_actions // 2)
        send_for(rows, soon + n_actions - 1)
        for action in range(n_actions):
            entry, end = pair_at(rows.starts, state * n_actions + action)
            while entry < end:
                successor = signed_at(numbers, index_at(rows.inputs, entry))
                if successor >= 0:
                    put(out.inputs, count, successor)
                    put(out.values, count, number_at(rows.values, entry))
                    count, reach = count + 1, max(reach, abs(successor - new))
                entry = following(entry)
            put(out.starts, new * n_actions + action + 1, count)
    return reach


def select_matrix(rows: Rows, n_actions: int, states: Indices, most: int) -> tuple[Any, int]:
    """The `(S*A, S)` matrix among `states`, of at `most` so many entries, and its reach."""
    numbers = np.full((len(rows.starts) - 1) // n_actions, -1, np.int32)
    numbers[states] = np.arange(len(states), dtype=np.int32)
    shape = len(states) * n_actions, len(states)
    out = Rows(np.zeros(shape[0] + 1, np.int32), np.empty(most, np.int32), np.empty(most))
    reach = _copy_rows(rows, n_actions, states, numbers, out)
    count = out.starts[-1]
    return sparse.csr_array((out.values[:count], out.inputs[:count], out.starts), shape), reach


@helper
def _move(items: NDArray[Any], out: NDArray[Any], new: int, old: int, is_back: bool) -> None:
    put(out, old if is_back else new, number_at(items, new if is_back else old))


@helper
def _move_row(items: NDArray[Any], out: NDArray[Any], states: Indices, is_back: bool) -> None:
    whole = len(states) & -WIDTH
    for first in range(0, whole, WIDTH):
        for new in range(first, first + WIDTH, 2):
            old, next_old = pair_at(states, new)
            _move(items, out, new, old, is_back)
            _move(items, out, new + 1, next_old, is_back)
    for new in range(whole, len(states)):
        _move(items, out, new, index_at(states, new), is_back)


@kernel_by_type
def _move_rows(
    plan: Integers,
    worker: int,
    source: NDArray[Any],
    states: Indices,
    is_back: bool,
    held: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Going back, a row is first copied to the worker's row of `held`, as `out` may be `source`."""
    plan, source, states, held, out = borrow((plan, source, states, held, out))
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for row in range(step * _ROWS_PER_STEP + low, min(step * _ROWS_PER_STEP + high, len(out))):
            items, copy = source[row], held[worker]
            for state in range(len(copy)):
                put(copy, state, number_at(items, state))
            if is_back:
                _move_row(copy, out[row], states, True)
            else:
                _move_row(items, out[row], states, False)


def _run(source: NDArray[Any], states: Indices, is_back: bool, out: NDArray[Any]) -> None:
    rows, moved = (array.reshape(-1, array.shape[-1]) for array in (source, out))
    items, steps = min(len(rows), _ROWS_PER_STEP), -(-len(rows) // _ROWS_PER_STEP)
    held = np.empty((min(items, driver.max_threads()), len(states) * is_back), out.dtype)
    arguments, work = (rows, states, is_back, held, moved), 8 * items * len(states)
    driver.run(_move_rows(out.dtype.type), arguments, items, work, steps)


def take_states(rows: NDArray[Any], states: Indices) -> NDArray[Any]:
    """`rows[..., states]`, padded."""
    out = empty(*rows.shape[:-1], padded(len(states)), dtype=rows.dtype)
    out[..., len(states) :] = 0
    _run(rows, states, False, out)
    return out


def put_states(rows: NDArray[Any], states: Indices, out: NDArray[Any]) -> None:
    """`out[..., states] = rows`, less their padding. The two may be one array."""
    _run(rows, states, True, out)
