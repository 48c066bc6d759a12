"""One distribution for each count of some event so far, with the counts as the lanes."""

from typing import NamedTuple

from fastil.kernels.buffers import MARGIN, WIDTH, Floats2, Indices, Integers, padded
from fastil.kernels.compiler import helper, helper_by_type, kernel_by_type
from fastil.kernels.primitives import (
    FEW_LANES,
    few_zeros,
    following,
    if_less,
    index_at,
    lane_numbers,
    load_like,
    multiply_add,
    number_at,
    spread,
    spread_like,
    store,
    width_of,
)
from fastil.kernels.schedule import next_task


class Move(NamedTuple):
    """One way to take a step: a weight for each link by arrival, and an amount for each state.

    Each has a row for every step of a sweep, or one for all.
    """

    weights: Floats2
    amounts: Floats2


class FewCounts(NamedTuple):
    width: int  # `FEW_LANES`


class ManyCounts(NamedTuple):
    width: int  # A multiple of `WIDTH`.


def room_for(counts: int) -> FewCounts | ManyCounts:
    return FewCounts(FEW_LANES) if counts <= FEW_LANES else ManyCounts(padded(counts))


_zeros_for = helper_by_type({FewCounts: lambda _: few_zeros(), ManyCounts: lambda _: spread(0.0)})


@helper
def _at(move: Move, turn: int) -> Move:
    weights, amounts = move
    return Move(weights[min(turn, len(weights) - 1)], amounts[min(turn, len(amounts) - 1)])


@kernel_by_type
def count_sweep(
    plan: Integers,
    worker: int,
    starts: Indices,
    sources: Indices,
    keeping: Move,
    counting: Move,
    first_step: int,
    discount: float,
    counts: FewCounts | ManyCounts,
    mass: Floats2,
    totals: Floats2,
    visits: Floats2,
) -> None:
    """x_j ← keep_j · keeping(x_j) + move_j · counting(x_{j−1}).

    `mass` and `visits` have `counts` for each state, and `totals`, which collects the moves'
    amounts, for each slice; each is two buffers with a margin, and step t reads buffer t % 2.
    With `visits`, move_j = j / (t + 1) = 1 − keep_j: a mean over the choices of j steps. Without,
    both are 1.
    """
    n_states, width, zeros = len(starts) - 1, counts.width, _zeros_for(counts)
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        step = first_step + turn
        worth, keeping_now, counting_now = discount**step, _at(keeping, turn), _at(counting, turn)
        read, write = MARGIN + (step & 1) * mass.shape[1], MARGIN + (~step & 1) * mass.shape[1]
        so_far = MARGIN + (step & 1) * totals.shape[1]
        updated = MARGIN + (~step & 1) * totals.shape[1]
        for piece in range(low, high):
            for count in range(0, min(width, step + 2), width_of(zeros)):
                numbers = lane_numbers(zeros) + count
                # For count 0, the lane below belongs to another state.
                keep, move = spread_like(zeros, 1.0), if_less(numbers, 0.5, 0.0, 1.0)
                if len(visits):
                    keep, move = (step + 1 - numbers) / (step + 1), numbers / (step + 1)
                kept_amount, moved_amount = zeros, zeros
                for state in range(piece * WIDTH, min(n_states, (piece + 1) * WIDTH)):
                    kept, moved = zeros, zeros
                    link, end = index_at(starts, state), index_at(starts, state + 1)
                    while link < end:
                        source = read + index_at(sources, link) * width + count
                        weight = number_at(keeping_now.weights, link)
                        kept = multiply_add(weight, load_like(zeros, mass, source), kept)
                        weight = number_at(counting_now.weights, link)
                        moved = multiply_add(weight, load_like(zeros, mass, source - 1), moved)
                        link = following(link)
                    here = state * width + count
                    store(mass, write + here, multiply_add(keep, kept, move * moved))
                    same = load_like(zeros, mass, read + here)
                    fewer = load_like(zeros, mass, read + here - 1)
                    kept_amount = multiply_add(
                        number_at(keeping_now.amounts, state), same, kept_amount
                    )
                    moved_amount = multiply_add(
                        number_at(counting_now.amounts, state), fewer, moved_amount
                    )
                    if len(visits):
                        same = same + load_like(zeros, visits, read + here)
                        fewer = fewer + load_like(zeros, visits, read + here - 1)
                        store(visits, write + here, multiply_add(keep, same, move * fewer))
                here = piece * width + count
                kept_amount, moved_amount = worth * kept_amount, worth * moved_amount
                kept_amount = kept_amount + load_like(zeros, totals, so_far + here)
                if len(visits):
                    moved_amount = moved_amount + load_like(zeros, totals, so_far + here - 1)
                store(totals, updated + here, multiply_add(keep, kept_amount, move * moved_amount))
