"""Storing each distinct vector of weights once. Most models have few."""

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Positions, Positions2, empty
from fastil.kernels.compiler import ZERO, helper, kernel
from fastil.kernels.layout import Layout
from fastil.kernels.primitives import digest, index_at, load, nonzero_lanes, put, store

_KNOWN_VECTORS = 1 << 15


def known_vectors(count: int) -> Positions:
    """An empty table for `share_vector`, which will be shown `count` vectors."""
    return np.zeros(min(_KNOWN_VECTORS, 1 << count.bit_length()), np.uint32)


@helper
def share_vector(
    source: Floats, index: int, weights: Floats, used: int, known: Positions
) -> tuple[int, int]:
    """Find a vector among the `used` weights, or add it. Gives its place, and the new `used`."""
    vector = load(source, index)
    key = (digest(vector) >> 40) & (len(known) - 1)
    twin = index_at(known, key)
    if used and not nonzero_lanes(vector - load(weights, twin)):
        return twin, used
    store(weights, used, vector)
    put(known, key, used)
    return used, used + WIDTH


@kernel
def _share_weights(slots: Positions2, weights: Floats, known: Positions) -> int:
    """Store repeated vectors of weights once, at the front. Returns the length in use."""
    used = ZERO
    for slot in range(len(slots)):
        twin, used = share_vector(weights, slot * WIDTH, weights, used, known)
        put(slots, 2 * slot, twin)
    return int(used)


def trimmed(weights: Floats, used: int) -> Floats:
    """The first `used` weights, in less memory if that saves much."""
    if 2 * used > len(weights):
        return weights
    shared = empty(used)
    shared[:] = weights[:used]
    return shared


def with_shared_weights(layout: Layout) -> Layout:
    """Uses up `layout`, whose weights must be in the order of its slots."""
    used = _share_weights(layout.slots, layout.weights, known_vectors(len(layout.slots)))
    return layout._replace(weights=trimmed(layout.weights, used))
