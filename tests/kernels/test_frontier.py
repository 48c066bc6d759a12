"""Visiting only the states with mass gives the same, wherever it hands over to another route."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import chains, courses, passes, walk
from fastil.kernels import driver, frontier
from fastil.kernels.doubling import leap
from fastil.kernels.frontier import Budget
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.fixture
def taken(monkeypatch):
    """The steps that each visit takes."""
    counts = []

    def visit(*arguments):
        count, left = frontier.visit(*arguments)
        counts.append(count)
        return count, left

    monkeypatch.setattr(courses, "visit", visit)
    monkeypatch.setattr(chains, "JUMPED_ITEMS", 0)
    return counts


def certain(successors, **arguments):
    successors = np.asarray(successors).reshape(len(successors), -1)
    matrix = sparse.eye_array(len(successors), format="csr")[successors.ravel()]
    return il.MDP(matrix, cost=np.ones(successors.shape), **arguments)


def first_action(mdp):
    return il.Policy.from_actions(np.zeros(mdp.n_states, int))


@pytest.mark.parametrize("then", ["flows", "chain", "thin chain", "patched chain"])
@pytest.mark.parametrize("seed", range(24))
def test_any_route_can_take_over_at_any_step(seed, then, taken, monkeypatch):
    case = random_case(
        seed,
        n_states=(15, 16, 49, 300),
        n_actions=(2, 3),
        horizon=12,
        successors=("banded", "single", "ragged"),
        per_step=(),
    )
    policy, table = case.policy(("deterministic", "varying deterministic")[seed % 2])
    monkeypatch.setattr(chains, "CHAIN_STEPS", 10**9 if then == "flows" else 1)
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    monkeypatch.setattr(chains, "PATCHED_SHARE", 2 * (then == "patched chain"))
    monkeypatch.setattr(chains, "thinning_pays", lambda *_: then == "thin chain")
    monkeypatch.setattr(courses, "UNCACHED_ITEMS", 10**9 * (seed % 3))
    monkeypatch.setattr(passes, "BLOCK_ITEMS", 1)
    monkeypatch.setattr(passes, "BLOCK_STEPS", 5)
    monkeypatch.setattr(courses, "SPLIT_PAIRS", 0)
    monkeypatch.setattr(courses, "SPLIT_SHARE", 2 * (seed % 4 == 1))
    other, other_table = case.policy("stochastic", 1)
    errors = dense.imitation_loss(case.twin, other_table, table)
    # Nothing may count on a new array's being clear.
    monkeypatch.setattr(courses, "empty", lambda *shape: np.full(shape, np.nan))
    for visits in 0, 30, 100, 400, 10**9:
        monkeypatch.setattr(
            courses, "frontier_budget", mock.Mock(return_value=Budget(visits, 10**9))
        )
        assert_close(il.imitation_loss(case.mdp, other, policy), errors)
        for name in "average_distribution", "occupancy", "state_distributions":
            found, expected = getattr(il, name)(case.mdp, policy), getattr(dense, name)
            assert_close(found, expected(case.twin, table))
        np.testing.assert_array_equal(found == 0, expected(case.twin, table) == 0)
    assert (taken[0], taken[-1]) == (1, 12)


def test_a_visit_goes_on_from_one_chunk_to_the_next(taken, monkeypatch):
    monkeypatch.setattr(driver, "CHUNK_WORK", 100_000)
    mdp = certain(np.roll(np.arange(1000), -37), start=0, horizon=50)
    expected = np.eye(1000)[37 * np.arange(50) % 1000]
    np.testing.assert_array_equal(il.state_distributions(mdp, first_action(mdp)), expected)
    assert taken == [50]


def test_blocks_of_steps_share_one_budget(taken, monkeypatch):
    monkeypatch.setattr(passes, "BLOCK_ITEMS", 1)
    # A step costs 9, and the last one may overdraw.
    monkeypatch.setattr(courses, "frontier_budget", lambda *_: Budget(9 * 20, 10**9))
    mdp = certain(np.roll(np.arange(100), -1).repeat(2).reshape(100, 2), start=0, horizon=50)
    other = il.Policy.from_actions((np.arange(100) % 3 == 0).astype(int))
    assert (il.imitation_loss(mdp, other, first_action(mdp)) == (np.arange(50) % 3 == 0)).all()
    assert taken == [8, 8, 5]


def test_paths_that_merge_are_followed_to_the_end(taken):
    mdp = certain(np.arange(1024) // 2, start=np.full(1024, 1 / 1024), horizon=150)
    width = 1024 >> np.minimum(np.arange(150), 10)[:, None]
    expected = (np.arange(1024) < width) / width
    np.testing.assert_array_equal(il.state_distributions(mdp, first_action(mdp)), expected)
    assert taken == [150]


def test_mass_that_stays_everywhere_is_left_to_a_chain(taken):
    start = np.random.default_rng(0).dirichlet(np.ones(1000))
    mdp = certain(np.roll(np.arange(1000), -1), start=start, horizon=150)
    expected = [np.roll(start, step) for step in range(150)]
    assert_close(il.state_distributions(mdp, first_action(mdp)), expected)
    assert taken == [1]


def test_a_long_horizon_is_left_to_doubling(taken):
    mdp = certain(np.roll(np.arange(1000), -1), start=0, horizon=10**9)
    assert (il.average_distribution(mdp, first_action(mdp)) == 1 / 1000).all()
    assert not taken


def test_a_long_horizon_still_settles(taken):
    matrix = sparse.eye_array(1000, format="lil")
    matrix[0, :2], matrix[1, :2] = [0.5, 0.5], [0.5, 0.5]
    mdp = il.MDP(matrix.tocsr(), cost=np.ones((1000, 1)), start=0, horizon=10**9)
    found = il.average_distribution(mdp, first_action(mdp))
    assert_close(found[:3], [0.5 + 5e-10, 0.5 - 5e-10, 0])
    assert 0 < taken[0] < 10**5


def wanderer(actions, successors, start=0):
    """The states that a deterministic policy visits, step by step."""
    states = [start]
    for row in actions[:-1]:
        states.append(successors[states[-1], row[states[-1]]])
    return np.array(states)


def test_a_stationary_policy_is_handed_to_a_thin_chain(taken, monkeypatch):
    monkeypatch.setattr(chains, "thinning_pays", lambda *_: True)
    monkeypatch.setattr(courses, "frontier_budget", lambda *_: Budget(2000, 10**9))
    mdp = certain((np.arange(2000)[:, None] + [1, 2]) % 2000, start=0, horizon=1000)
    found = il.state_distributions(mdp, first_action(mdp))
    np.testing.assert_array_equal(found, np.eye(1000, 2000))
    assert 100 < taken[0] < 500
    (chain,) = chains.chains_of(mdp, first_action(mdp).rule, True, first=taken[0])
    assert (chain.begin, chain.end, chain.changes) == (taken[0], 1000, None)


@pytest.mark.parametrize("handed_at", [1, 60, 169, 170, 190])
def test_what_is_left_of_a_steady_range_is_still_doubled(handed_at, taken, monkeypatch):
    leaps, rng = mock.Mock(wraps=leap), np.random.default_rng(0)
    monkeypatch.setattr(walk, "leap", leaps)
    monkeypatch.setattr(courses, "frontier_budget", lambda *_: Budget(9 * handed_at - 1, 10**9))
    successors, actions = rng.integers(300, size=(300, 3)), rng.integers(3, size=(200, 300))
    actions[:170] = actions[0]
    mdp, policy = certain(successors, start=0, horizon=200), il.Policy.from_actions(actions)
    visits = np.bincount(wanderer(actions, successors), minlength=300)
    np.testing.assert_array_equal(il.average_distribution(mdp, policy), visits / 200)
    assert taken[0] == handed_at
    doubled = [step for call in leaps.call_args_list for step in range(*call.args[1:3])]
    assert doubled == list(range(handed_at, 170))


@pytest.mark.parametrize("n_actions", [3, 300])
def test_an_experts_visits_are_counted_by_action(n_actions, taken):
    rng = np.random.default_rng(1)
    successors = rng.integers(400, size=(400, n_actions))
    changes = rng.integers(n_actions, size=(120, 400)) * (rng.random((120, 400)) < 0.1)
    changes[30:70] = 0
    actions = changes.cumsum(axis=0) % n_actions
    states, expected = wanderer(actions, successors), np.zeros(successors.shape)
    np.add.at(expected, (states, actions[np.arange(120), states]), 1)
    mdp = certain(successors, start=0, horizon=120)
    np.testing.assert_array_equal(il.occupancy(mdp, il.Policy.from_actions(actions)), expected)
    assert sum(taken) == 120


def test_dynamics_that_vary_are_followed():
    rings = [sparse.eye_array(300, format="csr")[np.roll(range(300), -by)] for by in (1, 2)]
    mdp = il.MDP(il.PerStep(rings * 10), cost=np.ones((300, 1)), start=0, horizon=20)
    expected = np.eye(300)[3 * np.arange(20) // 2]
    np.testing.assert_array_equal(il.state_distributions(mdp, first_action(mdp)), expected)


def test_long_rows_use_up_the_budget_sooner(taken, monkeypatch):
    monkeypatch.setattr(courses, "frontier_budget", lambda *_: Budget(10_000, 10**9))
    start = np.r_[np.full(64, 1 / 64), np.zeros(936)]
    for core in np.eye(64), np.full((64, 64), 1 / 64):
        matrix = sparse.block_diag([sparse.csr_array(core), sparse.eye_array(936)], format="csr")
        mdp = il.MDP(matrix, cost=np.ones((1000, 1)), start=start, horizon=500)
        assert_close(il.average_distribution(mdp, first_action(mdp)), start)
    assert taken[0] > 10 * taken[1]
