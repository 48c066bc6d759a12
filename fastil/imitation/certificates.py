"""The bounds of Ross and Bagnell (2010), computed exactly beside the gap that they bound."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastil.exact import stand_ins, sums
from fastil.exact.courses import Course
from fastil.exact.descent import Descent
from fastil.exact.passes import BLOCK_ITEMS
from fastil.imitation.evidence import Survey
from fastil.imitation.score import Score
from fastil.kernels.buffers import NO_ROWS, Floats
from fastil.kernels.rule import Rule
from fastil.kernels.uses import Masses
from fastil.model.mdp import MDP
from fastil.model.policy import Policy, rule_of
from fastil.support.memory import ensure_room
from fastil.support.tables import Table


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Table):
    """An exact gap, and a theorem's bound on it.

    Attributes:
        terms: The bound's parts by name; they sum to `bound`.
        cost_range: R, the widest range of what one step can add to J.
        trivial_bound: R·T, which holds for any policy.
        loss: ε, the mean error by step that the theorem uses.
        loss_per_live_step: The same errors, over the expected steps before the episode ends.
        rounding: How far rounding alone could put the gap above a tight bound.
    """

    theorem: str
    gap: float
    terms: dict[str, float]
    cost_range: float
    trivial_bound: float
    loss: float
    loss_per_live_step: float
    rounding: float

    @property
    def bound(self) -> float:
        return math.fsum(self.terms.values())

    @property
    def holds(self) -> bool:
        return self.gap <= self.bound + self.rounding

    @property
    def weaker_than_trivial(self) -> bool:
        return self.bound > self.trivial_bound + self.rounding

    def rows(self) -> list[dict[str, Any]]:
        listed = {"gap": self.gap, **self.terms, "bound": self.bound}
        listed |= {"loss": self.loss, "loss_per_live_step": self.loss_per_live_step}
        return [{"quantity": name, "value": value} for name, value in listed.items()]

    def _caption(self) -> str:
        verdict = f"{self.theorem} {'holds' if self.holds else 'does not hold'}."
        if self.weaker_than_trivial:
            verdict += f" Its bound is weaker than the trivial R·T = {self.trivial_bound:.10g}."
        return verdict

    def __repr__(self) -> str:
        numbers = f"gap={self.gap:.10g}, bound={self.bound:.10g}"
        return f"Certificate({self.theorem}: {numbers}, holds={self.holds})"


def cost_range(mdp: MDP) -> float:
    """R: the widest range, among the steps, of what one step adds to J."""
    prepared, plain = mdp.prepared, Masses(NO_ROWS, np.ones(1))
    can_stop = any(mdp.stop_at(step).any() for step in range(len(prepared.dynamics)))
    last = sums.listed_values(Descent(mdp), Policy.uniform(mdp).rule, 1, plain, 0.0)

    def widest(tables: Floats, first: int) -> float:
        """Among the `(K, S, A)` tables of the steps from `first` on."""
        costs = tables.reshape(-1, mdp.allowed.size).compress(mdp.allowed.ravel(), axis=1)
        lows = costs.min(axis=1, initial=0.0 if can_stop else np.inf)
        highs = costs.max(axis=1, initial=0.0 if can_stop else -np.inf)
        worths = mdp.discount ** np.arange(first, first + len(tables), dtype=np.float64)
        return float((worths * (highs - lows)).max())

    # With unchanging costs, no step before the last has a wider range than the first.
    earlier = prepared.costs[: mdp.horizon - 1, :, : mdp.n_states].swapaxes(1, 2)
    length = max(1, BLOCK_ITEMS // mdp.allowed.size)
    blocks = (
        widest(earlier[step : step + length], step) for step in range(0, len(earlier), length)
    )
    return max(widest(last, mdp.horizon - 1), max(blocks, default=0.0))


def _certificate(
    score: Score, theorem: str, widest: float, terms: dict[str, float], loss: float, live: float
) -> Certificate:
    """`widest` is R, and `live` is the share of steps still running."""
    prepared, horizon = score.mdp.prepared, score.mdp.horizon
    largest_total = float(np.abs(prepared.costs).max() * horizon + np.abs(prepared.final).max())
    # The two values may come by different routes, each with an error that grows with the horizon.
    relative = max(1e-12, 1.1e-16 * horizon)
    rounding = 1e-15 * largest_total + relative * (abs(score.value) + abs(score.expert_value))
    return Certificate(
        theorem, score.gap, terms, widest, widest * horizon, loss, loss / live, rounding
    )


def _errors_under(mdp: MDP, under: Rule, rule: Rule, expert: Rule) -> tuple[Floats, float]:
    """ε_t, and the share of steps that are still running."""
    ensure_room((3, mdp.horizon), "A certificate", "evaluate gives the gap in next to no memory.")
    if stand_in := stand_ins.for_the_start(mdp, under, rule, expert):
        return _errors_under(stand_in.mdp, *stand_in.copies(under, rule, expert))
    errors, live = np.empty(mdp.horizon), 0.0
    for first, rows in Course(mdp, under).blocks():
        errors[first : first + len(rows)] = sums.block_errors(mdp, first, rows, rule, expert)
        live += float(rows.sum())
    return errors, live / mdp.horizon


def certify_supervised(score: Score) -> Certificate:
    """Theorem 2.1: gap ≤ R Σ_t min(1, ε_0 + … + ε_t), with ε_t under the expert."""
    mdp = score.mdp
    rule, reference = score.policy.rule_for(mdp), score.expert.rule_for(mdp)
    errors, live = _errors_under(mdp, reference, rule, reference)
    widest = cost_range(mdp)
    terms = {"compounded_errors": widest * float(np.minimum(1, errors.cumsum()).sum())}
    return _certificate(score, "Theorem 2.1", widest, terms, float(errors.mean()), live)


def certify_on_own_states(score: Score) -> Certificate:
    mdp = score.mdp
    rule, reference = rule_of(mdp, score.policy), rule_of(mdp, score.expert, "expert")
    errors, live = _errors_under(mdp, rule, rule, reference)
    worst = sums.worst_mistakes(mdp, reference)
    terms = {"weighted_errors": float((worst * errors).sum())}
    return _certificate(score, "Theorem 3.1", cost_range(mdp), terms, float(errors.mean()), live)


def certify(mdp: MDP, policy: Policy, expert: Policy) -> Certificate:
    """Theorem 3.1 for a policy from anywhere: gap ≤ Σ_t u_t ε_t.

    ε_t is the policy's error on its own states, and u_t the most that one mistake can cost.
    """
    return certify_on_own_states(Score(mdp, policy, expert))


def expert_share(alpha: float, iterations: int) -> float:
    """p_n = (1 − α)^n, without first rounding 1 − α."""
    return math.exp(iterations * math.log1p(-alpha)) if alpha < 1 else float(iterations == 0)


class SmileTerms:
    """Theorem 4.1's sums over the iterations, each weighted by its fit's share α p_{n−1}."""

    def __init__(self, mdp: MDP, alpha: float) -> None:
        self._mdp, self._alpha, self._count = mdp, alpha, 0
        self._share = self._loss = self._live = self._disadvantage = 0.0

    def add(self, survey: Survey, fit: Rule, loss: float) -> float:
        """Count one more fit, and give A_n: what a step of it costs beyond one of the expert."""
        worse = survey.disadvantage(fit)
        share = self._alpha * expert_share(self._alpha, self._count)
        self._count += 1
        self._share += share
        self._loss += share * loss
        self._live += share * float(survey.labels.sum())
        self._disadvantage += share * worse
        return worse

    def certificate(self, score: Score) -> Certificate:
        mdp, alpha, count = self._mdp, self._alpha, self._count
        steps, widest, loss = mdp.horizon, cost_range(mdp), self._loss / self._share
        factor = expert_share(alpha, steps - 2) * (1 + (steps - 2) * alpha) if steps > 1 else 1.0
        terms = {
            "first_order": factor * steps * self._disadvantage,
            "second_order": widest * 2 * alpha * steps**2 * (steps - 1) * loss,
            "tail": widest * count * alpha**3 * steps * math.comb(steps, 3),
            "expert_removal": widest * expert_share(alpha, count) * steps**2,
        }
        return _certificate(score, "Theorem 4.1", widest, terms, loss, self._live / self._share)
