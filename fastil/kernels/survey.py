"""A whole pass of a small stationary problem in one call, where calls cost more than sums."""

from typing import Any

import numpy as np

from fastil.kernels.buffers import MARGIN, WIDTH, Floats, Indices
from fastil.kernels.collapsing import collapse_entries
from fastil.kernels.compiler import ZERO, kernel
from fastil.kernels.layout import Layout, Positions
from fastil.kernels.primitives import borrow, gather, lane_sum, load, multiply_add, spread, store
from fastil.kernels.sweeps import chain_sweep

_sweep = chain_sweep(Layout)


@kernel
def survey_chain(
    parts: tuple[Any, ...],
    pair_of_entry: Indices,
    probabilities: Floats,
    places: Positions,
    numbers: Positions,
    vectors: Floats,
    model: Floats,
    horizon: int,
    table: Floats,
    out: Floats,
    history: Floats,
) -> float:
    """Fill `out` with the labels under `table`, and give its undiscounted J.

    `parts` are a forward pattern's, in a plain tuple, which numba takes sooner. Its weights, like
    `vectors`, are scratch. `model` has a row for the start, one for the final costs and one for the
    visits, then the costs and the expert. In those three rows and in `history`, as in the pattern,
    state s is at `numbers[s]`.
    """
    chain, vectors, model = borrow((Layout(*parts), vectors, model))
    pair_of_entry, probabilities, places, table = borrow(
        (pair_of_entry, probabilities, places, table)
    )
    n_actions, size = table.shape
    for index in range(0, len(chain.weights), WIDTH):
        store(chain.weights, index, spread(0.0))
    collapse_entries(pair_of_entry, probabilities, places, table, chain.weights, 0, len(places))
    for state in range(0, size, WIDTH):
        store(vectors, MARGIN + state, load(model, state))
        store(model, 2 * size + state, spread(0.0))
    plan, visits = np.array((0, horizon, size // WIDTH, 0)), model[2]
    # A literal would compile the sweep a second time.
    backward = np.bool_(False)
    outputs = visits, np.empty((0, 0), np.uint8), history, backward, 1.0
    _sweep(plan, ZERO, chain, vectors, ZERO, visits[:0], 1.0, *outputs)  # type: ignore[arg-type]
    last, value = (horizon & 1) * vectors.shape[1] + MARGIN, spread(0.0)
    for state in range(0, size, WIDTH):
        value = multiply_add(load(vectors, last + state), load(model, size + state), value)
        visited = gather(visits, 0, numbers, state)
        for pair in range(state, n_actions * size, size):
            value = multiply_add(visited * load(table, pair), load(model, 3 * size + pair), value)
            store(out, pair, visited / horizon * load(model, (3 + n_actions) * size + pair))
    return float(lane_sum(value))
