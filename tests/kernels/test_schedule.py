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
    steps=st.integers(1, 9),
    parts=st.integers(1, 5),
    threads=st.integers(1, 3),
    depth=st.integers(1, 4),
    reach=st.integers(0, 3),
    tile=st.integers(1, 9),
    spare=st.integers(0, 11),
    random=st.randoms(use_true_random=True),
)
def test_two_buffers_are_enough(steps, parts, threads, depth, reach, tile, spare, random):
    begin, items = 3, parts * max(1, 2 * depth * reach) + spare
    plan = shared_plan(begin, begin + steps, items, parts, threads, depth, reach, tile)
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


def test_a_failure_in_a_helper_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(driver, "usable_threads", lambda: 2)

    def failing(plan, worker):
        if worker:
            raise MemoryError("in the helper")

    with pytest.raises(MemoryError, match="in the helper"):
        driver.run(failing, (), items=100, work=10**7)
