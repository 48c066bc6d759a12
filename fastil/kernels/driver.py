"""Runs a kernel over steps and items, and owns threads, chunks of time and Ctrl-C.

A driven kernel takes `(plan, worker, *arguments)` and loops on `schedule.next_task`. Each item's
result is computed by one thread from the step before, so no bit depends on the thread count.

Threads last for one chunk of steps. With no pool there is nothing for a fork to break, and calls
from several threads share no state. Between chunks Python runs, and Ctrl-C is heard.
"""

import _thread
import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numba

from fastil.kernels.buffers import Integers
from fastil.kernels.schedule import abandon, is_finished, shared_plan, solo_plan

# Work is counted in multiply-adds.
CHUNK_WORK = 100_000_000
# A thread must gain more than it costs to start, and more than a step's hand-over.
CALL_WORK_PER_THREAD = 600_000
STEP_WORK_PER_THREAD = 12_000
# The work in a part, and the most parts for a thread. Steps that are not tiled have no wedges to
# fill, and with smaller parts they find more in cache from the step before.
PART_WORK, MOST_PARTS = 400_000, 4
UNTILED_PART_WORK, MOST_UNTILED_PARTS = 100_000, 8
# Steps are tiled when one outgrows a core's cache. Shorter tiles defeat the prefetcher.
TILED_WORK = 200_000
TILE_WORK = 40_000
MAX_TILE = 640
MAX_DEPTH = 16

_give_way: Callable[[], None] = getattr(os, "sched_yield", functools.partial(time.sleep, 0))


def max_threads() -> int:
    """The most threads that a kernel is ever run on."""
    return int(numba.config.NUMBA_NUM_THREADS)


_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@contextlib.contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Run the kernels that this thread calls inside the block on at most `threads` threads."""
    token = _thread_limit.set(threads)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def usable_threads() -> int:
    most = min(max_threads(), _thread_limit.get() or max_threads())
    # Affinity can shrink after numba has read it.
    affinity = getattr(os, "sched_getaffinity", None)
    return min(most, len(affinity(0))) if affinity else most


def _parts(threads: int, items: int, work: int, part_work: int, most: int) -> int:
    return 1 if threads == 1 else min(items, threads * min(most, 1 + work // (threads * part_work)))


def _tiling(steps: int, items: int, work: int, parts: int, reach: int | None) -> tuple[int, int]:
    """How many steps to take at a time, and over how many items."""
    if reach is None or work < TILED_WORK:
        return 1, items
    tile = max(1, min(TILE_WORK * items // work, MAX_TILE))
    if reach == 0:
        return steps, tile
    depth = min(MAX_DEPTH, steps, items // parts // (2 * reach))
    return (depth, tile) if depth > 1 else (1, items)


def _work(kernel: Callable[..., None], plan: Integers, worker: int, arguments: Any) -> None:
    kernel(plan, worker, *arguments)
    while not is_finished(plan):
        _give_way()
        kernel(plan, worker, *arguments)


def _share(kernel: Callable[..., None], plan: Integers, threads: int, arguments: Any) -> None:
    failures: list[Exception] = []

    def help_out(worker: int) -> None:
        try:
            _work(kernel, plan, worker, arguments)
        except Exception as failure:
            failures.append(failure)
            abandon(plan)

    try:
        for worker in range(1, threads):
            # Unlike Thread.start, this does not wait. If no thread can start, we work alone.
            with contextlib.suppress(RuntimeError):
                _thread.start_new_thread(help_out, (worker,))
        _work(kernel, plan, 0, arguments)
    finally:
        abandon(plan)
    if failures:
        raise failures[0]


def run(
    kernel: Callable[..., None],
    arguments: tuple[Any, ...],
    items: int,
    work: int,
    steps: int = 1,
    reach: int | None = None,
) -> None:
    """Run `steps` steps over `items` items, each step costing about `work`.

    `reach` promises that an item reads only items that near it, from the step before.
    """
    if work < 2 * STEP_WORK_PER_THREAD and steps < 2_000:
        kernel(solo_plan(0, steps, items), 0, *arguments)
        return
    # Threads that read each other's results spend part of every step fetching them.
    shared = work // 3 if reach is not None and 4 * reach > items else work
    step_work = shared * steps if reach == 0 else shared
    wanted = min(shared * steps // CALL_WORK_PER_THREAD, step_work // STEP_WORK_PER_THREAD, items)
    threads = min(wanted, usable_threads()) if wanted > 1 else 1
    parts = _parts(threads, items, work, PART_WORK, MOST_PARTS)
    chunk = max(1, CHUNK_WORK * threads // (work + 100))
    depth, tile = _tiling(min(steps, chunk), items, work, parts, reach)
    if depth == 1 < steps:
        parts = _parts(threads, items, work, UNTILED_PART_WORK, MOST_UNTILED_PARTS)
    chunk -= chunk % depth
    if threads > 1:
        # Compile here: a helper could still hold numba's lock when the caller forks or exits.
        kernel(solo_plan(0, 0, 0), 0, *arguments)
    for begin in range(0, steps, chunk):
        end = min(steps, begin + chunk)
        if threads == depth == 1:
            kernel(solo_plan(begin, end, items), 0, *arguments)
            continue
        plan = shared_plan(begin, end, items, parts, threads, depth, reach or 0, tile)
        _share(kernel, plan, threads, arguments)
