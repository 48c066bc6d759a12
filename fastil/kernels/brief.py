"""A policy's value in one call, for a pass so brief that calls would cost more than its sums."""

import numpy as np

from fastil.kernels.backups import mean_quality, terms_of
from fastil.kernels.buffers import MARGIN, WIDTH, Floats
from fastil.kernels.compiler import kernel_by_type
from fastil.kernels.forms import Form, zeros_for
from fastil.kernels.primitives import borrow, load, store, width_of
from fastil.kernels.reductions import inner
from fastil.kernels.rule import Rule, moment_like, moment_of
from fastil.kernels.sweeps import turn_buffers


@kernel_by_type
def brief_value(
    layout: Form,
    rule: Rule,
    costs: Floats,
    discount: float,
    horizon: int,
    final: Floats,
    start: Floats,
) -> float:
    """J, as a cost."""
    size, room = len(final), np.zeros((2, len(final) + 2 * MARGIN))
    layout, rule, costs = borrow((layout, rule, costs))
    for state in range(0, size, WIDTH):
        store(room, MARGIN + state, load(final, state))
    for turn in range(horizon):
        step, vectors, zeros = horizon - 1 - turn, borrow(room), zeros_for(layout)
        source, target = turn_buffers(vectors, turn)
        moment = moment_like(zeros, moment_of(rule, step, size))
        terms = terms_of(vectors, source, costs, step, discount)
        for state in range(0, size, width_of(zeros)):
            store(room, target + state, mean_quality(layout, terms, rule, moment, state))
    return inner(start, room[horizon & 1, MARGIN:-MARGIN])
