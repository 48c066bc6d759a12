"""The loops of the built-in learners. They read and write padded tables."""

from typing import NamedTuple

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Floats2, Floats3, Integers, Positions
from fastil.kernels.checks import add_exactly
from fastil.kernels.compiler import ZERO, helper, kernel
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
from fastil.kernels.schedule import next_task
from fastil.kernels.streams import store_ahead, stream


class Task(NamedTuple):
    """What a tabular learner knows before it is given examples."""

    groups: Positions  # Each state's, times A + 1, padded. If empty, each state is its own.
    forbidden: Floats2  # May be empty.
    unseen: Floats2  # The answer where a group has no data, with the noise in it.
    noise: float  # As in `add_noise`.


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
def _noise_shares(
    n_actions: int, forbidden: Floats, epsilon: float, state: int
) -> tuple[Lanes, Lanes]:
    """The share that an action keeps under noise, and that which each other allowed one gets."""
    others = n_actions - 1 - _weight(forbidden, state)
    return if_equal(others, 0.0, 1.0, 1.0 - epsilon), if_equal(others, 0.0, 0.0, epsilon / others)


@helper
def _if_allowed(forbidden: Floats, pair: int, then: Lanes, otherwise: float) -> Lanes:
    return if_equal(stream(forbidden, pair), 0.0, then, otherwise) if len(forbidden) else then


@kernel
def add_noise(table: Floats2, forbidden: Floats2, epsilon: float) -> None:
    """With chance `epsilon`, swap the action for another allowed one, if there is one."""
    n_actions, size = table.shape
    for state in range(0, size, WIDTH):
        kept, each = _noise_shares(n_actions, forbidden, epsilon, state)
        for pair in range(state, n_actions * size, size):
            share = stream(table, pair)
            gained = _if_allowed(
                forbidden, pair, if_less(share, 1.0, each * (1.0 - share), 0.0), 0.0
            )
            store(table, pair, multiply_add(kept, share, gained))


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
def _take_best(
    labels: Floats, losses: Floats, task: Task, pooled: Floats, out: Floats, begin: int, end: int
) -> None:
    (n_actions, size), (groups, forbidden, unseen, noise) = labels.shape, task
    kept, each = _noise_shares(n_actions, forbidden, noise, begin)
    for state in range(begin, end, WIDTH):
        weight = gather(pooled, n_actions, groups, state) if len(groups) else _weight(labels, state)
        best = spread(np.inf)
        for action in range(n_actions):
            pair = action * size + state
            if len(groups):
                score = gather(pooled, action, groups, state)
            else:
                score = _score(labels, losses, weight, pair)
            score = _if_allowed(forbidden, pair, score, np.inf)
            best = if_less(score, best, score, best)
            store_ahead(out, pair, score)
        if len(forbidden):
            kept, each = _noise_shares(n_actions, forbidden, noise, state)
        most = multiply_add(TIE, magnitude(best), best)
        is_all_seen = not nonzero_lanes(if_less(0.0, weight, 0.0, 1.0))
        for action in range(n_actions):
            pair = action * size + state
            score = load(out, pair)
            share = _if_allowed(forbidden, pair, if_less(most, score, each, kept), 0.0)
            # Once an action is taken, no later one is low enough.
            most = if_less(most, score, most, -np.inf)
            if not is_all_seen:
                share = if_less(0.0, weight, share, stream(unseen, pair))
            store(out, pair, share)


@kernel
def fit_best(labels: Floats2, losses: Floats2, task: Task, pooled: Floats, out: Floats2) -> None:
    """Each state takes its group's lowest loss among what it allows.

    Empty `losses` are imitation's. `pooled` has A + 1 zeros for each group.
    """
    _pool(labels, losses, task.groups, pooled, out)
    _take_best(labels, losses, task, pooled, out, ZERO, labels.shape[1])


@kernel
def fit_best_by_slice(
    plan: Integers, worker: int, labels: Floats2, losses: Floats2, task: Task, out: Floats2
) -> None:
    """The same, with no groups."""
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        _take_best(labels, losses, task, labels[0, :0], out, low * WIDTH, high * WIDTH)


@kernel
def fit_frequencies(labels: Floats2, task: Task, pooled: Floats, out: Floats2) -> None:
    """Each state takes its group's labels' proportions among what it allows, with no noise."""
    (n_actions, size), (groups, forbidden, unseen, _) = labels.shape, task
    _pool(labels, labels, groups, pooled, out)
    for state in range(0, size, WIDTH):
        total, lost = spread(0.0), spread(0.0)
        for action in range(n_actions):
            pair = action * size + state
            count = gather(pooled, action, groups, state) if len(groups) else stream(labels, pair)
            store_ahead(out, pair, _if_allowed(forbidden, pair, count, 0.0))
            total, lost = add_exactly(total, lost, load(out, pair))
        total = total + lost
        for pair in range(state, n_actions * size, size):
            store(out, pair, if_less(0.0, total, load(out, pair) / total, stream(unseen, pair)))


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
