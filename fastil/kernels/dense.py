"""A matrix that is mostly nonzero, kept in whole rows, and the sweeps that read it.

One copy serves both directions, and a step reads only the rows that its rule may take. So a
deterministic policy needs no chain. Buffers are as in `sweeps`.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels import driver
from fastil.kernels.arrange import Rows
from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import (
    MARGIN,
    WIDTH,
    Bytes2,
    Floats,
    Floats2,
    Floats3,
    Integers,
    empty,
    padded,
    zeros,
)
from fastil.kernels.compiler import ZERO, helper, kernel
from fastil.kernels.primitives import (
    Lanes,
    following,
    index_at,
    lane_sum,
    load,
    lowest_bit,
    multiply_add,
    nonzero_lanes,
    number_at,
    pair_at,
    put,
    spread,
    store,
)
from fastil.kernels.recording import record_like
from fastil.kernels.rule import Moment, Rule, chance, first_choice, mean_cost, moment_of
from fastil.kernels.schedule import next_task
from fastil.kernels.sweeps import note, start_listing, turn_buffers

# Whole rows pay from this many states, if these shares of their weights and slices are not 0.
DENSE_STATES = 32
DENSE_SHARE = 0.35
FILLED_SHARE = 0.7
_SAMPLED_WEIGHTS = 4096
_DISTINCT_SHARE = 0.98


class Dense(NamedTuple):
    """A rule's steps on some whole rows."""

    rows: Floats3  # (A, padded S, padded S)
    rule: Rule
    costs: Floats3  # (1 or T, A, padded S)
    work: int


def whole_rows_pay(rows: Rows, n_states: int, n_actions: int) -> bool:
    """A layout skips gaps, and stores repeated weights once, so it wins where there are many."""
    if n_states < DENSE_STATES or len(rows.inputs) < DENSE_SHARE * n_actions * n_states**2:
        return False
    # The same places for every model of a size. An even stride could miss what repeats.
    count = min(_SAMPLED_WEIGHTS, len(rows.values) // 4)
    places = np.random.default_rng(0).choice(len(rows.values), count, replace=False)
    if len(np.unique(rows.values[places])) < _DISTINCT_SHARE * len(places):
        return False
    filled = np.count_nonzero(np.diff(rows.inputs & -WIDTH))
    return bool(filled * WIDTH >= FILLED_SHARE * n_actions * padded(n_states) ** 2)


@kernel
def _fill_rows(plan: Integers, worker: int, rows: Rows, out: Floats3) -> None:
    n_actions, size, _ = out.shape
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for state in range(low, high):
            for action in range(n_actions):
                entry, end = pair_at(rows.starts, state * n_actions + action)
                first = (action * size + state) * size
                while entry < end:
                    put(out, first + index_at(rows.inputs, entry), number_at(rows.values, entry))
                    entry = following(entry)


def whole_rows(rows: Rows, n_states: int, n_actions: int) -> Floats:
    out = zeros(n_actions, padded(n_states), padded(n_states))
    driver.run(_fill_rows, (rows, out), n_states, 8 * len(rows.inputs))
    return out


@helper
def _add_rows(
    rows: Floats, listed: Integers, amounts: Floats, count: int, out: Floats, base: int
) -> None:
    """Put a weighted sum of rows at `base`. They go in fours, so the lists need room for 3 more."""
    size = rows.shape[2]
    for column in range(0, size, WIDTH):
        store(out, base + column, spread(0.0))
    for spare in range(count, count + (-count & 3)):
        put(listed, spare, index_at(listed, count - 1))
        put(amounts, spare, 0.0)
    for index in range(0, count, 4):
        a, b = index_at(listed, index) * size, index_at(listed, index + 1) * size
        c, d = index_at(listed, index + 2) * size, index_at(listed, index + 3) * size
        p, q = number_at(amounts, index), number_at(amounts, index + 1)
        r, s = number_at(amounts, index + 2), number_at(amounts, index + 3)
        for column in range(0, size, WIDTH):
            total = multiply_add(p, load(rows, a + column), load(out, base + column))
            total = multiply_add(q, load(rows, b + column), total)
            total = multiply_add(r, load(rows, c + column), total)
            store(out, base + column, multiply_add(s, load(rows, d + column), total))


@kernel
def _mix_rows(plan: Integers, worker: int, rows: Floats3, table: Floats2, out: Floats3) -> None:
    n_actions, size = table.shape
    numbers, shares = np.empty(n_actions + 3, np.int64), np.empty(n_actions + 3)
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        listed, amounts = borrow(numbers), borrow(shares)
        for state in range(low, high):
            count = ZERO
            for row in range(state, n_actions * size, size):
                put(listed, count, row)
                put(amounts, count, number_at(table, row))
                count += number_at(table, row) != 0
            _add_rows(rows, listed, amounts, count, out, state * size)


def mixed_rows(rows: Floats, table: Floats, work: int) -> Floats:
    """A table's chain, as the rows of a model with one action."""
    out = empty(1, *rows.shape[1:])
    driver.run(_mix_rows, (rows, table, out), rows.shape[1], 2 * work)
    return out


@helper
def _list_flows(
    dense: Dense,
    moment: Moment,
    state: int,
    mass: Lanes,
    listed: Integers,
    amounts: Floats,
    count: int,
) -> int:
    """Go on from `count` in listing the rows that mass takes, for a slice. Gives the new count."""
    (n_actions, size, _), choice = dense.rows.shape, first_choice(dense.rule, moment, state)
    for action in range(n_actions):
        flows, first = mass * chance(dense.rule, moment, choice, action, state), count
        store(amounts, first, flows)
        bits = nonzero_lanes(flows)
        while bits:
            put(listed, count, action * size + state + lowest_bit(bits))
            put(amounts, count, number_at(amounts, first + lowest_bit(bits)))
            bits, count = bits & (bits - 1), count + 1
    return count


@helper
def _expected(
    dense: Dense, moment: Moment, state: int, vectors: Floats, base: int, spare: Floats
) -> Lanes:
    """Σ_a π(a) P V for a slice, with V at `base`. `spare` has room for two slices."""
    (n_actions, size, _), choice = dense.rows.shape, first_choice(dense.rule, moment, state)
    store(spare, 0, spread(0.0))
    for action in range(n_actions):
        shares = chance(dense.rule, moment, choice, action, state)
        store(spare, WIDTH, shares)
        bits = nonzero_lanes(shares)
        while bits:
            lane, bits = lowest_bit(bits), bits & (bits - 1)
            row, sums = action * size + state + lane, spread(0.0)
            for column in range(0, size, WIDTH):
                values = load(vectors, base + column)
                sums = multiply_add(load(dense.rows, row * size + column), values, sums)
            put(
                spare,
                lane,
                number_at(spare, lane) + number_at(spare, WIDTH + lane) * lane_sum(sums),
            )
    return load(spare, 0)


@kernel
def dense_backup(
    plan: Integers,
    worker: int,
    dense: Dense,
    vectors: Floats2,
    parity: int,
    offset: Floats,
    discount: float,
    last_step: int,
    history: Floats2,
    sign: float,
) -> None:
    """As `policy_backup`. An `offset` like `chain_sweep`'s takes the place of the rule's costs."""
    size, room = dense.rows.shape[2], np.empty(2 * WIDTH)
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        spare, (source, target) = borrow(room), turn_buffers(vectors, parity + turn)
        moment = moment_of(dense.rule, last_step - turn, size)
        priced = max(0, len(offset) - (turn + 1) * size)
        listing = start_listing(vectors, source, low, high, history, sign, turn)
        for state in range(low * WIDTH, high * WIDTH, WIDTH):
            if len(offset):
                cost = load(offset, priced + state)
            else:
                table = min(last_step - turn, len(dense.costs) - 1)
                cost = mean_cost(dense.rule, moment, dense.costs, table, state)
            future = _expected(dense, moment, state, vectors, source + MARGIN, spare)
            store(vectors, target + state, multiply_add(discount, future, cost))
            record_like(cost, listing, vectors, state)


@kernel
def dense_walk(
    plan: Integers,
    worker: int,
    dense: Dense,
    vectors: Floats2,
    parity: int,
    shares: Floats3,
    first_step: int,
    steps: int,
    total: Floats,
    splitting: Bytes2,
    history: Floats2,
) -> None:
    """Move a distribution on by `steps` steps, in `steps + 1` turns.

    The items are blocks of states. Each sends its mass to a row of its own in `shares`, which is
    `(2, blocks, padded S)`, and in the next turn adds up what all have sent to it.
    """
    (_, blocks, size), n_actions = shares.shape, len(dense.rows)
    length = (n_actions * (size // WIDTH // blocks + 1) + 1) * WIDTH
    numbers, masses = np.empty(length, np.int64), np.empty(length)
    outputs = total, splitting, history, np.bool_(False), 1.0
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        listed, amounts = borrow(numbers), borrow(masses)
        held = turn_buffers(vectors, parity + turn)[0] + MARGIN
        sent, sending = (~turn & 1) * blocks * size, (turn & 1) * blocks * size
        moment = moment_of(dense.rule, first_step + turn, size)
        for block in range(low, high):
            first, last = size // WIDTH * block // blocks, size // WIDTH * (block + 1) // blocks
            count = ZERO
            for state in range(first * WIDTH, last * WIDTH, WIDTH):
                mass = spread(0.0) if turn else load(vectors, held + state)
                for sender in range(blocks if turn else 0):
                    mass = mass + load(shares, sent + sender * size + state)
                store(vectors, held + state, mass)
                if turn < steps:
                    count = _list_flows(dense, moment, state, mass, listed, amounts, count)
            if turn < steps:
                note(vectors, held, first, last, outputs, turn)
                _add_rows(dense.rows, listed, amounts, count, shares, sending + block * size)
