"""A scattered matrix for going forward: each entry adds to its target, so none is padding.

The targets are cut into buckets, one thread to each. A bucket lists its entries by source, so it
reads the inputs in order, and every sum has the same order however the targets are cut.
"""

import math
from typing import NamedTuple

import numpy as np

from fastil.kernels import driver
from fastil.kernels.arrange import Rows, row_ahead, send_for
from fastil.kernels.buffers import (
    CACHE_LINE,
    MARGIN,
    NO_INDICES,
    NO_POSITIONS,
    NO_ROW,
    WIDTH,
    Floats,
    Indices,
    Integers,
    Integers2,
    Positions,
    Positions2,
)
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import (
    following,
    index_at,
    number_at,
    pair_at,
    prefetch,
    put,
    spread,
    store,
)
from fastil.kernels.schedule import next_task

# A bucket's targets should stay in a core's cache.
BUCKET_SLICES = 2048
_BUCKETS_PER_THREAD = 4
# An entry costs about this much work, in a step and in being listed.
PUSH_WORK = 6
LISTING_WORK = 24
_LINE = CACHE_LINE // 8
_AHEAD = 32 * _LINE


class Pushes(NamedTuple):
    bounds: Positions  # Where each bucket's entries start.
    ends: Positions2  # (n, 2): an entry's input, from the start of its buffer, and its target.
    weights: Floats
    bucket_slices: int
    slices: int


def push_work(pushes: Pushes) -> int:
    return PUSH_WORK * len(pushes.ends) + WIDTH * pushes.slices


@helper
def _nearest_bucket(pushes: Pushes, piece: int) -> int:
    if piece == pushes.slices:
        return len(pushes.bounds) - 1
    return (piece + pushes.bucket_slices // 2) // pushes.bucket_slices


@helper
def _push(
    pushes: Pushes, entry: int, inputs: Floats, source: int, vectors: Floats, target: int
) -> None:
    start, end = pair_at(pushes.ends, 2 * entry)
    arriving = number_at(pushes.weights, entry) * number_at(inputs, source + start)
    put(vectors, target + end, number_at(vectors, target + end) + arriving)


@helper
def push_buckets(
    pushes: Pushes, low: int, high: int, inputs: Floats, source: int, vectors: Floats, target: int
) -> tuple[int, int]:
    """Take a step in the buckets that are nearest to some slices. Gives their own slices."""
    bounds, ends, weights, length, slices = pushes
    first, last = _nearest_bucket(pushes, low), _nearest_bucket(pushes, high)
    for bucket in range(first, last):
        for piece in range(bucket * length, min(slices, (bucket + 1) * length)):
            store(vectors, target + piece * WIDTH, spread(0.0))
        entry, end = pair_at(bounds, bucket)
        while entry + _LINE <= end:
            prefetch(weights, entry + _AHEAD)
            prefetch(ends, 2 * (entry + _AHEAD))
            for offset in range(_LINE):
                _push(pushes, entry + offset, inputs, source, vectors, target)
            entry += _LINE
        while entry < end:
            _push(pushes, entry, inputs, source, vectors, target)
            entry = following(entry)
    return min(slices, first * length), min(slices, last * length)


@kernel
def _list_entries(
    plan: Integers,
    worker: int,
    rows: Rows,
    sources: Indices,
    buckets: Indices,
    cursors: Integers2,
    pushes: Pushes,
) -> None:
    """Each share of the rows has a cursor in each bucket. With no room for entries, just count."""
    count, shares = len(rows.chosen), len(cursors)
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for share in range(low, high):
            for index in range(count * share // shares, count * (share + 1) // shares):
                send_for(rows, row_ahead(rows, index))
                entry, end = pair_at(rows.starts, index_at(rows.chosen, index))
                source = index_at(sources, index) if len(sources) else index
                while entry < end:
                    successor = index_at(rows.inputs, entry)
                    cursor = share * cursors.shape[1] + index_at(buckets, successor // WIDTH)
                    place = index_at(cursors, cursor)
                    put(cursors, cursor, place + 1)
                    if len(pushes.ends):
                        put(pushes.ends, 2 * place, MARGIN + source)
                        put(pushes.ends, 2 * place + 1, successor)
                        put(pushes.weights, place, number_at(rows.values, entry))
                    entry = following(entry)


def list_pushes(rows: Rows, slices: int, sources: Indices = NO_INDICES) -> Pushes:
    """The transpose of the `chosen` rows. They take their inputs in order, or from `sources`."""
    shares = _BUCKETS_PER_THREAD * driver.max_threads()
    length = math.ceil(slices / (shares * math.ceil(slices / (shares * BUCKET_SLICES))))
    buckets, n_buckets = np.arange(slices, dtype=np.int32) // length, math.ceil(slices / length)
    # The spare columns keep threads off each other's cache lines.
    counts = np.zeros((shares, n_buckets + 2 * _LINE), np.int64)
    no_room = Pushes(NO_POSITIONS, np.empty((0, 2), np.uint32), NO_ROW, length, slices)
    work = LISTING_WORK * len(rows.chosen) * (1 + len(rows.inputs) // len(rows.starts))
    driver.run(_list_entries, (rows, sources, buckets, counts, no_room), shares, work)
    cursors = np.subtract(counts.T.cumsum().reshape(-1, shares).T, counts, order="C")
    bounds = cursors[0, : n_buckets + 1].astype(np.uint32)
    pushes = Pushes(
        bounds, np.empty((bounds[-1], 2), np.uint32), np.empty(bounds[-1]), length, slices
    )
    driver.run(_list_entries, (rows, sources, buckets, cursors, pushes), shares, work)
    return pushes
