"""Algorithms that fit each step once: supervised learning and Forward training."""

import itertools
from collections.abc import Callable, Iterable

from fastil.exact import sums
from fastil.exact.descent import Descent
from fastil.exact.sampling import Seed, sample
from fastil.exact.walk import Walk
from fastil.imitation import certificates
from fastil.imitation.cloning import examples_by_step, step_tables
from fastil.imitation.examples import Examples
from fastil.imitation.learners import Learner
from fastil.imitation.training import Callback, Run, Training
from fastil.kernels.buffers import Floats, empty
from fastil.kernels.fitting import expected_loss
from fastil.kernels.rule import Rule
from fastil.model import rules
from fastil.model.mdp import MDP
from fastil.model.policy import Policy, of_tables
from fastil.support.memory import ensure_room


class _Steps:
    """A policy that is fitted one step at a time, each on the states that `walk` has reached."""

    def __init__(self, training: Training) -> None:
        self._training, self._tables = training, step_tables(training.mdp)
        self.walk = Walk(training.mdp)

    def fit(self, examples: Examples | None = None) -> tuple[Policy, dict[str, float]]:
        """The next step's fit and its row of history. Examples are gathered unless given."""
        training, step, states = self._training, self.walk.step, self.walk.vector
        examples = examples or training.gather_step(step, states)
        fit = training.fit(examples, self._tables[step : step + 1])
        if rules.is_chosen(training.expert_rule) and not training.episodes:
            return fit, {"loss": expected_loss(examples.label_table, fit.rule.tables)}
        loss = sums.block_errors(training.mdp, step, states[None], fit.rule, training.expert_rule)
        return fit, {"loss": loss.item()}

    def policy(self) -> Policy:
        return of_tables(self._training.mdp, self._tables, is_stationary=False)


def _fit_each_step(training: Training) -> Policy:
    """Fit each step on the expert's own states. All steps share one set of sampled episodes."""
    mdp, steps = training.mdp, _Steps(training)
    lessons: Iterable[tuple[int, Examples | None]] = itertools.repeat((0, None), mdp.horizon)
    if training.episodes:
        shown = sample(mdp, training.expert, training.episodes, training.rng)
        lessons = examples_by_step(mdp, shown)
    for queries, examples in lessons:
        training.queries += queries
        training.record(*steps.fit(examples))
        steps.walk.follow(training.expert_rule, 1)
    return steps.policy()


def supervised(
    mdp: MDP,
    expert: Policy,
    learner: Learner,
    *,
    per_step: bool = False,
    episodes: int | None = None,
    rng: Seed = None,
    certify: bool = False,
    progress: bool = False,
    callback: Callback = None,
) -> Run:
    """Behaviour cloning: fit on the expert's own states, once in all or once for each step.

    Args:
        episodes, rng: Train each fit on this many sampled episodes, not on exact distributions.
            The result is still evaluated exactly.
        certify: Fill the run's `certificate`, here with Theorem 2.1.
        progress: Show a progress bar.
        callback: Called with each `Fit`.
    """
    training = Training(mdp, expert, learner, episodes, rng, progress, callback)
    with training.expecting(mdp.horizon if per_step else 1, "supervised"):
        if per_step:
            policy = _fit_each_step(training)
        else:
            survey = training.survey(expert)
            policy = training.fit(training.gather(expert, survey))
            training.record(policy, {"loss": survey.loss(policy.rule)})
    return training.finish(policy, certificates.certify_supervised if certify else None)


def _step_certifier(mdp: MDP, expert: Rule) -> Callable[[int, Floats, Rule], dict[str, float]]:
    """A function that gives Theorem 3.1's terms for each step in turn."""
    shape = mdp.horizon, len(mdp.prepared.start)
    ensure_room(shape, "The expert's values", "certify(mdp, run.policy, expert) stores none.")
    following, descent = empty(*shape), Descent(mdp)
    descent.follow_to_start(expert, following)
    following *= mdp.prepared.sign
    value = descent.value()
    worst = sums.worst_mistakes(mdp, expert)

    def terms(step: int, states: Floats, fit: Rule) -> dict[str, float]:
        nonlocal value
        after = Descent(mdp, following[step], step + 1)
        worse = sums.disadvantage(after, states, expert, fit.tables[0], expert)
        value += mdp.prepared.sign * worse
        return {"disadvantage": worse, "worst_mistake": worst.item(step), "value": value}

    return terms


def forward(
    mdp: MDP,
    expert: Policy,
    learner: Learner,
    *,
    episodes: int | None = None,
    rng: Seed = None,
    certify: bool = False,
    progress: bool = False,
    callback: Callback = None,
) -> Run:
    """Forward training: learn each step on the states that the steps already learned lead to.

    The options are `supervised`'s. `certify` gives Theorem 3.1, and adds to the history each
    step's `disadvantage` (these sum to the gap), its `worst_mistake` u_t, and the `value` of
    running the steps learned so far and then the expert.
    """
    training = Training(mdp, expert, learner, episodes, rng, progress, callback)
    steps = _Steps(training)
    terms = _step_certifier(mdp, training.expert_rule) if certify else None
    with training.expecting(mdp.horizon, "forward"):
        for step in range(mdp.horizon):
            fit, row = steps.fit()
            if terms:
                row |= terms(step, steps.walk.vector[None], fit.rule)
            training.record(fit, row)
            steps.walk.follow(fit.rule, 1)
    policy = steps.policy()
    return training.finish(policy, certificates.certify_on_own_states if certify else None)
