"""Histories too long for the cache, which are written past it, a whole line at a time."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

import fastil as il
from fastil.kernels.moves import Moves
from fastil.kernels.recording import UNCACHED_ITEMS
from tests.kernels.test_paths import force_schedule
from tests.oracles.cases import assert_close


@pytest.mark.parametrize("n_states", [5, 1_003, 40_001])
def test_rows_that_start_anywhere_in_a_cache_line(n_states):
    horizon, rng = UNCACHED_ITEMS // n_states + 1, np.random.default_rng(0)
    # Everything moves on by one state, so that every step's row is known exactly.
    ring = sparse.eye_array(n_states, format="csr")[(np.arange(n_states) + 1) % n_states]
    start, final = rng.dirichlet(np.ones(n_states)), rng.random(n_states)
    mdp = il.MDP(ring, reward=np.zeros((n_states, 1)), final=final, start=start, horizon=horizon)
    policy, steps = il.Policy.uniform(mdp), np.arange(horizon + 1)[:, None]
    expected = start[(np.arange(n_states) - steps[:-1]) % n_states]
    assert_close(il.state_distributions(mdp, policy), expected)
    expected = final[(np.arange(n_states) + horizon - steps) % n_states]
    np.testing.assert_array_equal(il.state_values(mdp, policy), expected)
    np.testing.assert_array_equal(il.solve(mdp).values, expected)


@pytest.mark.parametrize("schedule", ["plain", "threaded tiles"])
@pytest.mark.parametrize("kind", ["stationary", "varying", "best", "soft"])
def test_lines_sent_between_the_sums_of_a_grids_sweep(kind, schedule, monkeypatch):
    force_schedule(monkeypatch, schedule)
    # An odd number of states, so that rows start at every place in a line.
    n_states, rng = 151 * 151, np.random.default_rng(0)
    cost, horizon = rng.random((n_states, 4)), UNCACHED_ITEMS // n_states + 1
    mdp = il.problems.gridworld(size=151, horizon=1).mdp
    mdp = mdp.replace(cost=cost, final=rng.random(n_states), horizon=horizon)
    assert isinstance(mdp.prepared.dynamics[0].transitions.backups, Moves)
    actions = rng.integers(4, size=(horizon if kind == "varying" else 1, n_states))
    if kind in ("best", "soft"):
        found = il.solve(mdp, temperature=0.5 if kind == "soft" else 0).values
    else:
        found = il.state_values(mdp, il.Policy.from_actions(actions.squeeze()))
    # Every row must be one backup of the next.
    qualities = cost[..., None] + (mdp.transitions_at(0) @ found[1:].T).reshape(n_states, 4, -1)
    if kind == "soft":
        expected = -0.5 * logsumexp(qualities / -0.5, axis=1)
    elif kind == "best":
        expected = qualities.min(axis=1)
    else:
        expected = np.take_along_axis(qualities, actions.T[:, None], axis=1)[:, 0]
    np.testing.assert_allclose(found[:-1], expected.T, rtol=1e-12, atol=1e-12)
    np.testing.assert_array_equal(found[-1], mdp.final)
