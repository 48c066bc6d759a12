"""Turning compressed sparse rows into a `Layout`."""

from typing import Any, NamedTuple

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import (
    MARGIN,
    NO_INDICES,
    NO_POSITIONS,
    NO_ROW,
    WIDTH,
    Floats,
    Indices,
    Indices2,
    Integers,
    Positions,
    padded,
    zeros,
)
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import Layout
from fastil.kernels.primitives import (
    following,
    index_at,
    number_at,
    pair_at,
    prefetch,
    put,
    signed_at,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.sharing import with_shared_weights
from fastil.kernels.stencils import STENCIL_RUNS, with_stencils

_MAX_SLOTS = 2**32 // WIDTH - 1
# How many rows ahead one is sent for.
ROWS_AHEAD = 24


class Rows(NamedTuple):
    """A CSR matrix in which no row lists an input twice.

    Row `s * ways + a` goes to lane `s % WIDTH` of group `group_of(s // WIDTH, a, ways)`.
    """

    starts: Indices
    inputs: Indices
    values: Floats
    ways: int = 1
    # If any are listed, only these rows count. Row −1 is empty.
    chosen: Indices = NO_INDICES


def indices_of(matrix: Any) -> tuple[Indices, Indices]:
    """A compressed SciPy matrix's starts and inputs."""
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


@helper
def row_product(rows: Rows, row: int, inputs: Floats, base: int) -> float:
    """One row, as it stands in the matrix, times the vector at `base`."""
    entry, end = pair_at(rows.starts, row)
    total = 0.0
    while entry < end:
        factor = number_at(inputs, base + index_at(rows.inputs, entry))
        total += number_at(rows.values, entry) * factor
        entry = following(entry)
    return total


@helper
def row_ahead(rows: Rows, state: int) -> int:
    """The chosen row to send for while at `state`."""
    return int(index_at(rows.chosen, min(state + ROWS_AHEAD, len(rows.chosen) - 1)))


@helper
def send_for(rows: Rows, row: int) -> None:
    entry = index_at(rows.starts, row)
    prefetch(rows.inputs, entry)
    prefetch(rows.values, entry)
    prefetch(rows.values, index_at(rows.starts, row + 1) - 1)


@helper
def _entries(rows: Rows, first: int, lane: int) -> tuple[int, int]:
    row = first + lane * rows.ways
    if row >= (len(rows.chosen) or len(rows.starts) - 1):
        return 0, 0
    if len(rows.chosen):
        row = signed_at(rows.chosen, row)
        if row < 0:
            return 0, 0
    return index_at(rows.starts, row), index_at(rows.starts, row + 1)


@helper
def _first_row(rows: Rows, group: int) -> int:
    return (group // rows.ways * WIDTH + 1) * rows.ways - 1 - group % rows.ways


@helper
def _spills(lengths: Indices, base: int, gathers: int) -> int:
    count = 0
    for lane in range(WIDTH):
        count += (max(0, index_at(lengths, base + lane) - gathers) + WIDTH - 1) // WIDTH
    return count


@kernel
def _count_slots(
    plan: Integers,
    worker: int,
    rows: Rows,
    scratch: Indices2,
    counts: Positions,
) -> None:
    """Choose the cheapest slots for each group, and count its runs, gathers and spills."""
    lengths = worker * scratch.shape[1]
    seen = lengths + WIDTH + MARGIN
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for group in range(low, high):
            row, longest, size = _first_row(rows, group), 0, 0
            for lane in range(WIDTH):
                begin, end = _entries(rows, row, lane)
                put(scratch, lengths + lane, end - begin)
                longest, size = max(longest, end - begin), size + end - begin
            gathers, spills = longest, 0
            if 2 * size < WIDTH * longest and longest > 2:
                for lane in range(WIDTH):
                    cut = index_at(scratch, lengths + lane)
                    spilled = _spills(scratch, lengths, cut)
                    if 2 * cut + 3 * spilled < 2 * gathers + 3 * spills:
                        gathers, spills = cut, spilled
            runs, most_runs = 0, 5 * (gathers + spills) // 2
            for lane in range(WIDTH):
                if runs > most_runs:
                    break
                entry, end = _entries(rows, row, lane)
                while entry < end:
                    diagonal = seen + index_at(rows.inputs, entry) - lane
                    runs += index_at(scratch, diagonal) != group + 1
                    put(scratch, diagonal, group + 1)
                    entry = following(entry)
            if runs <= most_runs:
                put(counts, 3 * group + 1, runs)
            else:
                put(counts, 3 * group + 2, gathers)
                put(counts, 3 * group + 3, spills)


@kernel
def _add_up(counts: Positions, listed_from: Positions, totals: Integers) -> None:
    """Turn the counts into bounds. `totals` gets the number of slots, and of those with columns."""
    slots, listed = 0, 0
    for group in range(len(listed_from)):
        put(listed_from, group, listed)
        listed += index_at(counts, 3 * group + 2) + index_at(counts, 3 * group + 3)
        for part in range(3 * group + 1, 3 * group + 4):
            slots += index_at(counts, part)
            put(counts, part, slots)
    totals[0], totals[1] = slots, listed


@helper
def _settle(rows: Rows, entry: int, place: int, layout: Layout, places: Positions) -> None:
    if len(places):
        put(places, entry, place)
    else:
        put(layout.weights, place, number_at(rows.values, entry))


@helper
def _fill_runs(
    rows: Rows, group: int, layout: Layout, places: Positions, scratch: Indices, seen: int
) -> None:
    """The first few runs are sorted, so that stencils show."""
    row, slots, first = _first_row(rows, group), layout.slots, index_at(layout.bounds, 3 * group)
    free = first
    for lane in range(WIDTH):
        entry, end = _entries(rows, row, lane)
        while entry < end:
            start = MARGIN + index_at(rows.inputs, entry) - lane
            # Counting, and earlier groups, have left no such mark.
            if signed_at(scratch, seen + start) != -1 - group:
                put(scratch, seen + start, -1 - group)
                slot, free = free, free + 1
                while first < slot < first + STENCIL_RUNS and index_at(slots, 2 * slot - 1) > start:
                    put(slots, 2 * slot + 1, index_at(slots, 2 * slot - 1))
                    slot -= 1
                put(slots, 2 * slot + 1, start)
            entry = following(entry)
    slot = first
    while slot < free:
        put(slots, 2 * slot, slot * WIDTH)
        put(scratch, seen + index_at(slots, 2 * slot + 1), slot)
        slot = following(slot)
    for lane in range(WIDTH):
        entry, end = _entries(rows, row, lane)
        while entry < end:
            slot = index_at(scratch, seen + MARGIN + index_at(rows.inputs, entry) - lane)
            _settle(rows, entry, slot * WIDTH + lane, layout, places)
            entry = following(entry)


@helper
def _fill_gathers(rows: Rows, group: int, layout: Layout, places: Positions, listed: int) -> None:
    """Spills too. The group's columns start at those of slot `listed`."""
    bounds, slots, columns, _, _ = layout
    gathers, spills = index_at(bounds, 3 * group + 1), index_at(bounds, 3 * group + 2)
    row, shift, slot = _first_row(rows, group), (listed - gathers) * WIDTH, gathers
    while slot < index_at(bounds, 3 * group + 3):
        put(slots, 2 * slot, slot * WIDTH)
        put(slots, 2 * slot + 1, slot * WIDTH + shift)
        slot = following(slot)
    free = spills
    for lane in range(WIDTH):
        entry, end = _entries(rows, row, lane)
        place, cut = gathers * WIDTH + lane, entry + spills - gathers
        while entry < end:
            if entry >= cut:
                position = (entry - cut) % WIDTH
                if position == 0:
                    put(slots, 2 * free + 1, free * WIDTH + shift + lane)
                    free += 1
                place = (free - 1) * WIDTH + position
            put(columns, place + shift, MARGIN + index_at(rows.inputs, entry))
            _settle(rows, entry, place, layout, places)
            entry, place = following(entry), place + WIDTH


@kernel
def _fill_slots(
    plan: Integers,
    worker: int,
    rows: Rows,
    scratch: Indices2,
    layout: Layout,
    listed_from: Positions,
    places: Positions,
) -> None:
    """Give each slot its inputs, and its weights or else each entry its place among them."""
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for group in range(low, high):
            if index_at(layout.bounds, 3 * group + 1) > index_at(layout.bounds, 3 * group):
                _fill_runs(rows, group, layout, places, scratch, worker * scratch.shape[1])
            else:
                _fill_gathers(rows, group, layout, places, index_at(listed_from, group))


def _lay_out(rows: Rows, n_inputs: int, places: Positions) -> Layout:
    groups = padded((len(rows.chosen) or len(rows.starts) - 1) // rows.ways) // WIDTH * rows.ways
    work = 16 * WIDTH * groups * (2 + len(rows.inputs) // len(rows.starts))
    counts = np.zeros(3 * groups + 1, np.uint32)
    scratch = np.zeros((driver.max_threads(), n_inputs + WIDTH + 2 * MARGIN), np.int32)
    driver.run(_count_slots, (rows, scratch, counts), groups, work)
    listed_from = np.empty(groups, np.uint32)
    totals = np.zeros(2, np.int64)
    _add_up(counts, listed_from, totals)
    n_slots, n_listed = totals.tolist()
    if n_slots > _MAX_SLOTS:
        raise ValueError(
            f"The model's {len(rows.inputs):,} transitions need {n_slots:,} slots of {WIDTH}, and "
            f"the limit is {_MAX_SLOTS:,}. Use a smaller model."
        )
    slots, columns = np.empty((n_slots, 2), np.uint32), zeros(n_listed * WIDTH, dtype=np.uint32)
    layout = Layout(counts, slots, columns, zeros(n_slots * WIDTH))
    driver.run(_fill_slots, (rows, scratch, layout, listed_from, places), groups, work)
    return layout


def arrange_pattern(
    starts: Indices, inputs: Indices, n_inputs: int, order: Indices = NO_INDICES
) -> tuple[Layout, Positions]:
    """A layout with zero weights, and the place among them of each entry. Rows go in `order`."""
    places = np.empty(len(inputs), np.uint32)
    return with_stencils(_lay_out(Rows(starts, inputs, NO_ROW, 1, order), n_inputs, places)), places


def arrange(rows: Rows, n_inputs: int) -> Layout:
    """The layout of a matrix whose numbers will not change."""
    return with_shared_weights(_lay_out(rows, n_inputs, NO_POSITIONS))
