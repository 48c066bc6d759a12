"""Threads and child processes get the very bits that a lone caller gets."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

import fastil as il
from tests.robustness.calls import all_answers, large_answers, large_model, valid_calls
from tests.robustness.processes import PATIENCE

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork"
)


@pytest.fixture(scope="module")
def job():
    mdp = large_model()
    unseen = il.Policy.from_actions([1] * mdp.n_states)
    return mdp, il.Noisy(il.Tabular([s // 2 for s in range(mdp.n_states)], unseen=unseen), 0.01)


@pytest.fixture(scope="module")
def expected(job):
    return large_answers(*job)


def in_children(method, job):
    with multiprocessing.get_context(method).Pool(2) as pool:
        return pool.starmap_async(large_answers, [job] * 2).get(PATIENCE)


def test_threads_share_a_new_model_and_a_learner(job, expected):
    # A new model, so that the threads race to make its layouts.
    mdp, calls, together = large_model(), valid_calls(), threading.Barrier(4)

    def work(_):
        together.wait()
        return large_answers(mdp, job[1]), all_answers(calls)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [(expected, all_answers())] * 4


@needs_fork
def test_children_forked_straight_after_a_threaded_call(job, expected):
    il.solve(job[0])
    assert in_children("fork", job) == [expected] * 2


@needs_fork
def test_children_forked_during_another_threads_call(job, expected):
    finished = threading.Event()

    def keep_busy():
        while not finished.is_set():
            assert large_answers(*job) == expected

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            assert in_children("fork", job) == [expected] * 2
        finally:
            finished.set()
        busy.result()


def test_spawned_children(job, expected):
    assert in_children("spawn", job) == [expected] * 2


def test_joblib_workers_whose_arrays_are_memory_mapped(job, expected):
    workers = joblib.Parallel(2, max_nbytes=100, timeout=PATIENCE)
    assert workers(joblib.delayed(large_answers)(*job) for _ in range(2)) == [expected] * 2
