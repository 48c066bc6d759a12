"""A walk under one rule from the start to the horizon, by the cheapest routes."""

from collections.abc import Iterator, Sequence

from fastil.exact import stand_ins, sums
from fastil.exact.chains import Stretch, chains_of, jumps_of, picks_of
from fastil.exact.frontier import frontier_budget
from fastil.exact.passes import block_steps
from fastil.exact.settling import FIRST_LOOK
from fastil.exact.walk import Walk
from fastil.kernels.buffers import NO_BYTES, NO_ROW, NO_ROWS, Floats, empty, zeros
from fastil.kernels.frontier import Budget, Notes, visit
from fastil.kernels.jumps import jump_on
from fastil.kernels.pages import paged
from fastil.kernels.patching import share_changed
from fastil.kernels.picking import picking_work
from fastil.kernels.recording import UNCACHED_ITEMS
from fastil.kernels.rule import Rule, steady_steps, varies_by_bytes
from fastil.model import rules
from fastil.model.mdp import MDP

# Splitting a total pays from this many state-action pairs over all steps, while less than this
# share of the states change their action at a step.
SPLIT_PAIRS = 100_000
SPLIT_SHARE = 0.15


class Course(Walk):
    """It can be run once, by any one of its methods."""

    def __init__(self, mdp: MDP, rule: Rule) -> None:
        super().__init__(mdp)
        self._rule, self._lists_steps = rule, True
        self._budget: Budget | None = None
        self._chains: Sequence[Stretch] | None = None

    def _set_out(self, lists_steps: bool) -> None:
        self._lists_steps = lists_steps
        self._budget = frontier_budget(self.mdp, self._rule, lists_steps)

    def _visit(self, steps: int, notes: Notes, budget: Budget) -> None:
        transitions, ahead = self.mdp.prepared.dynamics[0].transitions, self.step + steps
        picks, work = picks_of(self.mdp, transitions, self._rule), picking_work(transitions)
        taken, self._budget = visit(
            picks, self._vectors, self._parity, range(self.step, ahead), notes, work, budget
        )
        self.step, self._parity = self.step + taken, (self._parity + taken) & 1

    def _take(
        self, steps: int, total: Floats, history: Floats, may_settle: bool, is_blank: bool = False
    ) -> None:
        first, end = self.step, self.step + steps
        if self._budget:
            self._visit(steps, (total, self._splitting[first:], history, is_blank), self._budget)
        if self.step < end:
            if self._chains is None:
                self._chains = chains_of(self.mdp, self._rule, True, self._lists_steps, self.step)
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
        if width and (picks := jumps_of(mdp, self._rule, forward=True)):
            history, self.step = empty(mdp.horizon, width), mdp.horizon
            history[0] = self.vector[:width]
            jump_on(picks, history, self.vector[: mdp.n_states])
            return history
        self._set_out(lists_steps=width > 0)
        # The system clears large arrays anyway, and only where they are touched.
        is_blank = self._budget is not None and mdp.horizon * width >= UNCACHED_ITEMS
        if width:
            shape = mdp.horizon, width
            total, history = NO_ROW, zeros(*shape) if is_blank else paged(empty(*shape))
        else:
            total, history = zeros(size), NO_ROWS
        self._take(mdp.horizon, total, history, True, is_blank)
        return history if width else total

    def totals(self) -> Floats:
        """Σ_t d_t."""
        return self._finish(0)

    def distributions(self, width: int) -> Floats:
        """Every d_t, in rows of `width`: S, or padded S."""
        return self._finish(width)

    def blocks(self) -> Iterator[tuple[int, Floats]]:
        """Each block's first step and its distributions, in a buffer that the next one reuses."""
        horizon, size = self.mdp.horizon, len(self.vector)
        buffer = empty(min(horizon, block_steps(size)), size)
        self._set_out(lists_steps=True)
        for first in range(0, horizon, len(buffer)):
            rows = buffer[: horizon - first]
            # Each stretch that settles adds its own error, so at most one may.
            self._take(len(rows), NO_ROW, rows, may_settle=len(rows) == horizon)
            yield first, rows

    def _split_totals(self, tallied: Rule) -> Floats:
        horizon, actions = self.mdp.horizon, tallied.actions[0]
        totals = zeros(1 + self.mdp.n_actions, len(self.vector))
        begin, end = steady_steps(tallied, horizon)
        self._set_out(lists_steps=True)
        # Only steps with nothing to split can be skipped.
        rest = [(begin, False), (end - 1, True)] if end - begin > FIRST_LOOK else []
        for last, is_steady in *rest, (horizon, False):
            if last > self.step:
                self._splitting = NO_BYTES if is_steady else actions
                self._take(last - self.step, totals.ravel(), NO_ROWS, may_settle=is_steady)
        sums.add_actions(horizon - 1, totals[:1], NO_ROW, tallied, totals[None, 1:], is_new=False)
        return totals[1:]

    def tally(self, tallied: Rule) -> Floats:
        """A new table, Σ_t d_t(s) π_t(a|s), where π is the `tallied` rule."""
        if rules.is_constant(tallied):
            return sums.tally(self.mdp, [(0, self.totals()[None])], tallied)
        can_split = rules.is_chosen(tallied) and varies_by_bytes(tallied, len(self.vector))
        is_large = self.mdp.horizon * self.mdp.prepared.costs[0].size >= SPLIT_PAIRS
        if can_split and is_large and share_changed(tallied) < SPLIT_SHARE:
            return self._split_totals(tallied)
        return sums.tally(self.mdp, self.blocks(), tallied)
