"""Dynamics that change often are swept as one stack of matrices."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.kernels import series
from tests.kernels.test_paths import (
    KINDS,
    answers,
    answers_from_action_values,
    check_every_schedule,
    force_schedule,
)
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


def varying_case(seed):
    return random_case(
        seed,
        n_states=(1, 15, 16, 17, 49, 200),
        horizon=(2, 3, 9),
        payoff_by="action",
        per_step=[("transitions",), ("transitions", "stop", "payoff")],
    )


def all_answers(case, kind):
    yield from answers(case, kind)
    yield from answers_from_action_values(case, kind)
    assert {"backups", "action_flows"} <= vars(case.mdp.prepared.series).keys()


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_every_schedule_gives_the_twins_answer_and_the_same_bits(seed, monkeypatch):
    check_every_schedule(monkeypatch, seed, all_answers, varying_case)


@pytest.mark.parametrize("seed", range(8))
def test_matrices_that_come_back_are_stacked_once(seed):
    case = random_case(
        seed, n_states=(17, 49), horizon=12, per_step=("transitions",), payoff_by="action"
    )
    order, matrices = [2, 2, 0, 1, 0, 0, 0, 2, 1, 1, 0, 2], case.arguments["transitions"].values
    mdp = il.MDP(**case.arguments | {"transitions": il.PerStep(matrices[step] for step in order)})
    twin = replace(case.twin, transitions=case.twin.transitions[order])
    policy, table = case.policy("varying stochastic")
    for name in "state_values", "state_distributions":
        assert_close(getattr(il, name)(mdp, policy), getattr(dense, name)(twin, table))
    masses = dense.state_distributions(twin, table)
    assert_close(il.advance(mdp, masses[7], policy, 7), masses[8])
    assert len(set(mdp.prepared.series.backups.firsts)) == 3


def shifting(shifts, n_states=3000):
    """At each step, everything moves on by one of the `shifts`."""
    eye = sparse.eye_array(n_states, format="csr")
    matrices = {k: eye[(np.arange(n_states) + k).clip(0, n_states - 1)] for k in set(shifts)}
    steps, places = il.PerStep(map(matrices.get, shifts)), np.arange(n_states)
    return il.MDP(steps, cost=np.zeros(n_states), final=places, start=0, horizon=len(shifts))


@pytest.mark.parametrize("schedule", ["tiles", "threaded tiles"])
def test_tiles_trail_by_the_furthest_reach_of_any_step(schedule, monkeypatch):
    force_schedule(monkeypatch, schedule)
    mdp = shifting([1, 90, -70, 2] * 4 + [1])
    policy, places = il.Policy.uniform(mdp), np.arange(3000)
    for shift in [1, 90, -70, 2] * 4 + [1]:
        places = (places + shift).clip(0, 2999)
    np.testing.assert_array_equal(il.state_values(mdp, policy)[0], places)
    spread = mdp.replace(start=np.full(3000, 1 / 3000))
    assert_close(
        il.state_distributions(spread, policy)[-1] @ np.arange(1, 3001).clip(0, 2999), places.mean()
    )


def test_replace_shares_the_stacks():
    mdp = shifting([1, 2, 3])
    assert mdp.replace(start=1, cost=np.ones(3000)).prepared.series is mdp.prepared.series


def test_long_stretches_and_huge_series_are_not_stacked(monkeypatch):
    assert shifting([1, 2] * 50).prepared.series
    assert not shifting([1] * 50 + [2] * 50).prepared.series
    assert not shifting([1] * 9).prepared.series
    monkeypatch.setattr(series, "STACKED_ITEMS", 10_000)
    assert not shifting([1, 2] * 50).prepared.series


def test_one_step_stacks_nothing():
    mdp = shifting([1, 2, 3])
    assert il.advance(mdp, mdp.start, il.Policy.uniform(mdp), 1).argmax() == 2
    assert not {"backups", "action_flows"} & vars(mdp.prepared.series).keys()
