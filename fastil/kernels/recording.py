"""Copying some slices of a vector to a row of a history, which is not padded.

All but the two ends go in whole cache lines. A sweep sends those one at a time between its sums,
so that it does not wait for memory.
"""

import numpy as np

from fastil.kernels.buffers import CACHE_LINE, WIDTH, Floats
from fastil.kernels.compiler import helper, subroutine
from fastil.kernels.primitives import (
    Lanes,
    load,
    load_like,
    multiply_add,
    spread,
    store,
    store_first,
    store_past_cache,
)

# An array of this many items will have left the cache before anyone reads it.
UNCACHED_ITEMS = 1 << 22
_NEVER = -(2**63)

# The history; where lines are written and read, less their state; the state at which they stop;
# a sign and a shift.
Recording = tuple[Floats, int, int, int, float, float]


@subroutine
def _record_ends(
    rows: Floats,
    first: int,
    sign: float,
    shift: float,
    source: Floats,
    base: int,
    begin: int,
    end: int,
) -> tuple[int, int]:
    """Gives how far the lines are ahead of their slices, and the state at which they stop."""
    address = int(np.int64(rows.ctypes.data)) + 8 * (first + begin)
    skew = min(end - begin, -address % CACHE_LINE // 8)
    stop = begin + ((end - begin - skew) & -WIDTH)
    for state, count in (begin, skew), (stop + skew, end - stop - skew):
        if count > 0:
            lanes = multiply_add(sign, load(source, base + state), shift)
            store_first(rows, first + state, lanes, count)
    return skew, stop


@helper
def start_recording(
    rows: Floats,
    row: int,
    sign: float,
    shift: float,
    source: Floats,
    base: int,
    low: int,
    high: int,
) -> Recording:
    """Begin to put sign · x + shift in a row, for slices `low` to `high` of the x at `base`.

    That vector must have a margin. There may be no `rows`.
    """
    first, begin, end = row * rows.shape[1], low * WIDTH, min(high * WIDTH, rows.shape[1])
    skew, stop = 0, 0
    if len(rows) and begin < end:
        skew, stop = _record_ends(rows, first, sign, shift, source, base, begin, end)
    return rows, first + skew, base + skew, stop, sign, shift


@helper
def no_recording(rows: Floats) -> Recording:
    return rows, 0, 0, _NEVER, 0.0, 0.0


@helper
def record_like(like: Lanes, recording: Recording, source: Floats, state: int) -> None:
    """Go on with a recording. Each of its states must be in one such call."""
    rows, write, read, stop, sign, shift = recording
    if state < stop:
        lanes = multiply_add(sign, load_like(like, source, read + state), shift)
        if rows.size < UNCACHED_ITEMS:
            store(rows, write + state, lanes)
        else:
            store_past_cache(rows, write + state, lanes)


@subroutine
def record_slices(recording: Recording, source: Floats, low: int, high: int) -> None:
    for state in range(low * WIDTH, high * WIDTH, WIDTH):
        record_like(spread(0.0), recording, source, state)
