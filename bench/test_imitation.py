"""Training, certificates, deviations, mistakes and samples, beside tight SciPy and NumPy loops."""

import math
from functools import partial

import numpy as np
import pytest

import fastil as il
from bench.call import Call
from bench.models import as_policy, load
from bench.peers import imitation
from bench.peers.loops import by_action
from bench.rows import Row, Target, cases

NOISE = 0.01
ALPHA = 0.1
# Taxi takes SMILe's default; on 10⁵ states a peer would need most of a minute for as many.
SMILE_ITERATIONS = {"taxi": 106, "grid316": 6}
DAGGER_ITERATIONS = 10
EPISODES = 10_000


def _values(run):
    return run.value, run.expert_value


def _training(algorithm, model, expert, learner, **settings):
    train = partial(algorithm, learner=learner, **settings)
    return Call(train, lambda: (model.mdp, as_policy(expert)), _values)


def theorem_smile(name, contender, certify=False):
    model = load(name)
    expert, horizon = model.varying_deterministic[0], model.horizon
    groups = np.arange(model.n_states) // 4
    alpha = math.sqrt(3 / math.log(horizon)) / horizon**2
    if contender == "numpy":
        iterations = math.ceil(2 / alpha * math.log(horizon))
        return Call(imitation.smile_on_groups(model, expert, groups, alpha, iterations))
    return _training(il.smile, model, expert, il.Tabular(groups), alpha=alpha, certify=certify)


def noisy_training(name, work, contender, certify=False):
    model = load(name)
    expert = model.varying_deterministic
    settings = {
        "forward": {},
        "dagger": {"iterations": DAGGER_ITERATIONS},
        "smile": {"alpha": ALPHA, "iterations": SMILE_ITERATIONS[name]},
    }[work]
    if contender == "scipy_csr":
        peer = imitation.Training(model, expert, NOISE)
        train = peer.forward_training if work == "forward" else getattr(peer, work)
        return Call(partial(train, **settings))
    learner = il.Noisy(il.Tabular(), NOISE)
    return _training(getattr(il, work), model, expert, learner, certify=certify, **settings)


def certified(prepare, contender):
    return prepare("fastil", certify=contender == "fastil")


def deviations(name, up_to, contender, kind="stationary_deterministic"):
    model = load(name)
    base, other = getattr(model, kind), model.stationary_stochastic
    if contender == "fastil":
        return Call(
            partial(il.deviations, up_to=up_to),
            lambda: (model.mdp, as_policy(base), as_policy(other)),
            lambda found: np.column_stack([found.values / model.horizon, found.distributions]),
        )
    return Call(
        partial(imitation.Counting(model).deviations, by_action(base), by_action(other), up_to),
        read=lambda found: np.column_stack([found[0] / model.horizon, found[1]]),
    )


def mistakes(name, horizon, contender):
    model = load(name, horizon)
    policy, expert = model.stationary_stochastic, model.stationary_deterministic
    if contender == "fastil":
        return Call(il.mistakes, lambda: (model.mdp, as_policy(policy), as_policy(expert)))
    return Call(partial(imitation.Counting(model).mistakes, by_action(policy), by_action(expert)))


def sample(name, contender):
    model = load(name)
    policy = model.stationary_stochastic

    def estimate(costs):
        return costs.mean(), costs.std() / math.sqrt(len(costs))

    if contender == "fastil":
        return Call(
            partial(il.sample, episodes=EPISODES, rng=0),
            lambda: (model.mdp, as_policy(policy)),
            lambda found: estimate(model.episode_costs(found)),
        )
    return Call(
        partial(imitation.Sampler(model).sample, by_action(policy), EPISODES, seed=1),
        read=lambda found: estimate(model.cost[found].sum(axis=0)),
    )


def assert_within_sampling_error(found, expected):
    (mean, error), (other_mean, other_error) = found, expected
    assert abs(mean - other_mean) < 4 * math.hypot(error, other_error)


def rows():
    def row(model, work, case, peer, target, prepare, **more):
        return Row("other", model, work, case, (peer,), (target,), prepare, **more)

    loop, at_most_four = Target(2, "a SciPy loop"), Target(0.25, "smile without a certificate")
    for model, factor in ("lattice10", 5), ("garnet100", 1.7):
        prepare = partial(theorem_smile, model)
        yield row(model, "smile", "theorem", "numpy", Target(factor, "a NumPy loop"), prepare)
    prepare = partial(certified, partial(theorem_smile, "lattice10"))
    yield row("lattice10", "smile", "theorem_certify", "plain", at_most_four, prepare)
    for model in SMILE_ITERATIONS:
        for work in "forward", "dagger", "smile":
            prepare = partial(noisy_training, model, work)
            yield row(model, work, "varying_expert", "scipy_csr", loop, prepare)
        yield row(model, "smile", "certify", "plain", at_most_four, partial(certified, prepare))
    for model, up_to in ("grid32", 200), ("random1k", 100), ("grid316", 3):
        prepare = partial(deviations, model, up_to)
        yield row(model, "deviations", f"up_to_{up_to}", "scipy_csr", loop, prepare)
    for model in "grid316", "actions50":
        prepare = partial(deviations, model, 3, kind="varying_deterministic")
        yield row(model, "deviations", "varying_expert_up_to_3", "scipy_csr", loop, prepare)
    for model, horizon in ("grid32", 200), ("random1k", 100), ("grid316", 20):
        prepare = partial(mistakes, model, horizon)
        yield row(model, "mistakes", f"horizon_{horizon}", "scipy_csr", loop, prepare)
    for model in "grid32", "grid316", "random100k":
        target, prepare = Target(1, "vectorised NumPy"), partial(sample, model)
        case = f"{EPISODES}_episodes"
        yield row(
            model, "sample", case, "numpy", target, prepare, check=assert_within_sampling_error
        )


@pytest.mark.parametrize(("row", "contender"), cases(rows()))
def test_imitation(race, row, contender):
    race(row, contender)
