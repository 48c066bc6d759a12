"""The kernels of `deviations` and `mistakes`: chains that follow their tables, and few counts."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import counting
from fastil.kernels.recollapsing import RollingChain
from fastil.kernels.rule import table_at
from tests.kernels.test_paths import SCHEDULES, force_schedule
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.mark.parametrize("schedule", ["plain", "threads"])
@pytest.mark.parametrize("seed", range(8))
def test_a_chain_has_the_latest_tables_weights_whichever_states_change(seed, schedule, monkeypatch):
    force_schedule(monkeypatch, schedule)
    case = random_case(seed, n_states=(1, 16, 17, 70), per_step=())
    mdp, transitions = case.mdp, case.mdp.prepared.dynamics[0].transitions
    shape, rng = mdp.prepared.costs.shape[1:], case.rng()
    table = np.zeros(shape)
    chain = RollingChain(transitions, table, np.zeros((1, len(transitions.arrivals[1]))))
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


@pytest.mark.parametrize("seed", range(12))
def test_few_counts_are_the_first_of_many_on_every_schedule(seed, monkeypatch):
    monkeypatch.setattr(counting, "BLOCK_ITEMS", 2_000)
    case = random_case(seed, n_states=(1, 17, 150), horizon=6, successors=("banded", "ragged"))
    base, table = case.policy(("deterministic", "varying deterministic")[seed % 2])
    other, other_table = case.policy(("stochastic", "mixture")[seed // 6], 1)
    every, count = il.deviations(case.mdp, base, other), 1 + seed % 5
    values, distributions = dense.deviations(case.twin, table, other_table)
    assert_close(every.values, values)
    assert_close(every.distributions, distributions)
    for schedule in SCHEDULES:
        with monkeypatch.context() as patch:
            force_schedule(patch, schedule)
            few = il.deviations(case.mdp, base, other, up_to=count - 1)
        assert_close(few.values, values[:count])
        np.testing.assert_array_equal(few.distributions, every.distributions[:count])


def test_a_large_model_is_mixed_in_full_only_once_for_each_policy(monkeypatch):
    monkeypatch.setattr(counting, "BLOCK_ITEMS", 1)
    monkeypatch.setattr(counting, "collapse", spy := mock.Mock(wraps=counting.collapse))
    case = random_case(0, n_states=49, horizon=6, per_step=())
    il.deviations(case.mdp, case.policy("varying deterministic")[0], case.policy("stochastic")[0])
    assert spy.call_count == 2
