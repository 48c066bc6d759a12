"""The one layout of a sparse matrix that the sweeps read, and its product with a vector.

Rows go in groups of `WIDTH`: a slice of states, under one action. A group is a list of slots,
each with `WIDTH` weights:

- a *run* multiplies neighbouring inputs, one for each row, in a single load;
- a *gather* names an input for each row;
- a *spill* names `WIDTH` inputs of one long row, so that the others need not be padded to match.

Inputs are numbered from the start of their buffer, which has `MARGIN` zeros at each end.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels.buffers import NO_POSITIONS, NO_ROW, WIDTH, Floats, Positions, Positions2
from fastil.kernels.compiler import helper
from fastil.kernels.primitives import (
    Lanes,
    following,
    gather,
    if_equal,
    lane_numbers,
    lane_sum,
    load,
    multiply_add,
    pair_at,
    prefetch,
    spread,
)

# With more than this, gathers wait for memory unless their slots are sent for early.
_UNCACHED_COLUMNS = 1_000_000
_AHEAD = 32 * WIDTH


class Layout(NamedTuple):
    # Group g's runs, gathers and spills start at slots bounds[3g], bounds[3g + 1], bounds[3g + 2].
    bounds: Positions
    # (n, 2): where a slot's weights start; then a run's first input, or where its inputs are
    # listed in `columns`. A spill adds its row's lane to that.
    slots: Positions2
    columns: Positions
    weights: Floats
    # For each group, where its stencil ends, or 0. May be empty. See `stencils`.
    stencil_ends: Positions = NO_POSITIONS


def blank_layout(groups: int) -> Layout:
    """That of a matrix of zeros."""
    return Layout(
        np.zeros(3 * groups + 1, np.uint32), NO_POSITIONS.reshape(0, 2), NO_POSITIONS, NO_ROW
    )


def work_of(layout: Layout) -> int:
    """The cost of one product, in multiply-adds. A gather costs about as much as four runs."""
    return WIDTH * (len(layout.slots) + len(layout.bounds) // 3) + 3 * len(layout.columns)


@helper
def group_of(piece: int, action: int, n_actions: int) -> int:
    """A slice's last action comes first, as planning needs it: memory is slow to read backward."""
    return (piece + 1) * n_actions - 1 - action


@helper
def spill(total: Lanes, products: Lanes, listed: int) -> Lanes:
    """Add all of a spill's products to its row's lane."""
    return if_equal(lane_numbers(total), listed & (WIDTH - 1), total + lane_sum(products), total)


@helper
def product(layout: Layout, group: int, inputs: Floats, base: int) -> Lanes:
    """One group's rows times the vector whose buffer starts at `base` in `inputs`."""
    bounds, slots, columns, weights, _ = layout
    slot, gathers = pair_at(bounds, 3 * group)
    spills, end = pair_at(bounds, 3 * group + 2)
    total = spread(0.0)
    while slot < gathers:
        place, first = pair_at(slots, 2 * slot)
        total = multiply_add(load(weights, place), load(inputs, base + first), total)
        slot = following(slot)
    while slot < end:
        place, listed = pair_at(slots, 2 * slot)
        if len(columns) > _UNCACHED_COLUMNS:
            prefetch(weights, place + _AHEAD)
            prefetch(weights, place + _AHEAD + WIDTH // 2)
            prefetch(columns, listed + _AHEAD)
        factors, gathered = load(weights, place), gather(inputs, base, columns, listed & -WIDTH)
        if slot < spills:
            total = multiply_add(factors, gathered, total)
        else:
            total = spill(total, factors * gathered, listed)
        slot = following(slot)
    return total
