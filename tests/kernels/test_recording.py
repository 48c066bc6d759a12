"""Histories too long for the cache, which are written past it, a whole line at a time."""

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.kernels.recording import UNCACHED_ITEMS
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
