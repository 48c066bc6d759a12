"""The arrays that kernels read and write.

States go in slices of `WIDTH`, so a row over states is padded with zeros to whole slices. A table
over states and actions is `(A, padded(S))`: one action's slice is one vector.
"""

import ctypes
import itertools
import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Integers = NDArray[np.int64]
Positions = NDArray[np.uint32]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
# The same with two or three axes, which a kernel must declare. See `signatures`.
Floats2 = Annotated[Floats, 2]
Floats3 = Annotated[Floats, 3]
Indices2 = Annotated[Indices, 2]
Integers2 = Annotated[Integers, 2]
Positions2 = Annotated[Positions, 2]
Positions3 = Annotated[Positions, 3]
Bytes2 = Annotated[Bytes, 2]
Bytes3 = Annotated[Bytes, 3]
Flags2 = Annotated[Flags, 2]
# Some state-action pairs: `(A, slices)`, with a bit for each state.
Support = Annotated[NDArray[np.uint16], 2]

WIDTH = 16
# Zeros on both sides of a vector that a layout reads, since a run may hang over either end.
MARGIN = WIDTH
# Indices are 32 bits wide.
MAX_INDEX = 2**31 - 1 - 4 * WIDTH

# What a kernel is given for an array that the caller does not want.
NO_INDICES: Indices = np.empty(0, np.int32)
NO_POSITIONS: Positions = np.empty(0, np.uint32)
NO_ROW: Floats = np.empty(0)
NO_ROWS: Floats = np.empty((0, 0))
NO_TABLES: Floats = np.empty((0, 0, 0))
NO_SUPPORT: Support = np.empty((0, 0), np.uint16)
NO_BYTES: Bytes = np.empty((0, 0), np.uint8)
NO_ACTIONS: Bytes = np.empty((0, 0, 0), np.uint8)

CACHE_LINE = 64
_WORTH_ALIGNING = 96
_BATCH_ITEMS = 1 << 15
_TINY_ITEMS = 512


def padded(n_states: int) -> int:
    return -(-n_states // WIDTH) * WIDTH


def _aligned(make: Any, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape)
    if size < _WORTH_ALIGNING:
        return make(shape, dtype)  # type: ignore[no-any-return]
    raw = make(size + CACHE_LINE, dtype)
    # Several times quicker than raw.ctypes.data.
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw))
    return np.ndarray(shape, dtype, raw, -address % CACHE_LINE)


def zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    return _aligned(np.zeros, shape, dtype)


def empty(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    return _aligned(np.empty, shape, dtype)


def supply(*shape: int) -> Iterator[Floats]:
    """One `empty` array after another. Small ones come in batches, as aligning takes time."""
    size = math.prod(shape)
    count = 16 if size <= _TINY_ITEMS else min(4, 1 + _BATCH_ITEMS // size)
    return itertools.chain.from_iterable(empty(count, *shape) for _ in itertools.count())


def pad(array: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """A copy of `array` whose last axis, over states, is padded."""
    result = zeros(*array.shape[:-1], padded(array.shape[-1]), dtype=dtype)
    result[..., : array.shape[-1]] = array
    return result


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view for users."""
    view = array.view()
    view.flags.writeable = False
    return view
