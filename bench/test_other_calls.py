"""The calls that have no peer, on built-in problems that the kernels were not tuned on.

Each is shown in units of one `evaluate` too, so that a call doing needless work stands out. Their
answers are the tests' business.
"""

from functools import partial

import numpy as np
import pytest

import fastil as il
from bench.call import Call
from bench.report import digits, milliseconds

PROBLEMS = {
    "track": lambda: il.problems.track(),
    "gridworld": lambda: il.problems.gridworld(size=300, horizon=50),
}


def calls(mdp):
    expert, uniform = il.solve(mdp).policy, il.Policy.uniform(mdp)
    learner, members = il.Noisy(il.Tabular(), 0.01), ([expert, uniform], [0.5, 0.5])
    steps, episodes = il.StepMixture(*members), il.EpisodeMixture(*members)
    examples, recorded = il.examples(mdp, expert), il.sample(mdp, expert, 1000, rng=0)
    taught = mdp, expert, learner
    return {
        "evaluate": partial(il.evaluate, mdp, uniform),
        "evaluate, step mixture": partial(il.evaluate, mdp, steps),
        "evaluate, episode mixture": partial(il.evaluate, mdp, episodes),
        "StepMixture": partial(il.StepMixture, *members),
        "splice": partial(il.splice, mdp, expert, uniform, np.arange(0, mdp.horizon, 2)),
        "replace": partial(mdp.replace, horizon=mdp.horizon + 1),
        "advance": partial(il.advance, mdp, mdp.start, uniform, 0),
        "occupancy": partial(il.occupancy, mdp, expert),
        "action_values": partial(il.action_values, mdp, uniform),
        "value_and_gradient": partial(il.value_and_gradient, mdp, uniform),
        "solve, soft": partial(il.solve, mdp, temperature=0.1),
        "imitation_loss": partial(il.imitation_loss, mdp, uniform, expert),
        "markov_equivalent": partial(il.markov_equivalent, mdp, episodes),
        "stationary": partial(il.stationary, mdp, expert),
        "examples": partial(il.examples, mdp, expert),
        "examples, cost-sensitive": partial(il.examples, mdp, expert, losses_from=expert),
        "fit": partial(learner.fit, examples),
        "clone": partial(il.clone, mdp, recorded, learner),
        "certify": partial(il.certify, mdp, uniform, expert),
        "supervised": partial(il.supervised, *taught),
        "supervised, per step": partial(il.supervised, *taught, per_step=True),
        "searn, 5 iterations": partial(il.searn, *taught, iterations=5),
        "aggrevate, 5 iterations": partial(il.aggrevate, *taught, iterations=5),
        "dagger, 5 iterations of 100 episodes": partial(
            il.dagger, *taught, iterations=5, episodes=100, rng=0
        ),
    }


@pytest.mark.parametrize("name", PROBLEMS)
def test_other_calls(report, seconds, name):
    mdp = PROBLEMS[name]().mdp
    times = {}
    for what, call in calls(mdp).items():
        call()  # It loads kernels, which would use up the time for repeats.
        times[what] = Call(call).best(2, seconds / 10)
    for what, time in times.items():
        report.add_figure(
            f"Other calls on `{name}`, with {mdp.n_states:,} states and T = {mdp.horizon}",
            {
                "call": what,
                "ms": milliseconds(time),
                "evaluations": digits(time / times["evaluate"]),
            },
        )
