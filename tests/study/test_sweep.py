import csv

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import fastil as il
from fastil.problems import three_state, track
from fastil.study.journal import Journal
from fastil.study.sweep import Sweep

GRID = {"horizon": [8, 5], "episodes": [1, 3]}
OPTIONS = {"algorithms": ["supervised", "dagger"], "seeds": [4, 2]}


@pytest.fixture(scope="module")
def serial():
    return il.sweep(track, GRID, **OPTIONS, n_jobs=1)


@pytest.fixture(scope="module")
def cluster():
    shape = {"n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**shape, host="127.0.0.1", dashboard_address=None) as local, Client(local):
        yield


def threads_of_each_job():
    def report(mdp, expert, learner):
        from fastil.kernels import driver

        return il.Run(expert, driver.usable_threads(), 0, 0, 0, {})

    return il.sweep(three_state, {}, algorithms=[report], seeds=range(2), n_jobs=2)["value"]


def test_rows_are_sorted_and_equal_direct_calls(serial):
    assert list(serial) == ["horizon", "episodes", "seed", "algorithm", "value", "gap", "queries"]
    assert len(serial) == 16
    assert serial.equals(serial.sort_values(list(serial)[:4], ignore_index=True))
    for row in serial.itertuples():
        problem, train = track(horizon=row.horizon), getattr(il, row.algorithm)
        run = train(
            problem.mdp, problem.expert, problem.learner, episodes=row.episodes, rng=row.seed
        )
        assert (row.value, row.gap, row.queries) == (run.value, run.gap, run.queries)


def test_worker_processes_give_the_same_bits(serial):
    pd.testing.assert_frame_equal(
        il.sweep("track", GRID, **OPTIONS, n_jobs=2), serial, True, check_exact=True
    )


def test_worker_processes_share_the_cores(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert threads_of_each_job().max() <= max(1, joblib.cpu_count() // 2)


@pytest.mark.usefixtures("cluster")
def test_a_dask_cluster_gives_the_same_bits(serial):
    with joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(il.sweep(track, GRID, **OPTIONS), serial, check_exact=True)


@pytest.mark.usefixtures("cluster")
def test_dask_workers_share_the_cores():
    with joblib.parallel_config(backend="dask"):
        assert threads_of_each_job().max() <= max(1, joblib.cpu_count() // 2)


def test_the_theorems_alpha_follows_the_horizon():
    grid = {"horizon": [5, 10], "alpha": ["theorem"]}
    table = il.sweep(three_state, grid, algorithms="smile", certify=True, n_jobs=1)
    assert list(table["gap"]) == pytest.approx([0.009413064769882, 0.023295911944809], rel=1e-9)
    assert list(table["bound"]) == pytest.approx([1.409275342601, 1.731329919470], rel=1e-9)


def test_a_bare_model_and_values_without_an_order_are_accepted():
    def make(options):
        return il.problems.reset_cliff(**options).mdp

    grid = {"options": [{"horizon": 2}, {"horizon": 1}]}
    table = il.sweep(make, grid, algorithms="supervised", n_jobs=1)
    assert list(table["value"]) == pytest.approx([0.99 + 0.99**2, 0.99])


def test_a_failing_setting_or_algorithm_does_not_lose_the_rest():
    grid = {"horizon": [0, 1, 5], "alpha": ["theorem"]}
    with pytest.warns(RuntimeWarning, match="3 of 6 runs failed.*horizon=0"):
        table = il.sweep(three_state, grid, algorithms=["forward", "smile"], n_jobs=1)
    assert list(table["gap"].isna()) == [True, True, False, True, False, False]
    assert "horizon=1" in table.attrs["failures"][2]
    assert "undefined" in table.attrs["failures"][2]


@pytest.mark.parametrize(
    ("make", "grid", "options", "error", "message"),
    [
        (three_state, {"horizons": [5]}, {}, ValueError, "Every run.*horizons"),
        (lambda: None, {}, {}, ValueError, "returned a NoneType"),
        (three_state, {"horizon": 5}, {}, TypeError, "Give a list"),
        (three_state, {"horizon": []}, {}, ValueError, "is empty"),
        (three_state, {"seed": [1]}, {}, ValueError, "'seed' is a column"),
        (three_state, [5], {}, TypeError, "Give a dict"),
        (three_state, {}, {"seeds": 20}, TypeError, "seeds.*range"),
        (three_state, {}, {"seeds": [-1]}, ValueError, "seeds is -1"),
        (three_state, {"alpha": [1]}, {"algorithms": "dagger"}, ValueError, "not an option"),
        ("trak", {}, {}, ValueError, "Did you mean track"),
    ],
)
def test_a_mistake_is_named(make, grid, options, error, message):
    with pytest.raises(error, match=message):
        il.sweep(make, grid, **options, n_jobs=1)


def test_the_file_holds_each_row_at_once_and_ends_sorted(tmp_path):
    path = tmp_path / "rows.csv"
    plan = Sweep(
        lambda label: three_state(), {"label": ["=1+1", "b", "c"]}, "forward", [0], 1, False
    )

    def labels():
        return [row["label"] for row in csv.DictReader(path.read_text().splitlines())]

    first, second, third = plan
    with Journal(path, plan.columns) as journal:
        journal.add(third)
        journal.add(first)
        assert labels() == ["c", "'=1+1"]
        journal.add(second)
    assert labels() == ["'=1+1", "b", "c"]
