"""The recursion forward under any rule. Buffers are as in `sweeps`.

A step splits each state's mass into *parts*, by action or by move, and a matrix collects those.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastil.kernels.arrange import Rows, arrange, indices_of
from fastil.kernels.buffers import (
    MARGIN,
    WIDTH,
    Bytes2,
    Floats,
    Floats2,
    Indices,
    Integers,
    padded,
)
from fastil.kernels.bundles import TOGETHER
from fastil.kernels.compiler import ZERO, helper_by_type, kernel_by_type
from fastil.kernels.layout import Layout, product, work_of
from fastil.kernels.moves import GATHERED, Moves, four_chances
from fastil.kernels.primitives import (
    Lanes,
    following,
    if_bit,
    if_flagged,
    index_at,
    load,
    multiply_add,
    spread,
    store,
)
from fastil.kernels.pushes import Pushes, list_pushes, push_buckets, push_work
from fastil.kernels.rule import Moment, Rule, chance, first_choice, four_shares, moment_of
from fastil.kernels.stacks import Stack, form_at
from fastil.kernels.staging import Staged, inputs_of, next_step
from fastil.kernels.sweeps import Matrix, note, turn_buffers

# Splitting by move pays from this many entries for each move and four actions.
SHARED_ENTRIES = 3
# Gathering dispersed parts is slower than pushing them, once this many crowd a core's cache.
PUSHED_PARTS = 50_000


class Actions(NamedTuple):
    n_actions: int
    size: int


class Flows(NamedTuple):
    ways: Actions | Moves
    matrix: Matrix | Stack | Staged
    parts: int  # How many there are, over all states.
    work: int


def _flows(
    ways: Actions | Moves, matrix: Any, places: Indices, parts: int, is_dispersed: bool
) -> Flows:
    """The CSR `matrix` says where the parts at `places` go, a row for each."""
    if is_dispersed and parts >= PUSHED_PARTS:
        every = np.arange(len(places), dtype=np.int32)
        rows = Rows(*indices_of(matrix), matrix.data, chosen=every)
        pushes = list_pushes(rows, padded(matrix.shape[1]) // WIDTH, places)
        return Flows(ways, pushes, parts, push_work(pushes) + 2 * parts)
    by_arrival = matrix.tocsc()
    starts, departures = indices_of(by_arrival)
    layout = arrange(Rows(starts, places.take(departures), by_arrival.data), parts)
    return Flows(ways, layout, parts, work_of(layout) + 2 * parts)


def flows_by_action(matrix: Any, pair_of_row: Indices, is_dispersed: bool) -> Flows:
    """The parts are a table over states and actions."""
    n_pairs, n_states = matrix.shape
    ways = Actions(n_pairs // n_states, padded(n_states))
    return _flows(ways, matrix, pair_of_row, ways.n_actions * ways.size, is_dispersed)


def splitting_pays(moves: Moves) -> bool:
    return bool(TOGETHER * np.count_nonzero(moves.chances) >= SHARED_ENTRIES * moves.chances.size)


def flows_by_move(moves: Moves, n_states: int, is_dispersed: bool) -> Flows:
    """The parts are the mass that leaves by each move, and then all that stays."""
    (slices, count, _), lanes = moves.runs.shape, np.arange(WIDTH, dtype=np.int32)
    reached = np.empty((count + 1, slices, WIDTH), np.int32)
    for move in range(count):
        first = moves.runs[:, move, 1:].view(np.int32)
        # The states that stay out of a run send nothing along it, so its weights can all be 1.
        reached[move] = first - MARGIN + lanes
        listed = np.flatnonzero(first == GATHERED)
        gathered = moves.columns[listed, move].view(np.int32) - MARGIN
        reached[move, listed] = np.where(moves.away[listed, move], gathered, -1)
    reached[count] = np.arange(slices * WIDTH, dtype=np.int32).reshape(slices, WIDTH)
    places = np.flatnonzero((reached >= 0) & (reached < n_states)).astype(np.int32)
    starts = np.arange(len(places) + 1, dtype=np.int32)
    entries = np.ones(len(places)), reached.take(places), starts
    matrix = sparse.csr_array(entries, (len(places), n_states))
    return _flows(moves, matrix, places, reached.size, is_dispersed)


def _split_by_action(
    ways: Actions, mass: Lanes, rule: Rule, moment: Moment, state: int, parts: Floats, target: int
) -> None:
    choice = first_choice(rule, moment, state)
    for action in range(ways.n_actions):
        share = mass * chance(rule, moment, choice, action, state)
        store(parts, target + action * ways.size + state, share)


def _split_by_move(
    moves: Moves, mass: Lanes, rule: Rule, moment: Moment, state: int, parts: Floats, target: int
) -> None:
    count, size = len(moves.chances), len(moves.runs) * WIDTH
    staying, trapped = spread(0.0), index_at(moves.trapped, state // WIDTH)
    if trapped:
        staying = if_bit(trapped, mass, staying)
    for first in range(0, moves.n_actions, TOGETHER):
        a, b, c, d = four_shares(rule, moment, first, moves.n_actions, state)
        a, b, c, d = mass * a, mass * b, mass * c, mass * d
        slot, place, odds = state // WIDTH * count, target + state, first
        end = slot + count
        while slot < end:
            p, q, r, s = four_chances(moves, odds)
            part = multiply_add(s, d, multiply_add(r, c, multiply_add(q, b, p * a)))
            staying = staying + if_flagged(moves.away, slot * WIDTH, 0.0, part)
            part = if_flagged(moves.away, slot * WIDTH, part, 0.0)
            ending = index_at(moves.runs, 2 * slot)
            if ending:
                part = if_bit(ending, 0.0, part)
            store(parts, place, part + load(parts, place) if first else part)
            slot, place, odds = following(slot), place + size, odds + moves.chances.shape[1]
    store(parts, target + count * size + state, staying)


_split = helper_by_type({Actions: _split_by_action, Moves: _split_by_move})


def _as_given(
    layout: Layout, low: int, high: int, parts: Floats, source: int, vectors: Floats, held: int
) -> tuple[int, int]:
    return low, high


def _pulled(
    layout: Layout, group: int, parts: Floats, source: int, vectors: Floats, place: int
) -> Lanes:
    return product(layout, group, parts, source)


def _pushed(
    pushes: Pushes, group: int, parts: Floats, source: int, vectors: Floats, place: int
) -> Lanes:
    return load(vectors, place)


def _push(
    pushes: Pushes, low: int, high: int, parts: Floats, source: int, vectors: Floats, held: int
) -> tuple[int, int]:
    return push_buckets(pushes, low, high, parts, source, vectors, held)


# Pushes collect the mass of whole buckets first, and a layout that of each slice when it is needed.
_collect = helper_by_type({Layout: _as_given, Pushes: _push})
_arrived = helper_by_type({Layout: _pulled, Pushes: _pushed})


@kernel_by_type
def flow_sweep(
    plan: Integers,
    worker: int,
    matrices: Matrix | Stack | Staged,
    ways: Actions | Moves,
    parts: Floats2,
    vectors: Floats2,
    parity: int,
    rule: Rule,
    first_step: int,
    steps: int,
    total: Floats,
    splitting: Bytes2,
    history: Floats2,
) -> None:
    """Move a distribution on in place, by `steps` steps, in `steps + 1` turns.

    A turn collects the mass that arrives from the `parts`, then splits it for the next step. The
    first turn only splits, and the last only collects.
    """
    size, held = vectors.shape[1] - 2 * MARGIN, turn_buffers(vectors, parity)[0] + MARGIN
    is_noted = len(total) + len(history) > 0
    while True:
        turn, low, high = next_step(matrices, plan, worker, parts, ZERO)
        if turn < 0:
            return
        source, target = turn_buffers(parts, turn)
        leaving, source = inputs_of(matrices, parts, source)
        moment = moment_of(rule, first_step + turn, size)
        matrix = form_at(matrices, first_step + max(0, turn - 1))
        if turn:
            low, high = _collect(matrix, low, high, leaving, source, vectors, held)
        for group in range(low, high):
            state = group * WIDTH
            if turn:
                mass = _arrived(matrix, group, leaving, source, vectors, held + state)
            else:
                mass = load(vectors, held + state)
            if is_noted or turn == steps:
                store(vectors, held + state, mass)
            if turn < steps:
                _split(ways, mass, rule, moment, state, parts, target)
        if turn < steps:
            note(vectors, held, low, high, (total, splitting, history, np.bool_(False), 1.0), turn)
