import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastil as il
from tests.oracles import dense, learners
from tests.oracles.cases import POLICIES, assert_close, cases, policy_kinds, random_case
from tests.oracles.pairs import assert_same_examples

optional_kinds = st.none() | policy_kinds()


def optional_policy(case, kind, seed):
    return (None, None) if kind is None else case.policy(kind, seed)


def some_steps(case):
    horizon = case.mdp.horizon
    return case.rng().permutation(horizon)[: 1 + case.seed % horizon].tolist()


@given(cases(), policy_kinds(), optional_kinds, optional_kinds)
def test_examples_agree_with_the_dense_twin(case, expert_kind, under_kind, losses_kind):
    expert, expert_table = case.policy(expert_kind)
    under, under_table = optional_policy(case, under_kind, 1)
    losses_from, losses_table = optional_policy(case, losses_kind, 2)
    for steps in (None, some_steps(case)):
        made = il.examples(case.mdp, expert, under=under, steps=steps, losses_from=losses_from)
        expected = learners.examples(case.twin, expert_table, under_table, steps, losses_table)
        assert_same_examples(made, expected)
        assert made.losses.min() >= 0
        np.testing.assert_array_equal(made.labels > 0, expected.labels > 0)
        assert not made.losses[expected.weights == 0].any()


@given(cases(), policy_kinds(), policy_kinds())
def test_examples_under_an_episode_mixture_pool_those_of_its_members(case, first, second):
    expert, expert_table = case.policy()
    policies, tables = zip(case.policy(first, 1), case.policy(second, 2), strict=True)
    made = il.examples(case.mdp, expert, under=il.EpisodeMixture(policies, [0.2, 0.8]))
    parts = [learners.examples(case.twin, expert_table, table) for table in tables]
    assert_same_examples(made, learners.pool(parts, [0.2, 0.8]))


@given(cases(), st.sampled_from([None, (0.5, 0.125, 0.375), (0, 1, 0)]))
def test_pooling_takes_a_weighted_mean(case, weights):
    experts, tables = zip(*(case.policy(seed=n) for n in range(3)), strict=True)
    pooled = il.Examples.pool([il.examples(case.mdp, expert) for expert in experts], weights)
    parts = [learners.examples(case.twin, table) for table in tables]
    assert_same_examples(pooled, learners.pool(parts, weights))


def test_a_tie_costs_exactly_nothing_and_a_forbidden_action_as_much_as_the_worst():
    mdp = il.MDP(np.ones((1, 4, 1)), cost=[[0.1 + 0.2, 0.3, 1.3, np.inf]], start=0, horizon=1)
    expert = il.Policy.from_actions([2])
    losses = il.examples(mdp, expert, losses_from=expert).losses
    np.testing.assert_allclose(losses, [[0, 0, 1, 1]], rtol=1e-14, atol=0)


@given(cases(), policy_kinds(), optional_kinds, st.sampled_from([1, 7]))
def test_sampled_examples_are_counts_of_the_experts_answers(case, kind, under_kind, episodes):
    (expert, table), (under, under_table) = case.policy(kind), optional_policy(case, under_kind, 1)
    steps = some_steps(case)
    made = il.examples(case.mdp, expert, under=under, steps=steps, episodes=episodes, rng=0)
    counts = made.labels * episodes * len(steps)
    assert_close(counts, counts.round())
    assert not counts[learners.examples(case.twin, table, under_table, steps).labels == 0].any()
    assert_close(made.losses, made.weights[:, None] - made.labels)
    if not case.twin.stop.any():
        assert_close(made.weights.sum(), 1)


@given(cases(), policy_kinds())
def test_sampled_examples_keep_exact_action_values(case, kind):
    (expert, _), (losses_from, table) = case.policy(), case.policy(kind, 1)
    step = case.seed % case.mdp.horizon
    made = il.examples(case.mdp, expert, steps=[step], losses_from=losses_from, episodes=9, rng=0)
    assert_close(made.losses, made.weights[:, None] * learners.regrets(case.twin, table)[step])


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(POLICIES)))
def test_sampled_examples_approach_exact_ones(seed, kind):
    case, episodes = random_case(seed, n_states=5, n_actions=3, horizon=4), 100_000
    (expert, table), (under, under_table) = case.policy(kind), case.policy(seed=1)
    made = il.examples(case.mdp, expert, under=under, losses_from=under, episodes=episodes, rng=1)
    exact = learners.examples(case.twin, table, under_table, losses_from=under_table)
    # One episode's share of an entry lies in [0, most], so its deviation is at most most / 2.
    four_errors = 2 / np.sqrt(episodes)
    most_loss = np.ptp(dense.costs_to_go(case.twin, under_table), axis=2).max()
    assert np.abs(made.labels - exact.labels).max() <= four_errors
    assert np.abs(made.losses - exact.losses).max() <= four_errors * most_loss


def test_a_tiny_loss_beside_a_large_one_keeps_its_digits():
    mdp = il.MDP(np.full((1, 2, 1), 0.1), stop=[[0.9, 0.9]], cost=[0], start=0, horizon=21)
    expert = il.Policy.from_actions([[0]] * 20 + [[1]])
    pooled = il.Examples.pool([il.examples(mdp, expert, steps=[step]) for step in (0, 20)])
    for examples in pooled, il.examples(mdp, expert, steps=[0, 20]):
        np.testing.assert_allclose(examples.losses, [[0.5e-20, 0.5]], rtol=1e-13)
