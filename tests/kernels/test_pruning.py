"""Planning on shortlists of actions gives the policy and values of planning on them all."""

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import descent, pruning
from fastil.exact.settling import drift_of
from tests.kernels.test_paths import SCHEDULES, force_schedule
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.fixture
def depths(monkeypatch):
    """Prune at every look, never settle, and list how deep each shortlist goes."""
    found, shortlist = [], pruning.shortlist

    def noted(transitions, ranking, kind):
        found.append(ranking.depths.max())
        return shortlist(transitions, ranking, kind)

    monkeypatch.setattr(descent, "drift_of", lambda *given: drift_of(*given)._replace(excess=9.0))
    monkeypatch.setattr(pruning, "STAGE_STEPS", 1)
    monkeypatch.setattr(pruning, "STAGE_WORK", 0)
    monkeypatch.setattr(pruning, "pruning_pays", lambda work, pruned, entries, steps: steps > 0)
    monkeypatch.setattr(pruning, "is_worth_ranking", lambda *_: True)
    monkeypatch.setattr(pruning, "shortlist", noted)
    return found


@pytest.mark.parametrize("seed", range(80))
def test_shortlists_give_the_twins_plan_and_the_same_bits(seed, depths, monkeypatch):
    sizes = {"n_states": (1, 5, 16, 17, 49, 130), "horizon": (3, 14, 60)}
    case = random_case(seed, **sizes, per_step=(), discount=(1.0, 1.0, 0.75, 0.0))
    (best, values), plain = dense.solve(case.twin), None
    for schedule in SCHEDULES:
        with monkeypatch.context() as patch:
            force_schedule(patch, schedule)
            solution = il.solve(case.mdp)
        plain = plain or solution
        np.testing.assert_array_equal(solution.policy.actions, best.argmax(axis=2))
        np.testing.assert_array_equal(solution.values, plain.values)
    assert_close(plain.values, values)
    assert depths


@pytest.mark.parametrize("fee", [0.5, 7.5, 58.5, 59.5])
@pytest.mark.parametrize("way_out", ["move", "stop"])
def test_an_action_that_pays_only_far_from_the_horizon_is_kept(fee, way_out, depths):
    # Each step in state 0 costs 1, and a fee buys a way out. State 1, if there is one, is free.
    if way_out == "move":
        moves = np.eye(2)[[[0, 1], [1, 1]]]
        mdp = il.MDP(moves, cost=[[1, 1 + fee], [0, 0]], start=0, horizon=60)
    else:
        mdp = il.MDP([[[1], [0]]], stop=[[0, 1]], cost=[[1, 1 + fee]], start=0, horizon=60)
    solution = il.solve(mdp)
    assert solution.value == min(60, 1 + fee)
    np.testing.assert_array_equal(solution.policy.actions[:, 0], np.arange(59, -1, -1) > fee)


def test_an_action_that_ties_only_once_values_have_grown_is_kept(depths):
    mdp = il.MDP(np.ones((1, 2, 1)), cost=[[1 + 5.05e-11, 1]], start=0, horizon=100)
    np.testing.assert_array_equal(il.solve(mdp).policy.actions[:, 0], np.arange(100, 0, -1) < 51)


def test_a_model_that_mixes_is_left_with_one_action_in_each_state(depths):
    shape = {"n_states": 49, "n_actions": 5, "successors": "all", "horizon": 60}
    il.solve(random_case(0, **shape, per_step=(), eighths=False, payoff_by="action").mdp)
    assert depths[0] > 1
    assert depths[-1] == 1


def test_shortlists_of_more_actions_than_fit_in_a_byte(depths):
    n_states, n_actions = 18, 300
    matrix = sparse.eye_array(n_states, format="csr")[np.arange(n_states * n_actions) % n_states]
    best = np.arange(n_actions - n_states, n_actions)
    mdp = il.MDP(matrix, cost=1.0 + (np.arange(n_actions) < best[:, None]), start=0, horizon=6)
    assert (il.solve(mdp).policy.actions == best).all()
    assert depths[-1] == n_states


def test_a_large_random_model_is_pruned_and_settles_by_default_and_agrees_with_scipy(monkeypatch):
    made, shortlist = [], pruning.shortlist
    monkeypatch.setattr(pruning, "shortlist", lambda *given: made.append(1) or shortlist(*given))
    coasted, coast = [], descent.Descent.coast
    monkeypatch.setattr(descent.Descent, "coast", lambda *given: coasted.append(1) or coast(*given))
    rng, n_states, n_actions, horizon = np.random.default_rng(0), 3_000, 6, 200
    rows = np.arange(n_states * n_actions).repeat(4)
    chances = rng.dirichlet(np.ones(4), n_states * n_actions).ravel()
    matrix = sparse.csr_array((chances, (rows, rng.integers(n_states, size=len(rows)))))
    cost, values = rng.random((n_states, n_actions)), np.zeros(n_states)
    solution = il.solve(il.MDP(matrix, cost=cost, start=0, horizon=horizon))
    for step in reversed(range(horizon)):
        qualities = cost + (matrix @ values).reshape(cost.shape)
        values = qualities.min(axis=1)
        np.testing.assert_array_equal(solution.policy.actions[step], qualities.argmin(axis=1))
        assert_close(solution.values[step], values)
    assert made
    assert coasted
