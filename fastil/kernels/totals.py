"""Distributions added up over steps, and split by the action that some policy takes.

A `total` starts with a running sum for each state. To be split, it goes on with an `(A, padded S)`
table, into which a state's sum moves whenever that policy is about to change its action there.
"""

from fastil.kernels.buffers import WIDTH, Bytes, Floats
from fastil.kernels.compiler import subroutine
from fastil.kernels.primitives import (
    differing_bytes,
    index_at,
    lowest_bit,
    number_at,
    prefetch,
    put,
)


@subroutine
def split_total(total: Floats, actions: Bytes, row: int, low: int, high: int) -> None:
    """In some slices, move the sums of the states whose action in the next row is another."""
    size = actions.shape[1]
    for first in range(low * WIDTH, high * WIDTH if row + 1 < len(actions) else 0, WIDTH):
        now = row * size + first
        prefetch(actions, now + size + 64 * WIDTH)
        lanes = differing_bytes(actions, now, now + size)
        while lanes:
            state, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
            pair = (1 + index_at(actions, row * size + state)) * size + state
            put(total, pair, number_at(total, pair) + number_at(total, state))
            put(total, state, 0.0)
