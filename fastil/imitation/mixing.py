"""Algorithms that hand over from the expert by degrees, in a step mixture: SMILe and SEARN.

After n fits the expert keeps the share p_n = (1 − α)^n. The fits' weighted sum is accumulated
itself, since subtracting the expert from the mixture would lose digits.
"""

import math

import numpy as np

from fastil.exact import sums
from fastil.exact.sampling import Seed
from fastil.exact.values import evaluate
from fastil.imitation import certificates
from fastil.imitation.certificates import expert_share
from fastil.imitation.learners import Learner
from fastil.imitation.training import Callback, Run, Training
from fastil.kernels.buffers import MAX_INDEX, pad, zeros
from fastil.kernels.fitting import add_fit
from fastil.kernels.rule import Rule, table_at
from fastil.model import inputs, rules
from fastil.model.mdp import MDP
from fastil.model.mixtures import StepMixture
from fastil.model.policy import Policy, of_rule, of_tables


def theorem_alpha(horizon: int) -> float:
    """Theorem 4.1's α = √3 / (T² √ln T), which needs T ≥ 2."""
    if inputs.as_count(horizon, "horizon") == 1:
        raise ValueError("horizon is 1, where the theorem's α is undefined. Choose α yourself.")
    return math.sqrt(3) / (int(horizon) ** 2 * math.sqrt(math.log(horizon)))


def _schedule(mdp: MDP, alpha: float, iterations: int | None) -> tuple[float, int]:
    if isinstance(alpha, str):
        raise TypeError(
            f"alpha is {alpha!r}, but must be a number, such as theorem_alpha(horizon)."
        )
    alpha = inputs.as_number(alpha, "alpha")
    if alpha < 1e-100:
        raise ValueError(f"alpha is {alpha}, but must be above 0 (1e-100 at least) and at most 1.")
    if iterations is not None:
        return alpha, inputs.as_count(iterations, "iterations")
    default = max(1, math.ceil(2 / alpha * math.log(mdp.horizon)))
    if default > MAX_INDEX:
        raise ValueError(
            f"alpha is {alpha}, which needs {default:.3g} iterations. Pass iterations=."
        )
    return alpha, default


class _Handover:
    """The weighted sum of the fits, and its mixture with the expert.

    The mixture is changed in place by each fit, so it never leaves the algorithm.
    """

    def __init__(self, training: Training) -> None:
        mdp, rule = training.mdp, training.expert_rule
        self._mdp, self._expert, self._rule = mdp, training.expert, rule
        shape = mdp.prepared.costs.shape[1:]
        self._fits, self._table = zeros(1, *shape), zeros(1, *shape)
        # A stationary expert goes into the mixture's one table; chosen actions go beside it.
        self._is_constant = rules.is_constant(rule)
        self._expert_table = table_at(rule, 0, *shape) if self._is_constant else zeros(*shape)
        self._mixture = of_tables(mdp, self._table)
        if not self._is_constant and not len(rule.tables):
            beside = Rule(
                self._table, rule.table_of_step, rule.actions, np.ones(rule.weights.shape)
            )
            self._mixture = of_rule(mdp, beside)

    def add(self, fit: Policy, weight: float, share: float, kept: float = 1.0) -> Policy:
        """Scale the earlier fits by `kept`, add `fit`, and mix in the expert's `share`."""
        add_fit(self._fits, kept, fit.rule.tables, weight, self._expert_table, share, self._table)
        if self._is_constant:
            return self._mixture
        if len(self._rule.tables):
            return StepMixture([self._expert, self.learned()], [share, 1 - share])
        self._mixture.rule.weights[:, 1:] = share * self._rule.weights[:, 1:]
        return self._mixture

    def learned(self) -> Policy:
        """The mixture of the fits alone."""
        return of_tables(self._mdp, sums.proportions(self._mdp, pad(self._fits)))


def smile(
    mdp: MDP,
    expert: Policy,
    learner: Learner,
    *,
    alpha: float = 0.1,
    iterations: int | None = None,
    learning_curve: bool = False,
    episodes: int | None = None,
    rng: Seed = None,
    certify: bool = False,
    progress: bool = False,
    callback: Callback = None,
) -> Run:
    """SMILe: fit on the current mixture's states, and give the fit α of the expert's share.

    Args:
        iterations: N; by default ⌈(2/α) ln T⌉, and at least 1.
        learning_curve: Add `value_without_expert`, J(π̃^n), to the history, whose `value` is J(π^n).
        certify: Give Theorem 4.1, and add each fit's `disadvantage` A_n to the history.

    The other options are `supervised`'s.
    """
    training = Training(mdp, expert, learner, episodes, rng, progress, callback)
    alpha, iterations = _schedule(mdp, alpha, iterations)
    handover, current, survey = _Handover(training), expert, training.survey(expert, certify)
    terms, share = certificates.SmileTerms(mdp, alpha), 1.0
    with training.expecting(iterations, "smile"):
        for done in range(iterations):
            fit = training.fit(training.gather(current, survey))
            row = {"loss": survey.loss(fit.rule)}
            if certify:
                row["disadvantage"] = terms.add(survey, fit.rule, row["loss"])
            weight, share = alpha * share, expert_share(alpha, done + 1)
            current = handover.add(fit, weight, share)
            survey = training.survey(current, certify)
            row["value"] = survey.value
            if learning_curve:
                row["value_without_expert"] = evaluate(mdp, handover.learned())
            training.record(fit, row)
    policy = handover.learned()
    return training.finish(policy, terms.certificate if certify else None)


def searn(
    mdp: MDP,
    expert: Policy,
    learner: Learner,
    *,
    alpha: float = 0.1,
    iterations: int | None = None,
    learning_curve: bool = False,
    episodes: int | None = None,
    rng: Seed = None,
    certify: bool = False,
    progress: bool = False,
    callback: Callback = None,
) -> Run:
    """SEARN: fit on the current mixture's states and action values, and give the fit α of it all.

    The options are `smile`'s, but `certify` gives Theorem 3.1.
    """
    training = Training(mdp, expert, learner, episodes, rng, progress, callback)
    alpha, iterations = _schedule(mdp, alpha, iterations)
    handover, current, survey = _Handover(training), expert, training.survey(expert, keep=True)
    with training.expecting(iterations, "searn"):
        for done in range(iterations):
            fit = training.fit(training.gather(current, survey, losses_from=current))
            row = {"loss": survey.loss(fit.rule)}
            current = handover.add(fit, alpha, expert_share(alpha, done + 1), kept=1 - alpha)
            survey = training.survey(current, keep=True)
            row["value"] = survey.value
            if learning_curve:
                row["value_without_expert"] = evaluate(mdp, handover.learned())
            training.record(fit, row)
    policy = handover.learned()
    return training.finish(policy, certificates.certify_on_own_states if certify else None)
