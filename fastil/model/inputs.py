"""Turning what users pass into checked numbers and arrays."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastil.kernels.buffers import MAX_INDEX, Floats, Integers
from fastil.kernels.checks import TOLERANCE

Kind = TypeVar("Kind")

# Leaves room for differences and sums of values.
LARGEST_TOTAL = 1e300


def expect(value: object, kind: type[Kind], name: str, advice: str = "") -> Kind:
    if not isinstance(value, kind):
        message = f"{name}: expected {kind.__name__}, got {type(value).__name__}. {advice}"
        raise TypeError(message.rstrip())
    return value


def as_sequence(value: Any, name: str, wanted: str) -> tuple[Any, ...]:
    """The items of anything that lists things in an order of the user's choosing."""
    is_single = sparse.issparse(value) or getattr(value, "ndim", None) == 0
    is_unsuited = isinstance(value, str | bytes | set | frozenset | Mapping)
    if is_single or is_unsuited or not isinstance(value, Iterable):
        raise TypeError(f"{name}: expected a sequence with {wanted}, got {type(value).__name__}.")
    return tuple(value)


def _from_objects(array: NDArray[Any], name: str) -> Floats:
    for where, item in np.ndenumerate(array):
        if not isinstance(item, numbers.Real):
            raise TypeError(
                f"{name}{list(where) or ''}: expected real numbers, got {type(item).__name__}."
            )
    try:
        return array.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"{name}: holds a number too large for float64.") from error


def as_numbers(value: Any, name: str) -> NDArray[Any]:
    """An array of booleans, integers or floats. It may share memory with `value`."""
    if type(value) is np.ndarray:
        array = value
    elif isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise ValueError(f"{name}: has masked entries. Fill them first.")
    else:
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name}: its rows have different lengths.") from error
    if array.dtype.kind in "biuf":
        if array.itemsize > 8:
            # It would round to infinity, which forbids an action.
            too_large = np.isfinite(array) & (np.abs(array) > np.finfo(np.float64).max)
            refuse(too_large, array, name, "within the range of float64")
        return array
    if array.dtype == object:
        return _from_objects(array, name)
    found = type(value).__name__ + (f" of {array.dtype}" if array.ndim else "")
    raise TypeError(f"{name}: expected an array of real numbers, got {found}.")


def as_floats(value: Any, name: str) -> Floats:
    return as_numbers(value, name).astype(np.float64, copy=False)


def locate(faulty: NDArray[np.bool_]) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(int(index) for index in np.unravel_index(faulty.argmax(), faulty.shape))


def refuse(faulty: NDArray[np.bool_], array: NDArray[Any], name: str, wanted: str) -> None:
    """Name the first entry of `array` that is `faulty`, if there is one."""
    if faulty.any():
        where = locate(faulty)
        raise ValueError(f"{name}{list(where) or ''} is {array[where]!s}, but must be {wanted}.")


def _least(array: NDArray[Any]) -> int:
    # argmin starts five times as quickly as min, but copies any other kind of array.
    return int(array.item(array.argmin()) if array.flags.carray else array.min())


def greatest(array: NDArray[Any]) -> int:
    """Of at least one whole number."""
    return int(array.item(array.argmax()) if array.flags.carray else array.max())


def whole_numbers(value: Any, name: str, limit: int = MAX_INDEX, lowest: int = 0) -> NDArray[Any]:
    """Whole numbers in `range(lowest, limit)`, in the type that they came in."""
    array = as_numbers(value, name)
    wanted = f"a whole number from {lowest} to {limit - 1}"
    if array.dtype.kind == "f":
        array = array.astype(np.float64, copy=False)
        refuse(~np.isfinite(array) | (array != np.floor(array)), array, name, wanted)
    if array.size and (_least(array) < lowest or greatest(array) >= limit):
        wide = array.astype(np.float64)
        refuse((wide < lowest) | (wide >= limit), array, name, wanted)
    return array


def as_indices(value: Any, name: str, limit: int = MAX_INDEX, lowest: int = 0) -> Integers:
    return whole_numbers(value, name, limit, lowest).astype(np.int64)


def as_selection(value: Any, name: str, limit: int) -> Integers:
    """A flat list of indices below `limit`. A mask is refused: it would read as 0s and 1s."""
    array = as_numbers(list(value) if isinstance(value, Iterator) else value, name)
    if array.dtype == bool:
        raise TypeError(f"{name}: expected indices, got booleans. Use np.flatnonzero(mask).")
    if array.ndim > 1:
        raise ValueError(f"{name}: has shape {array.shape}, but needs a flat list of indices.")
    return as_indices(array, name, limit).ravel()


def as_flags(value: Any, name: str) -> NDArray[np.bool_]:
    array = as_numbers(value, name)
    if array.dtype != bool:
        refuse((array != 0) & (array != 1), array, name, "True or False")
    return array.astype(bool, order="C")


def expect_shape(array: NDArray[Any], shape: tuple[int, ...], name: str, meaning: str) -> None:
    if array.shape != shape:
        raise ValueError(f"{name}: has shape {array.shape}, but needs {shape}: {meaning}.")


def _as_scalar(value: Any, name: str, wanted: str) -> Any:
    """A Python number, since a narrow NumPy one overflows when compared with a limit."""
    if type(value) is int or type(value) is float:
        return value
    number = (
        value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
    )
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"{name}: expected {wanted}, got {type(value).__name__}.")
    return number


def as_count(value: Any, name: str, lowest: int = 1, highest: int = MAX_INDEX) -> int:
    number = _as_scalar(value, name, "a whole number")
    if not lowest <= number <= highest or number != int(number):
        raise ValueError(
            f"{name} is {value}, but must be a whole number from {lowest} to {highest}."
        )
    return int(number)


def as_number(value: Any, name: str, lowest: float = 0.0, highest: float = 1.0) -> float:
    number = _as_scalar(value, name, "a number")
    if not lowest <= number <= highest:
        raise ValueError(f"{name} is {value}, but must be from {lowest:g} to {highest:g}.")
    return float(number)


def expect_amounts(array: Floats, name: str) -> None:
    if not (array.min() >= 0 and array.max() <= LARGEST_TOTAL / array.size):
        refuse(~np.isfinite(array) | (array < 0), array, name, "finite and not negative")
        refuse(array > LARGEST_TOTAL / array.size, array, name, "small enough to add up")


def as_amounts(value: Any, length: int, name: str, each: str) -> Floats:
    """One finite number, not below 0, for each of `length` things."""
    array = as_floats(value, name)
    expect_shape(array, (length,), name, f"one number for each {each}")
    expect_amounts(array, name)
    return array


def as_distribution(value: Any, length: int, name: str, each: str) -> Floats:
    """A copy that sums to 1. One that already does, up to rounding, keeps its bits."""
    array = as_amounts(value, length, name, each)
    total = float(array.sum())
    if abs(total - 1) > TOLERANCE:
        raise ValueError(f"{name}: sums to {total:.10g}, not 1. Divide it by its sum.")
    return (array / total if abs(total - 1) > 1e-14 else array) + 0.0  # No -0.0 is left.


def as_generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        message = f"rng is {rng!r}, but must be a whole number from 0 up or a NumPy Generator."
        raise type(error)(message) from error
