"""Steps that are doubled give what they give one by one."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import chains, descent, walk
from fastil.kernels.doubling import leap
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.fixture
def leaps(monkeypatch):
    spy = mock.Mock(wraps=leap)
    for module in descent, walk:
        monkeypatch.setattr(module, "leap", spy)
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    return spy


def certain_case(seed, **fixed):
    features = {"successors": "single", "payoff_by": "action", "per_step": ()}
    return random_case(seed, **features | fixed)


@pytest.mark.parametrize("seed", range(40))
def test_a_stationary_policy(seed, leaps):
    case = certain_case(seed, horizon=(64, 65, 100, 127, 128, 170))
    policy, table = case.policy("deterministic")
    for name in "evaluate", "average_distribution", "occupancy":
        assert_close(getattr(il, name)(case.mdp, policy), getattr(dense, name)(case.twin, table))
    assert leaps.call_count == 3


@pytest.mark.parametrize("steady", [range(85), range(15, 100), range(7, 90)], ids=str)
@pytest.mark.parametrize("seed", range(8))
def test_a_policy_that_is_steady_for_most_steps(seed, steady, leaps):
    case = certain_case(seed, n_states=(17, 49), n_actions=3, horizon=100, forbid=None)
    table = case.policy("varying deterministic")[1].copy()
    table[steady] = table[steady.start]
    policy = il.Policy.from_actions(table.argmax(axis=2))
    for name in "evaluate", "average_distribution":
        assert_close(getattr(il, name)(case.mdp, policy), getattr(dense, name)(case.twin, table))
    assert [range(*call.args[1:3]) for call in leaps.call_args_list] == [steady] * 2


@pytest.mark.parametrize("seed", range(8))
def test_costs_that_vary_are_not_doubled(seed, leaps):
    case = certain_case(seed, horizon=70, per_step=("payoff",))
    policy, table = case.policy("deterministic")
    assert_close(il.evaluate(case.mdp, policy), dense.evaluate(case.twin, table))
    leaps.assert_not_called()


@pytest.mark.parametrize("n_actions", [1, 300])
def test_a_billion_steps_round_a_ring(n_actions):
    n_states, horizon = 7, 10**9
    ahead = np.arange(1, n_states + 1).repeat(n_actions) % n_states
    cost = np.arange(n_states)[:, None] * np.arange(1, n_actions + 1)
    matrix = sparse.eye_array(n_states, format="csr")[ahead]
    mdp = il.MDP(matrix, cost=cost, final=np.arange(n_states), start=0, horizon=horizon)
    policy = il.Policy.from_actions(np.full(n_states, n_actions - 1))
    visits = horizon // n_states + (np.arange(n_states) < horizon % n_states)
    assert il.evaluate(mdp, policy) == visits @ cost[:, -1] + horizon % n_states
    np.testing.assert_array_equal(il.average_distribution(mdp, policy), visits / horizon)
