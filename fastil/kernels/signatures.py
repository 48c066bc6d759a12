"""A kernel's one signature, read from its annotations.

An array has one axis unless its alias says more, as `Floats2` does.
"""

from collections.abc import Callable, Sequence
from types import UnionType
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from fastil.kernels.borrowing import Borrowed
from fastil.kernels.buffers import Bytes, Flags, Floats, Indices, Integers, Positions

_NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}
_ITEMS: dict[Any, type] = {
    Floats: np.float64,
    Indices: np.int32,
    Integers: np.int64,
    Flags: np.bool_,
    Bytes: np.uint8,
    NDArray[np.uint16]: np.uint16,
    Positions: np.uint32,
}


def _type_of(annotation: Any, kinds: Sequence[type]) -> Any:
    if annotation in _NUMBERS:
        return _NUMBERS[annotation]
    if isinstance(annotation, UnionType):
        (chosen,) = set(kinds) & set(get_args(annotation))
        return _type_of(chosen, kinds)
    if get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([_type_of(item, kinds) for item in get_args(annotation)])
    if hasattr(annotation, "_fields"):
        fields = [_type_of(field, kinds) for field in annotation.__annotations__.values()]
        return types.BaseTuple.from_types(fields, annotation)
    array, axes = get_args(annotation) if get_origin(annotation) is Annotated else (annotation, 1)
    item = kinds[0] if array == NDArray[Any] else _ITEMS[array]
    return Borrowed(types.Array(numba.from_dtype(item), axes, "C"))


def signature_of(function: Callable[..., Any], kinds: Sequence[type]) -> tuple[Any, ...]:
    """`kinds` settle what is left open: a member of each union, or the items of `NDArray[Any]`."""
    annotations = function.__annotations__
    return tuple(_type_of(annotations[name], kinds) for name in annotations if name != "return")
