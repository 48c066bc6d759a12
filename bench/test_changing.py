"""Models with new transitions at every step, beside a SciPy loop."""

from functools import lru_cache, partial

import numpy as np
import pytest

import fastil as il
from bench.call import Call
from bench.models import as_policy, random_sparse
from bench.peers.loops import Csr, by_action, lowest
from bench.rows import Row, Target, cases

# The states and the horizon.
SIZES = {"changing30": (30, 200), "changing5k": (5_000, 40)}
# With fewer, two calls of NumPy beat a loop over actions.
FEW_STATES = 500


@lru_cache(maxsize=1)
def steps_of(name):
    """A random model for each step. They differ only in their transitions."""
    n_states, horizon = SIZES[name]
    return [random_sparse(n_states, horizon, seed) for seed in range(horizon)]


def evaluate(steps, table):
    values = np.zeros(table.shape[1])
    for step in reversed(steps):
        values = step.mean(step.action_values(values, step.cost), table)
    return np.einsum("s,s", steps[0].model.start, values)


def state_distributions(steps, table):
    result = np.empty((len(steps), table.shape[1]))
    result[0] = steps[0].model.start
    for number, step in enumerate(steps[:-1]):
        result[number + 1] = step.push(step.flow(result[number], table))
    return result


def solve(steps):
    values = np.zeros((len(steps) + 1, len(steps[0].states)))
    actions = np.empty(values.shape, np.int8)
    for number, step in reversed(list(enumerate(steps))):
        table = step.action_values(values[number + 1], step.cost)
        if table.shape[1] < FEW_STATES:
            values[number], actions[number] = table.min(axis=0), table.argmin(axis=0)
        else:
            lowest(table, values[number], actions[number])
    return values


def prepare(name, work, contender):
    first, *_ = models = steps_of(name)
    table = first.stationary_stochastic
    if contender == "scipy_csr":
        arguments = list(map(Csr, models)), *(() if work is solve else (by_action(table),))
        return Call(work, lambda: arguments)
    transitions = il.PerStep(model.transitions for model in models)
    mdp = il.MDP(transitions, cost=first.cost, start=first.start, horizon=first.horizon)
    if work is solve:
        return Call(il.solve, lambda: (mdp,), lambda solution: solution.values)
    return Call(getattr(il, work.__name__), lambda: (mdp, as_policy(table)))


def changing_rows():
    peers, targets = ("scipy_csr",), (Target(1, "a SciPy loop"),)
    for name in SIZES:
        for work in evaluate, state_distributions, solve:
            preparing = partial(prepare, name, work)
            yield Row("other", name, work.__name__, "dynamics_vary", peers, targets, preparing)


@pytest.mark.parametrize(("row", "contender"), cases(changing_rows()))
def test_changing(race, row, contender):
    race(row, contender)
