"""n equal steps in log₂ n rounds, where neither the policy nor the model has a choice.

Each state then has one successor after any number of steps, so the chain M can be squared without
growing. For m = 2^k, round k holds M^m and Σ_{j<m} (γM)^j x, and takes m steps if n has that bit.
"""

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import NO_ROW, Floats, Floats2, Indices2, Integers
from fastil.kernels.compiler import helper, kernel, subroutine
from fastil.kernels.jumps import Jumps, list_jumps
from fastil.kernels.picking import Picks, picked_cost
from fastil.kernels.primitives import index_at, number_at, put
from fastil.kernels.schedule import next_task

_WORK_PER_STATE = 60


@helper
def _square(jumps: Jumps, out: Jumps) -> None:
    targets, weights = jumps
    for state in range(len(targets)):
        halfway = index_at(targets, state)
        put(out.targets, state, index_at(targets, halfway))
        put(out.weights, state, number_at(weights, state) * number_at(weights, halfway))


@subroutine
def _apply(
    jumps: Jumps, scale: float, is_forward: bool, offset: Floats, vector: Floats, spare: Floats
) -> None:
    """vector ← offset + scale · M vector. The `offset` may be empty, or the vector itself."""
    for state in range(len(spare)):
        put(spare, state, number_at(vector, state))
        put(vector, state, number_at(offset, state) if len(offset) else 0.0)
    for state in range(len(spare)):
        target = index_at(jumps.targets, state)
        read, written = (state, target) if is_forward else (target, state)
        carried = scale * number_at(jumps.weights, state) * number_at(spare, read)
        put(vector, written, number_at(vector, written) + carried)


@kernel
def double_steps(
    plan: Integers,
    worker: int,
    picks: Picks,
    step: int,
    steps: int,
    is_forward: bool,
    discount: float,
    targets: Indices2,
    room: Floats2,
    vector: Floats,
    total: Floats,
) -> None:
    """M is in a row of `targets` and the same row of `room`; the two rows swap at each round."""
    sums, spare = room[2], room[3]
    while True:
        bit, _, _ = next_task(plan, worker)
        if bit < 0:
            return
        jumps = Jumps(targets[bit & 1], room[bit & 1])
        if bit:
            _square(Jumps(targets[~bit & 1], room[~bit & 1]), jumps)
        else:
            list_jumps(picks, step, jumps)
            for state in range(len(sums)):
                put(sums, state, vector[state] if is_forward else picked_cost(picks, step, state))
        # Squaring the discount would double its rounding error at each round.
        scale = discount ** float(1 << bit)
        if steps >> bit & 1:
            _apply(jumps, scale, is_forward, sums[:0] if is_forward else sums, vector, spare)
            if len(total):
                _apply(jumps, scale, is_forward, sums, total, spare)
        if steps >> bit > 1:
            _apply(jumps, scale, is_forward, sums, sums, spare)


def doubling_work(n_states: int, steps: int) -> int:
    return _WORK_PER_STATE * n_states * steps.bit_length()


def leap(
    picks: Picks,
    begin: int,
    end: int,
    is_forward: bool,
    discount: float,
    vector: Floats,
    total: Floats = NO_ROW,
) -> None:
    """Move an unpadded `vector` over some steps. Going forward, add each one read to `total`."""
    n_states, steps = len(vector), end - begin
    targets, room = np.empty((2, n_states), np.int32), np.empty((4, n_states))
    added = np.zeros(len(total))
    arguments = picks, begin, steps, is_forward, discount, targets, room, vector, added
    driver.run(double_steps, arguments, 1, _WORK_PER_STATE * n_states, steps.bit_length())
    if len(total):
        total += added
