"""Sums over a block of state distributions, `rows`, which start at step `first`.

No sum goes through BLAS, whose order of additions depends on its thread count.
"""

from fastil.kernels.buffers import WIDTH, Floats, Floats2, Floats3, Integers
from fastil.kernels.checks import add_exactly
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import (
    if_less,
    lane_sum,
    load,
    multiply_add,
    nonzero_lanes,
    number_at,
    put,
    spread,
    store,
)
from fastil.kernels.rule import Rule, chance, first_choice, moment_of
from fastil.kernels.schedule import next_task
from fastil.kernels.streams import stream

# Long sums go by stages of this length, which keeps their rounding error small.
_STAGE = 64 * WIDTH


@helper
def inner_product(left: Floats, right: Floats) -> float:
    total = spread(0.0)
    for stage in range(0, len(left), _STAGE):
        part = spread(0.0)
        for index in range(stage, min(stage + _STAGE, len(left)), WIDTH):
            part = multiply_add(load(left, index), load(right, index), part)
        total = total + part
    return float(lane_sum(total))


@kernel
def inner(left: Floats, right: Floats) -> float:
    """The inner product of two padded vectors."""
    return inner_product(left, right)


@kernel
def tally_actions(
    plan: Integers,
    worker: int,
    rows: Floats2,
    first: int,
    scale: Floats,
    rule: Rule,
    is_new: bool,
    out: Floats3,
) -> None:
    """out(a, s) += Σ_t scale_t d_t(s) π_t(a|s). Steps are rows, and items are slices.

    `out` has one table for the sum, or one for each row. What is in it is ignored if it `is_new`.
    An empty `scale` is all ones.
    """
    tables, n_actions, size = out.shape
    while True:
        row, low, high = next_task(plan, worker)
        if row < 0:
            return
        table, is_first = min(row, tables - 1) * n_actions * size, is_new and row < tables
        moment = moment_of(rule, first + row, size)
        factor = number_at(scale, row) if len(scale) else 1.0
        for state in range(low * WIDTH, high * WIDTH, WIDTH):
            mass = factor * load(rows, row * size + state)
            if not (is_first or nonzero_lanes(mass)):
                continue
            choice = first_choice(rule, moment, state)
            for action in range(n_actions):
                pair = table + action * size + state
                share = chance(rule, moment, choice, action, state)
                before = spread(0.0) if is_first else load(out, pair)
                store(out, pair, multiply_add(mass, share, before))


@kernel
def to_proportions(plan: Integers, worker: int, tables: Floats3, otherwise: Floats2) -> None:
    """Divide each state's counts by their sum, if it is not 0. Steps are tables."""
    _, n_actions, size = tables.shape
    while True:
        row, low, high = next_task(plan, worker)
        if row < 0:
            return
        table = row * n_actions * size
        for state in range(low * WIDTH, high * WIDTH, WIDTH):
            total, lost = spread(0.0), spread(0.0)
            for pair in range(state, n_actions * size, size):
                total, lost = add_exactly(total, lost, stream(tables, table + pair))
            total = total + lost
            for pair in range(state, n_actions * size, size):
                share = load(tables, table + pair) / total
                store(tables, table + pair, if_less(0.0, total, share, load(otherwise, pair)))


@kernel
def sum_errors(
    plan: Integers,
    worker: int,
    rows: Floats2,
    first: int,
    rule: Rule,
    expert: Rule,
    n_actions: int,
    out: Floats,
) -> None:
    """out_t = Σ_{s,a} d_t |π − π*| / 2. Items are rows."""
    size = rows.shape[1]
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for row in range(low, high):
            ours, theirs = moment_of(rule, first + row, size), moment_of(expert, first + row, size)
            total = spread(0.0)
            for state in range(0, size, WIDTH):
                mass = load(rows, row * size + state)
                if not nonzero_lanes(mass):
                    continue
                choice = first_choice(rule, ours, state)
                answer = first_choice(expert, theirs, state)
                error = spread(0.0)
                for action in range(n_actions):
                    ahead = chance(rule, ours, choice, action, state)
                    ahead = ahead - chance(expert, theirs, answer, action, state)
                    # The excess alone has the same sum, and keeps a tiny error's digits.
                    error = error + if_less(ahead, 0.0, 0.0, ahead)
                total = multiply_add(mass, error, total)
            put(out, row, lane_sum(total))
