"""Turning compressed sparse rows into a `Layout`."""

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import MARGIN, WIDTH, Floats, Indices, Integers, empty, padded, zeros
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import STENCIL_RUNS, Layout, Positions
from fastil.kernels.primitives import (
    borrow,
    digest,
    index_at,
    load,
    nonzero_lanes,
    pair_at,
    put,
    signed_at,
    store,
)
from fastil.kernels.schedule import next_task

_MAX_SLOTS = 2**32 // WIDTH - 1
_KNOWN_VECTORS = 1 << 15
STENCIL_SHARE = 0.6


@helper
def _entries(starts: Indices, ways: int, group: int, lane: int) -> tuple[int, int]:
    row = (group // ways * WIDTH + lane) * ways + group % ways
    if row >= len(starts) - 1:
        return 0, 0
    return index_at(starts, row), index_at(starts, row + 1)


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
    starts: Indices,
    inputs: Indices,
    ways: int,
    scratch: Indices,
    counts: Positions,
) -> None:
    """Choose the cheapest slots for each group, and count its runs, gathers and spills."""
    plan, starts, scratch = borrow((plan, starts, scratch))
    lengths = worker * scratch.shape[1]
    seen = lengths + WIDTH + MARGIN
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for group in range(low, high):
            longest, size = 0, 0
            for lane in range(WIDTH):
                begin, end = _entries(starts, ways, group, lane)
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
                begin, end = _entries(starts, ways, group, lane)
                for entry in range(begin, end if runs <= most_runs else begin):
                    diagonal = seen + index_at(inputs, entry) - lane
                    runs += index_at(scratch, diagonal) != group + 1
                    put(scratch, diagonal, group + 1)
            if runs <= most_runs:
                put(counts, 3 * group + 1, runs)
            else:
                put(counts, 3 * group + 2, gathers)
                put(counts, 3 * group + 3, spills)


@helper
def _place_runs(
    starts: Indices,
    inputs: Indices,
    ways: int,
    group: int,
    scratch: Indices,
    seen: int,
    slots: Positions,
    first: int,
    places: Positions,
) -> None:
    """Give a group its runs, from slot `first` on. They are sorted, so that stencils show."""
    free = first
    for lane in range(WIDTH):
        begin, end = _entries(starts, ways, group, lane)
        for entry in range(begin, end):
            start = MARGIN + index_at(inputs, entry) - lane
            if signed_at(scratch, seen + start) != -1 - group:
                put(scratch, seen + start, -1 - group)
                slot, free = free, free + 1
                while slot > first and index_at(slots, 2 * slot - 1) > start:
                    put(slots, 2 * slot + 1, index_at(slots, 2 * slot - 1))
                    slot -= 1
                put(slots, 2 * slot + 1, start)
    for slot in range(first, free):
        put(scratch, seen + index_at(slots, 2 * slot + 1), slot)
    for lane in range(WIDTH):
        begin, end = _entries(starts, ways, group, lane)
        for entry in range(begin, end):
            slot = index_at(scratch, seen + MARGIN + index_at(inputs, entry) - lane)
            put(places, entry, slot * WIDTH + lane)


@kernel
def _fill_slots(
    plan: Integers,
    worker: int,
    starts: Indices,
    inputs: Indices,
    ways: int,
    scratch: Indices,
    layout: Layout,
    listed_from: Positions,
    places: Positions,
) -> None:
    """Give each slot its inputs, and each entry the place of its weight."""
    plan, starts, inputs, scratch, places = borrow((plan, starts, inputs, scratch, places))
    bounds, slots, columns, _, _ = borrow(layout)
    seen = worker * scratch.shape[1]
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for group in range(low, high):
            first, gathers = index_at(bounds, 3 * group), index_at(bounds, 3 * group + 1)
            spills, last = index_at(bounds, 3 * group + 2), index_at(bounds, 3 * group + 3)
            shift = (index_at(listed_from, group) - gathers) * WIDTH
            for slot in range(first, last):
                put(slots, 2 * slot, slot * WIDTH)
                put(slots, 2 * slot + 1, slot * WIDTH + shift)
            if gathers > first:
                _place_runs(starts, inputs, ways, group, scratch, seen, slots, first, places)
                continue
            free = spills
            for lane in range(WIDTH):
                begin, end = _entries(starts, ways, group, lane)
                for entry in range(begin, end):
                    slot, position = gathers + entry - begin, lane
                    if slot >= spills:
                        position = (slot - spills) % WIDTH
                        if position == 0:
                            put(slots, 2 * free + 1, free * WIDTH + shift + lane)
                            free += 1
                        slot = free - 1
                    put(columns, slot * WIDTH + shift + position, MARGIN + index_at(inputs, entry))
                    put(places, entry, slot * WIDTH + position)


@kernel
def _scatter(values: Floats, places: Positions, weights: Floats) -> None:
    for entry in range(len(values)):
        put(weights, index_at(places, entry), values[entry])


def known_vectors(count: int) -> Positions:
    """An empty table for `share_vector`, which will be shown `count` vectors."""
    return np.zeros(min(_KNOWN_VECTORS, 1 << count.bit_length()), np.uint32)


@helper
def share_vector(
    source: Floats, index: int, weights: Floats, used: int, known: Positions
) -> tuple[int, int]:
    """Find a vector among the `used` weights, or add it. Gives its place, and the new `used`."""
    vector = load(source, index)
    key = (digest(vector) >> 40) & (len(known) - 1)
    twin = index_at(known, key)
    if used and not nonzero_lanes(vector - load(weights, twin)):
        return twin, used
    store(weights, used, vector)
    put(known, key, used)
    return used, used + WIDTH


@kernel
def _share_weights(slots: Positions, weights: Floats, known: Positions) -> int:
    """Store repeated vectors of weights once, at the front. Returns the length in use."""
    weights, known = borrow((weights, known))
    used = 0
    for slot in range(len(slots)):
        twin, used = share_vector(weights, slot * WIDTH, weights, used, known)
        put(slots, 2 * slot, twin)
    return used


def trimmed(weights: Floats, used: int) -> Floats:
    """The first `used` weights, in less memory if that saves much."""
    if 2 * used > len(weights):
        return weights
    shared = empty(used)
    shared[:] = weights[:used]
    return shared


def arrange_pattern(
    starts: Indices, inputs: Indices, n_inputs: int, ways: int = 1
) -> tuple[Layout, Positions]:
    """A layout with zero weights, and the place among them of each entry.

    Row `s * ways + a` goes to lane `s % WIDTH` of group `s // WIDTH * ways + a`. No row may list
    an input twice.
    """
    groups = padded((len(starts) - 1) // ways) // WIDTH * ways
    work = 16 * (len(inputs) + len(starts))
    counts = np.zeros(3 * groups + 1, np.uint32)
    scratch = np.zeros((driver.max_threads(), n_inputs + WIDTH + 2 * MARGIN), np.int32)
    driver.run(_count_slots, (starts, inputs, ways, scratch, counts), groups, work)
    n_slots = int(counts.sum())
    if n_slots > _MAX_SLOTS:
        raise ValueError(
            f"The model's {len(inputs):,} transitions need {n_slots:,} slots of {WIDTH}, and the "
            f"limit is {_MAX_SLOTS:,}. Use a smaller model."
        )
    listed_from = np.zeros(groups + 1, np.uint32)
    np.cumsum(counts[2::3] + counts[3::3], out=listed_from[1:])
    layout = Layout(
        np.cumsum(counts, dtype=np.uint32),
        np.empty((n_slots, 2), np.uint32),
        zeros(int(listed_from[-1]) * WIDTH, dtype=np.uint32),
        zeros(n_slots * WIDTH),
    )
    places = np.empty(len(inputs), np.uint32)
    driver.run(
        _fill_slots, (starts, inputs, ways, scratch, layout, listed_from, places), groups, work
    )
    return layout, places


def arrange(
    starts: Indices, inputs: Indices, values: Floats, n_inputs: int, ways: int = 1
) -> Layout:
    """The layout of a matrix whose numbers will not change."""
    layout, places = arrange_pattern(starts, inputs, n_inputs, ways)
    weights = layout.weights
    _scatter(values, places, weights)
    used = _share_weights(layout.slots, weights, known_vectors(len(layout.slots)))
    return layout._replace(weights=trimmed(weights, used))


@kernel
def _end_stencils(bounds: Positions, slots: Positions, ends: Positions) -> int:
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
    """A layout from `arrange_pattern` with its stencils marked, if most groups are in long ones."""
    ends = np.zeros(len(pattern.bounds) // 3, np.uint32)
    alike = _end_stencils(pattern.bounds, pattern.slots, ends)
    return pattern._replace(stencil_ends=ends) if alike > STENCIL_SHARE * len(ends) else pattern
