"""Whole passes under any rule in one call, where they are so brief that calls would cost more."""

import numpy as np

from fastil.kernels.backups import mean_quality, terms_of
from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import MARGIN, WIDTH, Floats, Floats2, Floats3
from fastil.kernels.compiler import kernel_by_type
from fastil.kernels.forms import Form, zeros_for
from fastil.kernels.layout import Layout, product
from fastil.kernels.primitives import lane_sum, load, multiply_add, spread, store, width_of
from fastil.kernels.reductions import inner_product
from fastil.kernels.rule import Rule, chance, first_choice, moment_like, moment_of
from fastil.kernels.stacks import Stack, form_at
from fastil.kernels.streams import store_in_row
from fastil.kernels.sweeps import turn_buffers


@kernel_by_type
def brief_value(
    layout: Form,
    rule: Rule,
    costs: Floats3,
    discount: float,
    horizon: int,
    final: Floats,
    start: Floats,
    sign: float,
    values: Floats2,
) -> float:
    """J, and any `(T+1, S)` `values`. `sign` turns a cost into their units."""
    size, room = len(final), np.zeros((2, len(final) + 2 * MARGIN))
    for state in range(0, size, WIDTH):
        store(room, MARGIN + state, load(final, state))
    value = 0.0
    for turn in range(horizon + 1):
        step, vectors, zeros = horizon - 1 - turn, borrow(room), zeros_for(layout)
        source, target = turn_buffers(vectors, turn)
        for state in range(0, values.shape[1], WIDTH):
            signed = multiply_add(sign, load(room, source + MARGIN + state), 0.0)
            store_in_row(values, step + 1, state, signed)
        if step < 0:
            value = inner_product(start, vectors[turn & 1, MARGIN:-MARGIN])
            continue
        moment = moment_like(zeros, moment_of(rule, step, size))
        terms = terms_of((vectors, source), costs, step, discount)
        for state in range(0, size, width_of(zeros)):
            store(room, target + state, mean_quality(layout, terms, rule, moment, state))
    return sign * value + 0.0


@kernel_by_type
def brief_survey(
    matrices: Layout | Stack,
    under: Rule,
    expert: Rule,
    costs: Floats3,
    discount: float,
    horizon: int,
    final: Floats,
    start: Floats,
    counts: Floats2,
    history: Floats2,
) -> float:
    """Fill in the sum of d_t π*_t, and any `history` of the d_t. Gives J of `under`, as a cost.

    The `matrices` collect flows by action. See `flows`.
    """
    _, n_actions, size = costs.shape
    room, value = np.zeros((2, n_actions * size + 2 * MARGIN)), spread(0.0)
    for pair in range(0, counts.size, WIDTH):
        store(counts, pair, spread(0.0))
    for step in range(horizon + 1):
        parts, matrix, cost = borrow(room), form_at(matrices, max(0, step - 1)), spread(0.0)
        source, target = turn_buffers(parts, step)
        ours, theirs = moment_of(under, step, size), moment_of(expert, step, size)
        priced = min(step, len(costs) - 1) * n_actions * size
        for state in range(0, size, WIDTH):
            mass = product(matrix, state // WIDTH, parts, source) if step else load(start, state)
            if step == horizon:
                cost = multiply_add(mass, load(final, state), cost)
                continue
            if len(history):
                store_in_row(history, step, state, mass)
            choice, answer = first_choice(under, ours, state), first_choice(expert, theirs, state)
            for action in range(n_actions):
                pair = action * size + state
                part = mass * chance(under, ours, choice, action, state)
                store(room, target + pair, part)
                cost = multiply_add(part, load(costs, priced + pair), cost)
                share = chance(expert, theirs, answer, action, state)
                store(counts, pair, multiply_add(mass, share, load(counts, pair)))
        value = multiply_add(discount ** float(step), cost, value)
    return float(lane_sum(value))
