"""Rows turned round are SciPy's columns."""

import numpy as np
import pytest
from scipy import sparse

from fastil.kernels.arrange import Rows, indices_of
from fastil.kernels.buffers import NO_ROW
from fastil.kernels.transposing import transpose


@pytest.fixture(params=[(1, 1), (5, 0), (4, 1), (17, 0.1), (300, 0.05)])
def matrix(request):
    size, density = request.param
    rng = np.random.default_rng(size)
    return sparse.csr_array(rng.random((3 * size, size)) * (rng.random((3 * size, size)) < density))


def test_chosen_rows_keep_their_values(matrix):
    size = matrix.shape[1]
    chosen = (3 * np.arange(size) + np.arange(size) % 3).astype(np.int32)
    found = transpose(Rows(*indices_of(matrix), matrix.data, chosen=chosen), size)
    expected = matrix[chosen].tocsc()
    np.testing.assert_array_equal(found.starts, expected.indptr)
    np.testing.assert_array_equal(found.inputs, expected.indices)
    np.testing.assert_array_equal(found.values, expected.data)


def test_a_pattern_says_where_each_entry_went(matrix):
    places = np.empty(matrix.nnz, np.uint32)
    found = transpose(Rows(*indices_of(matrix), NO_ROW), matrix.shape[1], places)
    expected = matrix.tocsc()
    np.testing.assert_array_equal(found.starts, expected.indptr)
    np.testing.assert_array_equal(found.inputs, expected.indices)
    np.testing.assert_array_equal(expected.data[places], matrix.data)
