"""A pass over time, forward or backward, which can be taken a few steps at a time.

    d_{t+1}(z) = Σ_{s,a} d_t(s) π_t(a|s) P(z|s,a)
    Q_t = c_t + γ P V_{t+1},  V_t(s) = Σ_a π_t(a|s) Q_t(s,a),  V_T = final

Arrays here are padded, and values are costs. Policies have been checked against the model.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastil.exact import stand_ins
from fastil.exact.chains import Chain, chains_of, legs
from fastil.exact.settling import Drift, Watch, discounted_count, drift_of
from fastil.kernels import driver
from fastil.kernels.backups import policy_backup, quality_backup
from fastil.kernels.buffers import MARGIN, NO_ROW, NO_ROWS, WIDTH, Floats, empty, zeros
from fastil.kernels.collapsing import mean_costs
from fastil.kernels.detours import FORWARD_TURNS, Detours, detour_sweep
from fastil.kernels.drift import repeat_rows
from fastil.kernels.forms import Form, backup_work
from fastil.kernels.patching import patched_sweep
from fastil.kernels.picking import Picks, picked_backup, picked_walk, picking_pays, picking_work
from fastil.kernels.pushes import Pushes
from fastil.kernels.reductions import inner
from fastil.kernels.rule import Rule
from fastil.kernels.sweeps import chain_sweep, flow_sweep
from fastil.kernels.transitions import Transitions
from fastil.kernels.uses import Use
from fastil.model import rules
from fastil.model.mdp import MDP

# A block of steps should stay in cache between being written and being summed.
BLOCK_ITEMS = 1 << 19
BLOCK_STEPS = 8


def _block_steps(size: int) -> int:
    return max(BLOCK_STEPS, BLOCK_ITEMS // size)


class _Pass:
    _is_forward: bool

    def __init__(self, mdp: MDP, vector: Floats, step: int) -> None:
        self.mdp, self.step, self._parity = mdp, step, 0
        self._vectors = zeros(2, len(vector) + 2 * MARGIN)
        self._vectors[0, MARGIN:-MARGIN] = vector

    @property
    def vector(self) -> Floats:
        """The distribution or the values at `step`, until the pass moves on."""
        return self._vectors[self._parity, MARGIN:-MARGIN]

    def _latest(self) -> tuple[Floats, Floats]:
        """The vector, and the one before it if the last step was a backup or along a chain."""
        return self.vector, self._vectors[1 - self._parity, MARGIN:-MARGIN]

    def _repeat(self, history: Floats, sign: float, shifts: Floats) -> None:
        length = self._vectors.shape[1]
        arguments = self._vectors, self._parity * length + MARGIN, sign, shifts, history
        driver.run(repeat_rows, arguments, len(self.vector) // WIDTH, 4 * length, len(history))

    def _sweep(
        self,
        kernel: Callable[..., None],
        matrix: Form | Pushes | Picks,
        begin: int,
        steps: int,
        *others: Any,
        turns: int = 1,
        is_local: bool = True,
    ) -> None:
        """A step takes `turns` turns. It `is_local` if a state touches only those it can reach."""
        transitions = self.mdp.prepared.dynamics_at(begin).transitions
        if isinstance(matrix, Picks):
            items, work = 1 if self._is_forward else transitions.slices, picking_work(transitions)
        else:
            items, work = transitions.slices, backup_work(matrix) // turns
        arguments = matrix, self._vectors, self._parity, *others
        reach = transitions.slice_reach if is_local and type(matrix) is not Pushes else items
        driver.run(kernel, arguments, items, work, turns * steps, reach)
        self._parity = (self._parity + steps) & 1

    def _picks(self, transitions: Transitions, rule: Rule) -> Picks:
        return Picks(transitions.rows, self.mdp.prepared.costs, rule.actions[0])

    def _should_pick(self, transitions: Transitions, rule: Rule) -> bool:
        return rules.is_chosen(rule) and picking_pays(transitions, self._is_forward)

    def _along(self, chain: Chain, first: int, steps: int, *others: Any) -> None:
        """Take steps along a chain, from step `first`. `others` end `chain_sweep`'s arguments."""
        changes, forward, kind = chain.changes, self._is_forward, type(chain.layout)
        if changes is None:
            self._sweep(chain_sweep(kind), chain.layout, first, steps, *others)
            return
        arguments: Any = chain.layout, first, steps, *others, changes, first
        if isinstance(changes, Detours):
            turns = FORWARD_TURNS if forward else 1
            self._sweep(detour_sweep(kind), *arguments, turns=turns, is_local=not forward)
        else:
            self._sweep(patched_sweep, *arguments, turns=2 if forward else 1)


class Walk(_Pass):
    """Moves a distribution forward, from the start unless another is given."""

    _is_forward = True

    def __init__(self, mdp: MDP, distribution: Floats | None = None, step: int = 0) -> None:
        super().__init__(mdp, mdp.prepared.start if distribution is None else distribution, step)
        self._pairs = NO_ROWS

    def follow(
        self,
        rule: Rule,
        steps: int,
        total: Floats = NO_ROW,
        history: Floats = NO_ROWS,
        chains: Sequence[Chain] = (),
    ) -> None:
        """Take `steps` steps, adding each distribution to `total` and listing it in `history`.

        `chains` are the rule's forward ones.
        """
        first, last = self.step, self.step + steps
        if not chains:
            self.step = last
            self._flow(rule, first, last, total, history)
            return
        for begin, end, serving in legs(chains, first, last):
            rows = history[begin - first : end - first]
            if serving is None:
                self._flow(rule, begin, end, total, rows)
            # Each stretch that settles adds its own error, so only whole passes do.
            elif serving.changes is None and steps == self.mdp.horizon:
                self._settle(serving, end, total, history)
            else:
                self._along(serving, begin, end - begin, NO_ROW, 1.0, total, rows, False, 1.0)
            self.step = end

    def _settle(self, chain: Chain, end: int, total: Floats, history: Floats) -> None:
        def take(steps: int) -> None:
            first, self.step = self.step, self.step + steps
            rows = history[first : self.step]
            self._along(chain, first, steps, NO_ROW, 1.0, total, rows, False, 1.0)

        watch = Watch(self.mdp, take, end - self.step, backup_work(chain.layout))
        watch.run(lambda: watch.mass_excess(self._latest), 1.0)
        if watch.left and len(total):
            total += watch.left * self.vector
        if watch.left and len(history):
            self._repeat(history[self.step : end], 1.0, np.zeros(watch.left))

    def _flow(self, rule: Rule, first: int, last: int, total: Floats, history: Floats) -> None:
        for (transitions, _), begin, end in self.mdp.prepared.stretches(first, last):
            steps, outputs = end - begin, (total, history[begin - first : end - first])
            if self._should_pick(transitions, rule):
                picks = self._picks(transitions, rule)
                self._sweep(picked_walk, picks, begin, steps, begin, *outputs)
                continue
            if not len(self._pairs):
                self._pairs = zeros(2, transitions.n_actions * transitions.size + 2 * MARGIN)
            layout, vectors = transitions.flows, (self._pairs, self._vectors, self._parity)
            arguments = layout, *vectors, rule, begin, steps, *outputs
            work, reach = transitions.flow_work, transitions.slice_reach
            driver.run(flow_sweep, arguments, transitions.slices, work, steps + 1, reach)

    def _finish(self, rule: Rule, width: int) -> Floats:
        """Walk from the start to the horizon. Gives rows of `width`, or their sum if that is 0."""
        mdp, size = self.mdp, len(self.vector)
        if stand_in := stand_ins.for_the_start(mdp, rule):
            walk = Walk(stand_in.mdp)
            found = walk._finish(stand_in.copy(rule), min(width, len(walk.vector)))
            self.step, self.vector[:] = walk.step, stand_in.restored(walk.vector, size)
            return stand_in.restored(found, width or size)
        total, history = (NO_ROW, empty(mdp.horizon, width)) if width else (zeros(size), NO_ROWS)
        self.follow(rule, mdp.horizon, total, history, chains_of(mdp, rule, forward=True))
        return history if width else total

    def totals(self, rule: Rule) -> Floats:
        """Σ_t d_t, from the start to the horizon."""
        return self._finish(rule, 0)

    def distributions(self, rule: Rule, width: int) -> Floats:
        """Every d_t, in rows of `width`: S, or padded S."""
        return self._finish(rule, width)

    def blocks(self, rule: Rule) -> Iterator[tuple[int, Floats]]:
        """Each block's first step and its distributions, in a buffer that the next one reuses."""
        horizon, size = self.mdp.horizon, len(self.vector)
        chains = chains_of(self.mdp, rule, forward=True)
        buffer = empty(min(horizon, _block_steps(size)), size)
        for first in range(0, horizon, len(buffer)):
            rows = buffer[: horizon - first]
            self.follow(rule, len(rows), history=rows, chains=chains)
            yield first, rows


class Descent(_Pass):
    """Moves values backward, from the final ones unless others are given.

    A `history` has a row for each step taken, and gets V_{t+1} for step t in the user's units.
    """

    _is_forward = False

    def __init__(self, mdp: MDP, values: Floats | None = None, step: int | None = None) -> None:
        final = mdp.prepared.final if values is None else values
        super().__init__(mdp, final, mdp.horizon if step is None else step)

    def _stretches(
        self, steps: int, history: Floats
    ) -> Iterator[tuple[Transitions, int, int, Floats]]:
        """Go down `steps` steps, giving each stretch's dynamics, first step, end and history."""
        last, self.step = self.step, self.step - steps
        for (transitions, _), begin, end in reversed(self.mdp.prepared.stretches(self.step, last)):
            yield transitions, begin, end, history[begin - self.step : end - self.step]

    def back_up(
        self,
        kernel: Callable[[type], Callable[..., None]],
        costs: Floats,
        steps: int,
        history: Floats,
        *extras: Any,
        instead: Form | None = None,
    ) -> None:
        """Run a backup kernel with its own `extras`, on the model's layout or on one `instead`."""
        for transitions, begin, end, rows in self._stretches(steps, history):
            arguments = costs, self.mdp.discount, end - 1, rows, self.mdp.prepared.sign, *extras
            layout = instead or transitions.backups
            self._sweep(kernel(type(layout)), layout, begin, end - begin, *arguments)

    def follow(self, rule: Rule, steps: int, history: Floats = NO_ROWS) -> None:
        prepared = self.mdp.prepared
        if not self._should_pick(prepared.dynamics_at(self.step - 1).transitions, rule):
            self.back_up(policy_backup, prepared.costs, steps, history, rule)
            return
        for transitions, begin, end, rows in self._stretches(steps, history):
            arguments = self.mdp.discount, end - 1, rows, prepared.sign
            picks = self._picks(transitions, rule)
            self._sweep(picked_backup, picks, begin, end - begin, *arguments)

    def examine(self, rule: Rule, use: Use, steps: int | None = None) -> None:
        """Follow a rule, to the start by default, and put its Q to a `use`.

        Q is discounted from its own step on, and is finite but meaningless where forbidden.
        """
        costs, steps = self.mdp.prepared.costs, steps or self.step
        self.back_up(lambda form: quality_backup(form, type(use)), costs, steps, NO_ROWS, rule, use)

    def drift(self, left: int) -> Drift:
        """What the last step says of `left` more like it."""
        return drift_of(self.mdp, *self._latest(), left)

    def settle(
        self, take: Callable[[int], None], steps: int, work: int, taken: int = 0
    ) -> tuple[int, float]:
        """Take up to `steps` steps, like the last `taken`. Gives those left, and their rate."""
        watch, rate = Watch(self.mdp, take, steps, work), 0.0

        def excess() -> float:
            nonlocal rate
            rate, excess, *_ = self.drift(watch.left)
            return float(excess)

        watch.run(excess, self.mdp.discount, taken)
        return watch.left, rate

    def coast(self, steps: int, rate: float, history: Floats) -> None:
        """Skip `steps` steps that have settled. `history` has a row for each step of the model."""
        discount, sign = self.mdp.discount, self.mdp.prepared.sign
        last, self.step = self.step, self.step - steps
        if len(history):
            counts = discounted_count(discount, np.arange(steps - 1, -1, -1.0))
            self._repeat(history[self.step : last], sign, sign * rate * counts + 0.0)
        self.vector[: self.mdp.n_states] += rate * discounted_count(discount, steps)

    def _descend(self, chain: Chain, offset: Floats, history: Floats, steps: int) -> None:
        last, self.step = self.step, self.step - steps
        outputs = NO_ROW, history[self.step : last], True, self.mdp.prepared.sign
        self._along(chain, last - 1, steps, offset, self.mdp.discount, *outputs)

    def follow_to_start(self, rule: Rule, history: Floats = NO_ROWS) -> None:
        mdp, costs = self.mdp, self.mdp.prepared.costs
        chains, varies = chains_of(mdp, rule, forward=False), mdp.payoff_varies
        offset = mean_costs(rule, chains[0].step, costs) if chains and not varies else NO_ROW
        for begin, end, serving in reversed(legs(chains, 0, self.step)):
            if serving is None:
                self.follow(rule, end - begin, history[begin:end])
            elif varies:
                while self.step > begin:
                    first = max(begin, self.step - _block_steps(len(self.vector)))
                    offsets = mean_costs(rule, serving.step, costs[first : self.step])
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

    def user_values(self) -> Floats:
        return self.mdp.prepared.sign * self.vector[: self.mdp.n_states] + 0.0
