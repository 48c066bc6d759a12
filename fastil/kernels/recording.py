"""Copying some slices of a vector to a row of a history, which need not be padded.

A history that outgrows the cache is written past it. A sweep sends those lines one or two at
a time between its sums, so that it does not wait for memory.
"""

import numpy as np

from fastil.kernels.buffers import CACHE_LINE, WIDTH, Floats
from fastil.kernels.compiler import helper, subroutine
from fastil.kernels.primitives import (
    Lanes,
    following,
    load,
    load_like,
    multiply_add,
    number_at,
    put,
    spread,
    store,
    store_past_cache,
)

# An array of this many items will have left the cache before anyone reads it.
UNCACHED_ITEMS = 1 << 22
_DONE = -(2**63)

# The history; where lines are written and read, less their state; the state at which they stop;
# a sign and a shift.
Recording = tuple[Floats, int, int, int, float, float]


@subroutine
def _record_cached(
    rows: Floats,
    first: int,
    sign: float,
    shift: float,
    source: Floats,
    base: int,
    begin: int,
    end: int,
) -> tuple[int, int]:
    """Write all but whole lines that go past the cache.

    Gives how far those are ahead of their slices, and the state at which they stop.
    """
    address = int(np.int64(rows.ctypes.data)) + 8 * (first + begin)
    skew = min(end - begin, -address % CACHE_LINE // 8)
    stop, is_cached = begin + ((end - begin - skew) & -WIDTH), rows.size < UNCACHED_ITEMS
    for state in range(begin + skew, stop + skew if is_cached else 0, WIDTH):
        store(rows, first + state, multiply_add(sign, load(source, base + state), shift))
    for state, last in (begin, begin + skew), (stop + skew, end):
        while state < last:
            put(rows, first + state, sign * number_at(source, base + state) + shift)
            state = following(state)
    return skew, _DONE if is_cached else stop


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

    There may be no `rows`.
    """
    first, begin, end = row * rows.shape[1], low * WIDTH, min(high * WIDTH, rows.shape[1])
    skew, stop = 0, _DONE
    if len(rows) and begin < end:
        skew, stop = _record_cached(rows, first, sign, shift, source, base, begin, end)
    return rows, first + skew, base + skew, stop, sign, shift


@helper
def is_done(recording: Recording) -> bool:
    """Whether starting left nothing to write."""
    return recording[3] == _DONE


@helper
def no_recording(rows: Floats) -> Recording:
    return rows, 0, 0, _DONE, 0.0, 0.0


@helper
def record_like(like: Lanes, recording: Recording, source: Floats, state: int) -> None:
    """Go on with a recording. Calls must step through its slices by the width of `like`."""
    rows, write, read, stop, sign, shift = recording
    if state < stop:
        lanes = multiply_add(sign, load_like(like, source, read + state), shift)
        store_past_cache(rows, write + state, lanes)


@helper
def finish_recording(recording: Recording, source: Floats, low: int) -> None:
    for state in range(low * WIDTH, max(0, recording[3]), WIDTH):
        record_like(spread(0.0), recording, source, state)
