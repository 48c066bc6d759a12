"""Turning a matrix over state-action pairs into a policy's chain over states."""

from fastil.kernels import driver
from fastil.kernels.buffers import WIDTH, Floats, Indices, Integers, empty, zeros
from fastil.kernels.bundles import Bundle, backup_work
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import NO_POSITIONS, Layout, Positions
from fastil.kernels.primitives import (
    borrow,
    following,
    index_at,
    load,
    multiply_add,
    number_at,
    pair_at,
    put,
    scatter,
    spread,
    store,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.transitions import Transitions


@helper
def collapse_entries(
    pairs: Indices,
    probabilities: Floats,
    places: Positions,
    table: Floats,
    weights: Floats,
    begin: int,
    end: int,
) -> None:
    """Add π(a|s) P(z|s,a) to the weight of the link from s to z, for a range of entries."""
    for entry in range(begin, end):
        share = number_at(table, index_at(pairs, entry)) * number_at(probabilities, entry)
        place = index_at(places, entry)
        put(weights, place, number_at(weights, place) + share)


@kernel
def _collapse_slices(
    plan: Integers,
    worker: int,
    starts: Indices,
    pairs: Indices,
    probabilities: Floats,
    places: Positions,
    table: Floats,
    weights: Floats,
) -> None:
    plan, pairs, places, table, weights = borrow((plan, pairs, places, table, weights))
    probabilities = borrow(probabilities)
    rows = WIDTH * len(table)
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        begin, end = starts[low * rows], starts[min(high * rows, len(starts) - 1)]
        collapse_entries(pairs, probabilities, places, table, weights, begin, end)


@kernel
def _collapse_bundle(
    plan: Integers,
    worker: int,
    bundle: Bundle,
    table: Floats,
    places: Positions,
    weights: Floats,
) -> None:
    """Mix the actions' weights in each slot. They go to their `places`, if there are any."""
    plan, bundle = borrow((plan, bundle))
    bounds, slots, _, shared, terms = bundle
    n_actions, size = table.shape
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for piece in range(low, high):
            spills, end = pair_at(bounds, 3 * piece + 2)
            for slot in range(index_at(bounds, 3 * piece), end):
                mixed, action = spread(0.0), 0
                while action < n_actions:
                    pair = action * size + piece * WIDTH
                    share = load(table, pair)
                    if slot >= spills:
                        share = spread(
                            number_at(table, pair + index_at(slots, 2 * slot + 1) % WIDTH)
                        )
                    factors = load(shared, index_at(terms, slot * terms.shape[1] + action))
                    mixed = multiply_add(share, factors, mixed)
                    action = following(action)
                if len(places):
                    scatter(weights, places, slot * WIDTH, mixed)
                else:
                    store(weights, slot * WIDTH, mixed)


def collapse(transitions: Transitions, table: Floats, places: Positions, n_weights: int) -> Floats:
    """The weights of the chain under a table of probabilities, with each entry at its place."""
    weights = zeros(n_weights)
    entries = transitions.starts, transitions.pairs, transitions.probabilities, places
    work = 8 * (len(places) + table.size)
    driver.run(_collapse_slices, (*entries, table, weights), transitions.slices, work)
    return weights


def full_chain(transitions: Transitions, table: Floats, forward: bool) -> Layout:
    """The S × S chain under a table of probabilities, transposed for going `forward`."""
    pattern, bundle = transitions.pattern(forward), transitions.bundle
    size = len(pattern.layout.weights)
    if bundle is None:
        return pattern.layout._replace(weights=collapse(transitions, table, pattern.places, size))
    places, size = transitions.turned if forward else (NO_POSITIONS, size)
    weights = zeros(size) if forward else empty(size)
    work = 2 * (backup_work(bundle) + len(places))
    driver.run(_collapse_bundle, (bundle, table, places, weights), transitions.slices, work)
    return pattern.layout._replace(weights=weights)
