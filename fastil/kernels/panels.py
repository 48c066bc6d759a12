"""A dense matrix times many vectors, reading each row once for `WIDTH` of them.

BLAS would do as well, but its order of additions depends on its thread count.
"""

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import WIDTH, Floats, Floats2, Floats3, Integers, empty, pad
from fastil.kernels.compiler import kernel
from fastil.kernels.primitives import load, multiply_add, number_at, put, spread, store
from fastil.kernels.schedule import next_task

# More rows' sums would not stay in AVX2's registers.
_ROWS = 2


@kernel
def _multiply(plan: Integers, worker: int, rows: Floats2, panels: Floats3, out: Floats2) -> None:
    """Steps are panels, and items are pairs of rows."""
    (count, size), sums = rows.shape, np.empty(_ROWS * WIDTH)
    while True:
        panel, low, high = next_task(plan, worker)
        if panel < 0:
            return
        for first in range(low * _ROWS, high * _ROWS, _ROWS):
            a, b = spread(0.0), spread(0.0)
            for column in range(size):
                inputs = load(panels, (panel * size + column) * WIDTH)
                a = multiply_add(number_at(rows, first * size + column), inputs, a)
                b = multiply_add(number_at(rows, (first + 1) * size + column), inputs, b)
            store(sums, 0, a)
            store(sums, WIDTH, b)
            for lane in range(min(WIDTH, len(out) - panel * WIDTH)):
                for row in range(first, first + _ROWS):
                    place = (panel * WIDTH + lane) * count + row
                    put(out, place, number_at(sums, (row - first) * WIDTH + lane))


def products_with(rows: Floats, vectors: Floats) -> Floats:
    """`vectors @ rows.T`, for an even number of rows. A panel has one vector in each lane."""
    count, size = rows.shape
    panels = pad(pad(vectors.T).reshape(size, -1, WIDTH).transpose(1, 0, 2))
    out = empty(len(vectors), count)
    items, work = count // _ROWS, rows.size * WIDTH // 2
    driver.run(_multiply, (rows, panels, out), items, work, len(panels), reach=0)
    return out
