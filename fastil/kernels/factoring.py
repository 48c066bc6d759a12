"""Finding the `Moves` that a model is made of, if it has any."""

import math

import numpy as np

from fastil.kernels import driver
from fastil.kernels.arrange import Rows
from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import (
    MARGIN,
    WIDTH,
    Floats,
    Floats2,
    Indices,
    Integers,
    Positions,
    padded,
    zeros,
)
from fastil.kernels.bundles import TOGETHER, whole_fours
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.moves import GATHERED, Moves
from fastil.kernels.primitives import (
    FLAG,
    following,
    index_at,
    lowest_bit,
    number_at,
    pair_at,
    put,
)
from fastil.kernels.schedule import next_task

# The links as CSR, and each entry's link.
Links = tuple[Indices, Indices, Positions]

# Below this, a model's weights stay in the nearest cache anyway.
FEWEST_STATES = 256
MOST_MOVES = 9
# Moves pay while they take no more than this many products for each entry.
MOST_PADDING = 3
# Each four actions gather anew. With more than four, only this share of the moves may need to.
GATHERED_SHARE = 0.5
# Where moves lead to the same state, their chances were added up, and rounded.
_ROUNDING = 2.0**-51


@helper
def _subset_for(found: Floats, first: int, subsets: Indices, sums: Floats, taken: int) -> int:
    """The first set of moves, none of them `taken`, with the chances at `first`. 0 if none."""
    n_actions = sums.shape[1]
    for row in range(len(subsets)):
        is_same, action = not index_at(subsets, row) & taken, 0
        while is_same and action < n_actions:
            expected = number_at(sums, row * n_actions + action)
            is_same = abs(number_at(found, first + action) - expected) <= _ROUNDING * expected
            action = following(action)
        if is_same:
            return int(index_at(subsets, row))
    return 0


@helper
def _match_state(
    rows: Rows,
    linked: Links,
    subsets: Indices,
    sums: Floats,
    moves: Moves,
    state: int,
    found: Floats,
) -> bool:
    """Give each link of a state the moves whose chances add up to its own, if there are such.

    The moves left over keep their column of 0, in the margin, and so end the episode.
    """
    starts, successors, links = linked
    first, taken, n_actions = index_at(starts, state), 0, moves.n_actions
    found[:] = 0
    for action in range(n_actions):
        entry, end = pair_at(rows.starts, state * n_actions + action)
        while entry < end:
            link = index_at(links, entry) - first
            put(found, link * n_actions + action, number_at(rows.values, entry))
            entry = following(entry)
    for link in range(index_at(starts, state + 1) - first):
        subset = _subset_for(found, link * n_actions, subsets, sums, taken)
        if not subset:
            return False
        taken |= subset
        while subset:
            slot = state // WIDTH * len(moves.chances) + lowest_bit(subset)
            put(
                moves.columns,
                slot * WIDTH + state % WIDTH,
                MARGIN + index_at(successors, first + link),
            )
            subset &= subset - 1
    return True


@helper
def _is_trapped(rows: Rows, state: int, n_actions: int) -> bool:
    first, is_trapped = state * n_actions, True
    begin = index_at(rows.starts, first)
    if index_at(rows.starts, first + n_actions) != begin + n_actions:
        return False
    for entry in range(begin, begin + n_actions):
        is_trapped &= index_at(rows.inputs, entry) == state and number_at(rows.values, entry) == 1
    return is_trapped


@helper
def _find_run(moves: Moves, slot: int, state: int) -> None:
    has_left, ending, first, is_run = False, 0, MARGIN + state, True
    for lane in range(WIDTH):
        column = index_at(moves.columns, slot * WIDTH + lane)
        is_away = column != MARGIN + state + lane
        put(moves.away, slot * WIDTH + lane, FLAG * is_away)
        if column < MARGIN:
            ending |= 1 << lane
        elif is_away:
            is_run &= not has_left or column - lane == first
            has_left, first = True, column - lane
    put(moves.runs, 2 * slot, ending)
    put(moves.runs, 2 * slot + 1, first if is_run else GATHERED)


@kernel
def _match(
    plan: Integers,
    worker: int,
    rows: Rows,
    linked: Links,
    subsets: Indices,
    sums: Floats2,
    moves: Moves,
    misfits: Integers,
) -> None:
    count, n_actions, n_states = len(moves.chances), moves.n_actions, len(linked[0]) - 1
    room = np.empty(count * n_actions)
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        found = borrow(room)
        for piece in range(low, high):
            if misfits[0]:
                break
            for state in range(piece * WIDTH, min(n_states, (piece + 1) * WIDTH)):
                if _is_trapped(rows, state, n_actions):
                    put(moves.trapped, piece, index_at(moves.trapped, piece) | 1 << state % WIDTH)
                elif not _match_state(rows, linked, subsets, sums, moves, state, found):
                    misfits[0] = 1
            for slot in range(piece * count, (piece + 1) * count):
                _find_run(moves, slot, piece * WIDTH)


def _chances_of(rows: Rows, linked: Links, n_actions: int) -> Floats | None:
    """The chances of the state with most links, if moves like them would pay."""
    starts, _, links = linked
    state = int(np.diff(starts).argmax())
    shape = int(starts[state + 1] - starts[state]), whole_fours(n_actions)
    products = math.prod(shape) * (len(starts) - 1)
    if not 0 < shape[0] <= MOST_MOVES or products > MOST_PADDING * len(links):
        return None
    bounds = rows.starts[state * n_actions : (state + 1) * n_actions + 1]
    entries, actions = slice(bounds[0], bounds[-1]), np.arange(n_actions).repeat(np.diff(bounds))
    chances = np.zeros(shape)
    chances[links[entries] - starts[state], actions] = rows.values[entries]
    return chances


def is_worth_factoring(n_states: int, n_actions: int) -> bool:
    return n_actions > 1 and n_states >= FEWEST_STATES


def find_moves(rows: Rows, linked: Links, n_actions: int) -> Moves | None:
    chances = _chances_of(rows, linked, n_actions)
    if chances is None:
        return None
    count, slices = len(chances), padded(len(linked[0]) - 1) // WIDTH
    subsets = np.array(sorted(range(1, 1 << count), key=int.bit_count), np.int32)
    sums = (subsets[:, None] >> np.arange(count) & 1) @ chances[:, :n_actions]
    away, runs = np.empty((slices, count, WIDTH), np.uint8), np.empty((slices, count, 2), np.uint32)
    columns, trapped = zeros(slices, count, WIDTH, dtype=np.uint32), np.zeros(slices, np.uint32)
    moves = Moves(chances, away, runs, columns, trapped, 0, n_actions)
    misfits = np.zeros(1, np.int64)
    driver.run(_match, (rows, linked, subsets, sums, moves, misfits), slices, 32 * len(rows.inputs))
    gathers = int(np.count_nonzero(runs[..., 1] == GATHERED))
    is_slow = n_actions > TOGETHER and gathers > GATHERED_SHARE * slices * count
    return None if misfits[0] or is_slow else moves._replace(gathers=gathers)
