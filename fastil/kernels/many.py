"""The values of many stationary policies at once, with the policies as the lanes."""

from typing import NamedTuple

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Floats2, Indices, Integers, Positions
from fastil.kernels.checks import TOLERANCE
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.drift import forecast, no_extremes, widened
from fastil.kernels.primitives import (
    Lanes,
    following,
    gather,
    if_less,
    index_at,
    load,
    magnitude,
    multiply_add,
    nonzero_lanes,
    number_at,
    pair_at,
    spread,
    store,
)
from fastil.kernels.schedule import next_task

TILE_STATES = 128


class Batch(NamedTuple):
    """Unchecked probabilities, flat: π_n(a|s) is at `offsets[n] + s * by_state + a * by_action`."""

    probabilities: Floats
    offsets: Positions
    by_state: int
    by_action: int


class Links(NamedTuple):
    """The model's entries by pair, the chain's links by state, and each entry's link.

    Unless it `is_collapsed`, each pair counts as a link, and the `successors` are the entries'.
    """

    entry_starts: Indices
    probabilities: Floats
    link_starts: Indices
    successors: Indices
    link_of_entry: Positions
    is_collapsed: bool


@helper
def _collapse(
    batch: Batch,
    block: int,
    links: Links,
    costs: Floats,
    forbidden: Floats,
    scratch: Floats,
    base: int,
) -> Lanes:
    """Put each state's cost, then each link's weight, at `base`. Gives 1 for a faulty policy."""
    n_actions, size = costs.shape
    n_states = len(links.link_starts) - 1
    weights = base + n_states * WIDTH
    faults = spread(0.0)
    for state in range(n_states):
        begin, end = index_at(links.link_starts, state), index_at(links.link_starts, state + 1)
        for link in range(begin, end):
            store(scratch, weights + link * WIDTH, spread(0.0))
        total, cost = spread(0.0), spread(0.0)
        for action in range(n_actions):
            index = state * batch.by_state + action * batch.by_action
            share = gather(batch.probabilities, index, batch.offsets, block * WIDTH)
            faults = if_less(share, 0.0, 1.0, faults)
            faults = if_less(0.0, share * number_at(forbidden, action * size + state), 1.0, faults)
            total = total + share
            cost = multiply_add(share, number_at(costs, action * size + state), cost)
            row = state * n_actions + action
            if not links.is_collapsed:
                store(scratch, weights + row * WIDTH, share)
                continue
            first, last = pair_at(links.entry_starts, row)
            for entry in range(first, last):
                place = weights + index_at(links.link_of_entry, entry) * WIDTH
                added = multiply_add(
                    share, number_at(links.probabilities, entry), load(scratch, place)
                )
                store(scratch, place, added)
        faults = if_less(magnitude(total - 1.0), TOLERANCE, faults, 1.0)
        rescale = 1.0 / total
        store(scratch, base + state * WIDTH, cost * rescale)
        for link in range(begin, end):
            store(scratch, weights + link * WIDTH, load(scratch, weights + link * WIDTH) * rescale)
    return faults


@helper
def _step(
    links: Links,
    scratch: Floats,
    read: int,
    write: int,
    costs: int,
    discount: float,
    low: int,
    high: int,
    is_collapsed: bool,
) -> None:
    weights, link = costs + (len(links.link_starts) - 1) * WIDTH, index_at(links.link_starts, low)
    entry = 0 if is_collapsed else index_at(links.entry_starts, link)
    for state in range(low, high):
        future, end = spread(0.0), index_at(links.link_starts, state + 1)
        while link < end:
            if is_collapsed:
                onward = load(scratch, read + index_at(links.successors, link) * WIDTH)
            else:
                onward, last = spread(0.0), index_at(links.entry_starts, link + 1)
                while entry < last:
                    value = load(scratch, read + index_at(links.successors, entry) * WIDTH)
                    onward = multiply_add(number_at(links.probabilities, entry), value, onward)
                    entry = following(entry)
            future = multiply_add(load(scratch, weights + link * WIDTH), onward, future)
            link = following(link)
        cost = load(scratch, costs + state * WIDTH)
        store(scratch, write + state * WIDTH, multiply_add(discount, future, cost))


@helper
def _steps(
    links: Links,
    scratch: Floats,
    buffers: tuple[int, int],
    costs: int,
    discount: float,
    steps: int,
    reach: int,
) -> None:
    """Take `steps` steps a tile at a time, each trailing the one before by `reach` states."""
    n_states = len(links.link_starts) - 1
    tile = TILE_STATES if steps > 1 else n_states
    for first in range(0, n_states + (steps - 1) * reach, tile):
        read, write = buffers
        for start in range(first, first - steps * reach, -reach):
            low, high = min(n_states, max(0, start)), min(n_states, start + tile)
            # Written twice, so that each is compiled without the other's branch.
            if links.is_collapsed:
                _step(links, scratch, read, write, costs, discount, low, high, True)
            else:
                _step(links, scratch, read, write, costs, discount, low, high, False)
            read, write = write, read


@kernel
def evaluate_batch(
    plan: Integers,
    worker: int,
    batch: Batch,
    links: Links,
    costs: Floats2,
    forbidden: Floats2,
    ends: Floats2,
    looks: Floats2,
    can_end: bool,
    discount: float,
    depth: int,
    reach: int,
    scratch: Floats2,
    out: Floats,
) -> None:
    """`ends` holds the start and the final costs. A faulty policy's value is infinite.

    Each of the `looks` gives the steps to take, then `ahead` and `tolerance` for a `forecast`.
    A worker's row of `scratch` has vectors for 3 S states and for the links. Up to `depth` steps
    are taken while those are in cache.
    """
    n_states = len(links.link_starts) - 1
    vectors = worker * scratch.shape[1]
    state_costs = vectors + 2 * n_states * WIDTH
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for block in range(low, high):
            faults = _collapse(batch, block, links, costs, forbidden, scratch, state_costs)
            read, write = vectors, vectors + n_states * WIDTH
            for state in range(n_states):
                store(scratch, read + state * WIDTH, spread(ends[1, state]))
            value, excess = spread(0.0), spread(1.0)
            for look in range(len(looks)):
                for left in range(int(looks[look, 0]), 0, -depth):
                    steps = min(left, depth)
                    _steps(links, scratch, (read, write), state_costs, discount, steps, reach)
                    read, write = (write, read) if steps & 1 else (read, write)
                extremes, so_far, ahead = no_extremes(), spread(0.0), looks[look, 1]
                for state in range(n_states):
                    new = load(scratch, read + state * WIDTH)
                    extremes = widened(extremes, new, load(scratch, write + state * WIDTH))
                    so_far = multiply_add(ends[0, state], new, so_far)
                rate, error = forecast(extremes, can_end, ahead, looks[look, 2])
                # A policy keeps its value once it has settled, whatever its neighbours do.
                value = if_less(0.0, excess, multiply_add(ahead, rate, so_far), value)
                excess = if_less(0.0, excess, error, excess)
                if not nonzero_lanes(excess):
                    break
            store(out, block * WIDTH, if_less(faults, 0.5, value, np.inf))
