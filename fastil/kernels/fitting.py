"""The loops of the built-in learners. They read and write padded tables."""

import numpy as np

from fastil.kernels.borrowing import borrow
from fastil.kernels.buffers import WIDTH, Floats, Floats2, Floats3, Integers, Positions
from fastil.kernels.checks import add_exactly
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import (
    Lanes,
    gather,
    if_equal,
    if_less,
    index_at,
    lane_sum,
    load,
    magnitude,
    multiply_add,
    nonzero_lanes,
    number_at,
    put,
    spread,
    store,
)
from fastil.kernels.rule import TIE
from fastil.kernels.streams import stream


@helper
def _weight(labels: Floats, state: int) -> Lanes:
    weight = spread(0.0)
    for action in range(len(labels)):
        weight = weight + stream(labels, action * labels.shape[1] + state)
    return weight


@kernel
def expected_loss(labels: Floats2, fit: Floats3) -> float:
    """The imitation loss of a table: each action loses the weight of the other actions' labels."""
    n_actions, size = labels.shape
    total, lost = spread(0.0), spread(0.0)
    for state in range(0, size, WIDTH):
        weight, loss = _weight(labels, state), spread(0.0)
        for pair in range(state, n_actions * size, size):
            loss = multiply_add(weight - load(labels, pair), load(fit, pair), loss)
        total, lost = add_exactly(total, lost, loss)
    return float(lane_sum(total + lost))


@helper
def _score(labels: Floats, scores: Floats, weight: Lanes, pair: int) -> Lanes:
    return stream(scores, pair) if len(scores) else weight - load(labels, pair)


@helper
def _pool(labels: Floats, scores: Floats, groups: Positions, pooled: Floats, spare: Floats) -> None:
    """Sum each group's scores, then its weight, in its row of `pooled`. Padding adds zeros."""
    n_actions, size = labels.shape
    for state in range(0, len(groups), WIDTH):
        weight = _weight(labels, state)
        for action in range(n_actions + 1):
            pair = action * size + state
            store(
                spare, state, _score(labels, scores, weight, pair) if action < n_actions else weight
            )
            for member in range(state, state + WIDTH):
                cell = index_at(groups, member) + action
                put(pooled, cell, number_at(pooled, cell) + number_at(spare, member))


@helper
def _group_score(
    labels: Floats,
    scores: Floats,
    groups: Positions,
    pooled: Floats,
    weight: Lanes,
    action: int,
    state: int,
) -> Lanes:
    if len(groups):
        return gather(pooled, action, groups, state)
    return _score(labels, scores, weight, action * labels.shape[1] + state)


@helper
def _barred(forbidden: Floats, pair: int) -> Lanes:
    return stream(forbidden, pair) if len(forbidden) else spread(0.0)


@kernel
def fit_table(
    labels: Floats2,
    losses: Floats2,
    groups: Positions,
    n_groups: int,
    takes_best: bool,
    forbidden: Floats2,
    unseen: Floats2,
    out: Floats2,
) -> None:
    """Each state takes its group's lowest loss, or its labels' proportions, among what it allows.

    Empty `losses` are imitation's, and an empty `forbidden` forbids nothing. `groups` is padded,
    and holds each state's group times A + 1. If empty, each state is its own.
    """
    n_actions, size = labels.shape
    scores = losses if takes_best else labels
    room = np.zeros(n_groups * (n_actions + 1))
    _pool(labels, scores, groups, borrow(room), out)
    for state in range(0, size, WIDTH):
        pooled = borrow(room)
        weight = gather(pooled, n_actions, groups, state) if len(groups) else _weight(labels, state)
        best, choice, total, lost = spread(np.inf), spread(0.0), spread(0.0), spread(0.0)
        for action in range(n_actions - 1, -1, -1):
            barred = _barred(forbidden, action * size + state)
            score = _group_score(labels, scores, groups, pooled, weight, action, state)
            if takes_best:
                score = if_equal(barred, 0.0, score, np.inf)
                best = if_less(score, best, score, best)
                choice = if_less(multiply_add(TIE, magnitude(best), best), score, choice, action)
            else:
                total, lost = add_exactly(total, lost, if_equal(barred, 0.0, score, 0.0))
        total = weight if takes_best else total + lost
        is_all_seen = not nonzero_lanes(if_less(0.0, total, 0.0, 1.0))
        for action in range(n_actions):
            pair, share = action * size + state, if_equal(choice, action, 1.0, 0.0)
            if not takes_best:
                share = _group_score(labels, scores, groups, pooled, weight, action, state) / total
                share = if_equal(_barred(forbidden, pair), 0.0, share, 0.0)
            if not is_all_seen:
                share = if_less(0.0, total, share, stream(unseen, pair))
            store(out, pair, share)


@kernel
def add_noise(table: Floats2, forbidden: Floats2, epsilon: float) -> None:
    """With chance `epsilon`, swap the action for another allowed one, if there is one."""
    n_actions, size = table.shape
    for state in range(0, size, WIDTH):
        others = n_actions - 1 - _weight(forbidden, state)
        kept = if_equal(others, 0.0, 1.0, 1.0 - epsilon)
        each = if_equal(others, 0.0, 0.0, epsilon / others)
        for pair in range(state, n_actions * size, size):
            share = stream(table, pair)
            gained = if_less(share, 1.0, each * (1.0 - share), 0.0)
            gained = if_equal(_barred(forbidden, pair), 0.0, gained, 0.0)
            store(table, pair, multiply_add(kept, share, gained))


@kernel
def spend_budget(
    labels: Floats2,
    expert: Floats2,
    order: Integers,
    forbidden: Floats2,
    budget: float,
    out: Floats2,
) -> None:
    """Copy the expert, but err in the states of `order` until their weight uses up the budget."""
    n_actions = len(out)
    for pair in range(0, out.size, WIDTH):
        store(out, pair, load(expert, pair))
    for state in order:
        weight, others = 0.0, n_actions - 1.0
        for action in range(n_actions):
            weight += labels[action, state]
            others -= forbidden[action, state]
        if others:
            error = 1.0 if weight <= budget else budget / weight
            budget = max(0.0, budget - weight)
            for action in range(n_actions):
                wrong = (1.0 - forbidden[action, state]) * error / others
                out[action, state] = 1.0 - error if expert[action, state] else wrong


@kernel
def add_fit(
    fits: Floats3,
    kept: float,
    fit: Floats3,
    weight: float,
    expert: Floats2,
    share: float,
    mixed: Floats3,
) -> None:
    """fits ← kept · fits + weight · fit, and mixed ← fits + share · expert."""
    for index in range(0, fits.size, WIDTH):
        summed = multiply_add(weight, load(fit, index), kept * load(fits, index))
        store(fits, index, summed)
        store(mixed, index, multiply_add(share, load(expert, index), summed))
