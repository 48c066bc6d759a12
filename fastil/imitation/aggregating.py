"""Algorithms that fit on all the examples so far, and keep the best fit: DAgger and AggreVaTe."""

from fastil.exact.sampling import Seed
from fastil.imitation import certificates
from fastil.imitation.examples import Examples
from fastil.imitation.learners import Learner
from fastil.imitation.training import Callback, Run, Training
from fastil.kernels.rule import TIE
from fastil.model import inputs
from fastil.model.mdp import MDP
from fastil.model.mixtures import StepMixture
from fastil.model.policy import Policy


def _aggregate(
    training: Training, iterations: int, decay: float, sees_costs: bool, certify: bool
) -> Run:
    mdp, expert = training.mdp, training.expert
    iterations, decay = inputs.as_count(iterations, "iterations"), inputs.as_number(decay, "decay")
    current, survey = expert, training.survey(expert, sees_costs)
    best, best_score = expert, 0.0
    pooled: Examples | None = None
    with training.expecting(iterations, "aggrevate" if sees_costs else "dagger"):
        for number in range(1, iterations + 1):
            new = training.gather(current, survey, expert if sees_costs else None)
            shares = (number - 1) / number, 1 / number
            pooled = new if pooled is None else Examples.trusted_pool((pooled, new), shares)
            current = fit = training.fit(pooled)
            survey = training.survey(fit, sees_costs)
            loss, value = survey.loss(fit.rule), survey.value
            score = mdp.prepared.sign * value if sees_costs else loss
            if number == 1 or score < best_score - TIE * abs(best_score):
                best, best_score = fit, score
            training.record(fit, {"loss": loss, "value": value})
            if share := decay**number:
                current = StepMixture([expert, fit], [share, 1 - share])
                survey = training.survey(current, sees_costs)
    return training.finish(best, certificates.certify_on_own_states if certify else None)


def dagger(
    mdp: MDP,
    expert: Policy,
    learner: Learner,
    *,
    iterations: int = 10,
    decay: float = 0.0,
    episodes: int | None = None,
    rng: Seed = None,
    certify: bool = False,
    progress: bool = False,
    callback: Callback = None,
) -> Run:
    """DAgger: run the last fit, add the expert's answers on its states, and fit on them all.

    Iteration n runs the expert with chance `decay**(n-1)` at each step, so the first runs only the
    expert. The result is the fit with the lowest loss on its own states, the earliest on a tie.
    The other options are `supervised`'s; `certify` gives Theorem 3.1.
    """
    training = Training(mdp, expert, learner, episodes, rng, progress, callback)
    return _aggregate(training, iterations, decay, False, certify)


def aggrevate(
    mdp: MDP,
    expert: Policy,
    learner: Learner,
    *,
    iterations: int = 10,
    decay: float = 0.0,
    episodes: int | None = None,
    rng: Seed = None,
    certify: bool = False,
    progress: bool = False,
    callback: Callback = None,
) -> Run:
    """AggreVaTe: `dagger` with the expert's action values as losses. It keeps the best value."""
    training = Training(mdp, expert, learner, episodes, rng, progress, callback)
    return _aggregate(training, iterations, decay, True, certify)
