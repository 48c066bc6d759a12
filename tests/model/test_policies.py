"""Policies, their mixtures and splices, against the tables that they stand for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastil as il
from tests.oracles.cases import STATIONARY_POLICIES, assert_close, cases, policy_kinds, random_case


def one_state(n_actions, horizon=3):
    """Action a costs a."""
    return il.MDP(np.ones((1, n_actions, 1)), cost=[range(n_actions)], start=0, horizon=horizon)


@given(cases(), policy_kinds())
def test_a_policy_shows_the_table_that_it_stands_for(case, kind):
    mdp, (policy, table) = case.mdp, case.policy(kind)
    shown = policy.probabilities(mdp)
    assert_close(shown, table)
    assert not shown.flags.writeable
    assert policy.is_stationary == (kind in STATIONARY_POLICIES)
    assert policy.horizon == (None if policy.is_stationary else mdp.horizon)
    assert policy.is_deterministic == (np.count_nonzero(table, axis=2) == 1).all()
    if policy.is_deterministic:
        actions = table.argmax(axis=2)
        assert policy.actions.tolist() == (actions if policy.horizon else actions[0]).tolist()
        assert not policy.actions.flags.writeable
    for step in range(mdp.horizon):
        assert policy.at(step).is_stationary
        assert_close(policy.at(step).probabilities(mdp)[-1], table[step])


@given(cases(), st.lists(policy_kinds(), min_size=1, max_size=4), st.data())
def test_any_mixture_of_any_policies_is_their_weighted_sum(case, kinds, data):
    policies, tables = zip(*map(case.policy, kinds), strict=True)
    shares = st.lists(st.integers(0, 2), min_size=len(kinds), max_size=len(kinds)).filter(any)
    weights = np.array(data.draw(shares), float)
    weights /= weights.sum()
    mixture, expected = il.StepMixture(policies, weights), np.tensordot(weights, tables, 1)
    assert_close(mixture.probabilities(case.mdp), expected)
    assert_close(mixture.at(case.mdp.horizon - 1).probabilities(case.mdp)[0], expected[-1])


@given(cases(), policy_kinds(), policy_kinds(), st.data())
def test_a_splice_runs_the_other_policy_on_the_listed_steps(case, first, second, data):
    (base, base_table), (other, other_table) = case.policy(first), case.policy(second, seed=1)
    steps = data.draw(st.lists(st.integers(0, case.mdp.horizon - 1)))
    form = data.draw(st.sampled_from([list, set, iter]))
    expected = base_table.copy()
    expected[steps] = other_table[steps]
    assert_close(il.splice(case.mdp, base, other, form(steps)).probabilities(case.mdp), expected)


def test_a_table_that_never_changes_is_not_expanded():
    mdp = one_state(2, horizon=10**9)
    table = il.Policy.from_probabilities([[0, 1]]).probabilities(mdp)
    policy = il.Policy.from_probabilities(table)
    assert policy.probabilities(mdp).strides[0] == table.strides[0] == 0
    assert repr(policy) == "Policy(deterministic, 1,000,000,000 steps, 1 state)"


def test_nesting_mixtures_adds_nothing_to_their_size():
    case = random_case(0, n_states=17, n_actions=3, horizon=6)
    (expert, expected), (fit, table) = map(case.policy, ["varying deterministic", "stochastic"])
    mixture, sizes = expert, set()
    for _ in range(200):
        mixture = il.StepMixture([mixture, fit, expert], [0.8, 0.15, 0.05])
        sizes.add(sum(array.size for array in mixture.to_arrays().values()))
    assert len(sizes) == 1
    assert_close(mixture.probabilities(case.mdp), 0.75 * table + 0.25 * expected)


@pytest.mark.parametrize("highest", [255, 256, 70_000])
def test_actions_beyond_one_byte_mix_with_small_ones(highest):
    mdp = one_state(highest + 2)
    high, low = (
        il.Policy.from_actions([[highest], [0], [highest]]),
        il.Policy.from_actions([[1]] * 3),
    )
    assert high.at(2).actions.tolist() == [highest]
    assert il.evaluate(mdp, il.StepMixture([high, low], [0.5, 0.5])) == highest + 1.5
    assert il.evaluate(mdp, il.StepMixture([high.at(0), low.at(0)], [0, 1])) == 3
    assert il.splice(mdp, low, high, [2]).actions.tolist() == [[1], [1], [highest]]


def test_chosen_actions_suit_any_model_that_has_them():
    mixture = il.StepMixture([il.Policy.from_actions([0]), il.Policy.from_actions([1])], [0.5, 0.5])
    assert [il.evaluate(one_state(n_actions), mixture) for n_actions in (2, 5, 2)] == [1.5] * 3


def test_a_narrow_table_is_widened_even_when_it_has_all_the_weight():
    arrays = il.Policy.from_actions([1]).to_arrays() | {
        "tables": [[[1, 0]]],
        "weights": [[0.5] * 2],
    }
    mdp = one_state(9)
    mixture = il.StepMixture([il.Policy.from_arrays(arrays), il.Policy.uniform(mdp)], [1, 0])
    assert mixture.to_arrays()["tables"].tolist() == [[[0.5, 0.5] + [0] * 7]]


def test_any_probability_on_a_forbidden_action_is_refused_with_its_place():
    mdp = one_state(2).replace(cost=[[0, np.inf]])
    members = il.Policy.from_actions([0]), il.Policy.from_actions([[0], [0], [1]])
    with pytest.raises(ValueError, match="step 2: gives probability 1e-300 to state 0, action 1"):
        il.StepMixture(members, [1, 1e-300]).check(mdp)


@pytest.mark.parametrize("kind", [il.StepMixture, il.EpisodeMixture])
@pytest.mark.parametrize(
    ("other", "what"), [([[0, 0]], "states"), ([[0], [0]], "steps"), ([[2]], "actions")]
)
def test_members_for_different_models_are_refused(kind, other, what):
    with pytest.raises(ValueError, match=f"different numbers of {what}"):
        kind([il.Policy.from_probabilities([[[1, 0]]]), il.Policy.from_actions(other)], [0.5, 0.5])


def test_an_episode_mixture_flattens_its_members_and_is_not_a_policy():
    mdp, (zero, one) = one_state(2), map(il.Policy.from_actions, [[0], [1]])
    mixture = il.EpisodeMixture([il.EpisodeMixture([zero, one], [0.5, 0.5]), one], [0.5, 0.5])
    assert mixture.policies == (zero, one, one)
    assert mixture.weights.tolist() == [0.25, 0.25, 0.5]
    assert il.mistakes(mdp, mixture, zero).tolist() == [0.25, 0, 0, 0.75]
    with pytest.raises(TypeError, match="markov_equivalent"):
        il.action_values(mdp, mixture)
    with pytest.raises(TypeError, match=r"policies\[0\]: expected Policy"):
        il.StepMixture([mixture], [1])


def test_misuse_is_pointed_to_the_right_call():
    policy = il.Policy.uniform(one_state(2))
    with pytest.raises(TypeError, match="from_actions"):
        il.Policy([0, 1])
    with pytest.raises(ValueError, match=r"stochastic.*\.probabilities"):
        _ = policy.actions
    with pytest.raises(AttributeError, match="immutable"):
        policy.horizon = 4
    with pytest.raises(ValueError, match=r"step 1, state 0 sums to 1\.5"):
        il.Policy.from_probabilities([[[1, 0]], [[1, 0.5]]])
    with pytest.raises(TypeError, match="what to_arrays gave"):
        il.Policy.from_arrays([1])


@pytest.mark.parametrize("seed", range(10))
def test_spoiled_arrays_are_refused_or_still_give_probabilities(seed):
    case = random_case(seed, n_states=(2, 17), n_actions=3, horizon=3)
    rng, refused = case.rng(), 0
    for kind in ("deterministic", "varying stochastic", "nested mixture") * 30:
        arrays = case.policy(kind)[0].to_arrays()
        name = rng.choice(list(arrays))
        array = arrays[name].astype(float)
        if array.size and rng.random() < 0.6:
            array.flat[rng.integers(array.size)] = rng.choice(
                [-1, 0, 0.5, 1, 3, 300, 2**30, np.nan]
            )
        else:
            axis = rng.integers(array.ndim)
            array = array.repeat(rng.integers(3, size=array.shape[axis]), axis)
        try:
            table = il.Policy.from_arrays(arrays | {name: array}).probabilities(case.mdp)
        except ValueError:
            refused += 1
        else:
            assert table.min() >= 0
            assert_close((table * case.mdp.allowed).sum(axis=2), np.ones(table.shape[:2]))
    assert refused > 30


@pytest.mark.parametrize("make", ["from_actions", "from_probabilities"])
@pytest.mark.parametrize("steps", [[0], [3], [2, 3, 4], [4]], ids=str)
@pytest.mark.parametrize("state", [0, 7, 8, 15, 16, 36])
def test_a_forbidden_action_is_found_at_its_first_step_in_any_state(make, steps, state):
    allowed, actions = np.ones((37, 3), bool), np.ones((5, 37), int)
    allowed[state, 2] = False
    mdp = il.MDP(
        np.full((37, 3, 37), 1 / 37), cost=np.ones(37), allowed=allowed, start=0, horizon=5
    )

    def policy():
        return getattr(il.Policy, make)(actions if make == "from_actions" else np.eye(3)[actions])

    actions[:, allowed[:, 2]] = 2
    policy().check(mdp)
    actions[steps, state] = 2
    with pytest.raises(ValueError, match=f"at step {steps[0]}: .* state {state}, action 2"):
        policy().check(mdp)
