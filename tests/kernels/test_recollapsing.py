"""A chain that follows a series of tables holds the weights of the latest alone."""

import numpy as np
import pytest
from scipy import sparse

from fastil.kernels.recollapsing import RollingChain
from fastil.kernels.rule import table_at
from tests.kernels.test_paths import force_schedule
from tests.oracles.cases import assert_close, random_case


@pytest.mark.parametrize("schedule", ["plain", "threads"])
@pytest.mark.parametrize("seed", range(8))
def test_whichever_states_change(seed, schedule, monkeypatch):
    force_schedule(monkeypatch, schedule)
    case = random_case(seed, n_states=(1, 16, 17, 70), per_step=())
    mdp, transitions = case.mdp, case.mdp.prepared.dynamics[0].transitions
    shape, rng = mdp.prepared.costs.shape[1:], case.rng()
    chain, table = RollingChain(transitions), np.zeros(shape)
    for turn, share in enumerate([1, 0, 0.05, 0.5, 1, 0.05]):
        policy, _ = case.policy(("deterministic", "stochastic")[turn % 2], turn)
        table = np.where(rng.random(shape[1]) < share, table_at(policy.rule, 0, *shape), table)
        starts, sources, _ = transitions.arrivals
        found = sparse.csr_array(
            (chain.weights_under(table)[0], sources, starts), mdp.start.shape * 2
        )
        expected = np.einsum("as,saz->zs", table[:, : mdp.n_states], case.twin.transitions[0])
        assert_close(found.toarray(), expected)
        np.testing.assert_array_equal(found.toarray() == 0, expected == 0)
