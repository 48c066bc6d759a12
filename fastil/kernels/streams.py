"""Going through long arrays slice by slice, users' unpadded ones among them."""

import numpy as np

from fastil.kernels.buffers import CACHE_LINE, WIDTH, Floats
from fastil.kernels.compiler import helper, subroutine
from fastil.kernels.primitives import (
    Lanes,
    load,
    load_like,
    load_strided,
    multiply_add,
    prefetch,
    spread,
    store,
    store_first,
    store_past_cache,
    width_of,
)

_AHEAD = 16 * WIDTH
# An array of this many items will have left the cache before anyone reads it.
UNCACHED_ITEMS = 1 << 22


@helper
def stream_like(like: Lanes, array: Floats, index: int) -> Lanes:
    """`load_like`, from an array that is read in order and may not be in cache."""
    # With several arrays on the go, the processor's own guesses come too late.
    prefetch(array, index + _AHEAD)
    if width_of(like) == WIDTH:
        prefetch(array, index + _AHEAD + WIDTH // 2)
    return load_like(like, array, index)


@helper
def stream(array: Floats, index: int) -> Lanes:
    return stream_like(spread(0.0), array, index)


@helper
def load_clipped(array: Floats, index: int, stride: int, count: int) -> Lanes:
    """Items `stride` apart. If there are fewer than `WIDTH`, the last of the `count` repeats."""
    if count < WIDTH:
        return load_strided(array, index, stride, count)
    return stream(array, index) if stride == 1 else load_strided(array, index, stride, WIDTH)


@subroutine
def record(
    rows: Floats,
    row: int,
    sign: float,
    shift: float,
    source: Floats,
    base: int,
    low: int,
    high: int,
) -> None:
    """Put sign · x + shift in a row, for slices `low` to `high` of the x at `base`.

    That vector must have a margin.
    """
    length = rows.shape[1]
    state, end, first = low * WIDTH, min(high * WIDTH, length), row * length
    count = min(end - state, -(np.int64(rows.ctypes.data) + 8 * (first + state)) % CACHE_LINE // 8)
    if count > 0:
        store_first(
            rows, first + state, multiply_add(sign, load(source, base + state), shift), count
        )
        state += count
    while state + WIDTH <= end:
        lanes = multiply_add(sign, load(source, base + state), shift)
        if rows.size < UNCACHED_ITEMS:
            store(rows, first + state, lanes)
        else:
            store_past_cache(rows, first + state, lanes)
        state += WIDTH
    if state < end:
        lanes = multiply_add(sign, load(source, base + state), shift)
        store_first(rows, first + state, lanes, end - state)
