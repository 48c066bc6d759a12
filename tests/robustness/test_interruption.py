"""Ctrl-C during long calls, on a tiny model and on one large enough for threads."""

import signal
import threading
import time

import numpy as np
import pytest

import fastil as il
from fastil.exact import settling
from fastil.kernels.compiler import on_compile
from tests.robustness.calls import all_answers, large_answers, large_model
from tests.robustness.processes import run_apart

LONGEST = 2 * 10**9
DELAY = 0.1


def long_calls(mdp):
    """Name → (the horizon to use, a function of the model with that horizon)."""
    uniform, learner = il.Policy.uniform(mdp), il.Noisy(il.Tabular(), 0.01)
    expert, fits = il.Policy.from_actions(np.zeros(mdp.n_states)), {"iterations": LONGEST}
    rows = 10**8 // mdp.n_states
    return {
        "evaluate": (LONGEST, lambda m: il.evaluate(m, uniform)),
        "evaluate_many": (10**7, lambda m: il.evaluate_many(m, [uniform] * 10_000)),
        "occupancy": (LONGEST, lambda m: il.occupancy(m, expert)),
        "imitation_loss": (10**8, lambda m: il.imitation_loss(m, uniform, expert)),
        "solve": (rows // 8, lambda m: il.solve(m, keep_values=False)),
        "deviations": (LONGEST, lambda m: il.deviations(m, expert, uniform, 3)),
        "mistakes": (rows // 20, lambda m: il.mistakes(m, uniform, expert)),
        "sample": (10**4, lambda m: il.sample(m, uniform, 3000, 0)),
        "certify": (10**8, lambda m: il.certify(m, uniform, expert)),
        "supervised": (LONGEST, lambda m: il.supervised(m, expert, learner)),
        "forward": (rows // 100, lambda m: il.forward(m, expert, learner)),
        "smile": (100, lambda m: il.smile(m, expert, learner, **fits)),
        "aggrevate": (100, lambda m: il.aggrevate(m, expert, learner, **fits)),
    }


def seconds_to_stop(call, mdp):
    """This thread's own processor time, which other programs on the machine do not stretch."""
    key = threading.Timer(DELAY, signal.raise_signal, [signal.SIGINT])
    begun = time.thread_time()
    try:
        key.start()
        while True:
            call(mdp)
    except KeyboardInterrupt:
        return time.thread_time() - begun - DELAY


def interrupt_each_call_without_settling():
    """These models mix, so by default their long sweeps end early."""
    settling.first_look = lambda *_: LONGEST
    interrupt_each_call()


def interrupt_each_call():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    all_answers()
    for mdp in (large_model(2), large_model()):
        calls, before = long_calls(mdp), large_answers(mdp, il.Tabular())
        for name, (horizon, call) in calls.items():
            assert seconds_to_stop(call, mdp.replace(horizon=horizon)) < 1, (name, mdp)
        assert large_answers(mdp, il.Tabular()) == before


@pytest.mark.parametrize("script", [interrupt_each_call, interrupt_each_call_without_settling])
def test_ctrl_c_stops_each_call_within_a_second_and_leaves_the_objects_usable(script):
    assert run_apart(script) == ""


def interrupt_compiling():
    class Finaliser:
        """Like llvmlite's callbacks, which run during compilation, this drops any exception."""

        def __del__(self):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(DELAY)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), on_compile(Finaliser):
        il.Policy.from_probabilities([[0, 1]])
    assert il.Policy.from_probabilities([[0, 1]]).actions.tolist() == [1]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_is_not_lost_while_a_kernel_compiles(tmp_path):
    assert run_apart(interrupt_compiling, NUMBA_CACHE_DIR=tmp_path) == ""
