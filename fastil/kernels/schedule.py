"""Which thread takes which items at which step. Kernels ask `next_task` until it says no more.

A plan is one integer array that the threads share. It cuts the steps into *laps* and the items into
*parts*. A thread claims a part of a lap, and moves a tile along it. It takes all the lap's steps in
the tile while that is in cache, each step trailing the one before by `reach`: the furthest that an
item reads. Two buffers, swapped each step, are enough for this.

Laps follow each other in one of two ways.

- With no `reach`, a lap opens when all parts of the last are done. Threads claim their own parts
  first, so a late or descheduled thread holds up only a part that it claimed.
- With a `reach`, there is one part, and threads run a *relay*: each lap keeps a few tiles behind
  the one before. Nobody waits for a lap to end, and each row of a history has one writer.
"""

import numpy as np

from fastil.kernels.buffers import Integers
from fastil.kernels.compiler import helper, subroutine
from fastil.kernels.primitives import atomic_claim, atomic_increment, atomic_read, index_at, put

_BEGIN, _END, _ITEMS, _PARTS, _THREADS, _LAPS, _REACH, _TILE, _TILES, _LEAD, _GOAL = range(11)
# Whatever a thread writes has its own pair of cache lines.
_LINE = 16
_DONE = _LINE
_CLAIMS = 2 * _LINE
# A thread's place in the part that it holds.
_HOLDING, _LAP, _LEFT, _RIGHT, _FIRST, _STEPS, _POSITION, _LAG = range(8)
_PATIENCE = 50_000


def solo_plan(begin: int, end: int, items: int) -> Integers:
    """One thread takes all items, step by step."""
    return np.array((begin, end, items, 0), np.int64)


def shared_plan(
    begin: int, end: int, items: int, parts: int, threads: int, laps: int, reach: int, tile: int
) -> Integers:
    """There are at most as many `laps` as steps. With a `reach`, `parts` must be 1."""
    plan = np.zeros(_CLAIMS + (parts + 2 * threads) * _LINE, np.int64)
    trail = -(-(end - begin) // laps) * reach
    tiles = -(-(-(-items // parts) + trail - reach) // tile)
    lead = 1 - (-trail // tile)
    plan[:_GOAL] = begin, end, items, parts, threads, laps, reach, tile, tiles, lead
    plan[_GOAL] = laps * parts
    return plan


def is_finished(plan: Integers) -> bool:
    return bool(plan[_DONE] >= plan[_GOAL])


def abandon(plan: Integers) -> None:
    """Let no thread claim anything more."""
    plan[_GOAL] = 0


@helper
def _hold(plan: Integers, cursor: int, lap: int, part: int) -> None:
    items, parts, laps = index_at(plan, _ITEMS), index_at(plan, _PARTS), index_at(plan, _LAPS)
    steps = index_at(plan, _END) - index_at(plan, _BEGIN)
    put(plan, cursor + _HOLDING, 1)
    put(plan, cursor + _LAP, lap)
    put(plan, cursor + _LEFT, items * part // parts)
    put(plan, cursor + _RIGHT, items * (part + 1) // parts)
    put(plan, cursor + _FIRST, index_at(plan, _BEGIN) + steps * lap // laps)
    put(plan, cursor + _STEPS, steps * (lap + 1) // laps - steps * lap // laps)
    put(plan, cursor + _POSITION, 0)
    put(plan, cursor + _LAG, 0)


@helper
def _claim(plan: Integers, worker: int, cursor: int) -> bool:
    parts = index_at(plan, _PARTS)
    home = worker * parts // index_at(plan, _THREADS)
    exhausted = -1
    for _ in range(_PATIENCE):
        done = atomic_read(plan, _DONE)
        if done >= index_at(plan, _GOAL):
            break
        if done < exhausted:
            continue
        lap = atomic_read(plan, _CLAIMS) if index_at(plan, _REACH) else done // parts
        for offset in range(parts if lap < index_at(plan, _LAPS) else 0):
            part = (home + offset) % parts
            claim = _CLAIMS + part * _LINE
            if atomic_read(plan, claim) == lap and atomic_claim(plan, claim, lap):
                _hold(plan, cursor, lap, part)
                return True
        exhausted = 0 if index_at(plan, _REACH) else (lap + 1) * parts
    return False


@helper
def _counter(plan: Integers, lap: int) -> tuple[int, int]:
    """Where a relay counts a lap's finished tiles, and from what. Laps take turns at a counter."""
    threads = index_at(plan, _THREADS)
    return _CLAIMS + (1 + threads + lap % threads) * _LINE, lap // threads * index_at(plan, _TILES)


@helper
def _is_clear(plan: Integers, lap: int, position: int) -> bool:
    """Whether the lap before gets far enough ahead of a tile, within our patience."""
    counter, origin = _counter(plan, lap - 1)
    needed = origin + min(position + index_at(plan, _LEAD), index_at(plan, _TILES))
    for _ in range(_PATIENCE):  # noqa: SIM110  # numba has no generators.
        if atomic_read(plan, counter) >= needed:
            return True
    return False


@subroutine
def _next_shared(plan: Integers, worker: int) -> tuple[int, int, int]:
    cursor = _CLAIMS + (index_at(plan, _PARTS) + worker) * _LINE
    reach, tile = index_at(plan, _REACH), index_at(plan, _TILE)
    while index_at(plan, cursor + _HOLDING) or _claim(plan, worker, cursor):
        lap, position = index_at(plan, cursor + _LAP), index_at(plan, cursor + _POSITION)
        left, lag = index_at(plan, cursor + _LEFT), index_at(plan, cursor + _LAG)
        if lag == index_at(plan, cursor + _STEPS):
            put(plan, cursor + _POSITION, position + 1)
            put(plan, cursor + _LAG, 0)
            if reach:
                atomic_increment(plan, _counter(plan, lap)[0])
        elif position == index_at(plan, _TILES):
            put(plan, cursor + _HOLDING, 0)
            atomic_increment(plan, _DONE)
        elif reach and lap and not lag and not _is_clear(plan, lap, position):
            break
        else:
            put(plan, cursor + _LAG, lag + 1)
            start = left + position * tile - lag * reach
            low, high = max(start, left), min(start + tile, index_at(plan, cursor + _RIGHT))
            if low < high:
                return index_at(plan, cursor + _FIRST) + lag, low, high
    return -1, 0, 0


@helper
def next_task(plan: Integers, worker: int) -> tuple[int, int, int]:
    """Count the last task as done, and give the next: a step and a range of items.

    The step is −1 when the plan is finished, or when this thread has waited long enough.
    """
    if index_at(plan, _PARTS):
        return _next_shared(plan, worker)
    step = index_at(plan, _BEGIN)
    put(plan, _BEGIN, step + 1)
    return (step if step < index_at(plan, _END) else -1), 0, index_at(plan, _ITEMS)
