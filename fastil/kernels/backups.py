"""The recursions backward through every action, with Q = c + γ P V. Buffers are as in `sweeps`."""

import numpy as np

from fastil.kernels.buffers import MARGIN, WIDTH, Bytes, Floats, Integers
from fastil.kernels.compiler import kernel_by_type
from fastil.kernels.forms import Form, depth, own_actions, products, span
from fastil.kernels.primitives import (
    borrow,
    if_less,
    load,
    magnitude,
    multiply_add,
    nonzero_lanes,
    spread,
    store,
    store_bytes,
    store_words,
)
from fastil.kernels.rule import TIE, Rule, chance, first_choice, moment_of
from fastil.kernels.schedule import next_task
from fastil.kernels.streams import record
from fastil.kernels.sweeps import turn_buffers


@kernel_by_type
def policy_backup(
    plan: Integers,
    worker: int,
    layout: Form,
    vectors: Floats,
    parity: int,
    costs: Floats,
    discount: float,
    last_step: int,
    history: Floats,
    sign: float,
    rule: Rule,
    action_values: Floats,
) -> None:
    """V ← Σ_a π(a) Q(a), from `last_step` down. Outputs fill from the end."""
    plan, layout, vectors, history, rule = borrow((plan, layout, vectors, history, rule))
    costs = borrow(costs)
    _, n_actions, size = costs.shape
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        source, target = turn_buffers(vectors, parity + turn)
        moment = moment_of(rule, last_step - turn, size)
        priced = min(last_step - turn, len(costs) - 1) * n_actions * size
        kept = (len(action_values) - 1 - turn) * n_actions * size
        for piece in range(low, high):
            state = piece * WIDTH
            choice = first_choice(rule, moment, state)
            value = spread(0.0)
            for first in range(0, n_actions, span(layout)):
                weight = chance(rule, moment, choice, first, state)
                if span(layout) == 1 and not (len(action_values) or nonzero_lanes(weight)):
                    continue
                futures = products(layout, piece, first, n_actions, vectors, source)
                for offset in range(span(layout)):
                    action = first + offset
                    if action < n_actions:
                        if offset:
                            weight = chance(rule, moment, choice, action, state)
                        pair = action * size + state
                        quality = multiply_add(
                            discount, futures[offset], load(costs, priced + pair)
                        )
                        value = multiply_add(weight, quality, value)
                        if len(action_values):
                            store(action_values, kept + pair, quality)
            store(vectors, target + state, value)
        if len(history):
            record(history, len(history) - 1 - turn, sign, vectors, source + MARGIN, low, high)


@kernel_by_type
def disadvantage_backup(
    plan: Integers,
    worker: int,
    layout: Form,
    vectors: Floats,
    parity: int,
    costs: Floats,
    discount: float,
    last_step: int,
    distributions: Floats,
    sign: float,
    rule: Rule,
    fit: Floats,
    expert: Rule,
    out: Floats,
) -> None:
    """`policy_backup`, adding γ^t d_t Σ_a (fit − expert)(a) Q(a) to `out` and storing no Q."""
    plan, layout, vectors, rule, expert = borrow((plan, layout, vectors, rule, expert))
    costs = borrow(costs)
    _, n_actions, size = costs.shape
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        step = last_step - turn
        source, target = turn_buffers(vectors, parity + turn)
        ours, theirs = moment_of(rule, step, size), moment_of(expert, step, size)
        priced, worth = min(step, len(costs) - 1) * n_actions * size, discount**step
        for piece in range(low, high):
            state = piece * WIDTH
            choice, answer = first_choice(rule, ours, state), first_choice(expert, theirs, state)
            value, worse = spread(0.0), spread(0.0)
            for first in range(0, n_actions, span(layout)):
                futures = products(layout, piece, first, n_actions, vectors, source)
                for offset in range(span(layout)):
                    action = first + offset
                    if action < n_actions:
                        pair = action * size + state
                        quality = multiply_add(
                            discount, futures[offset], load(costs, priced + pair)
                        )
                        weight = chance(rule, ours, choice, action, state)
                        value = multiply_add(weight, quality, value)
                        ahead = load(fit, pair) - chance(expert, theirs, answer, action, state)
                        worse = multiply_add(ahead, quality, worse)
            store(vectors, target + state, value)
            mass = worth * load(distributions, (len(distributions) - 1 - turn) * size + state)
            store(out, state, multiply_add(mass, worse, load(out, state)))


@kernel_by_type
def best_backup(
    plan: Integers,
    worker: int,
    layout: Form,
    vectors: Floats,
    parity: int,
    costs: Floats,
    discount: float,
    last_step: int,
    history: Floats,
    sign: float,
    actions: Bytes,
) -> None:
    """V ← min_a Q(a), with the lowest action that ties. A forbidden action costs infinity."""
    plan, layout, vectors, history = borrow((plan, layout, vectors, history))
    costs = borrow(costs)
    _, n_actions, size = costs.shape
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        source, target = turn_buffers(vectors, parity + turn)
        priced = min(last_step - turn, len(costs) - 1) * n_actions * size
        chosen = (last_step - turn) * actions.shape[1]
        for piece in range(low, high):
            state = piece * WIDTH
            best, choice = spread(np.inf), spread(0.0)
            # Going down, the lowest tie is met last, when the overall best is already known.
            last = (depth(layout, n_actions, piece) - 1) & -span(layout)
            for first in range(last, -1, -span(layout)):
                futures = products(layout, piece, first, n_actions, vectors, source)
                for offset in range(span(layout) - 1, -1, -1):
                    action = first + offset
                    if action < n_actions:
                        cost = load(costs, priced + action * size + state)
                        quality = multiply_add(discount, futures[offset], cost)
                        best = if_less(quality, best, quality, best)
                        tied = multiply_add(TIE, magnitude(best), best)
                        choice = if_less(tied, quality, choice, action)
            store(vectors, target + state, best)
            choice = own_actions(layout, choice, piece)
            if actions.shape[1] == size:
                store_bytes(actions, chosen + state, choice)
            else:
                store_words(actions, chosen + 4 * state, choice)
        if len(history):
            record(history, len(history) - 1 - turn, sign, vectors, source + MARGIN, low, high)
