"""Models of savings and stocks, in which an action leads to an afterstate and chance takes over.

fastil, QuantEcon and one loop get the whole matrix. Another loop has its two parts, as a user who
knows the model would write it. The loops use SciPy, or BLAS if the model is dense, and with so many
actions they keep their tables as (S, A).
"""

from functools import lru_cache, partial

import numpy as np
import pytest
from scipy import sparse, stats

from bench.call import Call
from bench.models import from_matrix
from bench.peers.libraries import QuantEcon
from bench.rows import Row, Target, cases

HORIZON = 50


def savings(levels=200, shocks=7):
    """The action is the next level. Its afterstate depends on the shock, and not on this level."""
    chances = 0.9 * np.eye(shocks) + 0.1 * np.random.default_rng(9).dirichlet([1] * shocks, shocks)
    outcomes = sparse.kron(sparse.eye_array(levels), chances, format="csr")
    return np.add.outer(np.arange(shocks), shocks * np.arange(levels)), outcomes


def inventory(capacity=1000, orders=50, demands=30):
    stock, chances = np.arange(capacity), stats.binom.pmf(np.arange(demands), demands - 1, 0.5)
    left = np.subtract.outer(stock, np.arange(demands)).clip(0).ravel()
    outcomes = sparse.csr_array((np.tile(chances, capacity), (stock.repeat(demands), left)))
    return np.add.outer(stock, np.arange(orders)).clip(max=capacity - 1), outcomes


def rental(most=20):
    """Sutton and Barto's two car lots, between which up to five cars are moved overnight."""

    def day(requests, returns):
        chances, counts = np.zeros((most + 1, most + 1)), np.arange(40)
        joint = np.outer(stats.poisson.pmf(counts, requests), stats.poisson.pmf(counts, returns))
        for cars, row in enumerate(chances):
            np.add.at(row, np.add.outer((cars - counts).clip(0), counts).clip(max=most), joint)
        return chances

    (first, second), moved = np.indices((most + 1, most + 1)).reshape(2, -1, 1), np.arange(-5, 6)
    after = (first - moved).clip(0, most) * (most + 1) + (second + moved).clip(0, most)
    return after, np.kron(day(3, 3), day(4, 2))


@lru_cache(maxsize=1)
def built(make):
    """The model, each pair's afterstate (for a cycle of states), and the afterstates' outcomes."""
    after, outcomes = make()
    every = np.tile(after, (outcomes.shape[0] // len(after), 1))
    return from_matrix(outcomes[every.ravel()], HORIZON), after, outcomes


class Whole:
    def __init__(self, model, *_):
        self.model, self.states = model, np.arange(model.n_states)
        self.arriving = model.transitions.T if model.is_dense else model.transitions.T.tocsr()

    def action_values(self, values):
        found = (self.model.transitions @ values).reshape(self.model.cost.shape)
        found += self.model.cost
        return found

    def push(self, flow):
        return self.arriving @ flow.ravel()

    def solve(self):
        values = np.zeros((HORIZON + 1, len(self.states)))
        actions = np.empty(values.shape, np.intp)
        for step in reversed(range(HORIZON)):
            table = self.action_values(values[step + 1])
            values[step] = table[self.states, table.argmin(axis=1, out=actions[step])]
        return values[0]

    def evaluate(self, tables):
        values = np.zeros(len(self.states))
        for table in tables[::-1]:
            values = np.einsum("sa,sa->s", table, self.action_values(values))
        return np.einsum("s,s", self.model.start, values)

    def average_distribution(self, tables):
        distribution, total = self.model.start, self.model.start.copy()
        for table in tables[:-1]:
            distribution = self.push(distribution[:, None] * table)
            total += distribution
        return total / HORIZON


class InParts(Whole):
    def __init__(self, model, after, outcomes):
        self.model, self.states = model, np.arange(model.n_states)
        self.after, self.outcomes, self.arriving = after, outcomes, outcomes.T
        self.cost = model.cost.reshape(-1, *after.shape)

    def action_values(self, values):
        found = self.cost + (self.outcomes @ values).take(self.after)
        return found.reshape(self.model.cost.shape)

    def push(self, flow):
        cycle = flow if len(self.cost) == 1 else flow.reshape(self.cost.shape).sum(axis=0)
        return self.arriving @ np.bincount(self.after.ravel(), cycle.ravel(), len(self.states))


def prepare(make, work, kind, contender):
    model, *parts = built(make)
    if contender == "fastil":
        return model.call(work, kind)
    if contender == "quantecon":
        return QuantEcon(model).call(work, None)
    peer = {"whole": Whole, "parts": InParts}[contender](model, *parts)
    return Call(getattr(peer, work), lambda: (getattr(model, kind),) if kind else ())


def rows():
    whole = Target(2, "the whole matrix", ("whole", "quantecon"))
    targets = whole, Target(1, "its two parts", ("parts",))
    for make in savings, inventory, rental:
        for work in "evaluate", "average_distribution", "solve":
            kind, planner = ("", ("quantecon",)) if work == "solve" else ("varying_stochastic", ())
            peers, preparing = ("whole", "parts", *planner), partial(prepare, make, work, kind)
            yield Row("stocks", make.__name__, work, kind, peers, targets, preparing)


@pytest.mark.parametrize(("row", "contender"), cases(rows()))
def test_stocks(race, row, contender):
    race(row, contender)
