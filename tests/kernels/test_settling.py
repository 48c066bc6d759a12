"""A pass skips its remaining steps only when that changes no number beyond the tolerance."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import chains, courses, descent, passes, settling
from tests.kernels.test_paths import SCHEDULES, force_schedule
from tests.oracles import dense, learners
from tests.oracles.cases import assert_close, random_case

WORKS = "evaluate", "average_distribution", "state_distributions", "state_values"


@pytest.fixture
def skipped(monkeypatch):
    """List how many steps each pass skips."""
    found, run = [], settling.Watch.run

    def noted(watch, *arguments):
        run(watch, *arguments)
        found.append(watch.left)

    monkeypatch.setattr(settling.Watch, "run", noted)
    return found


@pytest.fixture
def eager(monkeypatch, skipped):
    """Look from the first step on, however small the model."""
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    monkeypatch.setattr(settling, "first_look", lambda *_: 1)
    monkeypatch.setattr(settling, "PATIENCE", 0)
    for module in descent, passes:
        monkeypatch.setattr(module, "BLOCK_ITEMS", 50)
    monkeypatch.setattr(settling, "LOOK_WORK", 0)
    return skipped


def assert_digits(found, expected, tolerance=1e-12):
    """Each entry is right relative to itself, however small it is."""
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-300)


def mixing_case(seed, **features):
    shape = {"n_states": (5, 17, 49), "successors": "all", "horizon": (90, 400), "per_step": ()}
    plain = {"stop": False, "lowest_cost": 0.0, "eighths": False, "discount": 1.0}
    return random_case(seed, **shape | plain | features)


@pytest.mark.parametrize("seed", range(60))
def test_any_model_gives_the_twins_digits_and_the_same_bits(seed, eager, monkeypatch):
    shape = {"n_states": (1, 5, 16, 17, 49), "horizon": (9, 90, 300), "per_step": ()}
    case = random_case(seed, **shape, lowest_cost=0.0, discount=(1.0, 1.0, 1.0, 0.75, 0.0))
    policy, table = case.policy(("stochastic", "deterministic")[seed % 2])
    (best, values), plain = dense.solve(case.twin), None
    expected = [getattr(dense, work)(case.twin, table) for work in WORKS]
    expected += [[expected[0]] * 6, values, best.argmax(axis=2)]
    for schedule in SCHEDULES:
        with monkeypatch.context() as patch:
            force_schedule(patch, schedule)
            found = [getattr(il, work)(case.mdp, policy) for work in WORKS]
            solution = il.solve(case.mdp)
            found += [il.evaluate_many(case.mdp, [policy] * 6), solution.values]
            found += [solution.policy.actions]
        plain = plain or found
        for ours, before, theirs in zip(found, plain, expected, strict=True):
            np.testing.assert_array_equal(ours, before)
            assert_digits(ours, theirs)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("features", [{}, {"discount": 0.75}, {"final": False}], ids=str)
def test_a_model_that_mixes_skips_most_steps(seed, features, eager):
    case = mixing_case(seed, **features)
    policy, table = case.policy("stochastic")
    for work in WORKS:
        assert_digits(getattr(il, work)(case.mdp, policy), getattr(dense, work)(case.twin, table))
    assert_digits(il.solve(case.mdp).values, dense.solve(case.twin)[1])
    assert len(eager) == 5
    if "discount" not in features or not case.features["final"]:
        assert min(eager) > case.mdp.horizon // 2


@pytest.mark.parametrize("seed", range(6))
def test_a_policy_that_is_steady_only_in_the_middle(seed, eager):
    case = mixing_case(seed, n_actions=3, forbid=None, horizon=300)
    table = case.policy("varying deterministic")[1].copy()
    table[20:280] = table[20]
    policy = il.Policy.from_actions(table.argmax(axis=2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chains, "PATCHED_SHARE", 0)
        for work in WORKS:
            expected = getattr(dense, work)(case.twin, table)
            assert_digits(getattr(il, work)(case.mdp, policy), expected)
    assert min(eager) > 130


def one_action(moves, **others):
    return il.MDP(np.array(moves, float)[:, None], **others)


@pytest.mark.parametrize("leak", [1e-9, 1e-13, 1e-15, 1e-17, 1e-200])
def test_a_slow_leak_is_not_taken_for_rest(leak, eager):
    horizon = 20_000
    mdp = one_action([[1 - leak, leak], [0, 1]], cost=[0, 1], start=0, horizon=horizon)
    policy = il.Policy.uniform(mdp)
    leaked = -np.expm1(np.arange(horizon) * math.log1p(-leak))
    assert_digits(il.state_distributions(mdp, policy)[:, 1], leaked, 1e-11)
    values = il.evaluate(mdp, policy), il.solve(mdp).value, *il.evaluate_many(mdp, [policy] * 6)
    assert_digits(values, math.fsum(leaked), 1e-11)


def test_a_leak_of_a_few_roundings_a_step_adds_up(eager):
    leak, horizon = 2.0**-50, 100_000
    mdp = one_action([[1 - leak, leak], [0, 1]], cost=[0, 1], start=[0.5, 0.5], horizon=horizon)
    last = il.state_distributions(mdp, il.Policy.uniform(mdp))[-1]
    assert_digits(last, [0.5 - horizon * leak / 2, 0.5 + horizon * leak / 2], 4e-12)


def test_values_that_fall_towards_zero_keep_their_digits(eager):
    moves = [[0.5, 0.5], [0.5, 0.5]]
    mdp = one_action(moves, cost=[0, 0], final=[1, 1], discount=0.5, start=0, horizon=500)
    expected = 0.5 ** np.arange(500, -1, -1)
    np.testing.assert_array_equal(il.state_values(mdp, il.Policy.uniform(mdp))[:, 0], expected)


def test_an_episode_that_ends_does_not_drift(eager):
    mdp = il.MDP([[[0.5]]], stop=[[0.5]], cost=[[1]], start=0, horizon=1000)
    assert_digits([il.evaluate(mdp, il.Policy.uniform(mdp)), il.solve(mdp).value], 2, 1e-15)
    assert min(eager) > 700


def test_a_cycle_never_settles(eager):
    mdp = one_action([[0, 1], [1, 0]], cost=[0, 1], start=0, horizon=1025)
    policy = il.Policy.uniform(mdp)
    assert il.evaluate(mdp, policy) == 512
    np.testing.assert_array_equal(il.state_distributions(mdp, policy)[:, 1], np.arange(1025) % 2)
    assert eager == [0, 0]


def test_an_action_that_ties_only_once_values_have_grown_is_chosen_there(eager):
    mdp = il.MDP(np.ones((1, 2, 1)), cost=[[1 + 5.05e-11, 1]], start=0, horizon=100)
    solution = il.solve(mdp)
    assert eager == [99]
    np.testing.assert_array_equal(solution.policy.actions[:, 0], np.arange(100, 0, -1) < 51)
    np.testing.assert_array_equal(solution.values[:, 0], np.arange(100, -1, -1))


def test_an_action_that_gains_a_few_ties_over_the_horizon_is_found():
    moves = np.eye(3)[[[1, 2], [1, 1], [2, 2]]]
    mdp = il.MDP(moves, cost=[1, 1 + 1.5e-11, 1], final=[1e5] * 3, start=0, horizon=10**6)
    solution = il.solve(mdp, keep_values=False)
    assert (solution.policy.at(0).actions[0], solution.value) == (1, 1_100_000)


@pytest.mark.parametrize("gap", [2.0**-power for power in range(38, 46)])
def test_rates_that_differ_by_more_than_the_stated_bound_are_not_merged(gap, skipped, monkeypatch):
    monkeypatch.setattr(settling, "PATIENCE", 0)
    monkeypatch.setattr(settling, "FIRST_LOOK", 200)
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    # Two states that never meet, and sums that are all exact or nearly so.
    mdp = one_action(np.eye(2), cost=[1, 1 + gap], start=0, horizon=300)
    found = il.state_values(mdp, il.Policy.uniform(mdp))[0, 0]
    assert abs(found / 300 - 1) <= 1e-14 * math.sqrt(101)
    assert skipped == [100 * (gap < 2.0**-40)]


@pytest.mark.parametrize("discount", [1.0, 1 - 1e-9, 0.999])
def test_a_billion_steps_by_default_match_the_closed_form(discount, skipped):
    away, back, horizon = Fraction(1, 8), Fraction(1, 4), 10**9
    moves = [[1 - away, away], [back, 1 - back]]
    mdp = one_action(moves, cost=[0, 1], discount=discount, start=0, horizon=horizon)
    share, fading = away / (away + back), 1 - away - back
    steps = horizon
    if discount < 1:
        steps = -math.expm1(horizon * math.log(discount)) / (1 - discount)
    expected = share * (steps - 1 / (1 - fading * discount))
    policy = il.Policy.uniform(mdp)
    assert_digits(il.evaluate(mdp, policy), expected)
    assert_digits(
        il.average_distribution(mdp, policy)[1], float(share * (1 - 1 / (1 - fading) / horizon))
    )
    assert min(skipped) > 0.999 * horizon


def test_a_policys_value_does_not_depend_on_the_others_in_its_batch():
    case = mixing_case(0, n_states=17, n_actions=2, horizon=400, forbid=None)
    moves = case.twin.transitions[0].copy()
    moves[:, 1] = np.eye(17)
    mdp = il.MDP(moves, cost=case.rng().random((17, 2)), start=0, horizon=400)
    quick, slow = (np.tile([1 - stay, stay], (17, 1)) for stay in (0.1, 0.99))
    alone, among = il.evaluate_many(mdp, [quick] * 8), il.evaluate_many(mdp, [quick, slow] * 4)
    assert alone[0] == among[0]
    assert_close(among[1], il.evaluate(mdp, il.Policy.from_probabilities(slow)))


def test_a_large_random_model_settles_by_default_and_agrees_with_scipy(skipped):
    rng, n_states, horizon = np.random.default_rng(0), 5_000, 500
    rows = np.arange(n_states).repeat(8)
    chances = rng.dirichlet(np.ones(8), n_states).ravel()
    matrix = sparse.csr_array((chances, (rows, rng.integers(n_states, size=len(rows)))))
    cost, masses, values = rng.random(n_states), [np.eye(1, n_states)[0]], [np.zeros(n_states)]
    for _ in range(horizon):
        masses.append(masses[-1] @ matrix)
        values.append(cost + matrix @ values[-1])
    mdp = il.MDP(matrix, cost=cost, start=0, horizon=horizon)
    assert_digits(il.state_distributions(mdp, il.Policy.uniform(mdp)), masses[:-1])
    assert_digits(il.state_values(mdp, il.Policy.uniform(mdp)), values[::-1])
    assert min(skipped) > 350


@pytest.mark.parametrize("steady", [range(290), range(10, 300), range(5, 280)], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_a_patched_policy_settles_where_it_is_steady(seed, steady, eager, monkeypatch):
    monkeypatch.setattr(chains, "PATCHED_SHARE", 2)
    monkeypatch.setattr(courses, "SPLIT_PAIRS", 0)
    case = mixing_case(seed, n_actions=3, horizon=300, forbid=None)
    taught = case.policy("varying deterministic")[1].copy()
    taught[steady] = taught[steady.start]
    expert, (other, table) = (
        il.Policy.from_actions(taught.argmax(axis=2)),
        case.policy("stochastic"),
    )
    policy, table = il.StepMixture([expert, other], [0.25, 0.75]), (taught + 3 * table) / 4
    for name in WORKS:
        eager.clear()
        assert_digits(getattr(il, name)(case.mdp, policy), getattr(dense, name)(case.twin, table))
        (left,) = eager
        assert left > 100
    eager.clear()
    labels = il.examples(case.mdp, expert, under=policy).labels
    assert_digits(labels, learners.examples(case.twin, taught, table).labels)
    (left,) = eager
    assert left > 100


def test_a_walk_in_several_blocks_skips_no_steps(eager, monkeypatch):
    monkeypatch.setattr(passes, "BLOCK_STEPS", 150)
    case = mixing_case(0, horizon=400)
    (policy, table), (expert, taught) = case.policy("stochastic"), case.policy("stochastic", 1)
    found = il.imitation_loss(case.mdp, policy, expert)
    assert_digits(found, dense.imitation_loss(case.twin, table, taught))
    assert not any(eager)
