"""What `Walk` and `Descent` share: a pass over time that can be taken a few steps at a time.

Arrays here are padded, and values are costs. Policies have been checked against the model.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from fastil.exact.chains import Chain
from fastil.kernels import driver
from fastil.kernels.buffers import MARGIN, WIDTH, Floats, zeros
from fastil.kernels.dense import Dense
from fastil.kernels.detours import FORWARD_TURNS, Detours, detour_sweep
from fastil.kernels.drift import repeat_rows
from fastil.kernels.forms import Form, backup_work
from fastil.kernels.patching import patched_sweep
from fastil.kernels.picking import Picks, picking_pays, picking_work
from fastil.kernels.pushes import Pushes
from fastil.kernels.rule import Rule
from fastil.kernels.series import Series
from fastil.kernels.stacks import Stack
from fastil.kernels.staging import Staged, ready
from fastil.kernels.sweeps import chain_sweep
from fastil.kernels.transitions import Transitions
from fastil.model import rules
from fastil.model.mdp import MDP

Swept = Form | Pushes | Picks | Stack | Staged | Dense

# A block of steps should stay in cache between being written and being summed.
BLOCK_ITEMS = 1 << 19
BLOCK_STEPS = 8
# A call of its own is repaid by sparing this many entries and pairs.
PIECE_ITEMS = 100_000


def block_steps(size: int) -> int:
    return max(BLOCK_STEPS, BLOCK_ITEMS // size)


def reach_of(transitions: Transitions | Series, matrix: Swept) -> int:
    """In slices. Pushes go by whole buckets, and so cannot be tiled."""
    if type(matrix) is Staged:
        return matrix.reach
    return transitions.slices if type(matrix) is Pushes else transitions.slice_reach


class Pass:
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
        matrix: Swept,
        begin: int,
        steps: int,
        *others: Any,
        turns: int = 1,
        is_local: bool = True,
        extra_work: int = 0,
    ) -> None:
        """A step takes `turns` turns. It `is_local` if a state touches only those it can reach."""
        prepared = self.mdp.prepared
        transitions = prepared.dynamics_at(begin).transitions
        matrix, turns = ready(matrix, turns)
        if isinstance(matrix, Picks):
            items, work = 1 if self._is_forward else transitions.slices, picking_work(transitions)
        else:
            items, work = transitions.slices, (backup_work(matrix) + extra_work) // turns
        arguments = matrix, self._vectors, self._parity, *others
        reach = reach_of(prepared.series or transitions, matrix) if is_local else items
        driver.run(kernel, arguments, items, work, turns * steps, reach)
        self._parity = (self._parity + steps) & 1

    def _should_pick(self, transitions: Transitions, rule: Rule) -> bool:
        return rules.is_chosen(rule) and picking_pays(transitions, self._is_forward)

    def _pieces(self, rule: Rule, begin: int, end: int) -> list[tuple[Rule, int, int]]:
        """The steps of a splice, cut so that its actions' rows can be picked, if that pays."""
        if len(rule.weights) == 1 or len(rule.actions) != 1:
            return []
        is_alone = rule.weights[begin:end, 0] == 0
        cuts = [begin, *(begin + 1 + np.flatnonzero(np.diff(is_alone))).tolist(), end]
        transitions = self.mdp.prepared.dynamics_at(begin).transitions
        alone = rules.of_actions(rule.actions[0])
        is_repaid = int(is_alone.sum()) * transitions.items > PIECE_ITEMS * len(cuts)
        if not (is_repaid and self._should_pick(transitions, alone)):
            return []
        return [(alone if is_alone[a - begin] else rule, a, b) for a, b in pairwise(cuts)]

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
