"""The second process starts only when it can help, fills the cache, and never outlives its use."""

import os
import subprocess
import sys

import numba
import pytest

from fastil.kernels import ahead, driver
from fastil.kernels.compiler import Kernel, on_compile
from tests.robustness.processes import PATIENCE, ROOT, run_apart


@pytest.fixture
def started(monkeypatch):
    """The processes that were started, each of which only sleeps."""
    processes, start = [], subprocess.Popen

    def sleeper(_, **streams):
        command = [sys.executable, "-c", f"import time; time.sleep({PATIENCE})"]
        processes.append(start(command, **streams))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", sleeper)
    monkeypatch.setattr(driver, "usable_threads", lambda: 2)
    return processes


def compile_something():
    assert numba.njit(lambda: 1)() == 1


def test_one_process_starts_and_ends_with_the_block_even_on_ctrl_c(started):
    def work():
        with ahead.compiling_ahead():
            compile_something(), compile_something()
            assert [process.poll() for process in started] == [None]
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work()
    assert started[0].returncode not in (None, 0)


def test_none_starts_with_nothing_to_compile_one_thread_or_no_cache(started, monkeypatch):
    with ahead.compiling_ahead():
        pass
    for owner, name, value in (driver, "usable_threads", lambda: 1), (Kernel, "can_be_cached", 0):
        with monkeypatch.context() as patch, ahead.compiling_ahead():
            patch.setattr(owner, name, value)
            compile_something()
    assert started == []


def test_the_work_goes_on_if_none_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr(driver, "usable_threads", lambda: 2)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with ahead.compiling_ahead():
        compile_something()


def load_kernels():
    with on_compile(lambda: print("compiling")):
        for kernel in ahead.training_kernels():
            kernel.compile()


def helper(**variables):
    command, environment = [sys.executable, "-m", ahead.__name__], os.environ | variables
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdin=subprocess.PIPE)


def test_what_it_compiles_is_found_by_another_process():
    with helper() as process:
        assert process.wait(PATIENCE) == 0
    assert run_apart(load_kernels) == ""


def test_it_stops_once_its_parent_is_gone(tmp_path):
    with helper(NUMBA_CACHE_DIR=str(tmp_path)) as process:
        process.stdin.close()
        process.wait(PATIENCE)
    assert len(list(tmp_path.rglob("*.nbc"))) < len(ahead.training_kernels())
