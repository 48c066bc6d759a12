"""A kernel runs on the arrays that it declares, and refuses any other."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

from fastil.kernels.buffers import Floats2, Indices
from fastil.kernels.compiler import kernel, kernel_by_type


class Listed(NamedTuple):
    rows: Indices
    scale: float


class Whole(NamedTuple):
    rows: Indices
    scale: int


def pick(table: Floats2, listed: Listed, column: int) -> float:
    return listed.scale * table[listed.rows[-1], column]


def half_scale(scaled: Listed | Whole) -> float:
    return scaled.scale / 2


PICK, HALF_SCALE = kernel(pick), kernel_by_type(half_scale)
TABLE, ROWS = np.arange(6.0).reshape(2, 3), np.array([0, 1], np.int32)


def test_a_whole_number_in_the_first_call_does_not_make_later_ones_whole():
    fresh = kernel(pick)
    assert fresh(TABLE, Listed(ROWS, 2), 1) == 8
    assert fresh(TABLE, Listed(ROWS, 0.5), np.int8(2)) == 2.5


def test_a_read_only_array_and_a_subclass_are_read():
    assert PICK(np.broadcast_to(TABLE, TABLE.shape), Listed(ROWS, 1), 0) == 3
    assert PICK(TABLE.view(np.memmap), Listed(ROWS, 1), 0) == 3


WRONG_TABLES = {
    "narrower": TABLE.astype(np.float32),
    "integers": TABLE.astype(np.int64),
    "swapped bytes": TABLE.astype(TABLE.dtype.newbyteorder()),
    "fewer axes": TABLE.ravel(),
    "many axes": TABLE.reshape(2, 3, *30 * [1]),
    "by columns": np.asfortranarray(TABLE),
    "strided": TABLE[:, ::2],
    "unaligned": np.zeros(49, np.uint8)[1:].view(float).reshape(2, 3),
    "a list": TABLE.tolist(),
    "nothing": None,
}


@pytest.mark.parametrize("name", WRONG_TABLES)
def test_any_other_array_is_refused(name):
    with pytest.raises(TypeError, match="another kind"):
        PICK(WRONG_TABLES[name], Listed(ROWS, 1), 0)


@pytest.mark.parametrize("dtype", [np.uint32, np.int64, np.float32])
def test_an_array_inside_a_tuple_is_checked_too(dtype):
    with pytest.raises(TypeError, match="another kind"):
        PICK(TABLE, Listed(ROWS.astype(dtype), 1), 0)


def test_each_member_of_a_union_has_a_kernel_of_its_own():
    assert HALF_SCALE(Listed)(Listed(ROWS, 1.5)) == 0.75
    assert HALF_SCALE(Whole)(Whole(ROWS, 3)) == 1.5
    assert HALF_SCALE(Listed) is HALF_SCALE(Listed) is not HALF_SCALE(Whole)


def test_threads_may_make_the_first_call_together():
    fresh, together = kernel(pick), threading.Barrier(2)

    def work(column):
        together.wait()
        return fresh(TABLE, Listed(ROWS, 1), column)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, range(2))) == [3, 4]
