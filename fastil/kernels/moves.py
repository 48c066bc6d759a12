"""A model in which every action is the same mixture of a few moves in every state, as on a grid.

A *move* takes a state to one other, leaves it where it is, or ends the episode. With the chances
stored once, a step has no weights to read.
"""

from typing import NamedTuple

from fastil.kernels.buffers import (
    MARGIN,
    WIDTH,
    Bytes3,
    Floats,
    Floats2,
    Positions,
    Positions3,
)
from fastil.kernels.bundles import TOGETHER, add_four
from fastil.kernels.compiler import helper
from fastil.kernels.primitives import (
    NARROW,
    Four,
    following,
    gather_like,
    if_bit,
    if_flagged,
    index_at,
    load_like,
    narrow_zeros,
    number_at,
    pair_at,
)

# In place of a run's first input.
GATHERED = 0


class Moves(NamedTuple):
    """Inputs are numbered as in a `Layout`. A move that ends the episode leads to the margin."""

    chances: Floats2  # (moves, A rounded up to whole fours)
    away: Bytes3  # (slices, moves, WIDTH): a flag for each state that does not stay.
    # (slices, moves, 2): a bit for each state that ends; then the first input of the run that the
    # others reach, if they leave.
    runs: Positions3
    columns: Positions3  # (slices, moves, WIDTH): where each state goes.
    # (slices,): a bit for each state that no action leaves. Its moves count as ending, and its
    # own input is added whole, since the chances would not add up to exactly 1.
    trapped: Positions
    gathers: int
    n_actions: int


def moves_work(moves: Moves) -> int:
    """As `work_of`, for a product with every action."""
    (slices, count, _), fours = moves.runs.shape, moves.chances.shape[1] // TOGETHER
    return int(fours * WIDTH * (2 * slices * (count + 1) + 3 * moves.gathers))


@helper
def four_chances(moves: Moves, first: int) -> tuple[float, float, float, float]:
    return (
        number_at(moves.chances, first),
        number_at(moves.chances, first + 1),
        number_at(moves.chances, first + 2),
        number_at(moves.chances, first + 3),
    )


def moved_products(
    moves: Moves, state: int, action: int, n_actions: int, inputs: Floats, base: int
) -> Four:
    piece, lane = state // WIDTH, state & (WIDTH - NARROW)
    own = load_like(narrow_zeros(), inputs, base + MARGIN + state)
    kept, trapped = narrow_zeros(), index_at(moves.trapped, piece)
    if trapped:
        kept = if_bit(trapped >> lane, own, kept)
    totals, slot, chance = (kept, kept, kept, kept), piece * len(moves.chances), action
    end = slot + len(moves.chances)
    while slot < end:
        ending, first = pair_at(moves.runs, 2 * slot)
        if first == GATHERED:
            reached = gather_like(own, inputs, base, moves.columns, slot * WIDTH + lane)
        else:
            run = load_like(own, inputs, base + lane + first)
            reached = if_flagged(moves.away, slot * WIDTH + lane, run, own)
            if ending:
                reached = if_bit(ending >> lane, 0.0, reached)
        totals = add_four(four_chances(moves, chance), reached, totals)
        slot, chance = following(slot), chance + moves.chances.shape[1]
    return totals
