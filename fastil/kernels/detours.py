"""A thin chain at the steps where a few states leave it, by taking another action.

Those states' transitions are read from the model itself, and the chain stays as it is.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels.arrange import Rows, row_product
from fastil.kernels.buffers import MARGIN, WIDTH, Bytes, Floats, Integers
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import Layout
from fastil.kernels.patching import LISTED, list_changes
from fastil.kernels.primitives import (
    borrow,
    count_bits,
    differing_bytes,
    following,
    index_at,
    number_at,
    pair_at,
    prefetch,
    put,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.sweeps import chain_step, note, turn_buffers


class Detours(NamedTuple):
    """The model's entries and costs, and a policy whose chain is that of step `usual`."""

    rows: Rows
    costs: Floats
    actions: Bytes  # (T, padded S)
    usual: int
    held: Floats  # Room for a distribution.


@kernel
def count_detours(actions: Bytes, usual: int, begin: int, end: int, most: int) -> int:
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
def _row(detours: Detours, now: int, state: int) -> int:
    return int(state * len(detours.costs) + index_at(detours.actions, now + state))


@helper
def _send_for(detours: Detours, now: int, listed: Integers, count: int) -> None:
    """The rows are seldom in cache, so all are sent for before any is needed."""
    for index in range(count):
        prefetch(detours.rows.starts, _row(detours, now, index_at(listed, index)))
    for index in range(count):
        entry, end = pair_at(detours.rows.starts, _row(detours, now, index_at(listed, index)))
        prefetch(detours.rows.inputs, entry)
        prefetch(detours.rows.values, entry)
        prefetch(detours.rows.values, end - 1)


@helper
def _value(
    detours: Detours, now: int, state: int, vectors: Floats, base: int, discount: float
) -> float:
    future = row_product(detours.rows, _row(detours, now, state), vectors, base)
    pair = index_at(detours.actions, now + state) * detours.costs.shape[1] + state
    return float(number_at(detours.costs, pair) + discount * future)


@helper
def _push(detours: Detours, now: int, state: int, vectors: Floats, base: int) -> None:
    entry, end = pair_at(detours.rows.starts, _row(detours, now, state))
    mass = number_at(detours.held, state)
    while entry < end:
        place = base + index_at(detours.rows.inputs, entry)
        put(
            vectors,
            place,
            number_at(vectors, place) + mass * number_at(detours.rows.values, entry),
        )
        entry = following(entry)


# A backward step is one turn. A forward one sets aside the mass of the states that leave the chain,
# moves the rest along it, and then moves that mass too, on one thread, since it may go anywhere.
_BACK, _SET_ASIDE, _ALONG, _PUSH = -1, 0, 1, 2
FORWARD_TURNS = 3


@kernel
def detour_sweep(
    plan: Integers,
    worker: int,
    layout: Layout,
    vectors: Floats,
    parity: int,
    offset: Floats,
    scale: float,
    total: Floats,
    history: Floats,
    backward: bool,
    sign: float,
    detours: Detours,
    first_step: int,
) -> None:
    """`chain_sweep`, from `first_step`. Forward steps must not be tiled."""
    plan, layout, vectors, detours = borrow((plan, layout, vectors, detours))
    offset, total, history = borrow((offset, total, history))
    size, listed = detours.actions.shape[1], np.empty(LISTED, np.int64)
    outputs = total, history, backward, sign
    unrecorded = total[:0], history[:0], backward, sign
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        taken, stage = (turn, _BACK) if backward else divmod(turn, FORWARD_TURNS)
        source, target = turn_buffers(vectors, parity + taken)
        now = (first_step - taken if backward else first_step + taken) * size
        first, end = low * WIDTH, high * WIDTH
        if stage == _SET_ASIDE:
            note(vectors, source + MARGIN, low, high, outputs, taken)
        elif stage == _PUSH:
            end = 0 if low else size
        else:
            noted = outputs if backward else unrecorded
            chain_step(taken, low, high, layout, vectors, parity, offset, scale, noted)
        while first < end and stage != _ALONG:
            first, count = list_changes(
                detours.actions, now, detours.usual * size, first, end, listed
            )
            if stage != _SET_ASIDE:
                _send_for(detours, now, listed, count)
            for index in range(count):
                state = index_at(listed, index)
                if stage == _BACK:
                    put(
                        vectors,
                        target + state,
                        _value(detours, now, state, vectors, source + MARGIN, scale),
                    )
                elif stage == _PUSH:
                    _push(detours, now, state, vectors, target)
                else:
                    put(detours.held, state, number_at(vectors, source + MARGIN + state))
                    put(vectors, source + MARGIN + state, 0.0)
