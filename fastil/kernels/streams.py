"""Reading and writing long arrays slice by slice, users' unpadded ones among them."""

from fastil.kernels.buffers import WIDTH, Floats
from fastil.kernels.compiler import helper
from fastil.kernels.primitives import (
    Lanes,
    load_like,
    load_strided,
    prefetch,
    spread,
    store,
    store_first,
    width_of,
)

_AHEAD = 16 * WIDTH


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
def store_ahead(array: Floats, index: int, lanes: Lanes) -> None:
    """`store`, to such an array."""
    prefetch(array, index + _AHEAD)
    prefetch(array, index + _AHEAD + WIDTH // 2)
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
