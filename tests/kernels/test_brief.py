"""A brief pass in one call gives the twin's answers."""

from unittest import mock

import numpy as np
import pytest

import fastil as il
from fastil.exact import brief, chains, passes
from fastil.imitation import surveying
from fastil.kernels import flows, series, transitions
from fastil.kernels.brief import brief_survey, brief_value
from fastil.kernels.bundles import Bundle
from fastil.kernels.layout import Layout
from fastil.kernels.moves import Moves
from tests.kernels.test_moves import moves_case, small_models_count  # noqa: F401
from tests.oracles import dense, learners
from tests.oracles.cases import POLICIES, assert_close, random_case


@pytest.mark.usefixtures("small_models_count")
@pytest.mark.parametrize("form", [Layout, Bundle, Moves])
@pytest.mark.parametrize("seed", range(2 * len(POLICIES)))
def test_values_have_the_bits_of_the_backups_that_they_replace(seed, form, monkeypatch):
    features = {"n_states": (15, 17, 49), "horizon": (1, 2, 9), "per_step": [(), ("payoff",)]}
    case = moves_case(seed, **features) if form is Moves else random_case(seed, **features)
    if form is not Moves:
        monkeypatch.setattr(transitions.Transitions, "moves", None)
    monkeypatch.setattr(transitions, "BUNDLE_PADDING", 10**9 * (form is Bundle))
    monkeypatch.setattr(chains, "CHAIN_WORK", 10**9)
    monkeypatch.setattr(brief, "BRIEF_WORK", 10**9)
    monkeypatch.setattr(brief, "brief_value", spy := mock.Mock(wraps=brief_value))
    policy, table = case.policy(POLICIES[seed % len(POLICIES)])
    found = il.evaluate(case.mdp, policy)
    spy.assert_called_once_with(form)
    assert_close(found, dense.evaluate(case.twin, table))
    monkeypatch.setattr(chains, "JUMPED_ITEMS", 0)
    listed = il.state_values(case.mdp, policy)
    assert spy.call_count == 2
    assert_close(listed, dense.state_values(case.twin, table))
    monkeypatch.setattr(brief, "BRIEF_WORK", 0)
    monkeypatch.setattr(passes, "picking_pays", lambda *_: False)
    assert il.evaluate(case.mdp, policy) == found
    assert il.state_values(case.mdp, policy).tobytes() == listed.tobytes()


def test_dynamics_that_vary_and_long_horizons_are_not_brief(monkeypatch):
    monkeypatch.undo()
    assert not brief.is_brief(random_case(0, horizon=3, per_step=("transitions",)).mdp)
    assert brief.is_brief(il.problems.three_state(horizon=10).mdp)
    assert not brief.is_brief(il.problems.three_state(horizon=10**6).mdp)


@pytest.fixture
def surveys(monkeypatch):
    """Counts the brief surveys, whose arrays start out as NaN."""
    monkeypatch.setattr(surveying, "QUICK_WORK", 0)
    monkeypatch.setattr(brief, "np", mock.Mock(empty=lambda shape: np.full(shape, np.nan)))
    monkeypatch.setattr(brief, "brief_survey", spy := mock.Mock(wraps=brief_survey))
    return spy


def check_survey(case, seed):
    expert, taught = case.policy(POLICIES[seed % len(POLICIES)])
    policy, table = case.policy(POLICIES[seed // 4 % len(POLICIES)], 1)
    surveyor = surveying.Surveyor(case.mdp, expert.rule_for(case.mdp))
    survey = surveyor.survey(policy.rule_for(case.mdp), keep=bool(seed % 2))
    states = slice(case.mdp.n_states)
    assert_close(survey.labels[:, states].T, learners.examples(case.twin, taught, table).labels)
    assert not survey.labels[:, case.mdp.n_states :].any()
    assert_close(survey.value, dense.evaluate(case.twin, table))
    assert_close(survey.distributions[:, states], dense.state_distributions(case.twin, table))


@pytest.mark.parametrize("seed", range(4 * len(POLICIES)))
def test_a_survey_under_any_policy_with_any_expert(seed, surveys):
    check_survey(random_case(seed), seed)
    surveys.assert_called_once()


def test_a_survey_on_a_grid_goes_by_action(surveys):
    case = moves_case(0, n_states=257, n_actions=4, horizon=9, per_step=())
    assert case.mdp.prepared.dynamics[0].transitions.moves
    check_survey(case, 3)
    surveys.assert_called_once()


def test_pushed_flows_and_unstacked_dynamics_are_surveyed_as_usual(surveys, monkeypatch):
    monkeypatch.setattr(series, "STRETCH_ITEMS", 0)
    check_survey(random_case(0, horizon=4, per_step=("transitions",)), 3)
    monkeypatch.setattr(transitions.Transitions, "is_dispersed", True)
    monkeypatch.setattr(flows, "PUSHED_PARTS", 0)
    check_survey(random_case(0, per_step=()), 3)
    surveys.assert_not_called()


@pytest.mark.parametrize("seed", range(4 * len(POLICIES)))
def test_where_a_policy_goes(seed, surveys, monkeypatch):
    monkeypatch.setattr(brief, "BRIEF_WORK", 10**9)
    monkeypatch.setattr(chains, "JUMPED_ITEMS", 0)
    case = random_case(seed)
    policy, table = case.policy(POLICIES[seed % len(POLICIES)])
    for name in "average_distribution", "occupancy", "state_distributions":
        found, expected = (
            getattr(il, name)(case.mdp, policy),
            getattr(dense, name)(case.twin, table),
        )
        assert_close(found, expected)
        np.testing.assert_array_equal(found == 0, expected == 0)
        assert found.flags.c_contiguous
    gradient = dense.gradient(case.twin, table).sum(axis=0 if policy.is_stationary else ())
    assert_close(il.value_and_gradient(case.mdp, policy)[1], gradient)
    assert surveys.call_count == 4


@pytest.mark.parametrize(("n_actions", "horizon"), [(9, 1), (10, 100)])
def test_the_average_adds_up_states_and_not_their_shares(n_actions, horizon, surveys, monkeypatch):
    monkeypatch.setattr(brief, "BRIEF_WORK", 10**9)
    mdp = il.MDP(np.ones((1, n_actions, 1)), cost=[1.0], start=0, horizon=horizon)
    assert il.average_distribution(mdp, il.Policy.uniform(mdp)).item() == 1
    surveys.assert_called_once()


def test_a_start_of_minus_zero_is_listed_as_zero(monkeypatch):
    monkeypatch.undo()
    mdp = il.problems.three_state(horizon=2).mdp.replace(start=np.array([1, -0.0, 0]))
    assert not np.signbit(il.state_distributions(mdp, il.Policy.uniform(mdp))).any()
