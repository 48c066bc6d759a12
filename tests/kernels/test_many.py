"""Which large models take many policies in lanes, and that they give SciPy's values there."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest

import fastil as il
from fastil.exact import many


def spread(problem):
    mdp = problem.mdp
    return mdp.replace(start=np.full(mdp.n_states, 1 / mdp.n_states))


def dense_model(n_states, n_actions, horizon):
    rng = np.random.default_rng(0)
    matrix = rng.dirichlet(np.ones(n_states), (n_states, n_actions))
    return il.MDP(matrix, cost=rng.random((n_states, n_actions)), start=0, horizon=horizon)


MODELS = {
    "dense": lambda: dense_model(80, 40, 12),
    "dense and short": lambda: dense_model(400, 2, 3),
    "scattered": lambda: spread(il.problems.garnet(n_states=12_000, branching=4, horizon=11)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_large_model_in_lanes(name, monkeypatch):
    monkeypatch.setattr(many, "_in_lanes", lanes := mock.Mock(wraps=many._in_lanes))
    mdp = MODELS[name]()
    assert mdp.n_transitions + mdp.allowed.size > many._MOST_ITEMS
    tables = np.random.default_rng(1).dirichlet(np.ones(mdp.n_actions), (65, mdp.n_states))
    found = il.evaluate_many(mdp, tables)
    lanes.assert_called_once()
    matrix, cost = mdp.transitions_at(), mdp.payoff_at()
    for number in 0, 17, 64:
        values = np.zeros(mdp.n_states)
        for _ in range(mdp.horizon):
            values = (tables[number] * (cost + (matrix @ values).reshape(cost.shape))).sum(axis=1)
        assert found[number] == pytest.approx(mdp.start @ values, rel=1e-12)


def test_few_policies_or_a_long_pass_on_a_large_grid_go_one_at_a_time():
    assert not many._lanes_pay(MODELS["dense"](), 63)
    grid = spread(il.problems.gridworld(size=150, horizon=10))
    assert many._lanes_pay(grid, 64)
    assert not many._lanes_pay(grid.replace(horizon=50), 64)


@pytest.mark.parametrize(
    ("n_actions", "branching", "are_alone"), [(4, 1, True), (30, 3, True), (4, 3, False)]
)
def test_actions_go_alone_where_their_own_rows_are_few(n_actions, branching, are_alone):
    shape = {"n_states": 1000, "n_actions": n_actions, "branching": branching}
    mdp = spread(il.problems.garnet(**shape, horizon=200))
    rng = np.random.default_rng(0)
    policies = [il.Policy.from_actions(rng.integers(n_actions, size=1000)) for _ in range(8)]
    tables = rng.dirichlet(np.ones(n_actions), (8, 1000))
    policies += [il.Policy.from_probabilities(table) for table in tables]
    assert many._members_for_lanes(mdp, policies) == list(range(8 * are_alone, 16))
    expected = [il.evaluate(mdp, policy) for policy in policies]
    assert il.evaluate_many(mdp, policies) == pytest.approx(expected, rel=1e-12)


def test_listed_policies_become_tables_a_batch_at_a_time(monkeypatch):
    monkeypatch.setattr(many, "_BATCH_ITEMS", 0)
    monkeypatch.setattr(many.driver, "max_threads", lambda: 1)
    monkeypatch.setattr(many.driver, "usable_threads", lambda: 1)
    mdp = spread(il.problems.garnet(n_states=500, n_actions=4, branching=3, horizon=3))
    actions = np.random.default_rng(0).integers(4, size=(2001, 500))
    policies = [il.Policy.from_actions(row) for row in actions]
    assert len(many._members_for_lanes(mdp, policies)) == len(policies)
    expected = il.evaluate_many(mdp, np.eye(4)[actions])
    tracemalloc.start()
    try:
        found = il.evaluate_many(mdp, policies)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found == pytest.approx(expected, rel=1e-12)
    assert peak < 8 * mdp.allowed.size * len(policies) / 5
