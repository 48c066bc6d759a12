"""A deterministic policy's chain, from the links of its own actions alone."""

import numpy as np

from fastil.kernels.arrange import arrange
from fastil.kernels.buffers import Floats, Indices
from fastil.kernels.compiler import kernel
from fastil.kernels.layout import Layout, work_of
from fastil.kernels.primitives import following, index_at, number_at, put
from fastil.kernels.transitions import Transitions

# Arranging a matrix costs about this much work for each entry.
_ARRANGING_WORK = 150


@kernel
def _count_chosen(
    starts: Indices, successors: Indices, actions: Indices, by_arrival: bool, bounds: Indices
) -> None:
    """Where each row of a deterministic policy's chain starts, one place late in `bounds`."""
    n_actions = (len(starts) - 1) // len(actions)
    for state in range(len(actions)):
        row = state * n_actions + index_at(actions, state)
        entry, end = index_at(starts, row), index_at(starts, row + 1)
        if not by_arrival:
            put(bounds, state + 2, end - entry)
        while by_arrival and entry < end:
            counter = index_at(successors, entry) + 2
            put(bounds, counter, index_at(bounds, counter) + 1)
            entry = following(entry)
    for index in range(2, len(bounds)):
        put(bounds, index, index_at(bounds, index) + index_at(bounds, index - 1))


@kernel
def _list_chosen(
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    actions: Indices,
    by_arrival: bool,
    bounds: Indices,
    inputs: Indices,
    values: Floats,
) -> None:
    """Fill the rows that `_count_chosen` made room for, which moves `bounds` into place."""
    n_actions = (len(starts) - 1) // len(actions)
    for state in range(len(actions)):
        row = state * n_actions + index_at(actions, state)
        entry, end = index_at(starts, row), index_at(starts, row + 1)
        while entry < end:
            successor = index_at(successors, entry)
            cursor = 1 + (successor if by_arrival else state)
            place = index_at(bounds, cursor)
            put(bounds, cursor, place + 1)
            put(inputs, place, state if by_arrival else successor)
            put(values, place, number_at(probabilities, entry))
            entry = following(entry)


def thinning_pays(transitions: Transitions, steps: int) -> bool:
    if len(transitions.successors) < 4_000:
        return False
    entries = len(transitions.successors) // transitions.n_actions
    saved = work_of(transitions.pattern(forward=False).layout) - 5 * entries - transitions.size
    return saved * steps > _ARRANGING_WORK * entries


def thin_chain(transitions: Transitions, actions: Indices, forward: bool) -> Layout:
    """The S × S chain of a policy that takes `actions`, transposed for going `forward`."""
    starts = np.zeros(transitions.n_states + 2, np.int32)
    entries = transitions.starts, transitions.successors, transitions.probabilities
    _count_chosen(*entries[:2], actions, forward, starts)
    inputs, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    _list_chosen(*entries, actions, forward, starts, inputs, values)
    return arrange(starts[:-1], inputs, values, transitions.size)
