"""Under any interleaving of threads, each item takes each step once, and at a safe time."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastil.kernels import driver
from fastil.kernels.schedule import is_finished, next_task, shared_plan


@numba.njit
def ask(plan, worker):
    return next_task(plan, worker)


@given(
    steps=st.integers(1, 12),
    laps=st.integers(1, 12),
    items=st.integers(5, 60),
    parts=st.integers(1, 5),
    threads=st.integers(1, 4),
    reach=st.integers(0, 3),
    tile=st.integers(1, 9),
    is_relay=st.booleans(),
    random=st.randoms(use_true_random=True),
)
def test_two_buffers_are_enough(steps, laps, items, parts, threads, reach, tile, is_relay, random):
    # With parts, items that read each other take a step to a lap.
    begin, laps = 3, steps if reach and not is_relay else min(laps, steps)
    parts = 1 if is_relay else parts
    plan = shared_plan(begin, begin + steps, items, parts, threads, laps, reach * is_relay, tile)
    # The step that each item takes next, and the task that each thread is in the middle of.
    due, running = np.full(items, begin), {}
    while not is_finished(plan):
        worker = random.randrange(threads)
        if worker in running:
            due[running.pop(worker)] += 1
        step, low, high = ask(plan, worker)
        if step < 0:
            continue
        assert 0 <= low < high <= items
        assert (due[low:high] == step).all()
        # The neighbours' inputs are written, they have read what this overwrites, and none of
        # them is overwriting what this reads.
        near = due[max(0, low - reach) : high + reach]
        assert ((near == step) | (near == step + 1)).all()
        for other in running.values():
            assert other.stop <= low or high <= other.start
            if other.start < high + reach and low - reach < other.stop:
                assert due[other.start] == step
        running[worker] = slice(low, high)
    assert (due == begin + steps).all()


def test_threads_run_a_relays_laps_at_the_same_time():
    plan = shared_plan(0, 4, 100, 1, 2, 2, 1, 10)
    assert ask(plan, 0) == (0, 0, 10)
    assert ask(plan, 1)[0] == -1
    assert [ask(plan, 0) for _ in range(4)] == [(1, 0, 9), (0, 10, 20), (1, 9, 19), (0, 20, 30)]
    assert ask(plan, 1) == (2, 0, 10)


def test_a_failure_in_a_helper_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(driver, "_usable_threads", lambda: 2)

    def failing(plan, worker):
        if worker:
            raise MemoryError("in the helper")

    with pytest.raises(MemoryError, match="in the helper"):
        driver.run(failing, (), items=100, work=10**7)
