"""Steps that are doubled give what they give one by one."""

from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace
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
    """Where an episode may stop, it is made to."""
    features = {"successors": "single", "payoff_by": "action", "per_step": (), "sparse": False}
    case = random_case(seed, **features | {"discount": (1.0, 0.75)} | fixed)
    stop = np.ceil(case.twin.stop)
    transitions = np.floor(case.twin.transitions)
    mdp = il.MDP(**case.arguments | {"transitions": transitions[0], "stop": stop[0]})
    twin = replace(case.twin, transitions=transitions, stop=stop)
    return SimpleNamespace(mdp=mdp, twin=twin, policy=case.policy)


def ring(n_states, n_actions=1, **arguments):
    ahead = np.arange(1, n_states + 1).repeat(n_actions) % n_states
    return il.MDP(sparse.eye_array(n_states, format="csr")[ahead], start=0, **arguments)


@pytest.mark.parametrize("seed", range(40))
def test_a_stationary_policy(seed, leaps):
    case = certain_case(seed, horizon=(64, 65, 100, 127, 128, 170))
    policy, table = case.policy("deterministic")
    listed = "state_values", "state_distributions"
    for name in "evaluate", "average_distribution", "occupancy", *listed:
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
    cost = np.arange(n_states)[:, None] * np.arange(1, n_actions + 1)
    mdp = ring(n_states, n_actions, cost=cost, final=np.arange(n_states), horizon=horizon)
    policy = il.Policy.from_actions(np.full(n_states, n_actions - 1))
    visits = horizon // n_states + (np.arange(n_states) < horizon % n_states)
    assert il.evaluate(mdp, policy) == visits @ cost[:, -1] + horizon % n_states
    np.testing.assert_array_equal(il.average_distribution(mdp, policy), visits / horizon)


@pytest.mark.parametrize(
    ("discount", "horizon", "cost", "final"),
    [(1 - 1e-7, 10**7, 1, 0), (1 - 3e-7, 10**7 + 1, 0, 1), (0.1, 512, 0, 1e299)],
)
def test_powers_of_the_discount_keep_their_digits(discount, horizon, cost, final):
    ends = {"cost": np.full(7, cost), "final": np.full(7, final)}
    mdp, power = ring(7, **ends, horizon=horizon, discount=discount), Decimal(discount) ** horizon
    exact = cost * (1 - power) / (1 - Decimal(discount)) + power * Decimal(final)
    found = il.evaluate(mdp, il.Policy.from_actions(np.zeros(7)))
    assert found == pytest.approx(float(exact), rel=1e-14, abs=0)


@pytest.mark.parametrize("first_row", [[0.5, 0.5, 0], [0, 0.5, 0], [1e-20, 1, 0]])
def test_one_row_with_a_chance_in_it_is_not_doubled(first_row, leaps):
    matrix = np.array([first_row, [1, 0, 0], [0, 0, 0]])[:, None]
    mdp = il.MDP(matrix, cost=[1, 2, 3], stop=1 - matrix.sum(axis=2), start=0, horizon=100)
    il.evaluate(mdp, il.Policy.from_actions([0, 0, 0]))
    leaps.assert_not_called()
