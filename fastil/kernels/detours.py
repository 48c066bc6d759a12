"""A thin chain at the steps where a few states leave it, by taking another action.

Those states' transitions are read from the model itself, and the chain stays as it is.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels.arrange import send_for
from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import MARGIN, WIDTH, Bytes2, Floats, Floats2, Integers
from fastil.kernels.compiler import helper, kernel, kernel_by_type
from fastil.kernels.patching import LISTED, list_changes
from fastil.kernels.picking import Picks, picked_row, picked_value, push
from fastil.kernels.primitives import (
    count_bits,
    differing_bytes,
    index_at,
    number_at,
    prefetch,
    put,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.sweeps import Matrix, chain_step, note, turn_buffers


class Detours(NamedTuple):
    """A policy, with a byte for each action, whose chain is that of step `usual`."""

    picks: Picks
    usual: int
    held: Floats  # Room for a distribution.


@kernel
def count_detours(actions: Bytes2, usual: int, begin: int, end: int, most: int) -> int:
    """How many steps in a row, from `begin` towards `end`, have at most `most` detours."""
    size, direction = actions.shape[1], 1 if begin < end else -1
    for step in range(begin, end, direction):
        count = 0
        for state in range(0, size, WIDTH):
            count += count_bits(differing_bytes(actions, step * size + state, usual * size + state))
        if count > most:
            return abs(step - begin)
    return abs(end - begin)


@helper
def _send_for_all(picks: Picks, step: int, listed: Integers, count: int) -> None:
    """The rows are seldom in cache, so all are sent for before any is needed."""
    for index in range(count):
        prefetch(picks.rows.starts, picked_row(picks, step, index_at(listed, index)))
    for index in range(count):
        send_for(picks.rows, picked_row(picks, step, index_at(listed, index)))


# A backward step is one turn. A forward one sets aside the mass of the states that leave the chain,
# moves the rest along it, and then moves that mass too, on one thread, since it may go anywhere.
_BACK, _SET_ASIDE, _ALONG, _PUSH = -1, 0, 1, 2
FORWARD_TURNS = 3


@kernel_by_type
def detour_sweep(
    plan: Integers,
    worker: int,
    layout: Matrix,
    vectors: Floats2,
    parity: int,
    offset: Floats,
    scale: float,
    total: Floats,
    splitting: Bytes2,
    history: Floats2,
    backward: bool,
    sign: float,
    detours: Detours,
    first_step: int,
) -> None:
    """`chain_sweep`, from `first_step`. Forward steps must not be tiled."""
    picks, usual, held = detours
    size, room = len(held), np.empty(LISTED, np.int64)
    outputs = total, splitting, history, backward, sign
    unrecorded = total[:0], splitting, history[:0], backward, sign
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        taken, stage = (turn, _BACK) if backward else divmod(turn, FORWARD_TURNS)
        source, target = turn_buffers(vectors, parity + taken)
        step, read = first_step - taken if backward else first_step + taken, source + MARGIN
        listed, first, end = borrow(room), low * WIDTH, high * WIDTH
        if stage == _SET_ASIDE:
            note(vectors, read, low, high, outputs, taken)
        elif stage == _PUSH:
            end = 0 if low else size
        else:
            noted = outputs if backward else unrecorded
            chain_step(taken, low, high, layout, vectors, parity, offset, scale, noted)
        while first < end and stage != _ALONG:
            first, count = list_changes(
                picks.actions, step * size, usual * size, first, end, listed
            )
            if stage != _SET_ASIDE:
                _send_for_all(picks, step, listed, count)
            for index in range(count):
                state = index_at(listed, index)
                if stage == _BACK:
                    put(
                        vectors,
                        target + state,
                        picked_value(picks, step, state, vectors, read, scale),
                    )
                elif stage == _PUSH:
                    row = picked_row(picks, step, state)
                    push(picks.rows, row, number_at(held, state), vectors, target)
                else:
                    put(held, state, number_at(vectors, read + state))
                    put(vectors, read + state, 0.0)
