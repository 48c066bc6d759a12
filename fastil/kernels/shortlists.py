"""A model cut down to the actions that come close to the best, for `best_backup`.

A state's remaining actions keep their order, and are numbered from 0 by *rank*.
"""

from typing import Any, NamedTuple

import numpy as np

from fastil.kernels import driver
from fastil.kernels.arrange import Rows, arrange, row_product
from fastil.kernels.buffers import (
    WIDTH,
    Bytes2,
    Floats,
    Floats2,
    Indices,
    Indices2,
    Integers,
    empty,
)
from fastil.kernels.compiler import kernel
from fastil.kernels.layout import Layout
from fastil.kernels.primitives import (
    Lanes,
    following,
    if_equal,
    index_at,
    number_at,
    pair_at,
    put,
    spread,
    store,
)
from fastil.kernels.rule import load_actions
from fastil.kernels.schedule import next_task
from fastil.kernels.transitions import Transitions


class Ranking(NamedTuple):
    """Tables by rank, which are filled only as deep as each slice goes."""

    actions: Indices2  # Plus 1, and 0 where a state has run out of them.
    costs: Floats2  # Infinite there.
    depths: Indices  # For each slice, the most actions that a state of it has.
    entries: Indices  # For each slice, how many its actions have.


class Shortlist(NamedTuple):
    layout: Layout  # With ranks for actions.
    depths: Indices
    actions: Bytes2  # (ranks, padded S × 1 or 4 bytes)


def named(shortlist: Shortlist, ranks: Lanes, piece: int) -> Lanes:
    """A slice's actions, from their ranks."""
    _, depths, names = shortlist
    actions, rank, length = ranks, 0, names.shape[1]
    item_size = 1 if length == len(depths) * WIDTH else 4
    while rank < index_at(depths, piece):
        name = load_actions(ranks, names, rank * length, piece * WIDTH, item_size)
        actions, rank = if_equal(ranks, rank, name, actions), following(rank)
    return actions


@kernel
def _rank(
    plan: Integers,
    worker: int,
    rows: Rows,
    costs: Floats2,
    discount: float,
    values: Floats,
    slack: float,
    ranking: Ranking,
) -> None:
    n_actions, size = costs.shape
    qualities = np.empty(n_actions)
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for piece in range(low, high):
            depth, entries = 1, 0
            store(ranking.costs, piece * WIDTH, spread(0.0))
            for state in range(piece * WIDTH, min(len(values), (piece + 1) * WIDTH)):
                best, rank = np.inf, 0
                for action in range(n_actions):
                    future = row_product(rows, state * n_actions + action, values, 0)
                    quality = number_at(costs, action * size + state) + discount * future
                    put(qualities, action, quality)
                    best = min(best, quality)
                for action in range(n_actions):
                    if number_at(qualities, action) > best + slack:
                        continue
                    if rank == depth:
                        store(ranking.costs, depth * size + piece * WIDTH, spread(np.inf))
                        depth += 1
                    entry, end = pair_at(rows.starts, state * n_actions + action)
                    put(ranking.actions, rank * size + state, action + 1)
                    put(ranking.costs, rank * size + state, number_at(costs, action * size + state))
                    rank, entries = rank + 1, entries + end - entry
            put(ranking.depths, piece, depth)
            put(ranking.entries, piece, entries)


def rank_actions(
    transitions: Transitions, costs: Floats, discount: float, values: Floats, slack: float
) -> Ranking:
    """The actions whose c + γ P V is within a finite `slack` of their state's lowest."""
    by_slice = np.empty((2, transitions.slices), np.int32)
    ranking = Ranking(np.zeros(costs.shape, np.int32), empty(*costs.shape), *by_slice)
    rows = transitions.rows
    work = 8 * (len(rows.inputs) + costs.size)
    driver.run(_rank, (rows, costs, discount, values, slack, ranking), transitions.slices, work)
    return ranking


def shortlist(transitions: Transitions, ranking: Ranking, kind: Any) -> tuple[Floats, Shortlist]:
    """The costs and the layout of a ranking, with its actions as integers of a `kind`."""
    ranks = int(ranking.depths.max())
    actions, chosen = ranking.actions[:ranks] - 1, np.empty((transitions.n_states, ranks), np.int32)
    for rank, listed in enumerate(actions[:, : transitions.n_states]):
        chosen[:, rank] = np.where(listed < 0, listed, transitions.first_rows + listed)
    layout = arrange(transitions.rows._replace(ways=ranks, chosen=chosen.ravel()), transitions.size)
    names = np.maximum(actions, 0).astype(kind).view(np.uint8)
    return ranking.costs[None, :ranks], Shortlist(layout, ranking.depths, names)
