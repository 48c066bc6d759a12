"""A chain with one entry for each state, where neither the policy nor the model has a choice.

It takes next to no time to make, and is followed inside a history, each row from the last. Rows
need not be padded, but hold at least `WIDTH` states: the last slice overlaps the one before.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Floats2, Indices
from fastil.kernels.compiler import ZERO, helper, kernel
from fastil.kernels.picking import Picks, picked_cost, picked_row
from fastil.kernels.primitives import (
    gather,
    index_at,
    load,
    multiply_add,
    number_at,
    pair_at,
    put,
    spread,
    store,
)

# Links that can carry no more mass are looked for until a look keeps this share of them.
_KEPT_SHARE = 0.98
# A look is repaid only if this many steps are left.
_REPAYING_STEPS = 16


class Jumps(NamedTuple):
    """A weight is 1, or 0 where the episode ends."""

    targets: Indices
    weights: Floats


@helper
def _new_jumps(n_states: int) -> Jumps:
    return Jumps(np.empty(n_states, np.int32), np.empty(n_states))


@helper
def list_jumps(picks: Picks, step: int, out: Jumps) -> None:
    starts, successors, _, _, _ = picks.rows
    for state in range(len(out.targets)):
        entry, end = pair_at(starts, picked_row(picks, step, state))
        put(out.targets, state, index_at(successors, entry) if entry < end else state)
        put(out.weights, state, entry < end)


@kernel
def jump_back(picks: Picks, discount: float, sign: float, values: Floats2) -> None:
    """Fill `(T+1, S)` values from their last row. `sign` turns a cost into their units."""
    n_states = values.shape[1]
    jumps, costs = _new_jumps(n_states), np.empty(n_states)
    list_jumps(picks, ZERO, jumps)
    for state in range(n_states):
        put(costs, state, sign * picked_cost(picks, ZERO, state) + 0.0)
    for row in range(values.size - n_states, 0, -n_states):
        for first in range(0, n_states, WIDTH):
            state = min(first, n_states - WIDTH)
            future = load(jumps.weights, state) * gather(values, row, jumps.targets, state)
            value = multiply_add(discount, future, load(costs, state))
            store(values, row - n_states + state, value)


@helper
def _keep_reached(links: Indices, count: int, marks: Floats) -> int:
    """Of the first `count` links, keep those that start where one ends. Gives how many."""
    marks[:], kept = 0, 0
    for link in range(count):
        put(marks, index_at(links, 2 * link + 1), 1.0)
    for link in range(count):
        state, target = pair_at(links, 2 * link)
        put(links, 2 * kept, state)
        put(links, 2 * kept + 1, target)
        kept += number_at(marks, state) > 0
    return kept


@kernel
def jump_on(picks: Picks, history: Floats2, last: Floats) -> None:
    """Fill distributions from their first row, and put the one after them in the unpadded `last`.

    Paths only merge or end, so ever fewer states can have mass.
    """
    n_states, count, is_shrinking = len(last), ZERO, True
    jumps, links = _new_jumps(n_states), np.empty(2 * n_states, np.int32)
    list_jumps(picks, ZERO, jumps)
    for origin in range(n_states):
        state, is_open = origin, number_at(history, origin) != 0
        # A path stops where the episode ends, or where it meets another.
        while is_open and number_at(jumps.weights, state):
            put(jumps.weights, state, 0.0)
            put(links, 2 * count, state)
            state = index_at(jumps.targets, state)
            put(links, 2 * count + 1, state)
            count, is_open = count + 1, number_at(history, state) == 0
    for step in range(len(history)):
        masses, out = history[step], history[step + 1] if step + 1 < len(history) else last
        for first in range(0, len(out), WIDTH):
            store(out, min(first, len(out) - WIDTH), spread(0.0))
        for link in range(count):
            state, target = pair_at(links, 2 * link)
            put(out, target, number_at(out, target) + number_at(masses, state))
        if is_shrinking and step + _REPAYING_STEPS < len(history):
            before, count = count, _keep_reached(links, count, jumps.weights)
            is_shrinking = count < _KEPT_SHARE * before
