"""The recursions backward through every action, with Q = c + γ P V. Buffers are as in `sweeps`."""

import numpy as np

from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import WIDTH, Bytes2, Floats, Floats2, Floats3, Integers
from fastil.kernels.bundles import Bundle
from fastil.kernels.checks import add_exactly
from fastil.kernels.compiler import helper, helper_by_type, kernel_by_type
from fastil.kernels.exponentials import exp, log
from fastil.kernels.forms import (
    Form,
    depth,
    last_span,
    own_actions,
    products,
    span,
    zeros_for,
)
from fastil.kernels.layout import Layout
from fastil.kernels.moves import Moves
from fastil.kernels.primitives import (
    Lanes,
    if_less,
    load,
    load_like,
    magnitude,
    multiply_add,
    nonzero_lanes,
    replaced,
    spread,
    spread_like,
    store,
    store_bytes,
    store_words,
    width_of,
)
from fastil.kernels.recording import record_like
from fastil.kernels.rule import (
    TIE,
    Moment,
    Rule,
    chance,
    first_choice,
    four_shares,
    moment_like,
    moment_of,
)
from fastil.kernels.stacks import Stack, form_at
from fastil.kernels.staging import Inputs, Staged, inputs_of, next_step
from fastil.kernels.sweeps import start_listing, turn_buffers
from fastil.kernels.uses import Use, apply_use

# The values to read and where they start, a step's costs and where they start, and the discount.
Terms = tuple[Floats, int, Floats, int, float]


@helper
def terms_of(inputs: Inputs, costs: Floats, step: int, discount: float) -> Terms:
    priced = min(step, len(costs) - 1) * costs.shape[1] * costs.shape[2]
    return inputs[0], inputs[1], costs, priced, discount


@helper
def _qualities(
    layout: Form, terms: Terms, state: int, first: int, spare: float
) -> tuple[Lanes, ...]:
    """Q for a span of actions from `first` on. It is `spare` for any beyond the last."""
    vectors, source, costs, priced, discount = terms
    _, n_actions, size = costs.shape
    found: tuple[Lanes, ...] = products(layout, state, first, n_actions, vectors, source)
    pair = priced + first * size + state
    for offset in range(len(found)):
        quality = spread_like(found[0], spare)
        if not offset or first + offset < n_actions:
            cost = load_like(quality, costs, pair + offset * size)
            quality = multiply_add(discount, found[offset], cost)
        found = replaced(found, offset, quality)
    return found


def _mean_one_by_one(layout: Layout, terms: Terms, rule: Rule, moment: Moment, state: int) -> Lanes:
    choice, value = first_choice(rule, moment, state), spread(0.0)
    for action in range(terms[2].shape[1] - 1, -1, -1):
        share = chance(rule, moment, choice, action, state)
        if nonzero_lanes(share):
            value = multiply_add(share, _qualities(layout, terms, state, action, 0.0)[0], value)
    return value


def _mean_by_fours(layout: Form, terms: Terms, rule: Rule, moment: Moment, state: int) -> Lanes:
    n_actions, value = terms[2].shape[1], zeros_for(layout)
    for first in range(last_span(layout, n_actions), -1, -span(layout)):
        qualities = _qualities(layout, terms, state, first, 0.0)
        shares = four_shares(rule, moment, first, n_actions, state)
        for offset in range(len(qualities)):
            value = multiply_add(shares[offset], qualities[offset], value)
    return value


# Σ_a π(a) Q(a), from `state` on.
mean_quality = helper_by_type(
    {Layout: _mean_one_by_one, Bundle: _mean_by_fours, Moves: _mean_by_fours}
)


@kernel_by_type
def policy_backup(
    plan: Integers,
    worker: int,
    matrix: Form | Stack | Staged,
    vectors: Floats2,
    parity: int,
    costs: Floats3,
    discount: float,
    last_step: int,
    history: Floats2,
    sign: float,
    rule: Rule,
) -> None:
    """V ← Σ_a π(a) Q(a), from `last_step` down. `history` fills from its end."""
    size = costs.shape[2]
    while True:
        turn, low, high = next_step(matrix, plan, worker, vectors, parity)
        if turn < 0:
            return
        source, target = turn_buffers(vectors, parity + turn)
        layout = form_at(matrix, last_step - turn)
        zeros = zeros_for(layout)
        moment = moment_like(zeros, moment_of(rule, last_step - turn, size))
        terms = terms_of(inputs_of(matrix, vectors, source), costs, last_step - turn, discount)
        listing = start_listing(vectors, source, low, high, history, sign, turn)
        for state in range(low * WIDTH, high * WIDTH, width_of(zeros)):
            store(vectors, target + state, mean_quality(layout, terms, rule, moment, state))
            record_like(zeros, listing, vectors, state)


@helper
def _fill_slab(layout: Form, terms: Terms, piece: int, n_actions: int, slab: Floats) -> None:
    """Put a slice's Q in `slab`, a vector for each action."""
    for lane in range(0, WIDTH, width_of(zeros_for(layout))):
        for first in range(last_span(layout, n_actions), -1, -span(layout)):
            qualities = _qualities(layout, terms, piece * WIDTH + lane, first, 0.0)
            for offset in range(len(qualities)):
                if first + offset < n_actions:
                    store(slab, (first + offset) * WIDTH + lane, qualities[offset])


@kernel_by_type
def quality_backup(
    plan: Integers,
    worker: int,
    matrix: Form | Stack | Staged,
    vectors: Floats2,
    parity: int,
    costs: Floats3,
    discount: float,
    last_step: int,
    history: Floats2,
    sign: float,
    rule: Rule,
    use: Use,
) -> None:
    """`policy_backup`, with a `use` for the Q of every action, and no history."""
    _, n_actions, size = costs.shape
    room = np.empty(2 * n_actions * WIDTH)
    while True:
        turn, low, high = next_step(matrix, plan, worker, vectors, parity)
        if turn < 0:
            return
        step, slab = last_step - turn, borrow(room)
        source, target = turn_buffers(vectors, parity + turn)
        layout = form_at(matrix, last_step - turn)
        moment = moment_of(rule, step, size)
        terms = terms_of(inputs_of(matrix, vectors, source), costs, step, discount)
        for piece in range(low, high):
            _fill_slab(layout, terms, piece, n_actions, slab)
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
    matrix: Form | Stack | Staged,
    vectors: Floats2,
    parity: int,
    costs: Floats3,
    discount: float,
    last_step: int,
    history: Floats2,
    sign: float,
    temperature: float,
    tables: Floats3,
) -> None:
    """V ← −τ log Σ_a exp(−Q(a)/τ), with π ∝ exp(−Q/τ). A forbidden action costs infinity."""
    _, n_actions, size = costs.shape
    room = np.empty(n_actions * WIDTH)
    while True:
        turn, low, high = next_step(matrix, plan, worker, vectors, parity)
        if turn < 0:
            return
        step, slab = last_step - turn, borrow(room)
        source, target = turn_buffers(vectors, parity + turn)
        layout = form_at(matrix, last_step - turn)
        terms = terms_of(inputs_of(matrix, vectors, source), costs, step, discount)
        listing = start_listing(vectors, source, low, high, history, sign, turn)
        for piece in range(low, high):
            _fill_slab(layout, terms, piece, n_actions, slab)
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
            record_like(best, listing, vectors, state)


@kernel_by_type
def best_backup(
    plan: Integers,
    worker: int,
    matrix: Form | Stack | Staged,
    vectors: Floats2,
    parity: int,
    costs: Floats3,
    discount: float,
    last_step: int,
    history: Floats2,
    sign: float,
    actions: Bytes2,
) -> None:
    """V ← min_a Q(a), with the lowest action that ties. A forbidden action costs infinity."""
    _, n_actions, size = costs.shape
    while True:
        turn, low, high = next_step(matrix, plan, worker, vectors, parity)
        if turn < 0:
            return
        source, target = turn_buffers(vectors, parity + turn)
        layout = form_at(matrix, last_step - turn)
        terms = terms_of(inputs_of(matrix, vectors, source), costs, last_step - turn, discount)
        chosen = (last_step - turn) * actions.shape[1]
        zeros = zeros_for(layout)
        listing = start_listing(vectors, source, low, high, history, sign, turn)
        for state in range(low * WIDTH, high * WIDTH, width_of(zeros)):
            best, choice, piece = spread_like(zeros, np.inf), zeros, state // WIDTH
            # Going down, the lowest tie is met last, when the overall best is already known.
            # The choice is counted from the span's first action.
            last = last_span(layout, depth(layout, n_actions, piece))
            for first in range(last, -1, -span(layout)):
                qualities = _qualities(layout, terms, state, first, np.inf)
                for offset in range(len(qualities)):
                    best = if_less(qualities[offset], best, qualities[offset], best)
                tied, choice = multiply_add(TIE, magnitude(best), best), choice + span(layout)
                for offset in range(len(qualities) - 1, -1, -1):
                    choice = if_less(tied, qualities[offset], choice, offset)
            store(vectors, target + state, best)
            record_like(zeros, listing, vectors, state)
            choice = own_actions(layout, choice, piece)
            if actions.shape[1] == size:
                store_bytes(actions, chosen + state, choice)
            else:
                store_words(actions, chosen + 4 * state, choice)
