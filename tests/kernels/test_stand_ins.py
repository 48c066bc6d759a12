"""A copy of a model on fewer states, or in another order, gives the model's own answers."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import fastil as il
from fastil.exact import stand_ins
from fastil.imitation import surveying
from fastil.kernels import neighbourhoods
from fastil.kernels.neighbourhoods import Graph, local_order, reached
from fastil.model import subsets
from tests.kernels.test_paths import (
    KINDS,
    answers,
    answers_from_action_values,
    check_every_schedule,
)
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.fixture
def renumbering(monkeypatch):
    monkeypatch.setattr(subsets, "RENUMBERED_STEPS", 1)
    monkeypatch.setattr(neighbourhoods, "CACHED_STATES", 0)
    monkeypatch.setattr(neighbourhoods, "is_scrambled", lambda _: True)
    monkeypatch.setattr(neighbourhoods, "is_better", lambda *_: True)


@pytest.fixture
def trimming(monkeypatch):
    for name in "REACHED_STATES", "REACHED_WORK":
        monkeypatch.setattr(subsets, name, 0)
    for name in "REACHED_SHARE", "LONG_REACHED_SHARE":
        monkeypatch.setattr(subsets, name, 1)


def all_answers(case, kind):
    yield from answers(case, kind)
    yield from answers_from_action_values(case, kind)
    (policy, table), (other, other_table) = case.policy(kind), case.policy("stochastic", 1)
    yield (
        il.deviations(case.mdp, policy, other).distributions[[0, -1]],
        lambda: [dense.average_distribution(case.twin, each) for each in (table, other_table)],
    )


def check(monkeypatch, seed, copy, **features):
    def ask(case, kind):
        yield from all_answers(case, kind)
        assert vars(case.mdp)[copy]

    make_case = partial(random_case, payoff_by="action", **features)
    check_every_schedule(monkeypatch, seed, ask, make_case)


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_renumbered_states(seed, renumbering, monkeypatch):
    sizes = {"n_states": (1, 15, 16, 17, 49, 130), "horizon": (4, 9, 21)}
    check(monkeypatch, seed, "renumbered", **sizes, per_step=())


@pytest.mark.parametrize("seed", range(len(KINDS)))
@pytest.mark.parametrize("is_renumbered", [False, True])
def test_only_the_states_in_reach(seed, is_renumbered, trimming, request, monkeypatch):
    if is_renumbered:
        request.getfixturevalue("renumbering")
    sizes = {"n_states": (128, 150), "horizon": (1, 2, 5, 9), "successors": "banded"}
    check(monkeypatch, seed, "reachable", **sizes, spread_start=False, per_step=[(), ("payoff",)])


@pytest.mark.parametrize("algorithm", [il.supervised, il.smile, il.searn, il.dagger, il.aggrevate])
@pytest.mark.parametrize("kind", ["stochastic", "varying deterministic", "mixture"])
@pytest.mark.parametrize("copies", [["trimming"], ["renumbering"], ["trimming", "renumbering"]])
def test_training_on_a_stand_in_gives_the_same_run(algorithm, kind, copies, request, monkeypatch):
    surveyed, by_stand_in = [], surveying._SurveyByStandIn
    monkeypatch.setattr(surveying, "QUICK_WORK", 0)
    monkeypatch.setattr(surveying, "BRIEF_WORK", 0)
    monkeypatch.setattr(
        surveying, "_SurveyByStandIn", lambda *given: surveyed.append(1) or by_stand_in(*given)
    )

    def train():
        shape = {"n_states": 150, "horizon": 9, "successors": "banded", "n_actions": 3}
        plain = {"per_step": (), "discount": 1.0, "eighths": False}
        case = random_case(0, **shape, **plain, spread_start=False, final=True)
        learner = il.Noisy(il.Tabular(np.arange(150) // 2), 0.1)
        run = algorithm(case.mdp, case.policy(kind)[0], learner, certify=True)
        assert_close(run.value, dense.evaluate(case.twin, run.policy.probabilities(case.mdp)))
        found = run.value, run.expert_value, run.certificate.bound, *run.history.values()
        return np.hstack(found), bool(surveyed)

    expected, unused = train()
    for name in copies:
        request.getfixturevalue(name)
    found, used = train()
    assert used
    assert not unused
    assert_close(found, expected)


def test_more_actions_than_fit_in_a_byte(renumbering):
    n_states, n_actions, rng = 18, 300, np.random.default_rng(0)
    matrix = sparse.eye_array(n_states, format="csr")[rng.integers(18, size=n_states * n_actions)]
    best = rng.integers(256, n_actions, n_states)
    mdp = il.MDP(matrix, cost=1.0 + (np.arange(n_actions) != best[:, None]), start=0, horizon=4)
    policy = il.solve(mdp).policy
    assert (policy.actions == best).all()
    assert il.evaluate(mdp, policy) == 4
    assert vars(mdp)["renumbered"]


def test_a_policy_that_is_too_large_is_not_copied(trimming, renumbering, monkeypatch):
    case = random_case(0, n_states=150, successors="banded", spread_start=False, per_step=())
    rule = case.policy("varying deterministic")[0].rule
    assert stand_ins.for_the_start(case.mdp, rule)
    monkeypatch.setattr(stand_ins, "COPIED_BYTES", 1)
    assert not stand_ins.for_the_start(case.mdp, rule)


def graph_of(matrix):
    return Graph(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32))


@pytest.mark.parametrize("seed", range(20))
def test_searches_agree_with_scipys_distances(seed):
    rng = np.random.default_rng(seed)
    matrix = sparse.csr_array(rng.random((60, 60)) < rng.choice([0, 0.01, 0.03, 0.2]))
    sources, steps = np.unique(rng.integers(60, size=3)), int(rng.integers(1, 6))
    distances = csgraph.dijkstra(matrix, indices=sources, unweighted=True, min_only=True)
    expected = np.flatnonzero(distances <= steps)
    found = reached(graph_of(matrix), sources, steps, len(expected) + 1)
    np.testing.assert_array_equal(found, expected)
    assert reached(graph_of(matrix), sources, steps, len(expected)) is None
    order = local_order(graph_of(matrix), graph_of(matrix.T.tocsr()))
    np.testing.assert_array_equal(np.sort(order), np.arange(60))


def ring(order, **others):
    """State `order[i]` goes to the next one in `order`, or to one of two others nearby."""
    n_states = len(order)
    successors = np.stack([np.roll(order, shift) for shift in (-1, 1, -40)], axis=1)
    entries = np.tile([0.5, 0.25, 0.25], n_states), (order.repeat(3), successors.ravel())
    cost = np.empty(n_states)
    cost[order] = np.arange(n_states) % 7
    return il.MDP(sparse.csr_array(entries), cost=cost, **others)


def test_a_large_shuffled_model_is_renumbered_by_default():
    n_states = 60_000
    order, start = np.random.default_rng(0).permutation(n_states), np.arange(n_states) % 3.0
    start /= start.sum()
    tidy = ring(np.arange(n_states), start=start, horizon=40)
    shuffled = ring(order, start=start[np.argsort(order)], horizon=40)
    for work in il.state_distributions, il.state_values:
        found, expected = (work(mdp, il.Policy.uniform(mdp)) for mdp in (shuffled, tidy))
        np.testing.assert_allclose(found[:, order], expected, rtol=1e-13)
    assert vars(shuffled)["renumbered"]
    assert shuffled.replace(discount=0.5).renumbered[0].prepared is shuffled.renumbered[0].prepared
    assert not tidy.renumbered


def test_a_large_model_from_one_state_is_trimmed_by_default():
    mdp = ring(np.arange(200_000), start=77, horizon=50)
    policy, matrix, masses = il.Policy.uniform(mdp), mdp.transitions_at(), [mdp.start]
    for _ in range(49):
        masses.append(masses[-1] @ matrix)
    np.testing.assert_allclose(il.state_distributions(mdp, policy), masses, rtol=1e-13)
    assert_close(il.evaluate(mdp, policy), sum(masses) @ mdp.payoff_at()[:, 0])
    assert vars(mdp)["reachable"][0].n_states < 2_100


def test_replacing_the_start_or_horizon_finds_a_new_part_and_the_cost_does_not():
    mdp = ring(np.arange(200_000), start=77, horizon=50)
    policy, matrix = il.Policy.uniform(mdp), mdp.transitions_at()
    changes = {}, {"cost": np.arange(200_000.0)}, {"start": 90_000}, {}, {"horizon": 70}
    models = [mdp.replace(**change) for change in changes]
    for model in models:
        values = np.zeros(200_000)
        for _ in range(model.horizon):
            values = model.payoff_at()[:, 0] + matrix @ values
        assert_close(il.evaluate(model, policy), model.start @ values)
    first, second, *_ = (vars(model)["reachable"][0].prepared.dynamics[0] for model in models)
    assert first.transitions is second.transitions
