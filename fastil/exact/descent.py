"""The backward pass: Q_t = c_t + γ P V_{t+1}, V_t(s) = Σ_a π_t(a|s) Q_t(s,a), V_T = final."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastil.exact.chains import Chain, Leap, chains_of, legs, picks_of
from fastil.exact.dense import dense_steps, panels_pay, qualities_of
from fastil.exact.passes import BLOCK_ITEMS, Pass, block_steps
from fastil.exact.settling import Drift, Watch, discounted_count, drift_of
from fastil.kernels.backups import policy_backup, quality_backup
from fastil.kernels.buffers import NO_BYTES, NO_ROW, NO_ROWS, WIDTH, Floats, Integers, empty
from fastil.kernels.collapsing import mean_costs
from fastil.kernels.dense import Dense, dense_backup
from fastil.kernels.doubling import leap
from fastil.kernels.forms import Form, backup_work
from fastil.kernels.layout import blank_layout
from fastil.kernels.picking import picked_backup
from fastil.kernels.reductions import inner
from fastil.kernels.rule import Rule, mixing_work
from fastil.kernels.uses import Use
from fastil.model import rules
from fastil.model.mdp import MDP

# With more actions than this, looking up the chosen ones' costs is quicker than weighing them all.
WEIGHED_ACTIONS = 12


def _costs_under(rule: Rule, step: int, costs: Floats) -> Floats:
    """As `mean_costs`."""
    tables, n_actions, size = costs.shape
    if n_actions <= WEIGHED_ACTIONS or not rules.is_chosen(rule):
        return mean_costs(rule, step, costs)
    actions = rules.actions_of(rules.at_step(rule, step, n_actions, size), size)[0, 0]
    pairs: Integers = np.intp(size) * actions + np.arange(size)
    return costs.reshape(tables, -1).take(pairs, axis=1).ravel()


class Descent(Pass):
    """Moves values backward, from the final ones unless others are given.

    A `history` has a row for each step taken, and gets V_{t+1} for step t in the user's units.
    """

    _is_forward = False

    def __init__(self, mdp: MDP, values: Floats | None = None, step: int | None = None) -> None:
        final = mdp.prepared.final if values is None else values
        super().__init__(mdp, final, mdp.horizon if step is None else step)

    def back_up(
        self,
        kernel: Callable[[type], Callable[..., None]],
        costs: Floats,
        steps: int,
        history: Floats,
        *extras: Any,
        instead: Form | None = None,
        extra_work: int = 0,
    ) -> None:
        """Run a backup kernel with its own `extras`, on the model's layout or on one `instead`."""
        last, self.step = self.step, self.step - steps
        for transitions, begin, end in reversed(self.mdp.prepared.sweeps(self.step, last)):
            rows = history[begin - self.step : end - self.step]
            arguments = costs, self.mdp.discount, end - 1, rows, self.mdp.prepared.sign, *extras
            layout = instead or transitions.backups
            self._sweep(
                kernel(type(layout)), layout, begin, end - begin, *arguments, extra_work=extra_work
            )

    def _take_rows(self, dense: Dense, offset: Floats, steps: int, history: Floats) -> None:
        last, self.step = self.step, self.step - steps
        arguments = offset, self.mdp.discount, last - 1, history, self.mdp.prepared.sign
        self._sweep(dense_backup, dense, self.step, steps, *arguments)

    def follow(self, rule: Rule, steps: int, history: Floats = NO_ROWS) -> None:
        prepared = self.mdp.prepared
        if dense := dense_steps(self.mdp, rule):
            self._take_rows(dense, NO_ROW, steps, history)
            return
        first = self.step - steps
        if pieces := self._pieces(rule, first, self.step):
            for piece, begin, end in reversed(pieces):
                self.follow(piece, end - begin, history[begin - first : end - first])
            return
        if not self._should_pick(prepared.dynamics_at(self.step - 1).transitions, rule):
            mixing = mixing_work(rule, prepared.costs[0].size)
            self.back_up(policy_backup, prepared.costs, steps, history, rule, extra_work=mixing)
            return
        last, self.step = self.step, first
        for (transitions, _), begin, end in reversed(prepared.stretches(first, last)):
            rows = history[begin - first : end - first]
            arguments = self.mdp.discount, end - 1, rows, prepared.sign
            picks = picks_of(self.mdp, transitions, rule)
            self._sweep(picked_backup, picks, begin, end - begin, *arguments)

    def examine(self, rule: Rule, use: Use, steps: int | None = None) -> None:
        """Follow a rule, to the start by default, and put its Q to a `use`.

        Q is discounted from its own step on, and is finite but meaningless where forbidden.
        """
        mdp, costs, steps, layout = self.mdp, self.mdp.prepared.costs, steps or self.step, None
        if steps == self.step and (dense := dense_steps(mdp, rule)) and panels_pay(dense, steps):
            values = empty(steps, len(self.vector))
            Descent(mdp, self.vector, steps).follow_to_start(rule, values)
            # With Q for costs, nothing is left to add.
            costs = qualities_of(dense, values, mdp.prepared.sign * mdp.discount)
            layout = blank_layout(costs[0].size // WIDTH)
        self.back_up(
            lambda form: quality_backup(form, type(use)),
            *(costs, steps, NO_ROWS, rule, use),
            instead=layout,
            extra_work=mixing_work(rule, costs[0].size),
        )

    def drift(self, left: int, cap: float) -> Drift:
        """What the last step says of `left` more like it."""
        return drift_of(self.mdp, *self._latest(), left, cap)

    def settle(
        self, take: Callable[[int], None], steps: int, work: int, taken: int = 0, cap: float = 1.0
    ) -> tuple[int, float]:
        """Take up to `steps` steps, like the last `taken`. Gives those left, and their rate.

        `cap` limits the tolerance.
        """
        watch, rate = Watch(self.mdp, take, steps, work), 0.0

        def excess() -> float:
            nonlocal rate
            rate, excess, *_ = self.drift(watch.left, cap)
            return float(excess)

        watch.run(excess, self.mdp.discount, taken)
        return watch.left, rate

    def coast(self, steps: int, rate: float, history: Floats) -> None:
        """Skip `steps` steps that have settled. `history` has a row for each step of the model."""
        discount, sign = self.mdp.discount, self.mdp.prepared.sign
        last, self.step = self.step, self.step - steps
        for first in range(self.step, last if len(history) else 0, BLOCK_ITEMS):
            rows = history[first : min(last, first + BLOCK_ITEMS)]
            counts = discounted_count(discount, last - 1.0 - first - np.arange(len(rows)))
            self._repeat(rows, sign, sign * rate * counts + 0.0)
        self.vector[: self.mdp.n_states] += rate * discounted_count(discount, steps)

    def _descend(self, chain: Chain, offset: Floats, history: Floats, steps: int) -> None:
        rows = history[self.step - steps : self.step]
        if isinstance(chain.layout, Dense):
            self._take_rows(chain.layout, offset, steps, rows)
            return
        last, self.step = self.step, self.step - steps
        outputs = NO_ROW, NO_BYTES, rows, True, self.mdp.prepared.sign
        self._along(chain, last - 1, steps, offset, self.mdp.discount, *outputs)

    def follow_to_start(self, rule: Rule, history: Floats = NO_ROWS) -> None:
        mdp, costs = self.mdp, self.mdp.prepared.costs
        chains = chains_of(mdp, rule, forward=False, lists_steps=len(history) > 0)
        varies, offset = mdp.payoff_varies, NO_ROW
        if chains and isinstance(chains[0], Chain) and not varies:
            offset = _costs_under(rule, chains[0].step, costs)
        for begin, end, serving in reversed(legs(chains, 0, self.step)):
            if serving is None:
                self.follow(rule, end - begin, history[begin:end])
            elif isinstance(serving, Leap):
                leap(serving.picks, begin, end, False, mdp.discount, self.vector[: mdp.n_states])
                self.step = begin
            elif varies:
                while self.step > begin:
                    first = max(begin, self.step - block_steps(len(self.vector)))
                    offsets = _costs_under(rule, serving.step, costs[first : self.step])
                    self._descend(serving, offsets, history, self.step - first)
            elif serving.changes is not None:
                self._descend(serving, offset, history, end - begin)
            else:
                take = partial(self._descend, serving, offset, history)
                left, rate = self.settle(take, end - begin, backup_work(serving.layout))
                if left:
                    self.coast(left, rate, history)

    def value(self) -> float:
        """J in the user's units, once at step 0."""
        prepared = self.mdp.prepared
        return prepared.sign * inner(prepared.start, self.vector) + 0.0

    def write_values(self, row: Floats) -> None:
        """Put the values in an `(S,)` row, in the user's units."""
        values = self.vector[: len(row)]
        # Either way, no zero comes out negative.
        (np.add if self.mdp.prepared.sign > 0 else np.subtract)(0.0, values, out=row)
