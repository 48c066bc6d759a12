"""A matrix kept as the product of two. A step along it takes two turns, one for each."""

from typing import NamedTuple, TypeVar

from fastil.kernels.buffers import MARGIN, NO_ROWS, WIDTH, Floats, Floats2, Integers, zeros
from fastil.kernels.compiler import ZERO, helper_by_type
from fastil.kernels.layout import Layout, product, work_of
from fastil.kernels.primitives import store
from fastil.kernels.schedule import next_task

Given = TypeVar("Given")
# The buffers that a product reads, and where its own starts.
Inputs = tuple[Floats, int]


class Staged(NamedTuple):
    first: Layout  # With a group for each slice.
    second: Layout
    reach: int  # The furthest that either moves, in slices.
    middle: Floats2 = NO_ROWS  # One buffer for what the first gives. Each sweep needs its own.


def staged_work(staged: Staged) -> int:
    return work_of(staged.first) + work_of(staged.second)


def ready(matrix: Given, turns: int = 1) -> tuple[Given | Staged, int]:
    """Any matrix as one sweep needs it, and the turns in a step."""
    if not isinstance(matrix, Staged):
        return matrix, turns
    return matrix._replace(middle=zeros(1, len(matrix.first.bounds) // 3 * WIDTH + 2 * MARGIN)), 2


def _next_second_stage(
    staged: Staged, plan: Integers, worker: int, inputs: Floats, parity: int
) -> tuple[int, int, int]:
    while True:
        turn, low, high = next_task(plan, worker)
        if turn & 1:  # Also −1, at the end.
            return turn >> 1, low, high
        source = ((parity + (turn >> 1)) & 1) * inputs.shape[1]
        for group in range(low, high):
            found = product(staged.first, group, inputs, source)
            store(staged.middle, MARGIN + group * WIDTH, found)


# `next_task` for a sweep along a matrix. First stages are taken here, from the two `inputs`.
next_step = helper_by_type(
    {Staged: _next_second_stage},
    otherwise=lambda matrix, plan, worker, inputs, parity: next_task(plan, worker),
)
# The `Inputs` of the rest of the step.
inputs_of = helper_by_type(
    {Staged: lambda staged, inputs, source: (staged.middle, ZERO)},
    otherwise=lambda matrix, inputs, source: (inputs, source),
)
