"""A walk under one rule from the start to the horizon, by the cheapest routes."""

from collections.abc import Iterable, Iterator, Sequence

from fastil.exact import stand_ins
from fastil.exact.chains import Stretch, chains_of
from fastil.exact.frontier import frontier_budget
from fastil.exact.passes import BLOCK_STEPS, block_steps
from fastil.exact.walk import Walk
from fastil.kernels.buffers import NO_ROW, NO_ROWS, Floats, empty, zeros
from fastil.kernels.rule import Rule, steady_steps
from fastil.kernels.streams import UNCACHED_ITEMS
from fastil.model import rules
from fastil.model.mdp import MDP
from fastil.support.lazy import lazy

# Adding up some steps' distributions pays if they have this many state-action pairs in all.
SUMMED_PAIRS = 100_000


class Course(Walk):
    """It can be run once, by any one of its methods."""

    def __init__(self, mdp: MDP, rule: Rule) -> None:
        super().__init__(mdp)
        self._rule = rule

    def _set_out(self, lists_steps: bool) -> None:
        self._lists_steps = lists_steps
        self._budget = frontier_budget(self.mdp, self._rule, lists_steps)

    @lazy
    def _chains(self) -> Sequence[Stretch]:
        """For the steps that the frontier has left."""
        return chains_of(self.mdp, self._rule, True, self._lists_steps, self.step)

    def _take(
        self, steps: int, total: Floats, history: Floats, may_settle: bool, is_blank: bool = False
    ) -> None:
        first, end = self.step, self.step + steps
        if self._budget:
            self._budget = self.visit(self._rule, steps, (total, history, is_blank), self._budget)
        if self.step < end:
            rows = history[self.step - first :]
            self.follow(self._rule, end - self.step, total, rows, self._chains, may_settle)

    def _finish(self, width: int) -> Floats:
        """Gives rows of `width`, or their sum if that is 0."""
        mdp, size = self.mdp, len(self.vector)
        if stand_in := stand_ins.for_the_start(mdp, self._rule):
            course = Course(stand_in.mdp, stand_in.copy(self._rule))
            found = course._finish(min(width, len(course.vector)))
            self.step, self.vector[:] = course.step, stand_in.restored(course.vector, size)
            return stand_in.restored(found, width or size)
        self._set_out(lists_steps=width > 0)
        # The system clears large arrays anyway, and only where they are touched.
        is_blank = self._budget is not None and mdp.horizon * width >= UNCACHED_ITEMS
        history = (zeros if is_blank else empty)(mdp.horizon, width) if width else NO_ROWS
        total = NO_ROW if width else zeros(size)
        self._take(mdp.horizon, total, history, True, is_blank)
        return history if width else total

    def totals(self) -> Floats:
        """Σ_t d_t."""
        return self._finish(0)

    def distributions(self, width: int) -> Floats:
        """Every d_t, in rows of `width`: S, or padded S."""
        return self._finish(width)

    def blocks(self, summed: range = range(0)) -> Iterator[tuple[int, Floats]]:
        """Each block's first step and its distributions, in a buffer that the next one reuses.

        The `summed` steps make a block of one row, their sum.
        """
        horizon, size = self.mdp.horizon, len(self.vector)
        buffer = empty(min(horizon - len(summed), block_steps(size)), size)
        self._set_out(lists_steps=True)
        while (first := self.step) < horizon:
            # Each stretch that settles adds its own error, so at most one may.
            if first in summed:
                rows = zeros(1, size)
                self._take(len(summed), rows[0], NO_ROWS, may_settle=True)
            else:
                rows = buffer[: (summed.start if first < summed.start else horizon) - first]
                self._take(len(rows), NO_ROW, rows, may_settle=len(rows) == horizon)
            yield first, rows

    def blocks_for(self, tallied: Rule) -> Iterable[tuple[int, Floats]]:
        """As `blocks`, for a sum over all steps of what `tallied` does there."""
        horizon, pairs = self.mdp.horizon, self.mdp.n_actions * len(self.vector)
        if rules.is_constant(tallied):
            return [(0, self.totals()[None])]
        if horizon * pairs < SUMMED_PAIRS:
            return self.blocks()
        steady = range(*steady_steps(tallied, horizon))
        pays = len(steady) >= BLOCK_STEPS and len(steady) * pairs >= SUMMED_PAIRS
        return self.blocks(steady if pays else range(0))
