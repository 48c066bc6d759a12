"""What every algorithm shares: gathering examples, keeping the history, and reporting progress."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastil.exact import sums
from fastil.exact.sampling import Seed
from fastil.imitation.certificates import Certificate
from fastil.imitation.evidence import Evidence, Survey, poll
from fastil.imitation.examples import Examples, examples_from
from fastil.imitation.learners import Learner, expect_learner, fit_policy
from fastil.imitation.score import Score
from fastil.imitation.surveying import Surveyor
from fastil.kernels.buffers import NO_ROW, Floats, supply
from fastil.model import inputs
from fastil.model.mdp import MDP
from fastil.model.policy import Policy, rule_of
from fastil.support.extras import require
from fastil.support.lazy import lazy


class Fit(NamedTuple):
    """One fit: its `number` from 1, the learner's stationary `policy`, and its `row` of history."""

    number: int
    policy: Policy
    row: dict[str, float]


Callback = Callable[[Fit], object] | None


@dataclass(frozen=True, eq=False)
class Run:
    """The outcome of training.

    Attributes:
        policy: What was learned. It never consults the expert.
        gap: How much worse `value` is than `expert_value`; negative if better.
        queries: The number of sampled answers of the expert; 0 when training was exact.
        history: Equal-length arrays, with one row for each fit.
    """

    policy: Policy
    value: float
    expert_value: float
    gap: float
    queries: int
    history: dict[str, NDArray[Any]]
    certificate: Certificate | None = None

    def to_pandas(self) -> Any:
        """The history as a pandas DataFrame, indexed by the fit's number."""
        pandas = require("pandas", "sweep")
        return pandas.DataFrame(
            self.history, pandas.RangeIndex(1, len(self.history["loss"]) + 1, name="fit")
        )

    def __repr__(self) -> str:
        return (
            f"Run(value={self.value:.10g}, expert_value={self.expert_value:.10g}, "
            f"gap={self.gap:.10g}, fits={len(self.history['loss'])}, queries={self.queries})"
        )


class Training:
    """One run in progress. Inside `with`, it shows the progress bar that `expecting` starts."""

    def __init__(
        self,
        mdp: MDP,
        expert: Policy,
        learner: Learner,
        episodes: int | None,
        rng: Seed,
        progress: bool,
        callback: Callback,
    ) -> None:
        self.expert_rule = rule_of(mdp, expert, "expert")
        expect_learner(learner)
        if callback is not None and not callable(callback):
            raise TypeError(f"callback: expected a function, got {type(callback).__name__}.")
        self.mdp, self.expert, self.learner = mdp, expert, learner
        self.episodes = 0 if episodes is None else inputs.as_count(episodes, "episodes")
        self.rng = inputs.as_generator(rng)
        self.queries = 0
        self._tables = supply(1, *mdp.prepared.costs.shape[1:])
        self._progress, self._callback = progress, callback
        self._bar: Any = None
        self._cells: list[float] = []  # The history, row after row.
        self._columns: tuple[str, ...] = ()

    def expecting(self, fits: int, name: str) -> Self:
        if self._progress:
            from tqdm import tqdm

            self._bar = tqdm(total=fits, desc=name, unit="fit", leave=False)
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @lazy
    def _surveyor(self) -> Surveyor:
        return Surveyor(self.mdp, self.expert_rule)

    def survey(self, under: Policy, keep: bool = False) -> Survey:
        return self._surveyor.survey(under.rule_for(self.mdp), keep)

    def gather(self, under: Policy, survey: Survey, losses_from: Policy | None = None) -> Examples:
        """Examples on the states of `under`: exact, from its `survey`, or sampled."""
        evidence: Evidence = survey
        if self.episodes:
            evidence = poll(self.mdp, self.expert, under, self.episodes, self.rng)
            self.queries += evidence.queries
        return examples_from(evidence, losses_from)

    def gather_step(self, step: int, distribution: Floats) -> Examples:
        """Examples on one step's states."""
        tables = next(self._tables)
        sums.add_actions(step, distribution[None], NO_ROW, self.expert_rule, tables, is_new=True)
        labels = tables[0]
        if self.episodes:
            # Fresh episodes, seen at this step alone, are independent draws from the exact labels.
            possible = np.flatnonzero(labels)
            chances = np.append(labels.flat[possible], max(0.0, 1 - labels.sum()))
            counts = self.rng.multinomial(self.episodes, chances / chances.sum())[:-1]
            labels.flat[possible] = counts / self.episodes
            self.queries += int(counts.sum())
        return Examples.trusted(labels, self.mdp.prepared.allowed)

    def fit(self, examples: Examples, tables: Floats | None = None) -> Policy:
        return fit_policy(self.learner, examples, next(self._tables) if tables is None else tables)

    def record(self, fit: Policy, row: dict[str, float]) -> None:
        row["queries"] = self.queries
        self._columns = self._columns or tuple(row)
        self._cells += row.values()
        if self._bar is not None:
            self._bar.update()
        if self._callback is not None:
            self._callback(Fit(len(self._cells) // len(row), fit, row))

    def finish(self, policy: Policy, certify: Callable[[Score], Certificate] | None) -> Run:
        score = Score(self.mdp, policy, self.expert)
        certificate = certify(score) if certify else None
        width = len(self._columns)
        history = {name: np.array(self._cells[at::width]) for at, name in enumerate(self._columns)}
        return Run(
            policy, score.value, score.expert_value, score.gap, self.queries, history, certificate
        )
