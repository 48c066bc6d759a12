"""Compiling on a spare core the kernels that training will soon need.

numba compiles one function at a time in a process, so a second process fills the cache meanwhile.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE
from typing import Any

from fastil.kernels import driver, fitting, reductions, transposing
from fastil.kernels.compiler import on_compile
from fastil.kernels.doubling import double_steps
from fastil.kernels.flows import Actions, flow_sweep
from fastil.kernels.layout import Layout
from fastil.kernels.patching import patched_sweep
from fastil.kernels.sweeps import chain_sweep


def training_kernels() -> list[Any]:
    """None that building a model or planning needs, since the first process starts with those.

    Those that small problems need too come first. The last are small, as both may get to them.
    """
    return [
        reductions.tally_actions,
        fitting.add_noise,
        fitting.fit_best,
        fitting.expected_loss,
        flow_sweep(Layout, Actions),
        fitting.add_fit,
        reductions.to_proportions,
        chain_sweep(Layout),
        patched_sweep,
        double_steps,
        transposing.list_arrivals,
        transposing.count_arrivals,
    ]


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """If this block has to compile, have another process help until the block ends."""

    def start() -> None:
        if driver.usable_threads() > 1 and training_kernels()[0].can_be_cached:
            # -P keeps the user's folder off the path. If no process can start, we work alone.
            command = [sys.executable, "-P", "-m", __name__]
            with suppress(OSError):
                helper = subprocess.Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
                # numba writes a file under another name first, so none is left half written.
                cleanup.enter_context(helper)
                cleanup.callback(helper.kill)

    with ExitStack() as cleanup, on_compile(start):
        yield


def _end_with_parent() -> None:
    """Its end closes our input, even if it is killed."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Compiling makes many objects, and collecting often takes a tenth of its time.
    gc.set_threshold(100_000)
    for kernel in training_kernels():
        kernel.compile()
