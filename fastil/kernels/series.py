"""The transitions of a model whose matrix changes often, with each `Stack` made on first use."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fastil.kernels.arrange import Rows, arrange
from fastil.kernels.buffers import Indices
from fastil.kernels.flows import Actions, Flows
from fastil.kernels.layout import work_of
from fastil.kernels.stacks import Stack
from fastil.kernels.transitions import Transitions
from fastil.kernels.transposing import transpose
from fastil.support.lazy import lazy

# From this many entries and pairs between one change and the next, a call of their own is repaid.
STRETCH_ITEMS = 250_000
# Making a stack takes about 32 bytes for each of these, for a while.
STACKED_ITEMS = 1 << 23


class Series:
    """Serves for `backups` and `flows` in place of each step's `Transitions`."""

    def __init__(self, steps: Sequence[Transitions]) -> None:
        self._steps, self._distinct = steps, list(dict.fromkeys(steps))
        self.n_actions, self.size, self.slices = steps[0].n_actions, steps[0].size, steps[0].slices
        self.slice_reach = max(matrix.slice_reach for matrix in self._distinct)

    def _rows(self, successors: Sequence[Indices]) -> Rows:
        """The matrices one below another, each padded to whole slices."""
        pairs, end = self.size * self.n_actions, 0
        starts = np.empty(len(self._distinct) * pairs + 1, np.int32)
        for number, matrix in enumerate(self._distinct):
            own, begin = starts[number * pairs :][: pairs + 1], end
            end += len(matrix.successors)
            own[: len(matrix.starts)], own[len(matrix.starts) :] = matrix.starts + begin, end
        probabilities = [matrix.probabilities for matrix in self._distinct]
        return Rows(starts, np.concatenate(successors), np.concatenate(probabilities))

    def _stack(self, rows: Rows, n_inputs: int) -> Stack:
        layout, groups = arrange(rows, n_inputs), self.slices * rows.ways
        first_of = {matrix: number * groups for number, matrix in enumerate(self._distinct)}
        firsts = np.array([first_of[matrix] for matrix in self._steps], np.uint32)
        return Stack(layout, firsts, work_of(layout) // len(self._distinct))

    @lazy
    def backups(self) -> Stack:
        rows = self._rows([matrix.successors for matrix in self._distinct])
        return self._stack(rows._replace(ways=self.n_actions), self.size)

    @property
    def flows(self) -> Flows:
        return self.action_flows

    @lazy
    def action_flows(self) -> Flows:
        count, parts = len(self._distinct), self.n_actions * self.size
        # With states of its own for each matrix, all are turned round at once.
        apart = [matrix.successors + k * self.size for k, matrix in enumerate(self._distinct)]
        arrivals = transpose(self._rows(apart), count * self.size)
        part_of_row = np.arange(parts, dtype=np.int32).reshape(self.n_actions, -1).T.ravel()
        inputs = np.tile(part_of_row, count).take(arrivals.inputs)
        stack = self._stack(arrivals._replace(inputs=inputs), parts)
        return Flows(Actions(self.n_actions, self.size), stack, parts, stack.work + 2 * parts)


def series_of(steps: Sequence[Transitions]) -> Series | None:
    """If stacking them pays."""
    changes = sum(before is not after for before, after in pairwise(steps))
    is_busy = sum(step.items for step in steps) < STRETCH_ITEMS * changes
    is_worth_stacking = is_busy and sum(step.items for step in set(steps)) <= STACKED_ITEMS
    return Series(steps) if is_worth_stacking else None
