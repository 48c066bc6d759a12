"""A model whose pairs share their rows is taken in two stages, and gives the twin's answers."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import chains, passes
from fastil.kernels import afterstates, driver, series
from fastil.kernels.afterstates import find_afterstates
from fastil.kernels.picking import picking_pays
from fastil.kernels.staging import Staged
from tests.kernels.test_paths import (
    KINDS,
    NEVER,
    answers,
    answers_from_action_values,
    check_every_schedule,
    force_schedule,
)
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.fixture
def small_models_count(monkeypatch):
    monkeypatch.setattr(afterstates, "FEWEST_ENTRIES", 0)
    monkeypatch.setattr(afterstates, "STAGED_GAIN", 0)
    monkeypatch.setattr(chains, "STAGE_WORK", -NEVER)
    monkeypatch.setattr(series, "STRETCH_ITEMS", 0)
    monkeypatch.setattr(passes, "picking_pays", lambda *_: False)


def some_case(seed):
    return random_case(
        seed,
        n_states=(15, 16, 17, 49, 100),
        n_actions=(2, 3, 9),
        horizon=(1, 2, 9, 11),
        successors="afterstates",
        payoff_by="action",
        per_step=[(), (), (), ("payoff",), ("transitions", "stop")],
    )


@pytest.mark.parametrize("route", ["backups", "chain", "thin chain"])
@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_every_schedule_gives_the_twins_answer_and_the_same_bits(
    seed, route, small_models_count, monkeypatch
):
    monkeypatch.setattr(chains, "CHAIN_STEPS", 1 if "chain" in route else NEVER)
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    monkeypatch.setattr(chains, "thinning_pays", lambda *_: route == "thin chain")
    for transitions, _ in some_case(seed).mdp.prepared.dynamics:
        assert isinstance(transitions.backups, Staged)
        assert isinstance(transitions.flows.matrix, Staged)
    check_every_schedule(monkeypatch, seed, answers, some_case)


@pytest.mark.parametrize("seed", range(12))
def test_the_same_for_each_use_of_action_values(seed, small_models_count, monkeypatch):
    check_every_schedule(monkeypatch, seed, answers_from_action_values, some_case)


def savings(levels, shocks):
    """The action is the next level of savings, and the shock follows a chain of its own."""
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(shocks), shocks)
    transitions = np.einsum("l,zy,ab->lzaby", np.ones(levels), chances, np.eye(levels))
    return transitions.reshape(levels * shocks, levels, -1)


def matrix_of(transitions):
    return sparse.csr_array(transitions.reshape(-1, len(transitions)))


def test_the_two_parts_multiply_to_the_matrix_exactly():
    transitions = savings(50, 6)
    transitions = np.concatenate([transitions, 0 * transitions[:, :3], transitions[::-1]], axis=1)
    choices, outcomes = find_afterstates(matrix := matrix_of(transitions))
    assert (choices @ outcomes != matrix).nnz == 0
    assert outcomes.nnz == 50 * 6 * 6


@pytest.mark.parametrize("part", ["data", "indices"])
def test_a_row_that_differs_too_little_to_move_its_mean_is_told_apart(part):
    rows = np.zeros((400, 400))
    rows[:, 0], rows[:, 100:150] = 1e-40, 0.02
    matrix = matrix_of(np.repeat(rows[:, None], 10, axis=1))
    getattr(matrix, part)[matrix.indptr[1234]] += 1e-55 if part == "data" else 1
    choices, outcomes = find_afterstates(matrix)
    assert (choices @ outcomes != matrix).nnz == 0
    assert outcomes.nnz == 2 * 51


@pytest.mark.parametrize("tail", [1e-40, 1e-3])
def test_more_distinct_rows_than_states_are_left_as_they_are(tail):
    transitions = np.full((300, 4, 300), 1 / 300)
    transitions[..., 0] = tail * np.random.default_rng(0).random((300, 4))
    assert find_afterstates(matrix_of(transitions)) is None


def test_a_savings_model_with_no_route_forced():
    transitions, rng, horizon = savings(42, 8), np.random.default_rng(1), 60
    shape = n_states, n_actions = transitions.shape[:2]
    cost, start = rng.random(shape), rng.dirichlet(np.ones(n_states))
    mdp = il.MDP(transitions, cost=cost, start=start, horizon=horizon, discount=0.5)
    twin = dense.Model(
        np.broadcast_to(transitions, (horizon, *transitions.shape)),
        np.zeros((horizon, *shape)),
        np.broadcast_to(cost, (horizon, *shape)),
        np.ones(shape, bool),
        start,
        np.zeros(n_states),
        0.5,
        1,
    )
    solution, table = il.solve(mdp), rng.dirichlet(np.ones(n_actions), n_states)
    assert isinstance(mdp.prepared.dynamics[0].transitions.backups, Staged)
    assert_close(solution.values, dense.solve(twin)[1])
    for policy in solution.policy, solution.policy.at(0), il.Policy.from_probabilities(table):
        listed = policy.probabilities(mdp)
        for name in "state_values", "state_distributions":
            assert_close(getattr(il, name)(mdp, policy), getattr(dense, name)(twin, listed))


@pytest.mark.parametrize(("count", "is_picked"), [(3, True), (400, False)])
def test_going_forward_rows_are_picked_if_few_states_can_hold_mass(count, is_picked):
    rng, places = np.random.default_rng(0), np.add.outer(np.arange(count), np.arange(40)) % 400
    outcomes = np.eye(400)[places].mean(axis=1)
    transitions = outcomes[rng.integers(count, size=(400, 10))]
    mdp = il.MDP(transitions, cost=np.ones(400), start=0, horizon=9)
    assert picking_pays(mdp.prepared.dynamics[0].transitions, forward=True) == is_picked


@pytest.mark.parametrize("kind", ["stochastic", "deterministic", "varying stochastic"])
@pytest.mark.parametrize("schedule", ["tiles", "threaded tiles"])
def test_stages_that_stay_near_are_tiled(kind, schedule, small_models_count, monkeypatch):
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    monkeypatch.setattr(chains, "thinning_pays", lambda *_: True)
    case = random_case(0, n_states=500, n_actions=3, horizon=11, per_step=(), forbid=None)
    stock = np.arange(500)
    left = np.eye(500)[np.subtract.outer(stock, np.arange(20)).clip(0)]
    outcomes = np.einsum("sd,sdz->sz", case.rng().dirichlet(np.ones(20), 500), left)
    transitions = outcomes[np.add.outer(stock, [0, 5, 20]).clip(max=499)]
    mdp = il.MDP(transitions, cost=case.twin.payoff[0], start=case.twin.start, horizon=11)
    policy, _ = case.policy(kind)
    asked = il.state_values, il.state_distributions, il.average_distribution
    plain = [ask(mdp, policy) for ask in asked]
    force_schedule(monkeypatch, schedule)
    monkeypatch.setattr(driver, "shared_plan", spy := mock.Mock(wraps=driver.shared_plan))
    for ask, expected in zip(asked, plain, strict=True):
        spy.reset_mock()
        np.testing.assert_array_equal(ask(mdp, policy), expected)
        *_, depth, reach, _ = spy.call_args.args
        assert depth > 1
        assert reach == 2
