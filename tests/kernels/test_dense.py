"""Whole rows, forced on models of any density, agree with the dense twin."""

from unittest import mock

import numpy as np
import pytest

import fastil as il
from fastil.exact import brief, chains, courses, dense, passes
from fastil.kernels import transitions
from tests.kernels.test_paths import (
    KINDS,
    NEVER,
    answers,
    answers_from_action_values,
    check_every_schedule,
)
from tests.oracles import dense as twin
from tests.oracles.cases import assert_close, random_case


@pytest.fixture(autouse=True)
def no_route_comes_first(monkeypatch):
    """In place of the folder's fixture, which also turns whole rows off."""
    monkeypatch.setattr(brief, "BRIEF_WORK", 0)


@pytest.fixture(params=["mixed", "as they are"])
def whole_rows(request, monkeypatch):
    monkeypatch.setattr(transitions, "whole_rows_pay", lambda *_: True)
    monkeypatch.setattr(dense, "MIXING_WORK", -NEVER if request.param == "mixed" else NEVER)
    monkeypatch.setattr(dense, "BLOCK_ROWS", 1 if request.param == "mixed" else 40)
    monkeypatch.setattr(chains, "JUMPED_ITEMS", 0)
    monkeypatch.setattr(courses, "SPLIT_PAIRS", 0)
    monkeypatch.setattr(courses, "SPLIT_SHARE", 2)
    monkeypatch.setattr(passes, "BLOCK_ITEMS", 1)
    monkeypatch.setattr(passes, "BLOCK_STEPS", 3)


@pytest.fixture
def panels(monkeypatch):
    monkeypatch.setattr(transitions, "whole_rows_pay", lambda *_: True)
    monkeypatch.setattr(dense, "PANEL_STEPS", 1)
    monkeypatch.setattr(dense, "UNCACHED_WEIGHTS", 0)


def some_case(seed):
    return random_case(
        seed,
        n_states=(1, 15, 16, 17, 49, 100),
        horizon=(1, 2, 9, 11),
        successors=("all", "all", "banded", "ragged"),
        payoff_by="action",
        per_step=[(), (), ("payoff",)],
    )


def model(n_states, n_actions, horizon, share=1.0):
    rng = np.random.default_rng(n_states)
    shape = n_states, n_actions, n_states
    weights = rng.random(shape) * (rng.random(shape) < share) + 1e-3 * np.eye(n_states)[:, None]
    matrix, cost = weights / weights.sum(axis=2, keepdims=True), rng.random(shape[:2])
    return il.MDP(matrix, cost=cost, start=0, horizon=horizon), matrix, cost


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_every_schedule_gives_the_twins_answer_and_the_same_bits(whole_rows, seed, monkeypatch):
    check_every_schedule(monkeypatch, seed, answers, some_case)


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_the_same_with_action_values_from_panels(panels, seed, monkeypatch):
    check_every_schedule(monkeypatch, seed, answers_from_action_values, some_case)


@pytest.mark.parametrize("steady", [range(7), range(5, 12), range(3, 9)], ids=str)
@pytest.mark.parametrize("kind", ["varying deterministic", "varying stochastic"])
def test_a_policy_that_is_steady_for_some_steps(whole_rows, kind, steady):
    shape = {"n_states": 49, "n_actions": 3, "horizon": 12}
    case = random_case(len(steady), **shape, successors="all", per_step=(), forbid=None)
    table = case.policy(kind)[1].copy()
    table[steady] = table[steady.start]
    if kind == "varying stochastic":
        policy = il.splice(case.mdp, *map(il.Policy.from_probabilities, (table, table[5])), steady)
        table[steady] = table[5]
    else:
        policy = il.Policy.from_actions(table.argmax(axis=2))
    (chain,) = chains.chains_of(case.mdp, policy.rule, forward=True)
    assert range(chain.begin, chain.end) == steady
    for name in "evaluate", "state_distributions", "occupancy", "state_values":
        assert_close(getattr(il, name)(case.mdp, policy), getattr(twin, name)(case.twin, table))


@pytest.mark.parametrize("horizon", [1, 16, 17, 35])
@pytest.mark.parametrize("kind", ["stochastic", "deterministic", "varying deterministic"])
def test_every_steps_action_values_in_one_product(panels, kind, horizon, monkeypatch):
    monkeypatch.setattr(dense, "products_with", spy := mock.Mock(wraps=dense.products_with))
    for seed, sense in enumerate(["cost", "reward"]):
        shape = {"n_states": 37, "n_actions": 3, "horizon": horizon, "sense": sense}
        steps = ("payoff",) if seed == horizon % 2 else ()
        case = random_case(seed, **shape, successors="all", per_step=[steps], discount=0.9)
        policy, table = case.policy(kind)
        assert_close(il.action_values(case.mdp, policy), twin.action_values(case.twin, table))
    assert spy.call_count == 2


@pytest.mark.parametrize(
    ("n_states", "share", "is_dense"),
    [(31, 1, False), (32, 1, True), (33, 0.4, False), (90, 0.5, True), (90, 0.2, False)],
)
def test_which_models_keep_whole_rows(n_states, share, is_dense):
    mdp, _, _ = model(n_states, 2, 3, share)
    assert (dense.dense_steps(mdp, il.Policy.uniform(mdp).rule) is not None) == is_dense


STATES = np.arange(256)
GAPS = STATES - STATES[:, None]
STRUCTURES = {
    "a triangle": lambda noise: noise * (GAPS <= 0),
    "a band that wraps round": lambda noise: noise * (GAPS % 256 < 110),
    "two blocks of columns": lambda noise: noise * (abs(STATES - 128) > 70),
    "a move or a jump anywhere": lambda _: 0.1 / 256 + 0.9 * (GAPS % 256 == 1),
    "the same row, shifted": lambda noise: noise[0][GAPS % 256],
    "the same row": lambda noise: noise[[0] * 256],
}


@pytest.mark.parametrize("structure", STRUCTURES)
def test_gaps_and_repeated_weights_are_left_to_a_layout(structure):
    weights = STRUCTURES[structure](np.random.default_rng(0).random((256, 256)))[:, None]
    matrix = weights / weights.sum(axis=2, keepdims=True)
    mdp = il.MDP(matrix, cost=np.ones(256), start=0, horizon=3)
    assert dense.dense_steps(mdp, il.Policy.uniform(mdp).rule) is None


@pytest.mark.parametrize(("horizon", "is_mixed"), [(2, False), (6, True)])
def test_a_stochastic_policy_is_mixed_only_if_enough_steps_follow(horizon, is_mixed, monkeypatch):
    monkeypatch.setattr(dense, "mixed_rows", spy := mock.Mock(wraps=dense.mixed_rows))
    mdp, _, _ = model(200, 4, horizon)
    il.evaluate(mdp, il.Policy.uniform(mdp))
    assert spy.called == is_mixed


def test_more_actions_than_fit_in_a_byte_over_steps_that_settle():
    mdp, matrix, cost = model(40, 300, 2_000)
    actions = np.random.default_rng(0).integers(300, size=40)
    chain, policy = matrix[np.arange(40), actions], il.Policy.from_actions(actions)
    expected = [mdp.start]
    while len(expected) < mdp.horizon:
        expected.append(expected[-1] @ chain)
    assert_close(il.state_distributions(mdp, policy), expected)
    assert_close(il.evaluate(mdp, policy), np.sum(expected, axis=0) @ cost[np.arange(40), actions])
