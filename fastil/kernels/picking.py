"""Steps under a deterministic policy that read its rows of the model, one state at a time.

This needs no layout, and its cost does not grow with the number of actions. Buffers are as in
`sweeps`. See `frontier` for the steps forward.
"""

from typing import NamedTuple

from fastil.kernels.arrange import ROWS_AHEAD, Rows, row_product, send_for
from fastil.kernels.buffers import MARGIN, WIDTH, Bytes, Floats, Integers
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.forms import backup_work
from fastil.kernels.primitives import (
    borrow,
    following,
    index_at,
    number_at,
    pair_at,
    put,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.sweeps import list_values, turn_buffers
from fastil.kernels.transitions import Transitions

# A step this cheap is not worth compiling other kernels for.
_SMALL_WORK = 10_000


class Picks(NamedTuple):
    rows: Rows
    costs: Floats  # (1 or T, A, padded S)
    actions: Bytes  # (1 or T, padded S × 1 or 4 bytes)


def picking_work(transitions: Transitions) -> int:
    """As `work_of`, for one step."""
    return 24 * transitions.n_states + 6 * len(transitions.successors) // transitions.n_actions


def picking_pays(transitions: Transitions, forward: bool) -> bool:
    # Going forward it has one thread, where a layout has them all.
    work = max(_SMALL_WORK, (3 if forward else 1.25) * picking_work(transitions))
    # The first test takes every slot for a gather, and often spares making the layout.
    gathers = 4 * len(transitions.successors) + transitions.n_actions * transitions.size
    return work < gathers and work < backup_work(transitions.backups)


@helper
def _action(picks: Picks, step: int, state: int) -> int:
    _, costs, actions = picks
    first = min(step, len(actions) - 1) * actions.shape[1]
    if actions.shape[1] == costs.shape[2]:
        return int(index_at(actions, first + state))
    action = 0
    for byte in range(4):
        action |= index_at(actions, first + 4 * state + byte) << 8 * byte
    return action


@helper
def picked_row(picks: Picks, step: int, state: int) -> int:
    return int(state * picks.costs.shape[1] + _action(picks, step, state))


@helper
def picked_cost(picks: Picks, step: int, state: int) -> float:
    steps, n_actions, size = picks.costs.shape
    pair = (min(step, steps - 1) * n_actions + _action(picks, step, state)) * size + state
    return float(number_at(picks.costs, pair))


@helper
def picked_value(
    picks: Picks, step: int, state: int, vectors: Floats, base: int, discount: float
) -> float:
    """c + γ P V for one state, with the values at `base`."""
    future = row_product(picks.rows, picked_row(picks, step, state), vectors, base)
    return float(picked_cost(picks, step, state) + discount * future)


@helper
def push(
    rows: Rows, row: int, mass: float, vectors: Floats, base: int, marks: Bytes, marked: int
) -> None:
    """Add a row, times `mass`, to the distribution at `base`.

    If there are `marks`, those from `marked` on get a 1 for each slice that is reached.
    """
    entry, end = pair_at(rows.starts, row)
    while entry < end:
        successor = index_at(rows.inputs, entry)
        arriving = mass * number_at(rows.values, entry)
        put(vectors, base + successor, number_at(vectors, base + successor) + arriving)
        if len(marks):
            put(marks, marked + successor // WIDTH, 1)
        entry = following(entry)


@helper
def count_states(picks: Picks) -> int:
    return int((len(picks.rows.starts) - 1) // picks.costs.shape[1])


@helper
def send_ahead(picks: Picks, step: int, state: int, n_states: int) -> None:
    send_for(picks.rows, picked_row(picks, step, min(state + ROWS_AHEAD, n_states - 1)))


@kernel
def picked_backup(
    plan: Integers,
    worker: int,
    picks: Picks,
    vectors: Floats,
    parity: int,
    discount: float,
    last_step: int,
    history: Floats,
    sign: float,
) -> None:
    """As `policy_backup`."""
    plan, picks, vectors, history = borrow((plan, picks, vectors, history))
    n_states = count_states(picks)
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        step, (source, target) = last_step - turn, turn_buffers(vectors, parity + turn)
        for state in range(low * WIDTH, min(high * WIDTH, n_states)):
            send_ahead(picks, step, state, n_states)
            value = picked_value(picks, step, state, vectors, source + MARGIN, discount)
            put(vectors, target + state, value)
        list_values(vectors, source, low, high, history, sign, turn)
