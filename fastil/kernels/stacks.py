"""The layouts of several matrices in one, so that a sweep can change its matrix at every step."""

from typing import NamedTuple

from fastil.kernels.buffers import Positions
from fastil.kernels.compiler import helper_by_type
from fastil.kernels.layout import Layout
from fastil.kernels.primitives import index_at
from fastil.kernels.staging import Staged


class Stack(NamedTuple):
    layout: Layout  # The groups of one matrix after those of another.
    firsts: Positions  # Each step's first group.
    work: int  # The mean `work_of` a matrix.


def _layout_at(stack: Stack, step: int) -> Layout:
    bounds, slots, columns, weights, stencil_ends = stack.layout
    return Layout(bounds[3 * index_at(stack.firsts, step) :], slots, columns, weights, stencil_ends)


# What serves at a step: a stack's layout for it, a second stage, or any other matrix as it is.
form_at = helper_by_type(
    {Stack: _layout_at, Staged: lambda staged, _: staged.second}, otherwise=lambda matrix, _: matrix
)
