"""Which thread takes which items at which step. Kernels ask `next_task` until it says no more.

A plan is one integer array that the threads share. The items are cut into parts. Threads claim
the parts of a phase, their own first, and the next phase opens when all are done. No thread waits
for a particular other one, so a late or descheduled thread holds up only a part that it claimed.
Every other phase takes the parts in reverse, so it starts with those that are still in cache.

A phase is normally one step. When an item reads only items within `reach` of it, `depth` steps are
taken in two phases, while the data is in cache. In the first, each part moves a tile along its
items, every step trailing the one before by `reach`, and keeps clear of its borders. The second
fills the wedges left at the borders. Two buffers, swapped each step, are enough for this.
"""

from typing import Any

import numba
import numpy as np

from fastil.kernels.buffers import Integers
from fastil.kernels.compiler import by_address, helper
from fastil.kernels.primitives import (
    atomic_claim,
    atomic_increment,
    atomic_read,
    call_at,
    index_at,
    put,
)

_BEGIN, _END, _ITEMS, _PARTS, _THREADS, _DEPTH, _REACH, _TILE, _GOAL, _SCHEDULER = range(10)
# Whatever a thread writes has its own pair of cache lines.
_LINE = 16
_DONE = _LINE
_CLAIMS = 2 * _LINE
# A thread's place in the part that it holds, and its task.
_HOLDING, _PHASE, _PART, _POSITION, _LAG, _STEP, _LOW, _HIGH = range(8)
_PATIENCE = 50_000


def solo_plan(begin: int, end: int, items: int) -> Integers:
    """One thread takes all items, step by step."""
    return np.array((begin, end, items, 0), np.int64)


def shared_plan(
    begin: int, end: int, items: int, parts: int, threads: int, depth: int, reach: int, tile: int
) -> Integers:
    """With `depth` above 1, each part must hold at least `2 * depth * reach` items."""
    plan = np.zeros(_CLAIMS + (parts + threads) * _LINE, np.int64)
    phases = -(-(end - begin) // depth) * (2 if depth > 1 and reach else 1)
    plan[: _GOAL + 1] = begin, end, items, parts, threads, depth, reach, tile, phases * parts
    plan[_SCHEDULER] = _scheduler()
    return plan


def is_finished(plan: Integers) -> bool:
    return bool(plan[_DONE] >= plan[_GOAL])


def abandon(plan: Integers) -> None:
    """Let no thread claim anything more."""
    plan[_GOAL] = 0


@helper
def _claim(plan: Integers, worker: int, cursor: int) -> bool:
    parts, threads = index_at(plan, _PARTS), index_at(plan, _THREADS)
    first, last = worker * parts // threads, (worker + 1) * parts // threads - 1
    exhausted = -1
    for _ in range(_PATIENCE):
        done = atomic_read(plan, _DONE)
        if done >= index_at(plan, _GOAL):
            break
        if done < exhausted:
            continue
        phase = done // parts
        for offset in range(parts):
            part = (parts + last - offset if phase & 1 else first + offset) % parts
            claim = _CLAIMS + part * _LINE
            if atomic_read(plan, claim) == phase and atomic_claim(plan, claim, phase):
                put(plan, cursor + _HOLDING, 1)
                put(plan, cursor + _PHASE, phase)
                put(plan, cursor + _PART, part)
                put(plan, cursor + _POSITION, 0)
                put(plan, cursor + _LAG, 0)
                return True
        exhausted = (phase + 1) * parts
    return False


@helper
def _next_in_part(plan: Integers, cursor: int) -> tuple[int, int, int]:
    items, parts = index_at(plan, _ITEMS), index_at(plan, _PARTS)
    depth, reach, tile = index_at(plan, _DEPTH), index_at(plan, _REACH), index_at(plan, _TILE)
    phase, part = index_at(plan, cursor + _PHASE), index_at(plan, cursor + _PART)
    position, lag = index_at(plan, cursor + _POSITION), index_at(plan, cursor + _LAG)
    has_wedges = depth > 1 and reach > 0
    first = index_at(plan, _BEGIN) + (phase >> 1 if has_wedges else phase) * depth
    steps = min(depth, index_at(plan, _END) - first)
    left, right = items * part // parts, items * (part + 1) // parts
    trail = lag * reach
    if has_wedges and phase & 1:
        put(plan, cursor + _LAG, lag + 1)
        return (first + lag if part > 0 and lag < steps else -1), left - trail, left + trail
    if left + position - (steps - 1) * reach >= right:
        return -1, 0, 0
    put(plan, cursor + _LAG, lag + 1 if lag + 1 < steps else 0)
    put(plan, cursor + _POSITION, position if lag + 1 < steps else position + tile)
    low = max(left + position - trail, left + trail if part > 0 else 0)
    high = min(left + position - trail + tile, right - trail if part < parts - 1 else items)
    return first + lag, low, high


@helper
def _cursor(plan: Integers, worker: int) -> int:
    return int(_CLAIMS + (index_at(plan, _PARTS) + worker) * _LINE)


@by_address
def _scheduler(items: Any, length: int, worker: int) -> None:
    """Put a thread's next task at its cursor."""
    plan = numba.carray(items, length)
    cursor = _cursor(plan, worker)
    while index_at(plan, cursor + _HOLDING) or _claim(plan, worker, cursor):
        step, low, high = _next_in_part(plan, cursor)
        if step < 0:
            put(plan, cursor + _HOLDING, 0)
            atomic_increment(plan, _DONE)
        elif low < high:
            put(plan, cursor + _STEP, step)
            put(plan, cursor + _LOW, low)
            put(plan, cursor + _HIGH, high)
            return
    put(plan, cursor + _STEP, -1)


@helper
def next_task(plan: Integers, worker: int) -> tuple[int, int, int]:
    """Count the last task as done, and give the next: a step and a range of items.

    The step is −1 when the plan is finished, or when this thread has waited long enough.
    """
    if index_at(plan, _PARTS):
        call_at(index_at(plan, _SCHEDULER), plan, worker)
        task = _cursor(plan, worker)
        return (
            index_at(plan, task + _STEP),
            index_at(plan, task + _LOW),
            index_at(plan, task + _HIGH),
        )
    step = index_at(plan, _BEGIN)
    put(plan, _BEGIN, step + 1)
    return (step if step < index_at(plan, _END) else -1), 0, index_at(plan, _ITEMS)
