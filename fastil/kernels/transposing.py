"""Turning sparse rows round, so that each lists what arrives at a state."""

import numpy as np

from fastil.kernels.arrange import Rows, row_ahead, send_for
from fastil.kernels.buffers import NO_POSITIONS, Floats, Indices, Positions
from fastil.kernels.compiler import kernel
from fastil.kernels.primitives import following, index_at, number_at, prefetch, put

_ENTRIES_AHEAD = 16


@kernel
def count_arrivals(rows: Rows, bounds: Indices) -> None:
    """Where each row of the chosen rows' transpose starts, one place late in `bounds`."""
    starts, successors, _, _, chosen = rows
    for state, row in enumerate(chosen):
        prefetch(successors, index_at(starts, row_ahead(rows, state)))
        entry, end = index_at(starts, row), index_at(starts, row + 1)
        while entry < end:
            counter = index_at(successors, entry) + 2
            put(bounds, counter, index_at(bounds, counter) + 1)
            entry = following(entry)
    total = 0
    for index in range(len(bounds)):
        total += index_at(bounds, index)
        put(bounds, index, total)


@kernel
def list_arrivals(
    rows: Rows, bounds: Indices, inputs: Indices, values: Floats, places: Positions
) -> None:
    """Fill the rows that `count_arrivals` made room for, which moves `bounds` into place."""
    starts, successors, probabilities, _, chosen = rows
    # If every entry is listed, the coming ones are known, and so is where they will be written.
    foreseen = len(successors) - _ENTRIES_AHEAD if len(inputs) == len(successors) else 0
    for state, row in enumerate(chosen):
        send_for(rows, row_ahead(rows, state))
        entry, end = index_at(starts, row), index_at(starts, row + 1)
        while entry < end:
            if entry < foreseen:
                coming = index_at(successors, entry + _ENTRIES_AHEAD)
                prefetch(inputs, index_at(bounds, coming + 1))
            cursor = index_at(successors, entry) + 1
            place = index_at(bounds, cursor)
            put(bounds, cursor, place + 1)
            put(inputs, place, state)
            if len(values):
                put(values, place, number_at(probabilities, entry))
            if len(places):
                put(places, entry, place)
            entry = following(entry)


def transpose(rows: Rows, n_states: int, places: Positions = NO_POSITIONS) -> Rows:
    """Of the chosen rows, or else of all, with or without values. Lists each entry's new place."""
    if not len(rows.chosen):
        rows = rows._replace(chosen=np.arange(len(rows.starts) - 1, dtype=np.int32))
    starts = np.zeros(n_states + 2, np.int32)
    count_arrivals(rows, starts)
    inputs, values = np.empty(starts[-1], np.int32), np.empty(starts[-1] if len(rows.values) else 0)
    list_arrivals(rows, starts, inputs, values, places)
    return Rows(starts[:-1], inputs, values)
