"""Single passes that check input while copying or rescaling it. Each returns the first fault."""

import numpy as np

from fastil.kernels.buffers import WIDTH, Flags2, Floats, Floats3, Indices, Integers, Support
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import (
    Lanes,
    if_less,
    index_at,
    lane_numbers,
    load,
    magnitude,
    nonzero_lanes,
    number_at,
    put,
    spread,
    store,
)
from fastil.kernels.streams import load_clipped

# Sums this close to right are rescaled.
TOLERANCE = 1e-6
# Sums this close are left alone. Rescaling gets this close, so checking twice changes no bit.
_ROUNDING = 1.75 * float(np.finfo(np.float64).eps)


@helper
def add_exactly(total: Lanes, lost: Lanes, term: Lanes) -> tuple[Lanes, Lanes]:
    """Add `term`, keeping what rounding drops in `lost` (Knuth's two-sum). Numbers work too."""
    rounded = total + term
    taken = rounded - total
    return rounded, lost + ((total - (rounded - taken)) + (term - taken))


@kernel
def rescale_rows(
    starts: Indices,
    successors: Indices,
    values: Floats,
    stop: Floats,
    allowed: Flags2,
    reach: Integers,
) -> int:
    """Make each allowed row sum to 1 − stop, and zero the others. Returns a bad row, or −1."""
    n_states, n_actions = allowed.shape
    furthest = 0
    for state in range(n_states):
        for action in range(n_actions):
            row = state * n_actions + action
            begin, end = index_at(starts, row), index_at(starts, row + 1)
            if not allowed[state, action]:
                for entry in range(begin, end):
                    put(values, entry, 0.0)
                continue
            total = number_at(stop, row) if stop.size else 0.0
            lowest, highest, lost = total, 0.0, 0.0
            for entry in range(begin, end):
                total, lost = add_exactly(total, lost, number_at(values, entry))
                lowest = min(lowest, number_at(values, entry))
                highest = max(highest, number_at(values, entry))
                furthest = max(furthest, abs(index_at(successors, entry) - state))
            total += lost
            if lowest < 0.0 or not abs(total - 1.0) <= TOLERANCE:
                return int(row)
            # A certain outcome is made exactly 1, or a state that is never left would drift.
            if abs(total - 1.0) > (0.0 if highest == total else _ROUNDING):
                for entry in range(begin, end):
                    put(values, entry, number_at(values, entry) / total)
                if stop.size:
                    put(stop, row, number_at(stop, row) / total)
    put(reach, 0, furthest)
    return -1


@kernel
def copy_probabilities(
    rows: Floats, n_states: int, by_action: bool, tables: Floats3, support: Support
) -> int:
    """Copy flat `(K, S, A)` probabilities, or `(K, A, S)` if `by_action`, to padded tables.

    Marks the pairs that have any in `support`, unless it is empty.
    Returns the first row of the first slice that has a bad one, or −1.
    """
    count, n_actions, size = tables.shape
    state_stride, action_stride = (1, n_states) if by_action else (n_actions, 1)
    for table in range(count):
        for state in range(0, size, WIDTH):
            source = table * n_states * n_actions + state * state_stride
            target, left = table * n_actions * size + state, n_states - state
            total, lost, faults = spread(0.0), spread(0.0), spread(0.0)
            for action in range(n_actions):
                value = load_clipped(rows, source + action * action_stride, state_stride, left)
                store(
                    tables, target + action * size, if_less(lane_numbers(value), left, value, 0.0)
                )
                total, lost = add_exactly(total, lost, value)
                faults = if_less(value, 0.0, 1.0, faults)
                if len(support):
                    cell = (action * size + state) // WIDTH
                    put(support, cell, index_at(support, cell) | nonzero_lanes(value))
            total = total + lost
            error = magnitude(total - 1.0)
            if nonzero_lanes(if_less(error, _ROUNDING, faults, 1.0)):
                if nonzero_lanes(if_less(error, TOLERANCE, faults, 1.0)):
                    return table * n_states + state
                total = if_less(error, _ROUNDING, 1.0, total)
                for action in range(n_actions):
                    store(
                        tables, target + action * size, load(tables, target + action * size) / total
                    )
    return -1
