"""Reading and writing long arrays slice by slice, users' unpadded ones among them.

With several arrays on the go, the processor's own guesses at what to fetch come too late.
"""

from fastil.kernels.buffers import WIDTH, Floats
from fastil.kernels.compiler import helper
from fastil.kernels.primitives import (
    Lanes,
    load,
    load_like,
    load_strided,
    prefetch_lanes,
    spread,
    store,
    store_first,
)

_AHEAD = 16 * WIDTH
# With more, what is sent for that far ahead in every row would crowd the cache.
_FEW_ACTIONS = 16


@helper
def stream(array: Floats, index: int) -> Lanes:
    """`load`, from an array that is read in order and may not be in cache."""
    prefetch_lanes(spread(0.0), array, index + _AHEAD)
    return load(array, index)


@helper
def stream_table(like: Lanes, tables: Floats, index: int) -> Lanes:
    """The same, from tables whose actions are all read before the next states are."""
    prefetch_lanes(like, tables, index + (_AHEAD if tables.shape[1] <= _FEW_ACTIONS else WIDTH))
    return load_like(like, tables, index)


@helper
def store_ahead(array: Floats, index: int, lanes: Lanes) -> None:
    """`store`, to such an array."""
    prefetch_lanes(lanes, array, index + _AHEAD)
    store(array, index, lanes)


@helper
def load_clipped(array: Floats, index: int, stride: int, count: int) -> Lanes:
    """Items `stride` apart. If there are fewer than `WIDTH`, the last of the `count` repeats."""
    if count < WIDTH:
        return load_strided(array, index, stride, count)
    return stream(array, index) if stride == 1 else load_strided(array, index, stride, WIDTH)


@helper
def store_in_row(rows: Floats, row: int, state: int, lanes: Lanes) -> None:
    """Put a slice in a row, which need not be padded."""
    first, left = row * rows.shape[1] + state, rows.shape[1] - state
    if left < WIDTH:
        store_first(rows, first, lanes, left)
    else:
        store(rows, first, lanes)
