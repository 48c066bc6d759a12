"""n equal steps in log₂ n rounds, where neither the policy nor the model has a choice.

Each state then has one successor after any number of steps, so the chain M can be squared without
growing. Round k holds M^m and u = Σ_{j<m} M^j x for m = 2^k, and takes m steps if n has that bit.
"""

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import NO_ROW, Floats, Indices, Integers
from fastil.kernels.compiler import kernel, subroutine
from fastil.kernels.picking import Picks, picked_row
from fastil.kernels.primitives import borrow, index_at, number_at, pair_at, put
from fastil.kernels.schedule import next_task

_WORK_PER_STATE = 60


@subroutine
def _apply(
    targets: Indices,
    weights: Floats,
    is_forward: bool,
    offset: Floats,
    vector: Floats,
    spare: Floats,
) -> None:
    """vector ← offset + M vector. The `offset` may be empty, or the vector itself."""
    for state in range(len(targets)):
        put(spare, state, number_at(vector, state))
        put(vector, state, number_at(offset, state) if len(offset) else 0.0)
    for state in range(len(targets)):
        target = index_at(targets, state)
        read, written = (state, target) if is_forward else (target, state)
        put(
            vector,
            written,
            number_at(vector, written) + number_at(weights, state) * number_at(spare, read),
        )


@kernel
def _double(
    plan: Integers,
    worker: int,
    picks: Picks,
    step: int,
    steps: int,
    is_forward: bool,
    scale: float,
    targets: Indices,
    room: Floats,
    vector: Floats,
    total: Floats,
) -> None:
    """`targets` and the first two rows of `room` hold M, and swap at each round."""
    plan, picks, targets, room, vector, total = borrow((plan, picks, targets, room, vector, total))
    rows, sums, spare = picks.rows, room[2], room[3]
    while True:
        bit, _, _ = next_task(plan, worker)
        if bit < 0:
            return
        now, weights = targets[bit & 1], room[bit & 1]
        before, earlier = targets[~bit & 1], room[~bit & 1]
        for state in range(len(now)):
            if bit:
                halfway = index_at(before, state)
                put(now, state, index_at(before, halfway))
                put(weights, state, number_at(earlier, state) * number_at(earlier, halfway))
            else:
                row = picked_row(picks, step, state)
                entry, end = pair_at(rows.starts, row)
                put(now, state, index_at(rows.inputs, entry) if entry < end else state)
                put(weights, state, scale * number_at(rows.values, entry) if entry < end else 0.0)
                cost = number_at(
                    picks.costs, (row - state * picks.costs.shape[1]) * picks.costs.shape[2] + state
                )
                put(sums, state, number_at(vector, state) if is_forward else cost)
        if steps >> bit & 1:
            _apply(now, weights, is_forward, sums[:0] if is_forward else sums, vector, spare)
            if len(total):
                _apply(now, weights, is_forward, sums, total, spare)
        if steps >> bit > 1:
            _apply(now, weights, is_forward, sums, sums, spare)


def leap(
    picks: Picks,
    step: int,
    steps: int,
    is_forward: bool,
    scale: float,
    vector: Floats,
    total: Floats = NO_ROW,
) -> None:
    """Move a `vector` by `steps` steps like `step`. Going forward, add each one read to `total`."""
    n_states = (len(picks.rows.starts) - 1) // picks.costs.shape[1]
    held, added = (np.empty((2, n_states), np.int32), np.empty((4, n_states))), np.zeros(len(total))
    arguments = picks, step, steps, is_forward, scale, *held, vector, added
    driver.run(_double, arguments, 1, _WORK_PER_STATE * n_states, steps.bit_length())
    if len(total):
        total += added
