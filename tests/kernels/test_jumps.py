"""Every step of a policy and a model that have no choice, listed by jumping."""

from unittest import mock

import numpy as np
import pytest

import fastil as il
from fastil.exact import courses, values
from tests.kernels.test_doubling import certain_case
from tests.kernels.test_frontier import certain, first_action
from tests.oracles import dense, learners
from tests.oracles.cases import assert_close


@pytest.fixture
def jumps(monkeypatch):
    """Counts the passes that jump, whose arrays start out as NaN."""
    spy = mock.Mock()
    for module, name in (values, "jump_back"), (courses, "jump_on"):
        spy.attach_mock(mock.Mock(wraps=getattr(module, name)), name)
        monkeypatch.setattr(module, name, getattr(spy, name))
        monkeypatch.setattr(module, "empty", lambda *shape: np.full(shape, np.nan))
    return spy


@pytest.mark.parametrize("seed", range(60))
def test_values_and_distributions_are_the_twins(seed, jumps):
    sizes = {"n_states": (16, 17, 31, 33, 200), "horizon": (1, 2, 7, 40)}
    case = certain_case(seed, **sizes, discount=(1.0, 0.75, 0.0))
    policy, table = case.policy("deterministic")
    for name in "state_values", "state_distributions":
        found, expected = (
            getattr(il, name)(case.mdp, policy),
            getattr(dense, name)(case.twin, table),
        )
        assert_close(found, expected)
        assert not np.signbit(found[found == 0]).any()
    np.testing.assert_array_equal(found == 0, expected == 0)
    assert (jumps.jump_back.call_count, jumps.jump_on.call_count) == (1, 1)


@pytest.mark.parametrize("seed", range(12))
def test_padded_rows_and_the_last_distribution_serve_training(seed, jumps):
    case = certain_case(seed, n_states=(17, 49), horizon=6, final=True, discount=1.0)
    (expert, taught), (other, table) = case.policy("deterministic"), case.policy("stochastic")
    found = il.examples(case.mdp, expert, losses_from=other)
    assert_close(
        found.losses, learners.examples(case.twin, taught, taught, losses_from=table).losses
    )
    course = courses.Course(case.mdp, expert.rule)
    last = course.distributions(len(course.vector))[-1, : case.mdp.n_states]
    expected = il.advance(case.mdp, last, expert, 5)
    assert_close(course.vector[: case.mdp.n_states], expected)
    assert jumps.jump_on.call_count == 2


def test_paths_that_merge_for_many_steps(jumps):
    mdp = certain(np.arange(1024) // 2, start=np.full(1024, 1 / 1024), horizon=40)
    width = 1024 >> np.minimum(np.arange(40), 10)[:, None]
    expected = (np.arange(1024) < width) / width
    np.testing.assert_array_equal(il.state_distributions(mdp, first_action(mdp)), expected)
    jumps.jump_on.assert_called_once()


def test_costs_that_vary_jump_only_forward(jumps):
    case = certain_case(0, n_states=33, horizon=5, per_step=("payoff",))
    policy, table = case.policy("deterministic")
    for name in "state_values", "state_distributions":
        assert_close(getattr(il, name)(case.mdp, policy), getattr(dense, name)(case.twin, table))
    assert (jumps.jump_back.call_count, jumps.jump_on.call_count) == (0, 1)


def test_more_actions_than_fit_in_a_byte(jumps):
    mdp = certain((np.arange(20)[:, None] + np.arange(300)) % 20, start=0, horizon=9)
    found = il.state_distributions(mdp, il.Policy.from_actions(np.full(20, 283)))
    np.testing.assert_array_equal(found, np.eye(20)[3 * np.arange(9) % 20])
    jumps.jump_on.assert_called_once()
