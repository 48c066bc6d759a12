"""Steps forward under a deterministic policy that visit only the states with mass.

Buffers are as in `sweeps`, but a step clears the one that it reads. Each has a row of `marks`, with
a 1 for each slice that may have mass. A third row is all 0.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import MARGIN, WIDTH, Bytes, Bytes2, Floats, Floats2, Integers, padded
from fastil.kernels.compiler import ZERO, helper, kernel
from fastil.kernels.picking import Picks, picked_row
from fastil.kernels.primitives import (
    count_bits,
    differing_bytes,
    following,
    index_at,
    load,
    lowest_bit,
    nonzero_lanes,
    number_at,
    pair_at,
    put,
    spread,
    store,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.streams import store_in_row
from fastil.kernels.sweeps import turn_buffers
from fastil.kernels.totals import split_total

# While mass dies out, steps may cost this share of the budget more than the other route's.
_EXCESS_SHARE = 1 / 16
_TAKEN, _VISITS_LEFT = range(2)
# A total, the actions that split it, a history, and whether that is all 0 so far.
Notes = tuple[Floats, Bytes, Floats, bool]


class Budget(NamedTuple):
    """What another route would cost, in visits to states. Steps stop once it looks cheaper."""

    in_all: int
    per_step: int


def idle_visits(slices: int) -> int:
    """What a step costs even if there is no mass."""
    return 8 + slices // 64


@helper
def _begin(vectors: Floats, source: int, target: int, marks: Bytes) -> None:
    for state in range(0, vectors.shape[1] - 2 * MARGIN, WIDTH):
        put(marks, state // WIDTH, nonzero_lanes(load(vectors, source + state)) != 0)
        store(vectors, target + state, spread(0.0))


@helper
def _note(
    vectors: Floats, base: int, state: int, total: Floats, history: Floats, turn: int
) -> None:
    masses = load(vectors, base + state)
    if len(total):
        store(total, state, load(total, state) + masses)
    if len(history):
        store_in_row(history, turn, state, masses)


@helper
def _empty_slice(
    picks: Picks,
    step: int,
    first: int,
    vectors: Floats,
    source: int,
    target: int,
    marks: Bytes,
    marked: int,
) -> tuple[int, int]:
    """Push the mass out of a slice. Gives the number of states that had any, and their entries."""
    starts, successors, probabilities, _, _ = picks.rows
    lanes = nonzero_lanes(load(vectors, source + first))
    count, entries = count_bits(lanes), 0
    while lanes:
        state, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
        entry, end = pair_at(starts, picked_row(picks, step, state))
        mass, entries = number_at(vectors, source + state), entries + end - entry
        while entry < end:
            successor = index_at(successors, entry)
            arriving = mass * number_at(probabilities, entry)
            put(vectors, target + successor, number_at(vectors, target + successor) + arriving)
            put(marks, marked + successor // WIDTH, 1)
            entry = following(entry)
    store(vectors, source + first, spread(0.0))
    return count, entries


@helper
def _is_losing(budget: Budget, visits: int, vectors: Floats, base: int) -> bool:
    """Whether steps would be too dear for too long, even if mass went on dying out as fast."""
    if visits <= budget.per_step:
        return False
    occupied = 0
    for state in range(0, vectors.shape[1] - 2 * MARGIN, WIDTH):
        occupied += count_bits(nonzero_lanes(load(vectors, base + state)))
    # Falling by d a step, an excess e adds up to e² / 2d.
    excess = float(occupied - budget.per_step)
    return excess > 0 and excess * excess > 2 * (visits - occupied) * _EXCESS_SHARE * budget.in_all


@kernel
def _visit(
    plan: Integers,
    worker: int,
    picks: Picks,
    vectors: Floats2,
    parity: int,
    first_step: int,
    total: Floats,
    splitting: Bytes2,
    history: Floats2,
    is_blank: bool,
    marks: Bytes2,
    budget: Budget,
    idle: int,
    meter: Integers,
) -> None:
    length = marks.shape[1]
    while True:
        turn, _, _ = next_task(plan, worker)
        if turn < 0 or index_at(meter, _VISITS_LEFT) < 0:
            return
        source, target = turn_buffers(vectors, parity + turn)
        source, now, then = source + MARGIN, (turn & 1) * length, (~turn & 1) * length
        if not turn:
            _begin(vectors, source, target, marks)
        for state in range(0 if is_blank or not len(history) else history.shape[1]):
            put(history, turn * history.shape[1] + state, 0.0)
        step, visits, quarters = first_step + turn, ZERO, 0
        for block in range(0, length, WIDTH):
            pieces = differing_bytes(marks, now + block, 2 * length)
            while pieces:
                piece, pieces = block + lowest_bit(pieces), pieces & (pieces - 1)
                put(marks, now + piece, 0)
                _note(vectors, source, piece * WIDTH, total, history, turn)
                count, entries = _empty_slice(
                    picks, step, piece * WIDTH, vectors, source, target, marks, then
                )
                # A lone state costs more than the usual visit, and so does a long row.
                visits, quarters = visits + count, quarters + 4 + 2 * count + entries
        split_total(total, splitting, turn, ZERO, picks.costs.shape[2] // WIDTH)
        left = index_at(meter, _VISITS_LEFT) - quarters // 4 - idle
        put(meter, _VISITS_LEFT, -1 if _is_losing(budget, visits, vectors, target) else left)
        put(meter, _TAKEN, turn + 1)


def visit(
    picks: Picks,
    vectors: Floats,
    parity: int,
    steps: range,
    notes: Notes,
    work: int,
    budget: Budget,
) -> tuple[int, Budget | None]:
    """Move a distribution on by up to so many `steps`, each of at most so much `work`.

    Gives the number taken, and what is left of the budget unless it has been given up.
    """
    slices = picks.costs.shape[2] // WIDTH
    marks, meter = (
        np.zeros((3, padded(slices)), np.uint8),
        np.array((0, budget.in_all), np.int64),
    )
    idle = idle_visits(slices)
    arguments = picks, vectors, parity, steps.start, *notes, marks, budget, idle, meter
    driver.run(_visit, arguments, 1, work, min(len(steps), 1 + budget.in_all // idle))
    taken, left = meter.tolist()
    return taken, None if left < 0 else Budget(left, budget.per_step)
