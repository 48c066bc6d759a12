"""Making each `Survey` in the quickest way: on a stand-in, or in a single kernel call."""

import functools

import numpy as np

from fastil.exact import brief, stand_ins
from fastil.imitation.evidence import Survey, ensure_rows
from fastil.kernels.buffers import MARGIN, NO_ROWS, Flags, Floats, empty, pad, supply, zeros
from fastil.kernels.layout import Layout
from fastil.kernels.rule import Rule, table_at
from fastil.kernels.stacks import Stack
from fastil.kernels.survey import survey_chain, survey_change
from fastil.model import rules
from fastil.model.mdp import MDP
from fastil.support.lazy import lazy

# Up to here, a pass is over before threads could help.
QUICK_WORK = 1_000_000
# Up to here, following every action takes less time than finding and making a chain.
BRIEF_WORK = 300_000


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


class _QuickSurveys:
    """The arrays with which a small stationary problem is surveyed in single kernel calls."""

    def __init__(self, mdp: MDP, expert: Rule) -> None:
        prepared, transitions = mdp.prepared, mdp.prepared.dynamics[0].transitions
        self.shape = prepared.costs.shape[1:]
        pattern, self.numbers = transitions.forward_by_length
        self.is_renumbered = pattern is not transitions.pattern(forward=True)
        self.expert, self.labels = table_at(expert, 0, *self.shape), supply(*self.shape)
        ends = np.empty((3, transitions.size))
        ends[:, self.numbers] = prepared.start, prepared.final, prepared.start
        model = pad(np.vstack([ends, prepared.costs[0], self.expert]))
        layout = pattern.layout._replace(weights=zeros(len(pattern.layout.weights)))
        chain = layout, transitions.pairs, transitions.probabilities, pattern.places, self.numbers
        vectors = zeros(2, transitions.size + 2 * MARGIN)
        self.survey = functools.partial(survey_chain, *chain, vectors, model, mdp.horizon)
        self.change = functools.partial(survey_change, *chain, model, zeros(len(layout.weights)))


class _QuickSurvey(Survey):
    def __init__(
        self, quick: _QuickSurveys, mdp: MDP, expert: Rule, under: Rule, keep: bool
    ) -> None:
        super().__init__(mdp, expert, under, None, keep)
        self._quick, self._table = quick, table_at(under, 0, *quick.shape)
        self._rows = empty(mdp.horizon, quick.shape[1]) if keep else NO_ROWS
        self.labels = next(quick.labels)
        self.value = mdp.prepared.sign * quick.survey(self._table, self.labels, self._rows) + 0.0

    @lazy
    def distributions(self) -> Floats:
        if not self._keep:
            return super().distributions
        return self._rows.take(self._quick.numbers, 1) if self._quick.is_renumbered else self._rows

    def disadvantage(self, fit: Rule) -> float:
        if not self._keep:
            return super().disadvantage(fit)
        change = fit.tables[0] - self._quick.expert
        return self._quick.change(self._table, change, self._rows) / self.mdp.horizon


class Surveyor:
    """Makes the surveys of one run. On a small problem, each is one kernel call."""

    def __init__(self, mdp: MDP, expert: Rule) -> None:
        self._mdp, self._expert = mdp, expert
        work = mdp.horizon * mdp.prepared.items
        is_steady = not (mdp.dynamics_vary or mdp.payoff_varies or mdp.discount != 1)
        is_quick = is_steady and rules.is_constant(expert) and work <= QUICK_WORK
        self._quick = _QuickSurveys(mdp, expert) if is_quick else None
        self._is_brief = work <= BRIEF_WORK

    @lazy
    def _flows(self) -> Layout | Stack | None:
        return brief.flows_of(self._mdp) if self._is_brief else None

    def survey(self, under: Rule, keep: bool = False) -> Survey:
        mdp, expert = self._mdp, self._expert
        if self._quick and rules.is_constant(under):
            return _QuickSurvey(self._quick, mdp, expert, under, keep)
        if not self._flows:
            return survey_of(mdp, expert, under, None, keep)
        survey = Survey(mdp, expert, under, None, keep)
        width = len(mdp.prepared.start) if keep else 0
        found = brief.forth(self._flows, mdp, under, expert, width)
        survey.labels, survey.value = found.counts / mdp.horizon, found.value
        if keep:
            survey.distributions = found.distributions
        return survey
