"""What the expert does on the states that some policy visits: known exactly, or from episodes.

Tables are padded, and are means over the chosen steps.
"""

import numpy as np

from fastil.exact import sums
from fastil.exact.courses import Course
from fastil.exact.descent import Descent
from fastil.exact.sampling import answers, sample
from fastil.exact.values import value_of
from fastil.kernels.buffers import Flags, Floats, Integers
from fastil.kernels.fitting import expected_loss
from fastil.kernels.reductions import inner
from fastil.kernels.rule import Rule
from fastil.model import rules
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture
from fastil.model.policy import Policy
from fastil.support.lazy import lazy
from fastil.support.memory import ensure_room


def ensure_rows(mdp: MDP, width: int) -> None:
    what = "Action values and certificates need the distribution of every step"
    advice = "Use a shorter horizon, or SMILe or DAgger without certify."
    ensure_room((mdp.horizon, width), what, advice)


def count_pairs(mdp: MDP, states: Integers, actions: Integers, out_of: int) -> Floats:
    """The table of how often each pair is listed, as a share of `out_of`."""
    n_actions, size = mdp.prepared.costs.shape[1:]
    counts = np.bincount(actions * size + states, minlength=n_actions * size)
    return counts.reshape(n_actions, size) / out_of


class Evidence:
    """Subclasses give the `labels`, and the `distributions` of all steps."""

    labels: Floats
    distributions: Floats
    queries = 0

    def __init__(self, mdp: MDP, chosen: Flags | None) -> None:
        self.mdp, self.chosen = mdp, chosen
        self.n_steps = mdp.horizon if chosen is None else int(chosen.sum())

    @property
    def _shares(self) -> Floats:
        """Each step's weight in a mean."""
        counted = np.ones(self.mdp.horizon) if self.chosen is None else self.chosen
        return counted / self.n_steps

    def regrets(self, rule: Rule) -> Floats:
        return sums.regrets(self.mdp, self.distributions, rule, self._shares)


class Survey(Evidence):
    """From the exact distributions of the rule `under`, in one pass.

    With `keep`, that pass stores the `distributions`, which otherwise take another.
    """

    def __init__(
        self, mdp: MDP, expert: Rule, under: Rule, chosen: Flags | None = None, keep: bool = False
    ) -> None:
        super().__init__(mdp, chosen)
        self.expert, self.under, self._keep = expert, under, keep

    def _start_course(self) -> Course:
        self._course = Course(self.mdp, self.under)
        return self._course

    @lazy
    def distributions(self) -> Floats:
        size = len(self.mdp.prepared.start)
        ensure_rows(self.mdp, size)
        return self._start_course().distributions(size)

    def _blocks(self) -> sums.Blocks:
        return [(0, self.distributions)] if self._keep else self._start_course().blocks()

    @lazy
    def labels(self) -> Floats:
        if self.chosen is not None or self._keep:
            return sums.tally(self.mdp, self._blocks(), self.expert, self._shares)
        labels = self._start_course().tally(self.expert)
        labels /= self.n_steps
        return labels

    @lazy
    def value(self) -> float:
        """J of the visiting rule: from the same pass, if the labels tell what it does."""
        mdp, under, prepared = self.mdp, self.under, self.mdp.prepared
        shares_actions = under.actions is self.expert.actions and rules.is_chosen(self.expert)
        is_told = len(under.weights) == 1 and (shares_actions or not len(under.actions))
        if not is_told or self.chosen is not None or mdp.discount != 1 or mdp.payoff_varies:
            return value_of(mdp, under)
        labels, (table_share, *expert_share) = self.labels, under.weights[0].tolist()
        cost: float = sum(expert_share) * inner(labels.ravel(), prepared.costs.ravel())
        if table_share:
            costs = np.einsum("as,as->s", under.tables[under.table_of_step[0]], prepared.costs[0])
            cost += table_share * inner(labels.sum(axis=0), costs)
        return (
            prepared.sign * (mdp.horizon * cost + inner(self._course.vector, prepared.final)) + 0.0
        )

    def loss(self, fit: Rule) -> float:
        """ε of a stationary rule with a table, over all steps."""
        if rules.is_chosen(self.expert):
            return expected_loss(self.labels, fit.tables)
        if rules.is_constant(self.expert):
            weights = self.labels.sum(axis=0, keepdims=True)
            return float(sums.block_errors(self.mdp, 0, weights, fit, self.expert)[0])
        return float(sums.errors(self.mdp, self._blocks(), fit, self.expert).mean())

    def disadvantage(self, fit: Rule) -> float:
        """What a step of a stationary table costs beyond one of the expert, in the mean."""
        given = self.under, fit.tables[0], self.expert
        return sums.disadvantage(Descent(self.mdp), self.distributions, *given) / self.mdp.horizon


class Poll(Evidence):
    """From the expert's sampled answers, at the listed steps and states of some episodes."""

    def __init__(
        self,
        mdp: MDP,
        episodes: int,
        rows: tuple[Integers, Integers, Integers],
        chosen: Flags | None,
    ) -> None:
        super().__init__(mdp, chosen)
        self.episodes, self.rows, self.queries = episodes, rows, len(rows[0])
        self.labels = count_pairs(mdp, rows[1], rows[2], episodes * self.n_steps)

    @lazy
    def distributions(self) -> Floats:
        shape = self.mdp.horizon, len(self.mdp.prepared.start)
        ensure_rows(self.mdp, 2 * shape[1])
        counts = np.bincount(self.rows[0] * shape[1] + self.rows[1], minlength=shape[0] * shape[1])
        return counts.reshape(shape) / self.episodes


def poll(
    mdp: MDP,
    expert: Policy,
    under: Policy | EpisodeMixture,
    episodes: int,
    rng: np.random.Generator,
    chosen: Flags | None = None,
) -> Poll:
    """Run `under`, and ask the expert at each chosen step. Its own actions count as answers."""
    shown = sample(mdp, under, episodes, rng)
    asked = slice(None) if chosen is None else chosen[shown.step]
    steps, states, actions = shown.step[asked], shown.state[asked], shown.action[asked]
    if under is not expert:
        actions = answers(mdp, expert.rule_for(mdp), steps, states, rng)
    return Poll(mdp, episodes, (steps, states, actions), chosen)
