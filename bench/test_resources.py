"""How fastil uses threads and memory, and how its time grows."""

import sys
from functools import partial

import numpy as np
import pytest
from scipy import sparse

import fastil as il
from bench import hardware, probe
from bench.call import Call, best_in_turns
from bench.models import BANDED, load
from bench.peers.loops import Csr, by_action
from bench.report import against, digits, milliseconds, within
from bench.rows import assert_close
from fastil.exact import pruning, settling
from fastil.kernels import driver

MEGABYTE = 1e6
POLICY = "stationary_stochastic"
# A small model should lose nothing; timings repeat to about 5%.
SPEEDUPS = {"grid32": 0.95, "lattice100": 1.4, "grid316": 1.7, "random100k": 1.7, "grid1000": 1.7}
# What counts as about ten times the time.
MOST_GROWTH = 13


@pytest.mark.skipif(hardware.cores() < 2, reason="needs two cores")
@pytest.mark.parametrize("work", ["evaluate", "state_distributions", "solve"])
@pytest.mark.parametrize("name", SPEEDUPS)
def test_threads(report, seconds, turns, name, work):
    call = load(name).call(work, POLICY)

    def on(threads, function, *arguments):
        with driver.thread_limit(threads):
            return function(*arguments)

    assert np.array_equal(*(call.read(on(threads, call.once)[0]) for threads in (1, 2)))
    timers = [partial(on, threads, call.best, 3, seconds) for threads in (1, 2)]
    alone, together = best_in_turns(timers, turns)
    report.add_figure(
        "Two threads against one",
        {"model": name, "work": work},
        {"one, ms": milliseconds(alone), "two, ms": milliseconds(together)},
        {"speed-up": against(alone / together, SPEEDUPS[name])},
    )


@pytest.fixture(scope="module")
def bandwidth():
    return hardware.memory_bandwidth()


@pytest.mark.parametrize("name", ["grid316", "random100k", "grid1000"])
def test_bandwidth(report, seconds, bandwidth, name, monkeypatch):
    """Count what a pass would move with no cache: weights, any indices, costs and two vectors."""
    model = load(name)
    # The count is for every step and every action, so none may be skipped.
    monkeypatch.setattr(settling, "first_look", lambda *_: model.horizon)
    monkeypatch.setattr(pruning, "STAGE_STEPS", model.horizon)
    entry = 8 if name in BANDED else 12
    chain = entry * Csr(model).pattern.nnz + 16 * model.n_states
    traffic = {
        "evaluate": chain + 8 * model.n_states,
        "state_distributions": chain,
        "solve": entry * model.transitions.nnz + model.cost.nbytes + 17 * model.n_states,
    }
    for work, size in traffic.items():
        rate = size * model.horizon / model.call(work, POLICY).best(3, seconds)
        report.add_figure(
            f"Against the memory's {digits(bandwidth / 1e9)} GB/s, with no step skipped",
            {"model": name, "work": work, "MB a step": digits(size / MEGABYTE)},
            {"GB/s": digits(rate / 1e9), "share": f"{rate / bandwidth:.0%}"},
        )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory(report, tmp_path):
    model, horizons = load("grid1000"), ("50", "500")
    policy = model.stationary_stochastic
    arrays = {name: getattr(model, name) for name in ("cost", "start", "allowed")}
    np.savez(tmp_path / "arrays.npz", policy=policy, **arrays)
    sparse.save_npz(tmp_path / "transitions.npz", model.transitions, compressed=False)
    found = probe.in_new_process(tmp_path, *horizons)
    assert_close(found["evaluate"][str(model.horizon)][1], Csr(model).evaluate(by_action(policy)))

    def add(what, horizon, size, limit):
        report.add_figure(
            f"Peak memory on grid1000, with {model.transitions.nnz:,} nonzeros",
            {"what": what, "T": horizon, "MB": within(size / MEGABYTE, limit / MEGABYTE)},
        )

    for horizon, (peak, _) in found["evaluate"].items():
        add("the whole process, input included, through `evaluate`", horizon, peak, 1e9)
    for horizon, added in found["solve"].items():
        # The policy at a byte for each action, and a few vectors to work in.
        limit = model.n_states * (int(horizon) + 4 * 8)
        add("added by `solve(keep_values=False)`", horizon, added, limit)


def _exact(work, name, horizon):
    return load(name, horizon).call(work, POLICY)


def _training(work, name, horizon, iterations=None):
    model = load(name, horizon)
    settings = {"iterations": iterations} if iterations else {}
    train = partial(getattr(il, work), learner=il.Noisy(il.Tabular(), 0.01), **settings)
    return Call(train, lambda: (model.mdp, model.policy("varying_deterministic")))


def _growths():
    for work in "evaluate", "state_distributions", "solve":
        yield work, "states", _exact, ("lattice100", 50), ("grid316", 50)
        yield work, "states_beyond_cache", _exact, ("grid316", 50), ("grid1000", 50)
        yield work, "horizon", _exact, ("lattice100", 200), ("lattice100", 2000)
    yield "forward", "horizon", _training, ("grid32", 200), ("grid32", 2000)
    for work in "smile", "dagger":
        yield work, "iterations", _training, ("grid32", 200, 10), ("grid32", 200, 100)


@pytest.mark.parametrize(
    ("work", "what", "make", "sizes"),
    [pytest.param(w, what, make, sizes, id=f"{w}-{what}") for w, what, make, *sizes in _growths()],
)
def test_scaling(report, seconds, turns, work, what, make, sizes):
    timers = [partial(make(work, *size).best, 3, seconds) for size in sizes]
    small, large = best_in_turns(timers, turns)
    report.add_figure(
        "Ten times the size",
        {"work": work, "of": what.replace("_", " "), "from": sizes[0][0]},
        {"small, ms": milliseconds(small), "large, ms": milliseconds(large)},
        {"growth": within(large / small, MOST_GROWTH)},
    )
