"""How much one step has changed a vector, and what that says of the steps to come.

`exact/settling.py` has the bounds.
"""

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Floats2, Integers
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import (
    Lanes,
    if_less,
    lane_max,
    load,
    magnitude,
    multiply_add,
    spread,
)
from fastil.kernels.recording import finish_recording, start_recording
from fastil.kernels.schedule import next_task
from fastil.kernels.streams import load_clipped

# The largest of each of these over states: change, −change, value, −value and −|value|.
Extremes = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]


@helper
def _larger(held: Lanes, other: Lanes) -> Lanes:
    """`held`, if `other` is NaN."""
    return if_less(held, other, other, held)


@helper
def no_extremes() -> Extremes:
    lowest = spread(-np.inf)
    return lowest, lowest, lowest, lowest, lowest


@helper
def widened(extremes: Extremes, new: Lanes, old: Lanes) -> Extremes:
    return (
        _larger(extremes[0], new - old),
        _larger(extremes[1], old - new),
        _larger(extremes[2], new),
        _larger(extremes[3], 0.0 - new),
        _larger(extremes[4], 0.0 - magnitude(new)),
    )


@helper
def forecast(
    extremes: Extremes, can_end: bool, ahead: float, tolerance: float
) -> tuple[Lanes, Lanes]:
    """A rate at which all values go on changing, and its error as a multiple of the `tolerance`.

    `ahead` is Σ γ^j over the steps left. The error is given as 0 if it is within the tolerance.
    """
    rise, fall, top, depth, nearest = extremes
    middle, rate = 0.5 * (rise - fall), spread(0.0)
    if not can_end:
        # Only away from 0, so that no digits cancel.
        rate = if_less(fall, 0.0, if_less(0.0, depth, rate, middle), rate)
        rate = if_less(rise, 0.0, if_less(0.0, top, rate, middle), rate)
    error = ahead * _larger(rise - rate, rate + fall)
    least = multiply_add(ahead, magnitude(rate), 0.0 - nearest)
    # Beside a value of 0 any error is too much, yet the others still show how near the end is.
    scale = if_less(0.0, least, least, _larger(top, depth))
    return rate, if_less(
        tolerance * least, error, _larger(spread(2.0), error / tolerance / scale), 0.0
    )


@kernel
def measure_drift(
    new: Floats, old: Floats, can_end: bool, ahead: float, tolerance: float, out: Floats
) -> None:
    """`out` gets the `forecast`, then the lowest and highest change, and the same of the values."""
    lanes = no_extremes()
    for state in range(0, len(new), WIDTH):
        count = len(new) - state
        lanes = widened(
            lanes, load_clipped(new, state, 1, count), load_clipped(old, state, 1, count)
        )
    rise, fall, top, depth = (
        lane_max(lanes[0]),
        lane_max(lanes[1]),
        lane_max(lanes[2]),
        lane_max(lanes[3]),
    )
    extremes = spread(rise), spread(fall), spread(top), spread(depth), spread(lane_max(lanes[4]))
    rate, excess = forecast(extremes, can_end, ahead, tolerance)
    out[0], out[1] = lane_max(rate), lane_max(excess)
    out[2], out[3], out[4], out[5] = -fall, rise, -depth, top


@kernel
def relative_change(new: Floats, old: Floats) -> float:
    """The most that any mass has changed, as a share of what it was."""
    most = spread(0.0)
    for state in range(0, len(new), WIDTH):
        most = _larger(most, magnitude(load(new, state) - load(old, state)) / load(old, state))
    return float(lane_max(most))


@kernel
def repeat_rows(
    plan: Integers,
    worker: int,
    vectors: Floats2,
    base: int,
    sign: float,
    shifts: Floats,
    history: Floats2,
) -> None:
    """Fill each row of `history` with `sign` times the vector at `base`, plus the row's shift."""
    while True:
        row, low, high = next_task(plan, worker)
        if row < 0:
            return
        recording = start_recording(history, row, sign, shifts[row], vectors, base, low, high)
        finish_recording(recording, vectors, low)
