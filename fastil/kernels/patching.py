"""A chain for a policy whose chosen actions change in few states from one step to the next.

Before each step, the weights of those states alone are worked out again.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import (
    CACHE_LINE,
    WIDTH,
    Bytes,
    Bytes2,
    Floats,
    Floats2,
    Indices,
    Integers,
    Positions,
)
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import Layout
from fastil.kernels.primitives import (
    differing_bytes,
    following,
    index_at,
    lowest_bit,
    number_at,
    prefetch,
    put,
)
from fastil.kernels.rule import Rule
from fastil.kernels.schedule import next_task
from fastil.kernels.sweeps import chain_step

_BATCH = 64
# The most states that `list_changes` lists.
LISTED = _BATCH + CACHE_LINE


class Patches(NamedTuple):
    """The model's entries with their places in the chain, and the policy's two parts."""

    starts: Indices
    probabilities: Floats
    places: Positions
    costs: Floats2
    table: Floats2  # Already weighted; empty if the policy has none.
    actions: Bytes2  # (T, padded S)
    weight: float


def share_changed(rule: Rule) -> float:
    """The share of the states whose action changes at a step, judged from a few steps."""
    actions = rule.actions[0]
    stride = max(1, len(actions) // 4)
    before, after = actions[stride // 2 : -1 : stride], actions[stride // 2 + 1 :: stride]
    return np.count_nonzero(before != after) / max(1, after.size)


@helper
def _patch(
    patches: Patches, state: int, old: int, new: int, weights: Floats, offset: Floats
) -> None:
    starts, probabilities, places, costs, table, _, weight = patches
    n_actions, size = costs.shape
    # Without a table, only the old action has weights, and only the new one gives any.
    first, last = (0, n_actions) if len(table) else (old, old + 1)
    entry, end = (
        index_at(starts, state * n_actions + first),
        index_at(starts, state * n_actions + last),
    )
    while entry < end:
        put(weights, index_at(places, entry), 0.0)
        entry = following(entry)
    action, last = (0, n_actions) if len(table) else (new, new + 1)
    entry, cost = index_at(starts, state * n_actions + action), 0.0
    while action < last:
        share = weight if action == new else 0.0
        if len(table):
            share += number_at(table, action * size + state)
        if len(offset):
            cost += share * number_at(costs, action * size + state)
        action = following(action)
        end = index_at(starts, state * n_actions + action)
        while entry < end:
            place = index_at(places, entry)
            put(weights, place, number_at(weights, place) + share * number_at(probabilities, entry))
            entry = following(entry)
    if len(offset):
        put(offset, state, cost)


@helper
def list_changes(
    actions: Bytes, now: int, before: int, first: int, end: int, changed: Integers
) -> tuple[int, int]:
    """List a batch of the states whose action changes. Gives where to go on, and how many."""
    count = 0
    while first < end and count < _BATCH:
        prefetch(actions, now + first + 64 * CACHE_LINE)
        bits = 0
        for part in range(0, CACHE_LINE, WIDTH):
            if first + part < end:
                bits |= differing_bytes(actions, now + first + part, before + first + part) << part
        while bits:
            put(changed, count, first + lowest_bit(bits))
            bits, count = bits & (bits - 1), count + 1
        first += CACHE_LINE
    return first, count


@helper
def _patch_all(
    patches: Patches,
    now: int,
    before: int,
    changed: Integers,
    count: int,
    weights: Floats,
    offset: Floats,
) -> None:
    """The states' entries are seldom in cache, so all are sent for before any is needed."""
    starts, probabilities, places, costs, table, actions, _ = patches
    n_actions, size = costs.shape
    for index in range(count):
        state = index_at(changed, index)
        new = index_at(actions, now + state)
        prefetch(starts, state * n_actions + new)
        if len(offset):
            prefetch(costs, new * size + state)
        for action in range(len(table)):
            prefetch(table, action * size + state)
    for index in range(count):
        state = index_at(changed, index)
        old, new = index_at(actions, before + state), index_at(actions, now + state)
        entry = index_at(starts, state * n_actions + new)
        prefetch(probabilities, entry)
        prefetch(probabilities, index_at(starts, state * n_actions + new + 1) - 1)
        prefetch(places, entry)
        prefetch(places, index_at(starts, state * n_actions + old))
    for index in range(count):
        state = index_at(changed, index)
        old, new = index_at(actions, before + state), index_at(actions, now + state)
        _patch(patches, state, old, new, weights, offset)


@kernel
def patched_sweep(
    plan: Integers,
    worker: int,
    layout: Layout,
    vectors: Floats2,
    parity: int,
    offset: Floats,
    scale: float,
    total: Floats,
    splitting: Bytes2,
    history: Floats2,
    backward: bool,
    sign: float,
    patches: Patches,
    first_step: int,
) -> None:
    """`chain_sweep`. A forward step takes two turns, as a state's weights are in others' rows.

    The chain must be that of the step before `first_step`, or of that step if there is none before.
    """
    actions = patches.actions
    horizon, size = actions.shape
    room = np.empty(LISTED, np.int64)
    direction = -1 if backward else 1
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        changed, taken = borrow(room), turn if backward else turn >> 1
        if backward or not turn & 1:
            step = first_step + direction * taken
            now, before = step * size, min(max(step - direction, 0), horizon - 1) * size
            first, end = low * WIDTH, high * WIDTH
            while first < end:
                first, count = list_changes(actions, now, before, first, end, changed)
                _patch_all(patches, now, before, changed, count, layout.weights, offset)
        if backward or turn & 1:
            outputs = total, splitting, history, backward, sign
            chain_step(taken, low, high, layout, vectors, parity, offset, scale, outputs)
