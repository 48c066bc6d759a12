"""Steps under a deterministic policy that read its rows of the model, one state at a time.

This needs no layout, and its cost does not grow with the number of actions. Buffers are as in
`sweeps`.
"""

from typing import NamedTuple

from fastil.kernels.arrange import ROWS_AHEAD, Rows, row_product, send_for
from fastil.kernels.buffers import MARGIN, WIDTH, Bytes2, Floats, Floats2, Floats3, Integers
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.forms import backup_work
from fastil.kernels.primitives import (
    following,
    index_at,
    number_at,
    pair_at,
    put,
    spread,
    store,
)
from fastil.kernels.recording import finish_recording
from fastil.kernels.schedule import next_task
from fastil.kernels.sweeps import note, start_listing, turn_buffers
from fastil.kernels.transitions import Transitions

# A step this cheap is not worth compiling other kernels for.
_SMALL_WORK = 10_000


class Picks(NamedTuple):
    rows: Rows
    costs: Floats3  # (1 or T, A, padded S)
    actions: Bytes2  # (1 or T, padded S × 1 or 4 bytes)


def picking_work(transitions: Transitions) -> int:
    """As `work_of`, for one step."""
    return 24 * transitions.n_states + 6 * len(transitions.successors) // transitions.n_actions


def picking_pays(transitions: Transitions, forward: bool) -> bool:
    # Going forward it has one thread, where a layout has them all.
    factor = 3 if forward else 1.25
    if forward and (after := transitions.afterstates):
        # Stages gain less from threads, and states that nothing leads to are passed over.
        factor = 1.25 * after.share_reached
    work = max(_SMALL_WORK, factor * picking_work(transitions))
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
def push(rows: Rows, row: int, mass: float, vectors: Floats, base: int) -> None:
    """Add a row, times `mass`, to the distribution at `base`."""
    entry, end = pair_at(rows.starts, row)
    while entry < end:
        place = base + index_at(rows.inputs, entry)
        put(vectors, place, number_at(vectors, place) + mass * number_at(rows.values, entry))
        entry = following(entry)


@helper
def _n_states(picks: Picks) -> int:
    return int((len(picks.rows.starts) - 1) // picks.costs.shape[1])


@kernel
def picked_backup(
    plan: Integers,
    worker: int,
    picks: Picks,
    vectors: Floats2,
    parity: int,
    discount: float,
    last_step: int,
    history: Floats2,
    sign: float,
) -> None:
    """As `policy_backup`."""
    n_states = _n_states(picks)
    while True:
        turn, low, high = next_task(plan, worker)
        if turn < 0:
            return
        step, (source, target) = last_step - turn, turn_buffers(vectors, parity + turn)
        for state in range(low * WIDTH, min(high * WIDTH, n_states)):
            send_for(picks.rows, picked_row(picks, step, min(state + ROWS_AHEAD, n_states - 1)))
            value = picked_value(picks, step, state, vectors, source + MARGIN, discount)
            put(vectors, target + state, value)
        if len(history):
            listing = start_listing(vectors, source, low, high, history, sign, turn)
            finish_recording(listing, vectors, low)


@kernel
def picked_walk(
    plan: Integers,
    worker: int,
    picks: Picks,
    vectors: Floats2,
    parity: int,
    first_step: int,
    total: Floats,
    splitting: Bytes2,
    history: Floats2,
) -> None:
    """Move a distribution on. There is one item, since a state's mass may go anywhere."""
    n_states, size = _n_states(picks), picks.costs.shape[2]
    outputs = total, splitting, history, False, 1.0
    while True:
        turn, _, _ = next_task(plan, worker)
        if turn < 0:
            return
        step, (source, target) = first_step + turn, turn_buffers(vectors, parity + turn)
        note(vectors, source + MARGIN, 0, size // WIDTH, outputs, turn)
        for state in range(0, size, WIDTH):
            store(vectors, target + state, spread(0.0))
        for state in range(n_states):
            mass = number_at(vectors, source + MARGIN + state)
            if mass:
                send_for(picks.rows, picked_row(picks, step, min(state + ROWS_AHEAD, n_states - 1)))
                push(picks.rows, picked_row(picks, step, state), mass, vectors, target)
