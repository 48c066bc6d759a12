"""Drawing episodes. A draw depends only on a seed and its own number, not on the order."""

from typing import NamedTuple

import numpy as np

from fastil.kernels.buffers import Floats, Indices, Indices2, Integers, Integers2
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import (
    following,
    hidden,
    index_at,
    number_at,
    prefetch,
    put,
    signed_at,
)
from fastil.kernels.rule import Rule
from fastil.kernels.schedule import next_task

ENDED = -1
_CACHED_ENTRIES = 50_000


class Outcomes(NamedTuple):
    """Each pair's successors, the probability before each, and its chance to stop, if any."""

    starts: Indices
    successors: Indices
    cumulative: Floats
    stop: Floats


@helper
def _uniform(seed: int, number: int) -> float:
    """The `number`-th output of SplitMix64 (Steele, Lea and Flood 2014), in [0, 1)."""
    bits = np.uint64(seed) + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@helper
def _draw_action(rule: Rule, step: int, state: int, size: int, draw: float) -> int:
    """Where rounding leaves `draw` beyond every share, the last possible action takes it."""
    tables, table_of_step, actions, weights = rule
    row = min(step, len(weights) - 1)
    chosen = 0
    for member in range(len(actions)):
        weight = number_at(weights, row * weights.shape[1] + 1 + member)
        if weight > 0.0 and draw >= 0.0:
            draw -= weight
            index = (member * actions.shape[1] + min(step, actions.shape[1] - 1)) * size + state
            if actions.shape[2] == size:
                chosen = index_at(actions, index)
            else:
                chosen = 0
                for byte in range(4):
                    chosen |= index_at(actions, 4 * index + byte) << (8 * byte)
    weight = number_at(weights, row * weights.shape[1])
    if weight > 0.0 and draw >= 0.0:
        table = index_at(table_of_step, row) * tables.shape[1] * size + state
        # Counted, since a branch on a random draw is mispredicted half the time.
        chosen, action = 0, 0
        while action < tables.shape[1] - 1:
            draw -= weight * number_at(tables, table + action * size)
            chosen, action = chosen + (draw >= 0.0), following(action)
        while not number_at(tables, table + chosen * size) and chosen:
            chosen -= 1
    return chosen


@helper
def _draw_successor(outcomes: Outcomes, pair: int, draw: float) -> int:
    starts, successors, cumulative, stop = outcomes
    entry, end = index_at(starts, pair), index_at(starts, pair + 1)
    if entry == end or (len(stop) and number_at(stop, pair) > 1.0 - draw):
        return ENDED
    # At least two halvings: short rows then share a branch, which the processor can predict.
    length, turns = end - entry, 0
    while (length > 1) | (turns < 2):
        half = length >> 1
        entry += half * hidden(number_at(cumulative, entry + half) <= draw)
        length, turns = length - half, following(turns)
    return int(index_at(successors, entry))


@kernel
def running_sums(starts: Indices, probabilities: Floats, cumulative: Floats) -> None:
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            put(cumulative, entry, total)
            total += number_at(probabilities, entry)


@kernel
def walk_episodes(
    plan: Integers,
    worker: int,
    outcomes: Outcomes,
    rule: Rule,
    shape: tuple[int, int],
    seed: int,
    first_step: int,
    states: Indices2,
    actions: Indices2,
    lengths: Integers,
) -> None:
    """Fill `actions[t]` and `states[t + 1]`. Items are episodes; `shape` is (A, padded S)."""
    n_actions, size = shape
    is_large = len(outcomes.successors) > _CACHED_ENTRIES
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        step = first_step + turn
        row = step * len(lengths)
        # Each loop fetches what the next one needs, so that the episodes' cache misses overlap.
        for cell in range(row + low, row + high):
            state = signed_at(states, cell)
            if state != ENDED:
                action = _draw_action(rule, step, state, size, _uniform(seed, 2 * cell))
                prefetch(outcomes.starts, state * n_actions + action)
                put(actions, cell, action)
                put(lengths, cell - row, step + 1)
        for cell in range(row + low, row + high if is_large else 0):
            state = signed_at(states, cell)
            if state != ENDED:
                entry = index_at(outcomes.starts, state * n_actions + index_at(actions, cell))
                prefetch(outcomes.cumulative, entry)
                prefetch(outcomes.successors, entry)
        table = (
            index_at(rule.table_of_step, min(step + 1, len(rule.weights) - 1)) * n_actions * size
        )
        for cell in range(row + low, row + high):
            state = signed_at(states, cell)
            if state != ENDED:
                pair = state * n_actions + index_at(actions, cell)
                state = _draw_successor(outcomes, pair, _uniform(seed, 2 * cell + 1))
                if is_large:
                    for action in range(4):
                        prefetch(rule.tables, table + action * size + state)
            put(states, cell + len(lengths), state)


@kernel
def list_episodes(
    plan: Integers,
    worker: int,
    states: Indices2,
    actions: Indices2,
    ends: Integers,
    first: int,
    out: Integers2,
) -> None:
    """Write the episode, step, state and action columns. Episode e's rows end at `ends[e]`."""
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        for episode in range(low, high):
            begin = ends[episode - 1] if episode else 0
            length = ends[episode] - begin
            for step in range(length):
                put(out, begin + step, first + episode)
                put(out, out.shape[1] + begin + step, step)
            step = 0
            while step < length:
                cell, row = step * len(ends) + episode, begin + step
                put(out, 2 * out.shape[1] + row, index_at(states, cell))
                put(out, 3 * out.shape[1] + row, index_at(actions, cell))
                step = following(step)


@kernel
def draw_answers(
    plan: Integers,
    worker: int,
    rule: Rule,
    size: int,
    seed: int,
    steps: Integers,
    states: Integers,
    out: Integers,
) -> None:
    """An action of `rule` for each listed step and state."""
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        for row in range(low, high):
            put(out, row, _draw_action(rule, steps[row], states[row], size, _uniform(seed, row)))
