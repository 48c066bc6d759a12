"""A copy of a matrix with only some states, or with its states in another order.

A list of `states` gives the old number of each new state.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastil.kernels.arrange import Rows, send_for
from fastil.kernels.buffers import Indices
from fastil.kernels.compiler import kernel
from fastil.kernels.primitives import (
    following,
    index_at,
    number_at,
    pair_at,
    prefetch,
    put,
    signed_at,
)

_STATES_AHEAD = 8


@kernel
def _copy_rows(rows: Rows, n_actions: int, states: Indices, numbers: Indices, out: Rows) -> int:
    """Gives the copy's reach."""
    count, reach, last = 0, 0, len(states) - 1
    for new, state in enumerate(states):
        prefetch(rows.starts, index_at(states, min(new + 2 * _STATES_AHEAD, last)) * n_actions)
        soon = index_at(states, min(new + _STATES_AHEAD, last)) * n_actions
        send_for(rows, soon)
        send_for(rows, soon + n_actions // 2)
        send_for(rows, soon + n_actions - 1)
        for action in range(n_actions):
            entry, end = pair_at(rows.starts, state * n_actions + action)
            while entry < end:
                successor = signed_at(numbers, index_at(rows.inputs, entry))
                if successor >= 0:
                    put(out.inputs, count, successor)
                    put(out.values, count, number_at(rows.values, entry))
                    count, reach = count + 1, max(reach, abs(successor - new))
                entry = following(entry)
            put(out.starts, new * n_actions + action + 1, count)
    return reach


def select_matrix(rows: Rows, n_actions: int, states: Indices, most: int) -> tuple[Any, int]:
    """The `(S*A, S)` matrix among `states`, of at `most` so many entries, and its reach."""
    numbers = np.full((len(rows.starts) - 1) // n_actions, -1, np.int32)
    numbers[states] = np.arange(len(states), dtype=np.int32)
    shape = len(states) * n_actions, len(states)
    out = Rows(np.zeros(shape[0] + 1, np.int32), np.empty(most, np.int32), np.empty(most))
    reach = _copy_rows(rows, n_actions, states, numbers, out)
    count = out.starts[-1]
    return sparse.csr_array((out.values[:count], out.inputs[:count], out.starts), shape), reach
