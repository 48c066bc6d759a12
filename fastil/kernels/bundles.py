"""A layout for actions that share their successors, so that one read of an input serves four."""

from typing import NamedTuple

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Indices, Positions, Positions2, empty
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import Layout, spill
from fastil.kernels.primitives import (
    Four,
    Lanes,
    following,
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
from fastil.kernels.sharing import known_vectors, share_vector, trimmed

TOGETHER = 4


class Bundle(NamedTuple):
    """The slots of a pattern, with a group for each slice, and weights for each action."""

    bounds: Positions
    slots: Positions2
    columns: Positions
    weights: Floats
    terms: Positions2  # (slots, A rounded up to whole fours): where the weights start


def whole_fours(n_actions: int) -> int:
    return -(-n_actions // TOGETHER) * TOGETHER


@kernel
def _fill_terms(
    starts: Indices,
    probabilities: Floats,
    links: Positions,
    places: Positions,
    n_actions: int,
    bundle: Bundle,
    scratch: Floats,
    known: Positions,
) -> int:
    """Spread each slice's entries over `scratch`, and keep its vectors. Returns the length used."""
    bounds, _, _, weights, terms = bundle
    width, used = terms.shape[1], 0
    for piece in range(len(bounds) // 3):
        first, last = index_at(bounds, 3 * piece) * width, index_at(bounds, 3 * piece + 3) * width
        for term in range(last - first):
            store(scratch, term * WIDTH, spread(0.0))
        for state in range(piece * WIDTH, min((len(starts) - 1) // n_actions, (piece + 1) * WIDTH)):
            entry, action = index_at(starts, state * n_actions), 0
            while action < n_actions:
                end = index_at(starts, state * n_actions + action + 1)
                while entry < end:
                    place = index_at(places, index_at(links, entry))
                    term = place // WIDTH * width + action - first
                    put(scratch, term * WIDTH + place % WIDTH, number_at(probabilities, entry))
                    entry = following(entry)
                action = following(action)
        for term in range(first, last):
            twin, used = share_vector(scratch, (term - first) * WIDTH, weights, used, known)
            put(terms, term, twin)
    return used


def bundle_actions(
    starts: Indices,
    probabilities: Floats,
    links: Positions,
    places: Positions,
    n_actions: int,
    pattern: Layout,
) -> Bundle:
    """Entry e of the CSR matrix belongs at `places[links[e]]` in the pattern."""
    terms = np.empty((len(pattern.slots), whole_fours(n_actions)), np.uint32)
    bundle = Bundle(*pattern[:3], empty(terms.size * WIDTH), terms)
    scratch = empty(int(np.diff(pattern.bounds[::3]).max()) * terms.shape[1] * WIDTH)
    entries = starts, probabilities, links, places
    used = _fill_terms(*entries, n_actions, bundle, scratch, known_vectors(terms.size))
    return bundle._replace(weights=trimmed(bundle.weights, used))


def bundle_work(layout: Bundle) -> int:
    """As `work_of`, for a product with every action."""
    fours: int = layout.terms.shape[1] // TOGETHER
    return fours * (
        3 * WIDTH * len(layout.slots) + WIDTH * len(layout.bounds) + 3 * len(layout.columns)
    )


@helper
def _four_weights(bundle: Bundle, slot: int, action: int) -> Four:
    term, weights = slot * bundle.terms.shape[1] + action, bundle.weights
    (a, b), (c, d) = pair_at(bundle.terms, term), pair_at(bundle.terms, term + 2)
    return load(weights, a), load(weights, b), load(weights, c), load(weights, d)


@helper
def add_four(weights: Four, inputs: Lanes, totals: Four) -> Four:
    return (
        multiply_add(weights[0], inputs, totals[0]),
        multiply_add(weights[1], inputs, totals[1]),
        multiply_add(weights[2], inputs, totals[2]),
        multiply_add(weights[3], inputs, totals[3]),
    )


def four_products(
    layout: Bundle, state: int, action: int, n_actions: int, inputs: Floats, base: int
) -> Four:
    (bounds, slots, columns, _, _), piece = layout, state // WIDTH
    slot, gathers = pair_at(bounds, 3 * piece)
    spills, end = pair_at(bounds, 3 * piece + 2)
    totals = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
    while slot < gathers:
        run = load(inputs, base + index_at(slots, 2 * slot + 1))
        totals = add_four(_four_weights(layout, slot, action), run, totals)
        slot = following(slot)
    while slot < end:
        listed = index_at(slots, 2 * slot + 1)
        gathered = gather(inputs, base, columns, listed & -WIDTH)
        weights = _four_weights(layout, slot, action)
        if slot < spills:
            totals = add_four(weights, gathered, totals)
        else:
            totals = (
                spill(totals[0], weights[0] * gathered, listed),
                spill(totals[1], weights[1] * gathered, listed),
                spill(totals[2], weights[2] * gathered, listed),
                spill(totals[3], weights[3] * gathered, listed),
            )
        slot = following(slot)
    return totals
