"""The six algorithms on exact distributions."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastil as il
from fastil.imitation import surveying
from tests.oracles import algorithms, dense, learners
from tests.oracles.cases import (
    STATIONARY_POLICIES,
    assert_close,
    cases,
    policy_kinds,
    random_case,
)
from tests.oracles.memory import peak_memory
from tests.oracles.pairs import (
    ALGORITHMS,
    ITERATIVE,
    SETTINGS,
    Recording,
    learner_kinds,
    learner_pair,
    settings_of,
    train_both,
)


@pytest.mark.parametrize("name", ALGORITHMS)
@given(cases(), policy_kinds(), learner_kinds(), st.data())
def test_every_fit_and_the_result_agree_with_the_twin(name, case, expert_kind, learner_kind, data):
    records, model, settings = [], case.twin, data.draw(settings_of(name))
    # Small models must also go the way that large ones do.
    with mock.patch.object(surveying, "BRIEF_WORK", data.draw(st.sampled_from([0, 10**9]))):
        run, trained, expert = train_both(
            name, case, expert_kind, learner_kind, settings, callback=records.append
        )
    assert_close(run.policy.probabilities(case.mdp), trained.policy)
    assert_close(run.value, dense.evaluate(model, trained.policy))
    assert_close(run.expert_value, dense.evaluate(model, expert))
    assert_close(run.gap, dense.gap(model, trained.policy, expert))
    assert run.queries == 0
    assert run.certificate is None

    assert_close(run.history["loss"], trained.losses)
    if name in ITERATIVE:
        assert_close(run.history["value"], [dense.evaluate(model, p) for p in trained.iterates])
    assert_close(run.history["queries"], [0] * len(trained.fits))
    assert {len(column) for column in run.history.values()} == {len(records)}
    for index, (record, fit) in enumerate(zip(records, trained.fits, strict=True)):
        assert record.number == index + 1
        assert record.row == {key: column[index] for key, column in run.history.items()}
        assert_close(record.policy.probabilities(case.mdp), dense.every_step(model, fit))


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("seed", range(4))
def test_the_defaults_agree_with_the_twin_for_an_optimal_expert(name, seed):
    case = random_case(seed, n_states=(17, 33), n_actions=3, horizon=6, discount=(1.0, 0.75))
    learner, twin = learner_pair(case, "noisy")
    run = getattr(il, name)(case.mdp, il.solve(case.mdp).policy, learner)
    trained = getattr(algorithms, name)(case.twin, dense.solve(case.twin)[0], twin)
    assert_close(run.policy.probabilities(case.mdp), trained.policy)
    assert_close(run.history["loss"], trained.losses)
    assert run.gap >= 0


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("seed", range(5))
def test_a_users_learner_is_given_what_the_twin_is_given(name, seed):
    case, expected = random_case(seed, n_states=(5, 17), n_actions=3, horizon=4), []
    (expert, table), (learner, twin) = case.policy("mixture"), learner_pair(case, "noisy")
    recording, settings = Recording(learner), SETTINGS[name][seed % len(SETTINGS[name])]

    def recording_twin(data):
        expected.append(data)
        return twin(data)

    run = getattr(il, name)(case.mdp, expert, recording, **settings)
    getattr(algorithms, name)(case.twin, table, recording_twin, **settings)
    # Compared only now, since a learner may keep its examples while training goes on.
    for examples, data in zip(recording.given, expected, strict=True):
        assert_close([examples.labels, examples.losses], [data.labels, data.losses])
    assert_close(run.value, getattr(il, name)(case.mdp, expert, learner, **settings).value, 1e-14)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_learner_may_reuse_the_array_that_it_returns(name):
    case = random_case(1, n_states=8, n_actions=3, horizon=4, spread_start=False)
    (expert, table), (learner, twin) = case.policy(), learner_pair(case, "noisy")

    class Reusing:
        buffer = np.empty((8, 3))

        def fit(self, examples):
            self.buffer[:] = learner.fit(examples)
            return self.buffer

    run = getattr(il, name)(case.mdp, expert, Reusing())
    Reusing.buffer[:] = np.nan
    expected = getattr(algorithms, name)(case.twin, table, twin).policy
    assert_close(run.policy.probabilities(case.mdp), expected)


@given(cases(), policy_kinds(STATIONARY_POLICIES))
def test_a_learner_that_copies_its_data_has_no_gap(case, expert_kind):
    expert, learner = case.policy(expert_kind)[0], il.Tabular(rule="frequency")
    for name in ("supervised", "forward", "smile", "dagger"):
        run = getattr(il, name)(case.mdp, expert, learner, **SETTINGS[name][0])
        assert_close(run.gap, 0)


@given(cases(), policy_kinds(), learner_kinds())
def test_one_iteration_of_smile_or_dagger_is_supervised_learning(case, expert_kind, learner_kind):
    problem = case.mdp, case.policy(expert_kind)[0], learner_pair(case, learner_kind)[0]
    expected = il.supervised(*problem).policy.probabilities(case.mdp)
    for train in (il.smile, il.dagger):
        assert_close(train(*problem, iterations=1).policy.probabilities(case.mdp), expected)


@pytest.mark.parametrize("name", ["smile", "searn"])
@given(cases(), policy_kinds(), learner_kinds(), settings_of("smile"))
def test_the_learning_curve_is_the_value_of_stopping_early(
    name, case, expert_kind, learner_kind, settings
):
    run, trained, _ = train_both(
        name, case, expert_kind, learner_kind, settings, learning_curve=True
    )
    weights = getattr(algorithms, f"{name}_weights")
    stopped_early = [
        algorithms.mixed(case.twin, trained.fits[:n], weights(settings["alpha"], n))
        for n in range(1, len(trained.fits) + 1)
    ]
    expected = [dense.evaluate(case.twin, policy) for policy in stopped_early]
    assert_close(run.history["value_without_expert"], expected)


@pytest.mark.parametrize("train", ["smile", "searn"])
@pytest.mark.parametrize(("alpha", "iterations"), [(1e-13, 3), (1e-20, 3), (0.9, 400)])
def test_removing_the_expert_loses_no_digits_however_large_or_small_its_share(
    train, alpha, iterations
):
    mdp = il.MDP(np.ones((1, 2, 1)), cost=[[0, 1]], start=0, horizon=3)
    expert, learner = il.Policy.from_actions([0]), il.Noisy(il.Tabular(), 0.3)
    run = getattr(il, train)(mdp, expert, learner, alpha=alpha, iterations=iterations)
    assert_close(run.policy.probabilities(mdp)[0], [[0.7, 0.3]], 1e-14)


@pytest.mark.parametrize("name", ["dagger", "aggrevate"])
def test_the_earliest_of_equally_good_fits_is_returned(name):
    mdp = il.MDP(np.ones((1, 3, 1)), cost=[[0, 1, 1]], start=0, horizon=2)
    fits = iter([[0.2, 0.8, 0], [0.5, 0.1, 0.4], [0.5, 0.5, 0], [0.5, 0.2, 0.3], [0.4, 0.6, 0]])

    class Scripted:
        def fit(self, examples):
            return np.array([next(fits)])

    run = getattr(il, name)(mdp, il.Policy.from_actions([0]), Scripted(), iterations=5)
    assert_close(run.policy.probabilities(mdp)[0], [[0.5, 0.1, 0.4]])


@pytest.mark.parametrize("name", ["searn", "aggrevate"])
@pytest.mark.parametrize(("sense", "payoff"), [("cost", [[1, 0]]), ("reward", [[0, 1]])])
def test_following_costs_can_beat_the_expert(name, sense, payoff):
    mdp = il.MDP(np.ones((1, 2, 1)), **{sense: payoff}, start=0, horizon=4)
    assert_close(getattr(il, name)(mdp, il.Policy.from_actions([0]), il.Tabular()).gap, -4)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_progress_goes_to_standard_error_only_when_asked_for(name, capsys):
    mdp, expert = (case := random_case(0, horizon=4)).mdp, case.policy()[0]
    quiet = getattr(il, name)(mdp, expert, il.Tabular())
    assert capsys.readouterr() == ("", "")
    assert getattr(il, name)(mdp, expert, il.Tabular(), progress=True).value == quiet.value
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("name", ITERATIVE)
def test_memory_grows_with_the_iterations_by_no_more_than_the_history(name):
    case = random_case(0, n_states=300, n_actions=4, horizon=4, successors="banded", per_step=())
    problem = case.mdp, il.solve(case.mdp).policy, il.Noisy(il.Tabular(), 0.1)
    few, many = (peak_memory(getattr(il, name), *problem, iterations=n) for n in (5, 105))
    one_fit = 300 * 4 * 8
    assert many - few < 100 * one_fit / 10


def my_dagger(mdp, expert, learner, *, iterations=10, **options):
    parts, fits = [], [expert]
    for _ in range(iterations):
        parts.append(il.examples(mdp, expert, under=fits[-1]))
        fits.append(il.Policy.from_probabilities(learner.fit(il.Examples.pool(parts))))
    return min(fits[1:], key=lambda fit: il.imitation_loss(mdp, fit, expert, under=fit).mean())


@pytest.mark.parametrize("seed", range(4))
def test_dagger_written_from_public_names_gives_the_same_result_and_runs_in_compare(seed):
    case = random_case(seed, n_states=17, n_actions=3, horizon=6, eighths=False, discount=1.0)
    (expert, table), (learner, twin) = case.policy("mixture"), learner_pair(case, "grouped")
    learner, twin = il.Noisy(learner, 0.1), learners.noisy(twin, 0.1)
    runs = il.compare(case.mdp, expert, learner, algorithms=["dagger", ("mine", my_dagger)]).runs
    expected = algorithms.dagger(case.twin, table, twin).policy
    for name in ("dagger", "mine"):
        assert_close(runs[name].policy.probabilities(case.mdp), expected)
        assert_close(runs[name].gap, dense.gap(case.twin, expected, table))
