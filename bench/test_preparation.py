"""What comes before the timed calls: starting Python, building a model, making a policy."""

import os
import subprocess
import sys
import sysconfig
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import fastil as il
from bench.call import Call
from bench.models import POINT_START, POLICIES, SPARSE, load
from bench.report import milliseconds, within
from bench.rows import assert_close
from fastil.model import subsets

FASTIL = Path(sysconfig.get_path("scripts"), "fastil")
# From this many states up, the cost of preparing a model has a target.
LARGE = 99_000


@pytest.mark.parametrize("name", [*SPARSE, *POINT_START, "dense500"])
def test_building(report, seconds, name, monkeypatch):
    """The first calls prepare the layouts. Ten steps are enough to need a policy's chain."""
    # What a point start reaches depends on the horizon. What renumbering costs does not.
    model = load(name) if name in POINT_START else load(name, horizon=10)
    monkeypatch.setattr(subsets, "RENUMBERED_STEPS", 10)
    works = "evaluate", "state_distributions", "solve"

    def prepare():
        unbuilt = replace(model)
        times = {"`MDP`": Call(lambda: unbuilt.mdp).once()[1]}
        for work in works:
            call = unbuilt.call(work, "stationary_stochastic")
            (first, slow), (second, fast) = call.once(), call.once()
            assert_close(call.read(first), call.read(second))
            times[f"first `{work}`"] = max(0, slow - fast)
        return times

    # The first round also loads the kernels.
    times = min((prepare() for _ in range(3)), key=lambda times: sum(times.values()))
    product = Call(lambda: model.transitions @ model.start).best(5, seconds)
    limit = 50 if model.n_states >= LARGE else None
    report.add_figure(
        "Building a model, and what first calls add, in ms",
        {"model": name},
        {what: milliseconds(time) for what, time in times.items()},
        {"all, in SciPy products": within(sum(times.values()) / product, limit)},
    )


@pytest.mark.parametrize("name", ["taxi", "grid32", "grid316"])
def test_making_policies(report, seconds, name):
    model = load(name)
    times = {kind: Call(partial(model.policy, kind)).best(3, seconds) for kind in POLICIES}
    report.add_figure(
        "Making a policy from an array, which checks and copies it, in ms",
        {"model": name},
        {kind.replace("_", " "): milliseconds(time) for kind, time in times.items()},
    )


@pytest.mark.parametrize(
    ("make", "given", "value"),
    [
        pytest.param("from_actions", [1, 1, 1], 10, id="from_actions"),
        pytest.param("from_probabilities", [[0.5, 0.5]] * 3, 5, id="from_probabilities"),
    ],
)
def test_small_call(benchmark, report, make, given, value):
    """Always taking a2 is always a mistake; tossing a coin is one half the time."""
    mdp = il.problems.three_state(horizon=10).mdp
    make, given = getattr(il.Policy, make), np.array(given)

    def call():
        return il.evaluate(mdp, make(given))

    assert_close(call(), value)
    benchmark.extra_info["in_report"] = True
    benchmark.pedantic(call, rounds=50, iterations=100)
    if benchmark.enabled:
        report.add_figure(
            "Making a policy and evaluating it on the three-state example",
            {"policy": f"`{make.__name__}`", "µs": within(1e6 * benchmark.stats["min"], 25)},
        )


@pytest.fixture
def command(tmp_path):
    """A Call that runs a command, with numba's cache in `tmp_path`, which starts empty."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = partial(subprocess.run, env=environment, capture_output=True, text=True, check=True)
    return lambda *words: Call(partial(run, words))


def _add_start(report, what, seconds, limit):
    report.add_figure("Start-up", {"command": what, "seconds": within(seconds, limit)})


@pytest.mark.parametrize(
    ("what", "words"),
    [
        pytest.param("import fastil", (sys.executable, "-c", "import fastil"), id="import"),
        pytest.param("fastil --help", (FASTIL, "--help"), id="help"),
    ],
)
def test_startup_without_kernels(report, command, tmp_path, what, words):
    seconds = command(*words).best(3)
    assert not list(tmp_path.rglob("*.nbc")), "it compiled a kernel"
    _add_start(report, f"`{what}`", seconds, 0.4)


def test_startup_of_compare(report, command):
    compare = command(FASTIL, "compare", "Taxi-v4")
    (cold, first), (warm, second) = compare.once(), compare.once()
    assert "0.8645" in cold.stdout
    assert warm.stdout == cold.stdout
    assert "compil" in cold.stderr.lower()
    assert "compil" not in warm.stderr.lower()
    _add_start(report, "`fastil compare Taxi-v4`, the first time", first, 15)
    _add_start(report, "`fastil compare Taxi-v4`", min(second, compare.best(1)), 2.5)
