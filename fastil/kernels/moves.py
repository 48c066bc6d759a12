"""A model in which every action is the same mixture of a few moves in every state, as on a grid.

A *move* takes a state to one other, leaves it where it is, or ends the episode. With the chances
stored once, a step has no weights to read.
"""

from typing import NamedTuple

from fastil.kernels.buffers import MARGIN, WIDTH, Floats
from fastil.kernels.bundles import TOGETHER, add_four
from fastil.kernels.compiler import helper
from fastil.kernels.layout import Positions
from fastil.kernels.primitives import (
    Four,
    following,
    gather,
    if_bit,
    index_at,
    load,
    number_at,
    pair_at,
    spread,
)

# In place of a run's first input.
GATHERED = 0


class Moves(NamedTuple):
    """Inputs are numbered as in a `Layout`. A move that ends the episode leads to the margin."""

    chances: Floats  # (moves, A rounded up to whole fours)
    # (slices, moves, 2): a bit for each state that does not stay, and above those a bit for each
    # that ends; then the first input of the run that the others reach.
    runs: Positions
    columns: Positions  # (slices, moves, WIDTH): where each state goes.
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
def four_chances(moves: Moves, move: int, action: int) -> Four:
    chances, first = moves.chances, move * moves.chances.shape[1] + action
    return (
        spread(number_at(chances, first)),
        spread(number_at(chances, first + 1)),
        spread(number_at(chances, first + 2)),
        spread(number_at(chances, first + 3)),
    )


def moved_products(
    moves: Moves, piece: int, action: int, n_actions: int, inputs: Floats, base: int
) -> Four:
    count, move = len(moves.chances), 0
    own = load(inputs, base + MARGIN + piece * WIDTH)
    kept = if_bit(index_at(moves.trapped, piece), own, spread(0.0))
    totals = kept, kept, kept, kept
    while move < count:
        slot = piece * count + move
        away, first = pair_at(moves.runs, 2 * slot)
        if first == GATHERED:
            reached = gather(inputs, base, moves.columns, slot * WIDTH)
        else:
            reached = if_bit(away, load(inputs, base + first), own)
            ending = away >> WIDTH
            if ending:
                reached = if_bit(ending, spread(0.0), reached)
        totals = add_four(four_chances(moves, move, action), reached, totals)
        move = following(move)
    return totals
