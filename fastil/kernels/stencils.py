"""Ranges of groups that have only runs, at the same few distances, as grids and queues do.

Their product reads no slots, which would take a third of its loads.
"""

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Positions, Positions2
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import Layout
from fastil.kernels.primitives import Lanes, index_at, load, multiply_add, pair_at

STENCIL_RUNS = 9
# Stencils pay once more than this share of the groups go on their neighbour's.
STENCIL_SHARE = 0.6


@kernel
def _end_stencils(bounds: Positions, slots: Positions2, ends: Positions) -> int:
    """Fill in `Layout.stencil_ends`, and count the groups that go on their neighbour's stencil."""
    alike = 0
    for group in range(len(ends) - 1, -1, -1):
        first, gathers = pair_at(bounds, 3 * group)
        runs = gathers - first
        if gathers < index_at(bounds, 3 * group + 3) or not 0 < runs <= STENCIL_RUNS:
            continue
        is_alike = group + 1 < len(ends) and ends[group + 1] > 0
        is_alike = is_alike and index_at(bounds, 3 * group + 4) == gathers + runs
        for slot in range(first, gathers if is_alike else first):
            is_alike &= slots[slot + runs, 1] == slots[slot, 1] + WIDTH
        ends[group] = ends[group + 1] if is_alike else group + 1
        alike += is_alike
    return alike


def with_stencils(pattern: Layout) -> Layout:
    """A layout from `arrange_pattern` with its stencils marked, if they pay."""
    ends = np.zeros(len(pattern.bounds) // 3, np.uint32)
    alike = _end_stencils(pattern.bounds, pattern.slots, ends)
    return pattern._replace(stencil_ends=ends) if alike > STENCIL_SHARE * len(ends) else pattern


@helper
def stencil_of(layout: Layout, group: int, base: int) -> tuple[int, int, tuple[int, ...]]:
    """The number of runs, where a group's weights start, and where its runs do, less its state."""
    slot, end = pair_at(layout.bounds, 3 * group)
    slots, last, origin = layout.slots, 2 * end - 1, base - group * WIDTH
    at = 2 * slot + 1
    starts = (
        origin + index_at(slots, min(at + 0, last)),
        origin + index_at(slots, min(at + 2, last)),
        origin + index_at(slots, min(at + 4, last)),
        origin + index_at(slots, min(at + 6, last)),
        origin + index_at(slots, min(at + 8, last)),
        origin + index_at(slots, min(at + 10, last)),
        origin + index_at(slots, min(at + 12, last)),
        origin + index_at(slots, min(at + 14, last)),
        origin + index_at(slots, min(at + 16, last)),
    )
    return end - slot, slot * WIDTH, starts


@helper
def stencil_product(
    weights: Floats, place: int, runs: int, starts: tuple[int, ...], inputs: Floats, state: int
) -> Lanes:
    total = load(weights, place) * load(inputs, starts[0] + state)
    for run in range(1, STENCIL_RUNS):
        if run >= runs:
            break
        total = multiply_add(
            load(weights, place + run * WIDTH), load(inputs, starts[run] + state), total
        )
    return total
