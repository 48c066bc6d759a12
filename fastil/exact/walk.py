"""The forward pass: d_{t+1}(z) = Σ_{s,a} d_t(s) π_t(a|s) P(z|s,a)."""

from collections.abc import Sequence

import numpy as np

from fastil.exact.chains import Chain, Leap, Stretch, legs, picks_of
from fastil.exact.dense import blocks_of, dense_steps
from fastil.exact.passes import Pass, reach_of
from fastil.exact.settling import Watch
from fastil.kernels import driver
from fastil.kernels.buffers import MARGIN, NO_BYTES, NO_ROW, NO_ROWS, Floats, empty, zeros
from fastil.kernels.dense import Dense, dense_walk
from fastil.kernels.doubling import leap
from fastil.kernels.flows import flow_sweep
from fastil.kernels.forms import backup_work
from fastil.kernels.picking import picked_walk
from fastil.kernels.rule import Rule, mixing_work
from fastil.kernels.staging import ready
from fastil.model.mdp import MDP


class Walk(Pass):
    """Moves a distribution forward, from the start unless another is given."""

    _is_forward = True
    # The actions, at every step, by which a total is split. See `kernels.totals`.
    _splitting = NO_BYTES

    def __init__(self, mdp: MDP, distribution: Floats | None = None, step: int = 0) -> None:
        super().__init__(mdp, mdp.prepared.start if distribution is None else distribution, step)
        self._parts = NO_ROWS

    def follow(
        self,
        rule: Rule,
        steps: int,
        total: Floats = NO_ROW,
        history: Floats = NO_ROWS,
        chains: Sequence[Stretch] = (),
        may_settle: bool = False,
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
            elif isinstance(serving, Leap):
                leap(serving.picks, begin, end, True, 1.0, self.vector[: self.mdp.n_states], total)
            elif may_settle and serving.changes is None:
                self._settle(serving, end, total, rows)
            else:
                self._go(serving, begin, end - begin, total, rows)
            self.step = end

    def _take_rows(
        self, dense: Dense, first: int, steps: int, total: Floats, history: Floats
    ) -> None:
        blocks, outputs = blocks_of(dense), (total, self._splitting[first:], history)
        vectors = self._vectors, self._parity, empty(2, blocks, len(self.vector))
        arguments = dense, *vectors, first, steps, *outputs
        driver.run(dense_walk, arguments, blocks, dense.work, steps + 1, reach=blocks)
        self._parity = (self._parity + steps) & 1

    def _go(self, chain: Chain, first: int, steps: int, total: Floats, history: Floats) -> None:
        if isinstance(chain.layout, Dense):
            self._take_rows(chain.layout, first, steps, total, history)
            return
        outputs = total, self._splitting[first:], history, False, 1.0
        self._along(chain, first, steps, NO_ROW, 1.0, *outputs)

    def _settle(self, chain: Chain, end: int, total: Floats, history: Floats) -> None:
        begin = self.step

        def take(steps: int) -> None:
            first, self.step = self.step, self.step + steps
            rows = history[first - begin : self.step - begin]
            self._go(chain, first, steps, total, rows)

        watch = Watch(self.mdp, take, end - self.step, backup_work(chain.layout))
        watch.run(lambda: watch.mass_excess(self._latest), 1.0)
        if watch.left and len(total):
            total[: len(self.vector)] += watch.left * self.vector
        if watch.left and len(history):
            self._repeat(history[self.step - begin :], 1.0, np.zeros(watch.left))

    def _flow(self, rule: Rule, first: int, last: int, total: Floats, history: Floats) -> None:
        prepared = self.mdp.prepared
        if dense := dense_steps(self.mdp, rule):
            self._take_rows(dense, first, last - first, total, history)
            return
        if pieces := self._pieces(rule, first, last):
            for piece, begin, end in pieces:
                self._flow(piece, begin, end, total, history[begin - first : end - first])
            return
        if self._should_pick(prepared.dynamics_at(first).transitions, rule):
            for (transitions, _), begin, end in prepared.stretches(first, last):
                outputs = total, self._splitting[begin:], history[begin - first : end - first]
                picks = picks_of(self.mdp, transitions, rule)
                self._sweep(picked_walk, picks, begin, end - begin, begin, *outputs)
            return
        for moving, begin, end in prepared.sweeps(first, last):
            outputs = total, self._splitting[begin:], history[begin - first : end - first]
            ways, matrix, parts, work = moving.flows
            work += mixing_work(rule, moving.n_actions * moving.size)
            if self._parts.shape[1] != parts + 2 * MARGIN:
                self._parts = zeros(2, parts + 2 * MARGIN)
            matrix, turns = ready(matrix)
            vectors = self._parts, self._vectors, self._parity
            arguments = matrix, ways, *vectors, rule, begin, end - begin, *outputs
            kernel, reach = flow_sweep(type(matrix), type(ways)), reach_of(moving, matrix)
            every_turn = turns * (end - begin + 1)
            driver.run(kernel, arguments, moving.slices, work // turns, every_turn, reach)
