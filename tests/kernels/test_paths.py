"""Every fast path, forced on small models, agrees with the dense twin.

`make test` also runs these with bounds checking, and compiled for a plain processor.
"""

from dataclasses import replace
from functools import cache, partial
from unittest import mock

import numba
import numpy as np
import pytest
from scipy import sparse

import fastil as il
from fastil.exact import chains, counting, courses, descent, many, passes, walk
from fastil.imitation import surveying
from fastil.imitation.examples import examples_from
from fastil.kernels import driver, flows, series, stencils, transitions
from fastil.kernels.rule import steady_steps
from tests.oracles import bounds, dense, learners
from tests.oracles.cases import POLICIES, assert_close, random_case

NEVER = 10**18
# The kinds that the special routes are for come up more often.
KINDS = (*POLICIES, *["deterministic", "varying deterministic", "mixture"] * 4)
THREADS = {"CALL_WORK_PER_THREAD": 1, "STEP_WORK_PER_THREAD": 1}
THREADS |= {"PART_WORK": 2_000, "UNTILED_PART_WORK": 1_000}
SCHEDULES = {
    "plain": ({}, 1),
    "threads": (THREADS | {"TILED_WORK": NEVER}, 3),
    "chunks": (THREADS | {"CHUNK_WORK": 4_000, "TILED_WORK": NEVER}, 2),
    "tiles": (THREADS | {"TILED_WORK": 0, "TILE_WORK": 200, "MAX_DEPTH": 4}, 1),
    "threaded tiles": (THREADS | {"TILED_WORK": 0, "TILE_WORK": 200, "PART_WORK": NEVER}, 2),
}
# The twin is slow, and every route is asked the same questions.
TWINS_ANSWERS = {}


def force_schedule(monkeypatch, name):
    settings, threads = SCHEDULES[name]
    for setting, value in settings.items():
        monkeypatch.setattr(driver, setting, value)
    monkeypatch.setattr(driver, "max_threads", lambda: threads)
    monkeypatch.setattr(driver, "usable_threads", lambda: threads)


@pytest.fixture(params=["apart", "bundled"])
def form(request, monkeypatch):
    """The second has every special form of a layout that the model allows, and splits totals."""
    is_special = request.param == "bundled"
    monkeypatch.setattr(transitions, "BUNDLE_PADDING", NEVER * is_special)
    monkeypatch.setattr(many, "_collapsing_pays", lambda _: is_special)
    monkeypatch.setattr(courses, "SPLIT_PAIRS", 0)
    monkeypatch.setattr(courses, "SPLIT_SHARE", 2 * is_special)
    monkeypatch.setattr(stencils, "STENCIL_SHARE", -1 if is_special else 1)
    monkeypatch.setattr(transitions.Transitions, "is_dispersed", is_special)
    monkeypatch.setattr(flows, "PUSHED_PARTS", 0)
    # A stack of matrices has no special forms.
    monkeypatch.setattr(series, "STRETCH_ITEMS", NEVER * (not is_special))


@pytest.fixture(params=["backups", "picked rows", "chain", "thin chain", "patched chain"])
def route(request, form, monkeypatch):
    monkeypatch.setattr(chains, "CHAIN_STEPS", 1 if "chain" in request.param else NEVER)
    monkeypatch.setattr(passes, "picking_pays", lambda *_: request.param == "picked rows")
    monkeypatch.setattr(chains, "picking_pays", lambda *_: False)
    monkeypatch.setattr(passes, "PIECE_ITEMS", 0)
    monkeypatch.setattr(descent, "WEIGHED_ACTIONS", 2)
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    monkeypatch.setattr(chains, "PATCHED_SHARE", 2 * (request.param == "patched chain"))
    monkeypatch.setattr(chains, "DETOUR_SHARE", 0.6)
    monkeypatch.setattr(chains, "JUMPED_ITEMS", 0)
    monkeypatch.setattr(courses, "FIRST_LOOK", 2)
    monkeypatch.setattr(passes, "BLOCK_ITEMS", 1)
    monkeypatch.setattr(passes, "BLOCK_STEPS", 3)
    monkeypatch.setattr(counting, "BLOCK_ITEMS", 3_000)
    monkeypatch.setattr(chains, "thinning_pays", lambda *_: request.param == "thin chain")


@cache
def some_case(seed):
    return random_case(
        seed,
        n_states=(15, 16, 17, 49, 200, 257),
        horizon=(1, 2, 9, 11),
        successors=("banded", "banded", "scattered", "ragged", "single", "all"),
        payoff_by="action",
        per_step=[(), (), (), ("payoff",), ("transitions", "stop")],
    )


def answers(case, kind):
    """Pairs of fastil's answer and a function that gives the twin's."""
    mdp, twin = case.mdp, case.twin
    (policy, table), (expert, taught) = case.policy(kind), case.policy("varying deterministic", 1)
    listed = "state_distributions", "average_distribution", "occupancy", "state_values"
    for name in "evaluate", *listed:
        yield getattr(il, name)(mdp, policy), partial(getattr(dense, name), twin, table)
    for name in "imitation_loss", "mistakes":
        expected = partial(getattr(dense, name), twin, table, taught)
        yield getattr(il, name)(mdp, policy, expert), expected
    ends = cache(lambda: np.array([dense.evaluate(twin, table), dense.evaluate(twin, taught)]))
    yield il.deviations(mdp, policy, expert).values[[0, -1]], ends
    # More than a block of lanes, if they are used. Otherwise each would be one more `evaluate`.
    has_lanes = policy.is_stationary and not (mdp.dynamics_vary or mdp.payoff_varies)
    order = [0, 1, *[0] * 16 * has_lanes]
    yield il.evaluate_many(mdp, [(policy, expert)[at] for at in order]), lambda: ends()[order]
    solution, best = il.solve(mdp), cache(partial(dense.solve, twin))
    yield solution.values, lambda: best()[1]
    yield solution.policy.actions, lambda: best()[0].argmax(axis=2)
    found = il.examples(mdp, expert, under=policy)
    examples = cache(partial(learners.examples, twin, taught, table))
    yield found.labels, lambda: examples().labels
    yield found.losses, lambda: examples().losses


def answers_from_action_values(case, kind):
    mdp, twin = case.mdp, case.twin
    (policy, table), (expert, taught) = case.policy(kind), case.policy("stochastic", 1)
    yield il.action_values(mdp, policy), partial(dense.action_values, twin, table)
    yield (
        il.value_and_gradient(mdp, policy)[1],
        lambda: dense.gradient(twin, table).sum(axis=0 if policy.is_stationary else ()),
    )
    found = il.examples(mdp, expert, under=policy, losses_from=policy)
    yield found.losses, lambda: learners.examples(twin, taught, table, losses_from=table).losses
    yield il.certify(mdp, policy, expert).bound, partial(bounds.forward_bound, twin, table, taught)
    solution, soft = il.solve(mdp, temperature=0.3), cache(partial(dense.solve, twin, 0.3))
    yield solution.values, lambda: soft()[1]
    yield solution.policy.probabilities(mdp), lambda: soft()[0]
    equivalent = il.markov_equivalent(mdp, il.EpisodeMixture([policy, expert], [0.25, 0.75]))
    yield (
        equivalent.probabilities(mdp),
        partial(dense.markov_equivalent, twin, [table, taught], [0.25, 0.75]),
    )


def check_every_schedule(monkeypatch, seed, ask, make_case=some_case):
    """The answers are the twin's on the first schedule, and have the same bits on the others."""
    kind, plain, case = KINDS[seed % len(KINDS)], None, make_case(seed)
    for schedule in SCHEDULES:
        with monkeypatch.context() as patch:
            force_schedule(patch, schedule)
            # A new model, so that its layouts are arranged under this schedule too.
            case = replace(case)
            found, expected = zip(*ask(case, kind), strict=True)
            shown = il.sample(case.mdp, case.policy(kind)[0], 50, rng=0)
        if plain is None:
            if (question := (seed, ask, make_case)) not in TWINS_ANSWERS:
                TWINS_ANSWERS[question] = [answer() for answer in expected]
            for ours, theirs in zip(found, TWINS_ANSWERS[question], strict=True):
                assert_close(ours, theirs)
        found += (shown.episode, shown.state, shown.action)
        plain = plain or found
        for ours, theirs in zip(found, plain, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_every_route_and_schedule_gives_the_twins_answer_and_the_same_bits(
    route, seed, monkeypatch
):
    check_every_schedule(monkeypatch, seed, answers)


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_every_use_of_action_values_gives_the_twins_answer_and_the_same_bits(
    form, seed, monkeypatch
):
    check_every_schedule(monkeypatch, seed, answers_from_action_values)


@pytest.mark.parametrize("steady", [range(7), range(5, 12), range(3, 9), range(12)], ids=str)
@pytest.mark.parametrize("kind", ["deterministic", "stochastic"])
def test_a_policy_that_settles_for_some_steps(route, kind, steady):
    case = random_case(len(steady), n_states=49, n_actions=3, horizon=12, per_step=(), forbid=None)
    table = case.policy("varying deterministic")[1].copy()
    table[steady] = table[steady.start]
    policy = il.Policy.from_actions(table.argmax(axis=2))
    if kind == "stochastic":
        other, other_table = case.policy(kind)
        policy, table = il.StepMixture([policy, other], [0.25, 0.75]), (table + 3 * other_table) / 4
    assert steady_steps(policy.rule, 12) == (steady.start, steady.stop)
    for name in "evaluate", "state_distributions", "occupancy", "state_values":
        assert_close(getattr(il, name)(case.mdp, policy), getattr(dense, name)(case.twin, table))
    for under, visiting in (policy, table), case.policy("varying deterministic", 1):
        found = il.examples(case.mdp, policy, under=under).labels
        assert_close(found, learners.examples(case.twin, table, visiting).labels)


@pytest.mark.parametrize("steps", [[0], [11], [4, 5, 9], range(1, 12)], ids=str)
@pytest.mark.parametrize("per_step", [(), ("transitions", "payoff")], ids=str)
def test_a_splice_has_its_rows_picked_where_it_has_only_actions(steps, per_step, monkeypatch):
    monkeypatch.setattr(passes, "PIECE_ITEMS", 0)
    monkeypatch.setattr(passes, "picking_pays", lambda *_: True)
    spy = mock.Mock(wraps=chains.picks_of)
    for module in descent, walk:
        monkeypatch.setattr(module, "picks_of", spy)
    case = random_case(len(steps), n_states=49, n_actions=5, horizon=12, per_step=per_step)
    (base, table), (other, spliced) = case.policy("varying deterministic"), case.policy()
    policy, table = il.splice(case.mdp, base, other, steps), dense.splice(table, spliced, steps)
    for name in "evaluate", "state_distributions", "occupancy", "state_values":
        spy.reset_mock()
        assert_close(getattr(il, name)(case.mdp, policy), getattr(dense, name)(case.twin, table))
        assert spy.called


@pytest.mark.parametrize("seed", range(12))
def test_states_that_leave_a_thin_chain_take_detours(form, seed, monkeypatch):
    monkeypatch.setattr(chains, "CHAIN_WORK", 0)
    monkeypatch.setattr(chains, "thinning_pays", lambda *_: True)
    monkeypatch.setattr(passes, "BLOCK_ITEMS", 1)
    monkeypatch.setattr(passes, "BLOCK_STEPS", 3)
    shapes = {"n_states": (49, 700), "successors": ("banded", "scattered", "ragged")}
    case = random_case(
        seed, **shapes, n_actions=4, horizon=22, per_step=[(), ("payoff",)], forbid=None
    )
    actions = case.policy("varying deterministic")[1].argmax(axis=2)
    leaving = np.array([1, 0.2, 0.2, 0.02, 0.1, *[0] * 9, 0.1, 0, 0.25, 0.2, 0.02, 0.2, 1, 0.1])
    stays = np.random.default_rng(seed).random(actions.shape) >= leaving[:, None]
    actions = np.where(stays, actions[5], actions)
    policy, table = il.Policy.from_actions(actions), np.eye(4)[actions]
    before, _, after = chains.chains_of(case.mdp, policy.rule, forward=True)
    assert (before.begin, after.end) == (1, 20)
    for name in "average_distribution", "state_distributions", "occupancy", "state_values":
        found = []
        for schedule in SCHEDULES:
            with monkeypatch.context() as patch:
                force_schedule(patch, schedule)
                found.append(getattr(il, name)(case.mdp, policy))
            np.testing.assert_array_equal(found[-1], found[0])
        expected = getattr(dense, name)(case.twin, table)
        assert_close(found[0], expected)
        if name == "state_distributions":
            np.testing.assert_array_equal(found[0] == 0, expected == 0)


@pytest.mark.parametrize("algorithm", [il.forward, il.smile, il.searn, il.dagger])
@pytest.mark.parametrize("seed", range(4))
def test_training_gives_the_same_bits_on_every_schedule(algorithm, seed, monkeypatch):
    monkeypatch.setattr(surveying, "BRIEF_WORK", 0)
    case = random_case(seed, n_states=(17, 200), horizon=9, successors="banded", per_step=())
    expert, gaps = case.policy(("deterministic", "varying deterministic")[seed % 2])[0], set()
    learner = il.Noisy(il.Tabular(np.arange(case.mdp.n_states) // 3), 0.1)
    for schedule in SCHEDULES:
        with monkeypatch.context() as patch:
            force_schedule(patch, schedule)
            run = algorithm(case.mdp, expert, learner, certify=True)
        assert_close(run.value, dense.evaluate(case.twin, run.policy.probabilities(case.mdp)))
        gaps.add((run.gap, run.certificate.bound))
    assert len(gaps) == 1


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("quick_work", [0, NEVER])
def test_a_survey_in_one_call_or_in_several_gives_the_twins_answer(quick_work, seed, monkeypatch):
    monkeypatch.setattr(surveying, "QUICK_WORK", quick_work)
    monkeypatch.setattr(surveying, "BRIEF_WORK", 0)
    case = random_case(seed, n_states=(1, 5, 33, 100, 150), per_step=(), discount=1.0)
    (expert, taught), (policy, table) = case.policy("stochastic"), case.policy("stochastic", 1)
    surveyor = surveying.Surveyor(case.mdp, expert.rule)
    surveyor.survey(expert.rule)  # It must leave nothing behind in the buffers.
    survey = surveyor.survey(policy.rule, keep=bool(seed % 2))
    found, expected = examples_from(survey), learners.examples(case.twin, taught, table)
    assert_close(found.labels, expected.labels)
    assert_close(found.losses, expected.losses)
    assert_close(survey.value, dense.evaluate(case.twin, table))
    rows = survey.distributions[:, : case.mdp.n_states]
    assert_close(rows, dense.state_distributions(case.twin, table))
    fit, fitted = case.policy("stochastic", 2)
    to_go = case.twin.sign * np.where(case.twin.allowed, dense.action_values(case.twin, table), 0)
    worse = np.einsum("ts,tsa,tsa", rows, fitted - taught, to_go) / case.mdp.horizon
    assert_close(survey.disadvantage(fit.rule), worse)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_of_equal_actions_the_lowest_wins(schedule, monkeypatch):
    force_schedule(monkeypatch, schedule)
    # Every state is worth the same, but each action adds that up in another order.
    rng, n_states = np.random.default_rng(0), 400
    shifts = (np.arange(n_states)[:, None, None] + np.arange(-2, 3)).clip(0, n_states - 1)
    chances = rng.dirichlet(np.ones(5), (n_states, 3))
    state, action, _ = np.indices(chances.shape).reshape(3, -1)
    listed = state, action, np.broadcast_to(shifts, chances.shape).ravel(), chances.ravel()
    mdp = il.MDP.from_transitions(*listed, cost=np.full(len(state), 0.1), start=0, horizon=30)
    assert not il.solve(mdp).policy.actions.any()


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize(("n_states", "n_actions", "varies"), [(200, 200, True), (20, 3000, False)])
def test_among_many_actions_a_chain_of_them_all_is_not_made(n_states, n_actions, varies, forward):
    mdp = il.problems.garnet(n_states=n_states, n_actions=n_actions, branching=2, horizon=12).mdp
    actions = np.tril(np.ones((12, n_states), int))
    policy = il.Policy.from_actions(actions if varies else actions[0])
    assert not chains.chains_of(mdp, policy.rule, forward)


@pytest.mark.parametrize("forward", [True, False])
def test_a_long_stretch_among_many_actions_keeps_its_chain_which_may_settle(forward):
    mdp = il.problems.garnet(n_states=30, n_actions=60, branching=2, horizon=3).mdp
    rule = il.Policy.from_actions(np.zeros(30, int)).rule
    (chain,) = chains.chains_of(mdp.replace(horizon=10**6), rule, forward)
    assert (chain.begin, chain.end) == (0, 10**6)


def test_more_actions_than_fit_in_a_byte():
    n_states, n_actions = 18, 300
    successors = np.arange(n_states * n_actions) % n_states
    matrix = sparse.eye_array(n_states, format="csr")[successors]
    best = np.arange(n_actions - n_states, n_actions)
    cost = 1.0 + (np.arange(n_actions) != best[:, None])
    mdp = il.MDP(matrix, cost=cost, start=0, horizon=4)
    policy = il.solve(mdp).policy
    assert (policy.actions == best).all()
    mixture = il.StepMixture([policy, il.Policy.from_actions(np.zeros((4, 18)))], [0.75, 0.25])
    assert il.evaluate(mdp, mixture) == 5
    shown = il.sample(mdp, policy, 3, rng=0)
    np.testing.assert_array_equal(shown.action, best[shown.state])


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="needs NUMBA_BOUNDSCHECK=1")
def test_bounds_checking_covers_vector_loads():
    from fastil.kernels.reductions import inner

    with pytest.raises(IndexError):
        inner(np.zeros(16), np.zeros(15))


def test_a_bandit_has_no_transitions_at_all(route):
    rng, shape = np.random.default_rng(0), (200, 8)
    cost, tables = rng.random(shape), rng.dirichlet(np.ones(8), (20, 200))
    nowhere, start = sparse.csr_array((cost.size, 200)), np.full(200, 1 / 200)
    mdp = il.MDP(nowhere, cost=cost, stop=np.ones(shape), start=start, horizon=60)
    assert_close(il.evaluate_many(mdp, tables), (tables * cost).sum(axis=2) @ start)
    solution = il.solve(mdp)
    assert_close(
        [solution.value, il.evaluate(mdp, solution.policy)], [cost.min(axis=1) @ start] * 2
    )
    for policy in solution.policy, il.Policy.from_probabilities(tables[0]):
        assert_close(il.average_distribution(mdp, policy), start / 60)


@pytest.mark.parametrize("seed", range(6))
def test_many_policies_give_the_same_bits_a_tile_at_a_time(form, seed, monkeypatch):
    shape = {"n_states": (257, 700), "horizon": (2, 9, 21), "n_actions": (2, 3)}
    case = random_case(seed, **shape, successors="banded", per_step=(), payoff_by="action")
    policies, tables = zip(*(case.policy("stochastic", number) for number in range(6)), strict=True)
    found = []
    for items in NEVER, 1 << 13, 1 << 14, 1 << 15:
        monkeypatch.setattr(many, "CACHED_ITEMS", items)
        found.append(il.evaluate_many(case.mdp, policies))
        np.testing.assert_array_equal(found[-1], found[0])
    assert_close(found[0], [dense.evaluate(case.twin, table) for table in tables])


@pytest.mark.parametrize("n_states", [1, 16, 63, 64, 65, 130, 1000])
def test_a_change_in_any_one_state_ends_a_steady_range(n_states):
    rng = np.random.default_rng(n_states)
    for _ in range(200):
        steps = np.sort(rng.choice(np.arange(1, 30), 3, replace=False))
        changes = np.zeros((30, n_states), int)
        changes[steps, rng.integers(n_states, size=3)] = 1
        cuts = [0, *steps, 30]
        longest = np.diff(cuts).argmax()
        rule = il.Policy.from_actions(changes.cumsum(axis=0)).rule
        assert steady_steps(rule, 30) == (cuts[longest], cuts[longest + 1])


def test_tiles_of_many_policies_trail_by_a_grids_row():
    mdp = il.problems.gridworld(size=40, horizon=30).mdp
    mdp = mdp.replace(start=np.full(mdp.n_states, 1 / mdp.n_states))
    tables = np.random.default_rng(0).dirichlet(np.ones(4), (6, mdp.n_states))
    expected = [il.evaluate(mdp, il.Policy.from_probabilities(table)) for table in tables]
    assert_close(il.evaluate_many(mdp, tables), expected)
