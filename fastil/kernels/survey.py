"""A whole pass of a small stationary problem in one call, where calls cost more than sums.

`chain` is a forward pattern. Its weights, like `vectors`, are scratch. `model` has a row for the
start, one for the final costs and one for the visits, then the costs and the expert. In those three
rows and in a history, as in the pattern, state s is at `numbers[s]`.
"""

import numpy as np

from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import MARGIN, WIDTH, Floats, Floats2, Indices, Positions
from fastil.kernels.collapsing import collapse_entries
from fastil.kernels.compiler import ZERO, helper, kernel
from fastil.kernels.layout import Layout, product
from fastil.kernels.primitives import (
    Lanes,
    gather,
    lane_sum,
    load,
    multiply_add,
    spread,
    store,
)
from fastil.kernels.sweeps import chain_step, turn_buffers


@helper
def _refill(weights: Floats, entries: tuple[Indices, Floats, Positions], table: Floats) -> None:
    pairs, probabilities, places = entries
    for index in range(0, len(weights), WIDTH):
        store(weights, index, spread(0.0))
    collapse_entries(pairs, probabilities, places, table, weights, ZERO, len(places))


@helper
def _add_costs(total: Lanes, visited: Lanes, table: Floats, model: Floats, state: int) -> Lanes:
    """Add what a slice's visits cost under a table."""
    n_actions, size = table.shape
    for pair in range(state, n_actions * size, size):
        total = multiply_add(visited * load(table, pair), load(model, 3 * size + pair), total)
    return total


@kernel
def survey_chain(
    chain: Layout,
    pair_of_entry: Indices,
    probabilities: Floats,
    places: Positions,
    numbers: Positions,
    vectors: Floats2,
    model: Floats2,
    horizon: int,
    table: Floats2,
    out: Floats2,
    history: Floats2,
) -> float:
    """Fill `out` with the labels under `table`, and give its undiscounted J."""
    entries = pair_of_entry, probabilities, places
    n_actions, size = table.shape
    _refill(chain.weights, entries, table)
    for state in range(0, size, WIDTH):
        store(vectors, MARGIN + state, load(model, state))
        store(model, 2 * size + state, spread(0.0))
    visits, unsplit = model[2], np.empty((0, 0), np.uint8)
    # A literal would compile the step a second time.
    backward = np.bool_(False)
    for step in range(horizon):
        outputs = visits, borrow(unsplit), history, backward, 1.0
        chain_step(step, ZERO, size // WIDTH, chain, vectors, ZERO, visits[:0], 1.0, outputs)
    last, value = (horizon & 1) * vectors.shape[1] + MARGIN, spread(0.0)
    for state in range(0, size, WIDTH):
        value = multiply_add(load(vectors, last + state), load(model, size + state), value)
        visited = gather(visits, 0, numbers, state)
        value = _add_costs(value, visited, table, model, state)
        for pair in range(state, n_actions * size, size):
            store(out, pair, visited / horizon * load(model, (3 + n_actions) * size + pair))
    return float(lane_sum(value))


@kernel
def survey_change(
    chain: Layout,
    pair_of_entry: Indices,
    probabilities: Floats,
    places: Positions,
    numbers: Positions,
    model: Floats2,
    changed: Floats,
    table: Floats2,
    change: Floats2,
    history: Floats2,
) -> float:
    """Σ_t d_t · change · q_t, with the q of `table`, whose `history` has the d_t.

    That is the slope of J along `change`, so it needs no q. With M and D the chains of the two
    tables, the slope of a distribution goes forward as e ← M e + D d. `changed` is scratch
    for the weights of D.
    """
    size, (bounds, slots, columns, _, ends) = table.shape[1], chain
    # Two buffers for e and one for d; then the sums over steps of e and of d.
    room, sums = np.zeros((3, size + 2 * MARGIN)), np.zeros((2, size))
    changes = Layout(bounds, slots, columns, changed, ends)
    entries = pair_of_entry, probabilities, places
    _refill(chain.weights, entries, table)
    _refill(changes.weights, entries, change)
    held = 2 * room.shape[1]
    for step in range(len(history)):
        vectors = borrow(room)
        source, target = turn_buffers(vectors, step)
        for state in range(0, size, WIDTH):
            mass = load(history, step * size + state)
            store(room, held + MARGIN + state, mass)
            store(sums, size + state, load(sums, size + state) + mass)
        for group in range(size // WIDTH):
            state = group * WIDTH
            store(sums, state, load(sums, state) + load(room, source + MARGIN + state))
            slope = product(chain, group, vectors, source) + product(changes, group, vectors, held)
            store(room, target + state, slope)
    last, value = (len(history) & 1) * room.shape[1] + MARGIN, spread(0.0)
    for state in range(0, size, WIDTH):
        value = multiply_add(load(room, last + state), load(model, size + state), value)
        value = _add_costs(value, gather(sums, 0, numbers, state), table, model, state)
        value = _add_costs(value, gather(sums, size, numbers, state), change, model, state)
    return float(lane_sum(value))
