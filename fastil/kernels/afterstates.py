"""Finding the rows that many state-action pairs share.

In models of stocks and savings, an action surely leads to an *afterstate*, such as the stock after
ordering, and chance takes over from there. Then P = C O: `choices` has a single 1 in each row, and
`outcomes` has each distinct row once.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastil.kernels.arrange import Rows, indices_of, row_product
from fastil.kernels.buffers import Floats, Indices
from fastil.kernels.compiler import ZERO, helper, kernel
from fastil.kernels.primitives import following, index_at, number_at, pair_at, put

# On a smaller matrix, looking takes longer than the passes that it could shorten.
FEWEST_ENTRIES = 100_000
# Two stages pay if they read this many times fewer entries. A choice counts as two.
STAGED_GAIN = 2
# Rows that the hash cannot tell apart would take quadratic time.
_MOST_PROBES = 200


def _staging_pays(entries: int, pairs: int, shared_entries: int) -> bool:
    return entries >= STAGED_GAIN * (2 * pairs + shared_entries)


@helper
def _are_same(rows: Rows, row: int, other: int) -> bool:
    (entry, end), (twin, twins_end) = pair_at(rows.starts, row), pair_at(rows.starts, other)
    if end - entry != twins_end - twin:
        return False
    while entry < end and number_at(rows.values, entry) == number_at(rows.values, twin):
        if index_at(rows.inputs, entry) != index_at(rows.inputs, twin):
            break
        entry, twin = following(entry), twin + 1
    return bool(entry == end)


@kernel
def _number_rows(
    rows: Rows, places: Floats, known: Indices, examples: Indices, means: Floats, chosen: Indices
) -> int:
    """Give each row with entries the number of its first twin, and count the distinct ones.

    Each of those has an example, and its mean of `places`. Gives 0 if they are too many.
    """
    count = filled = 0
    for row in range(len(rows.starts) - 1):
        if index_at(rows.starts, row) == index_at(rows.starts, row + 1):
            continue
        mean = row_product(rows, row, places, ZERO)
        key = int(mean * 1e9) * 0x1E3779B97F4A7C15 >> 30
        for probe in range(_MOST_PROBES + 1):
            slot = (key + probe) & (len(known) - 1)
            number = index_at(known, slot) - 1
            if number < 0 or _are_same(rows, row, index_at(examples, number)):
                break
        if probe == _MOST_PROBES or (number < 0 and count == len(examples)):
            return 0
        if number < 0:
            number, count = count, count + 1
            put(known, slot, count)
            put(examples, number, row)
            put(means, number, mean)
        put(chosen, filled, number)
        filled += 1
    return count


def find_afterstates(matrix: Any) -> tuple[Any, Any] | None:
    """The CSR `choices`, `(S*A, S)`, and `outcomes`, `(S, S)`, if they exist and pay."""
    if matrix.nnz < FEWEST_ENTRIES:
        return None
    n_states, rows = matrix.shape[1], Rows(*indices_of(matrix), matrix.data)
    is_filled = rows.starts[1:] > rows.starts[:-1]
    pairs = int(np.count_nonzero(is_filled))
    if not _staging_pays(matrix.nnz, pairs, 0):
        return None
    # The noise tells apart rows that have the same mean successor.
    places = np.arange(n_states) + 1e-3 * np.random.default_rng(0).random(n_states)
    known = np.zeros(4 << n_states.bit_length(), np.int32)
    examples, chosen = np.empty(n_states, np.int32), np.empty(pairs, np.int32)
    means = np.empty(n_states)
    count = _number_rows(rows, places, known, examples, means, chosen)
    # In this order, neighbouring states choose neighbouring afterstates.
    order = means[:count].argsort(kind="stable")
    outcomes = matrix[examples[order]]
    if not (count and _staging_pays(matrix.nnz, pairs, outcomes.nnz)):
        return None
    outcomes.resize(n_states, n_states)
    starts = np.zeros_like(rows.starts)
    is_filled.cumsum(out=starts[1:])
    entries = np.ones(pairs), order.argsort().astype(np.int32).take(chosen), starts
    return sparse.csr_array(entries, matrix.shape), outcomes
