import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastil as il
from tests.oracles import learners
from tests.oracles.cases import assert_close, cases, policy_kinds
from tests.oracles.pairs import LEARNERS, learner_kinds, learner_pair


def labelled(labels, allowed=None):
    """Examples with the imitation loss."""
    labels = np.array(labels, dtype=float)
    allowed = np.ones(labels.shape, bool) if allowed is None else np.array(allowed, bool)
    return il.Examples(labels, labels.sum(axis=1, keepdims=True) - labels, allowed)


@pytest.mark.parametrize("kind", LEARNERS)
@given(cases(), policy_kinds(), st.booleans())
def test_each_learner_agrees_with_its_twin(kind, case, expert_kind, cost_sensitive):
    _, table = case.policy(expert_kind)
    data = learners.examples(case.twin, table, losses_from=table if cost_sensitive else None)
    learner, twin = learner_pair(case, kind)
    fit = learner.fit(il.Examples(*data))
    assert_close(fit, twin(data))
    assert fit.min() >= 0
    assert not fit[~data.allowed].any()


@given(cases(), learner_kinds(), st.sampled_from([0, 0.25, 1]))
def test_noise_on_any_learner_agrees_with_its_twin(case, kind, epsilon):
    data = learners.examples(case.twin, case.policy()[1])
    learner, twin = learner_pair(case, kind)
    fit = il.Noisy(learner, epsilon).fit(il.Examples(*data))
    assert_close(fit, learners.noisy(twin, epsilon)(data))
    assert fit.min() >= 0


@given(cases(), learner_kinds())
def test_a_fit_neither_changes_nor_depends_on_an_earlier_one(case, kind):
    first, second = (learners.examples(case.twin, case.policy(seed=n)[1]) for n in range(2))
    learner, twin = learner_pair(case, kind)
    earlier, later = learner.fit(il.Examples(*first)), learner.fit(il.Examples(*second))
    assert_close(earlier, twin(first))
    assert_close(later, twin(second))


def test_states_that_look_alike_get_one_choice_among_the_actions_that_each_allows():
    examples = labelled(
        [[0, 0, 0.5], [0, 0.3, 0], [0.2, 0, 0], [0, 0, 0]],
        allowed=[[1, 1, 1], [1, 1, 0], [1, 1, 1], [1, 0, 1]],
    )
    groups = [7, 7, 7, 2]
    assert_close(il.Tabular(groups).fit(examples), [[0, 0, 1], [0, 1, 0], [0, 0, 1], [0.5, 0, 0.5]])
    assert_close(
        il.Tabular(groups, "frequency").fit(examples),
        [[0.2, 0.3, 0.5], [0.4, 0.6, 0], [0.2, 0.3, 0.5], [0.5, 0, 0.5]],
    )


def test_equal_losses_go_to_the_lowest_action_whatever_the_rounding():
    assert_close(il.Tabular().fit(labelled([[0, 0.3, 0.1 + 0.2]])), [[0, 1, 0]])


@pytest.mark.parametrize("rule", ["best", "frequency"])
def test_the_smallest_weight_is_enough_to_learn_from(rule):
    fit = il.Tabular(rule=rule).fit(labelled([[1, 0], [0, 1e-300], [0, 5e-324]]))
    assert_close(fit, [[1, 0], [0, 1], [0, 1]])


def test_noise_goes_evenly_to_the_other_allowed_actions_if_there_are_any():
    examples = labelled([[0.5, 0, 0, 0], [0, 0.5, 0, 0]], allowed=[[1, 1, 0, 1], [0, 1, 0, 0]])
    assert_close(il.Noisy(il.Tabular(), 0.2).fit(examples), [[0.8, 0.1, 0, 0.1], [0, 1, 0, 0]])


def test_one_tabular_learner_serves_under_different_noises_in_turn():
    examples = labelled([[1, 0], [0, 0]])
    tabular = il.Tabular(unseen=il.Policy.from_actions([0, 1]))
    noisy = il.Noisy(tabular, 0.2)
    assert_close(noisy.fit(examples), [[0.8, 0.2], [0.2, 0.8]])
    assert_close(tabular.fit(examples), [[1, 0], [0, 1]])
    noisy.epsilon = 0.5
    assert_close(noisy.fit(examples), [[0.5, 0.5], [0.5, 0.5]])
    assert_close(il.Noisy(il.Noisy(tabular, 1), 0.2).fit(examples), [[0.2, 0.8], [0.8, 0.2]])


@pytest.mark.parametrize(
    ("order", "errors"),
    [
        (None, [1, 0, 0.25, 1, 0]),
        ([4, 2], [0, 0, 0, 0, 0.5]),
        ([3], [0, 0, 0, 1, 0]),
        ([], [0] * 5),
    ],
)
def test_the_adversary_spends_its_budget_in_order(order, errors):
    allowed = np.ones((5, 2), bool)
    allowed[1, 1] = False
    examples = labelled(np.outer([0.1, 0.1, 0.4, 0, 0.4], [1, 0]), allowed)
    adversary = il.ErrorBudget(0.2, il.Policy.from_actions([0] * 5), order)
    assert_close(adversary.fit(examples)[:, 1], errors)


@given(cases(), st.sampled_from([0, 0.001, 0.3, 1]))
def test_the_adversarys_training_loss_is_its_budget_while_there_is_room(case, epsilon):
    expert, _ = case.policy("deterministic")
    examples = il.examples(case.mdp, expert)
    fit = il.Policy.from_probabilities(il.ErrorBudget(epsilon, expert).fit(examples))
    room = examples.weights[case.twin.allowed.sum(axis=1) > 1].sum()
    assert_close(il.imitation_loss(case.mdp, fit, expert).mean(), min(epsilon, room))


class Outside:
    """Hides that a learner is built in, so that its answers are checked and copied."""

    def __init__(self, learner):
        self.fit = lambda examples: learner.fit(examples)


@given(cases(), learner_kinds(), policy_kinds(), st.sampled_from([il.forward, il.dagger]))
def test_a_built_in_learner_trains_as_it_would_from_outside(case, kind, expert_kind, algorithm):
    learner, expert = il.Noisy(learner_pair(case, kind)[0], 0.125), case.policy(expert_kind)[0]
    ours, theirs = (algorithm(case.mdp, expert, each) for each in (learner, Outside(learner)))
    assert_close(ours.history["loss"], theirs.history["loss"])
    assert_close(ours.value, theirs.value)


@pytest.mark.parametrize("where", ["subclass", "instance"])
@pytest.mark.parametrize("epsilon", [None, 0.0])
def test_a_fit_that_replaces_a_built_in_one_is_called_and_checked(where, epsilon):
    class Doubling(il.Tabular):
        def fit(self, examples):
            return 2 * super().fit(examples)

    learner = Doubling()
    if where == "instance":
        learner = il.Tabular()
        learner.fit = Doubling().fit
    mdp = il.MDP(np.ones((1, 2, 1)), cost=[[0, 1]], start=0, horizon=2)
    learner = learner if epsilon is None else il.Noisy(learner, epsilon)
    with pytest.raises(ValueError, match="fit returned: state 0 sums to 2"):
        il.forward(mdp, il.Policy.from_actions([0]), learner)


@pytest.mark.parametrize(
    "learner", [il.Noisy(il.Tabular(), 0.5), il.ErrorBudget(0.5, il.Policy.from_actions([0]))]
)
def test_epsilon_can_be_changed_but_only_to_a_chance(learner):
    learner.epsilon = 0.25
    with pytest.raises(ValueError, match="epsilon is 2"):
        learner.epsilon = 2
    assert_close(learner.fit(labelled([[1, 0]])), [[0.75, 0.25]])


def test_proportions_of_many_actions_keep_their_bits_when_checked():
    labels = np.random.default_rng(0).random((200, 500))
    fit = il.Tabular(rule="frequency").fit(labelled(labels))
    np.testing.assert_array_equal(il.Policy.from_probabilities(fit).to_arrays()["tables"][0], fit)
