import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastil as il
from fastil.imitation.certificates import cost_range
from tests.oracles import algorithms, bounds, dense
from tests.oracles.cases import assert_close, cases, policy_kinds, random_case
from tests.oracles.memory import peak_memory
from tests.oracles.pairs import (
    ALGORITHMS,
    SETTINGS,
    learner_kinds,
    learner_pair,
    settings_of,
    train_both,
)


def assert_certifies(certificate, model, policy, expert, bound):
    trivial = bounds.cost_range(model) * model.horizon
    assert_close(certificate.gap, dense.gap(model, policy, expert))
    assert_close(certificate.bound, bound)
    assert_close(sum(certificate.terms.values()), bound)
    assert certificate.gap <= certificate.bound + 1e-10
    assert certificate.holds is True
    assert_close(certificate.cost_range, bounds.cost_range(model))
    assert_close(certificate.trivial_bound, trivial)
    assert certificate.weaker_than_trivial == (bound > trivial + 1e-10)


def assert_reports_losses(certificate, model, policy, expert, under):
    losses = dense.imitation_loss(model, policy, expert, under)
    assert_close(certificate.loss, losses.mean())
    assert_close(certificate.loss_per_live_step, losses.sum() / dense.occupancy(model, under).sum())


@given(cases(), policy_kinds(), learner_kinds(), settings_of("supervised"))
def test_supervised_learning_gets_theorem_2_1(case, expert_kind, learner_kind, settings):
    run, twin, expert = train_both(
        "supervised", case, expert_kind, learner_kind, settings, certify=True
    )
    bound = bounds.supervised_bound(case.twin, twin.policy, expert)
    assert_certifies(run.certificate, case.twin, twin.policy, expert, bound)
    assert_reports_losses(run.certificate, case.twin, twin.policy, expert, under=expert)


@given(cases(), policy_kinds(), policy_kinds())
def test_a_policy_from_anywhere_gets_theorem_3_1(case, kind, expert_kind):
    (policy, table), (expert, expert_table) = case.policy(kind), case.policy(expert_kind, 1)
    certificate = il.certify(case.mdp, policy, expert)
    bound = bounds.forward_bound(case.twin, table, expert_table)
    assert_certifies(certificate, case.twin, table, expert_table, bound)
    assert_reports_losses(certificate, case.twin, table, expert_table, under=table)


@given(cases(), policy_kinds(), learner_kinds())
def test_forward_trainings_history_has_each_term_of_theorem_3_1(case, expert_kind, learner_kind):
    run, twin, expert = train_both("forward", case, expert_kind, learner_kind, {}, certify=True)
    model, history = case.twin, run.history
    assert_close(history["disadvantage"], bounds.forward_disadvantages(model, twin.policy, expert))
    assert_close(history["disadvantage"].sum(), run.gap)
    assert_close(history["worst_mistake"], bounds.mistake_costs(model, expert))
    assert_close(history["value"], [dense.evaluate(model, policy) for policy in twin.iterates])
    bound = bounds.forward_bound(model, twin.policy, expert)
    assert_certifies(run.certificate, model, twin.policy, expert, bound)


@pytest.mark.parametrize("name", ["searn", "dagger", "aggrevate"])
@pytest.mark.parametrize("seed", range(8))
def test_the_later_algorithms_get_theorem_3_1(name, seed):
    case, settings = random_case(seed), SETTINGS[name][seed % 2]
    run, twin, expert = train_both(name, case, "mixture", "noisy", settings, certify=True)
    bound = bounds.forward_bound(case.twin, twin.policy, expert)
    assert_certifies(run.certificate, case.twin, twin.policy, expert, bound)


@given(cases(), policy_kinds(), learner_kinds(), st.sampled_from([0.3, 0.02, 1]), st.integers(1, 5))
def test_smile_gets_each_term_of_theorem_4_1(case, expert_kind, learner_kind, alpha, iterations):
    settings = {"alpha": alpha, "iterations": iterations}
    run, twin, expert = train_both("smile", case, expert_kind, learner_kind, settings, certify=True)
    terms = bounds.smile_terms(case.twin, expert, twin, alpha)
    assert run.certificate.terms == pytest.approx(terms, rel=1e-11, abs=1e-11)
    assert_certifies(run.certificate, case.twin, twin.policy, expert, sum(terms.values()))
    assert_close(run.history["disadvantage"], bounds.smile_disadvantages(case.twin, expert, twin))
    assert_close(run.history["loss"], twin.losses)

    weights, visitors = algorithms.smile_weights(alpha, iterations), [expert, *twin.iterates[:-1]]
    live = weights @ [dense.average_distribution(case.twin, under).sum() for under in visitors]
    assert_close(run.certificate.loss, weights @ twin.losses)
    assert_close(run.certificate.loss_per_live_step, weights @ twin.losses / live)


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("episodes", [None, 2])
@pytest.mark.parametrize("seed", range(4))
def test_certifying_does_not_change_the_run(name, episodes, seed):
    case = random_case(seed, n_actions=3, horizon=4)
    problem = case.mdp, case.policy()[0], learner_pair(case, "noisy")[0]
    plain, certified = (
        getattr(il, name)(*problem, **SETTINGS[name][0], episodes=episodes, rng=0, certify=certify)
        for certify in (False, True)
    )
    assert_close(certified.policy.probabilities(case.mdp), plain.policy.probabilities(case.mdp))
    assert certified.certificate.gap == certified.gap
    assert certified.certificate.holds


def test_a_bound_of_0_holds_between_equal_policies_that_round_differently():
    ring = np.roll(np.eye(3), 1, axis=1)[:, None]
    mdp = il.MDP(ring, cost=[0.1, 0.1, 0.2], start=0, horizon=10**6)
    certificate = il.certify(mdp, il.Policy.uniform(mdp), il.Policy.from_actions([0, 0, 0]))
    assert certificate.bound == 0
    assert certificate.holds
    assert certificate.rounding < 1e-3 * mdp.payoff_at().min()


@pytest.mark.parametrize("train", ["supervised", "forward"])
@pytest.mark.parametrize("horizon", [7, 3000])
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (0.1, 1e6 / 3), (0.3, -0.1)])
def test_a_tight_bound_holds_despite_rounding_in_any_units(train, horizon, unit, offset):
    problem = il.problems.three_state(horizon=horizon, noise=1e-4)
    mdp = problem.mdp.replace(reward=offset - unit * problem.mdp.payoff_at())
    certificate = getattr(il, train)(mdp, problem.expert, problem.learner, certify=True).certificate
    assert certificate.holds
    gap = unit * 1e-4 * horizon ** (2 if train == "supervised" else 1)
    assert certificate.bound == pytest.approx(gap, rel=1e-5)


def test_a_bound_below_the_gap_does_not_hold():
    problem = il.problems.three_state(horizon=10)
    tight = il.forward(problem.mdp, problem.expert, problem.learner, certify=True).certificate
    broken = dataclasses.replace(tight, gap=tight.gap * (1 + 1e-9))
    assert not broken.holds
    assert "does not hold" in str(broken)


@pytest.mark.parametrize(("alpha", "too_weak"), [(0.05, False), (0.5, True)])
def test_the_table_shows_the_gap_the_terms_the_bound_and_whether_it_says_anything(alpha, too_weak):
    problem = il.problems.three_state(horizon=5)
    run = il.smile(problem.mdp, problem.expert, problem.learner, alpha=alpha, certify=True)
    certificate, text = run.certificate, str(run.certificate)
    printed = dict(line.split() for line in text.splitlines()[2:-1])
    expected = {"gap": run.gap, **certificate.terms, "bound": certificate.bound}
    assert list(printed)[:6] == list(expected)
    np.testing.assert_allclose([float(printed[k]) for k in expected], [*expected.values()], 1e-9)
    assert ("weaker than the trivial" in text) == (certificate.bound > 5) == too_weak


@pytest.mark.parametrize("step", [0, 130, 131, 998, 999])
def test_the_cost_range_is_found_at_any_step_without_copying_the_costs(step):
    costs = np.zeros((1000, 4000, 1))
    costs[step, 7] = 3
    steps, stay = il.PerStep(costs), sparse.eye_array(4000)
    mdp = il.MDP(stay, cost=steps, start=0, horizon=1000, discount=0.999)
    assert_close(cost_range(mdp), 3 * 0.999**step)
    assert peak_memory(lambda: cost_range(mdp)) < costs.nbytes / 3
