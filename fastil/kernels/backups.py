"""The recursions backward through every action, with Q = c + γ P V. Buffers are as in `sweeps`."""

import numpy as np

from fastil.kernels.buffers import WIDTH, Bytes, Floats, Integers
from fastil.kernels.checks import add_exactly
from fastil.kernels.compiler import helper, kernel_by_type
from fastil.kernels.exponentials import exp, log
from fastil.kernels.forms import Form, depth, last_span, own_actions, products, span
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
from fastil.kernels.sweeps import list_values, turn_buffers
from fastil.kernels.uses import Use, apply_use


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
) -> None:
    """V ← Σ_a π(a) Q(a), from `last_step` down. `history` fills from its end."""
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
        for piece in range(low, high):
            state = piece * WIDTH
            choice = first_choice(rule, moment, state)
            value = spread(0.0)
            for first in range(last_span(layout, n_actions), -1, -span(layout)):
                weight = chance(rule, moment, choice, first, state)
                if span(layout) == 1 and not nonzero_lanes(weight):
                    continue
                futures = products(layout, piece, first, n_actions, vectors, source)
                for offset in range(span(layout)):
                    action = first + offset
                    if action < n_actions:
                        if offset:
                            weight = chance(rule, moment, choice, action, state)
                        cost = load(costs, priced + action * size + state)
                        quality = multiply_add(discount, futures[offset], cost)
                        value = multiply_add(weight, quality, value)
            store(vectors, target + state, value)
        list_values(vectors, source, low, high, history, sign, turn)


@helper
def _qualities(
    layout: Form,
    piece: int,
    vectors: Floats,
    source: int,
    costs: Floats,
    step: int,
    discount: float,
    slab: Floats,
) -> None:
    """Put a slice's Q in `slab`, a vector for each action."""
    _, n_actions, size = costs.shape
    priced = min(step, len(costs) - 1) * n_actions * size + piece * WIDTH
    for first in range(last_span(layout, n_actions), -1, -span(layout)):
        futures = products(layout, piece, first, n_actions, vectors, source)
        for offset in range(span(layout)):
            action = first + offset
            if action < n_actions:
                cost = load(costs, priced + action * size)
                store(slab, action * WIDTH, multiply_add(discount, futures[offset], cost))


@kernel_by_type
def quality_backup(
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
    use: Use,
) -> None:
    """`policy_backup`, with a `use` for the Q of every action, and no history."""
    plan, layout, vectors, costs, rule, use = borrow((plan, layout, vectors, costs, rule, use))
    _, n_actions, size = costs.shape
    room = np.empty(2 * n_actions * WIDTH)
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        step, slab = last_step - turn, borrow(room)
        source, target = turn_buffers(vectors, parity + turn)
        moment = moment_of(rule, step, size)
        for piece in range(low, high):
            _qualities(layout, piece, vectors, source, costs, step, discount, slab)
            state, value = piece * WIDTH, spread(0.0)
            choice = first_choice(rule, moment, state)
            for action in range(n_actions):
                share = chance(rule, moment, choice, action, state)
                store(slab, (n_actions + action) * WIDTH, share)
                value = multiply_add(share, load(slab, action * WIDTH), value)
            store(vectors, target + state, value)
            apply_use(use, slab, step, state, worker)


@kernel_by_type
def soft_backup(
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
    temperature: float,
    tables: Floats,
) -> None:
    """V ← −τ log Σ_a exp(−Q(a)/τ), with π ∝ exp(−Q/τ). A forbidden action costs infinity."""
    plan, layout, vectors, costs, history = borrow((plan, layout, vectors, costs, history))
    _, n_actions, size = costs.shape
    room = np.empty(n_actions * WIDTH)
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        step, slab = last_step - turn, borrow(room)
        source, target = turn_buffers(vectors, parity + turn)
        for piece in range(low, high):
            _qualities(layout, piece, vectors, source, costs, step, discount, slab)
            best, total, lost = spread(np.inf), spread(0.0), spread(0.0)
            for at in range(0, n_actions * WIDTH, WIDTH):
                best = if_less(load(slab, at), best, load(slab, at), best)
            for at in range(0, n_actions * WIDTH, WIDTH):
                # Measured from the best action, no exponent is positive and the best one's is 0.
                weight = exp((best - load(slab, at)) / temperature)
                store(slab, at, weight)
                total, lost = add_exactly(total, lost, weight)
            state, total = piece * WIDTH, total + lost
            for action in range(n_actions):
                pair = (step * n_actions + action) * size + state
                store(tables, pair, load(slab, action * WIDTH) / total)
            store(vectors, target + state, best - temperature * log(total))
        list_values(vectors, source, low, high, history, sign, turn)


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
            last = last_span(layout, depth(layout, n_actions, piece))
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
        list_values(vectors, source, low, high, history, sign, turn)
