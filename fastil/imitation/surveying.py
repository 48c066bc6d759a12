"""Making each `Survey` in the quickest way: on a stand-in, or in a single kernel call."""

import functools

import numpy as np

from fastil.exact import stand_ins
from fastil.imitation.evidence import Survey, ensure_rows
from fastil.kernels.buffers import MARGIN, NO_ROWS, Flags, Floats, empty, pad, supply, zeros
from fastil.kernels.rule import Rule, table_at
from fastil.kernels.survey import survey_chain
from fastil.model import rules
from fastil.model.mdp import MDP
from fastil.support.lazy import lazy

# Up to here, a pass is over before threads could help.
QUICK_WORK = 1_000_000


class _SurveyByStandIn(Survey):
    """The same answers, from a survey of a stand-in."""

    def __init__(
        self,
        stand_in: stand_ins.StandIn,
        expert: Rule,
        under: Rule,
        chosen: Flags | None,
        keep: bool,
    ) -> None:
        super().__init__(stand_in.original, expert, under, chosen)
        self._stand_in, self._size = stand_in, len(self.mdp.prepared.start)
        expert, under = stand_in.copies(expert, under)
        self._inner = survey_of(stand_in.mdp, expert, under, chosen, keep)

    def _restored(self, rows: Floats) -> Floats:
        # The inner survey still reads its own.
        return self._stand_in.restored(rows, self._size, can_reuse=False)

    @lazy
    def distributions(self) -> Floats:
        ensure_rows(self.mdp, self._size + self._inner.mdp.n_states)
        return self._restored(self._inner.distributions)

    @lazy
    def labels(self) -> Floats:
        return self._restored(self._inner.labels)

    @lazy
    def value(self) -> float:
        return self._inner.value

    def loss(self, fit: Rule) -> float:
        return self._inner.loss(self._stand_in.copy(fit))

    def regrets(self, rule: Rule) -> Floats:
        stand_in = stand_ins.for_the_start(self.mdp, rule)
        if stand_in is None or stand_in.mdp is not self._inner.mdp:
            return super().regrets(rule)
        return self._restored(self._inner.regrets(stand_in.copy(rule)))


def survey_of(
    mdp: MDP, expert: Rule, under: Rule, chosen: Flags | None = None, keep: bool = False
) -> Survey:
    if stand_in := stand_ins.for_the_start(mdp, expert, under):
        return _SurveyByStandIn(stand_in, expert, under, chosen, keep)
    return Survey(mdp, expert, under, chosen, keep)


class Surveyor:
    """Makes the surveys of one run. On a small stationary problem, each is one kernel call."""

    def __init__(self, mdp: MDP, expert: Rule) -> None:
        self._mdp, self._expert = mdp, expert
        self._shape = mdp.prepared.costs.shape[1:]
        prepared, transitions = mdp.prepared, mdp.prepared.dynamics[0].transitions
        self._is_quick = (
            rules.is_constant(expert)
            and not (mdp.dynamics_vary or mdp.payoff_varies or mdp.discount != 1)
            and mdp.horizon * (len(transitions.successors) + prepared.costs.size) <= QUICK_WORK
        )
        if self._is_quick:
            pattern, self._numbers = transitions.forward_by_length
            self._is_renumbered = pattern is not transitions.pattern(forward=True)
            ends = np.empty((3, transitions.size))
            ends[:, self._numbers] = prepared.start, prepared.final, prepared.start
            tables = prepared.costs[0], table_at(expert, 0, *self._shape)
            self._labels = supply(*self._shape)
            self._survey_chain = functools.partial(
                survey_chain,
                tuple(pattern.layout._replace(weights=zeros(len(pattern.layout.weights)))),
                transitions.pairs,
                transitions.probabilities,
                pattern.places,
                self._numbers,
                zeros(2, transitions.size + 2 * MARGIN),
                pad(np.vstack([ends, *tables])),
                mdp.horizon,
            )

    def survey(self, under: Rule, keep: bool = False) -> Survey:
        mdp, (n_actions, size) = self._mdp, self._shape
        if not (self._is_quick and rules.is_constant(under)):
            return survey_of(mdp, self._expert, under, None, keep)
        survey = Survey(mdp, self._expert, under, None, keep)
        labels, rows = next(self._labels), empty(mdp.horizon, size) if keep else NO_ROWS
        cost = self._survey_chain(table_at(under, 0, n_actions, size), labels, rows)
        if keep:
            survey.distributions = rows.take(self._numbers, 1) if self._is_renumbered else rows
        survey.labels, survey.value = labels, mdp.prepared.sign * cost + 0.0
        return survey
