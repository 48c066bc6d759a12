"""Visiting only the states with mass gives the same, wherever it hands over to another route."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import chains, courses, passes, walk
from fastil.kernels import driver, frontier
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

    monkeypatch.setattr(walk, "visit", visit)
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
        monkeypatch.setattr(courses, "frontier_budget", mock.Mock(return_value=Budget(visits)))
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
    monkeypatch.setattr(courses, "frontier_budget", lambda *_: Budget(9 * 20))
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
