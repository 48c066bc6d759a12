"""Rows move between two numberings as NumPy's indexing moves them."""

import numpy as np
import pytest

from fastil.kernels import reordering
from fastil.kernels.buffers import pad
from fastil.kernels.reordering import put_states, take_states
from tests.kernels.test_paths import force_schedule


@pytest.mark.parametrize("schedule", ["plain", "threads"])
@pytest.mark.parametrize("kind", [np.uint8, np.int32, np.float64])
@pytest.mark.parametrize(("n_states", "kept"), [(1, 1), (17, 17), (1000, 1000), (1000, 90)])
@pytest.mark.parametrize("steps", [1, 9, 70])
def test_taking_and_putting_back(schedule, kind, n_states, kept, steps, monkeypatch):
    force_schedule(monkeypatch, schedule)
    monkeypatch.setattr(reordering, "ITEMS_PER_STEP", 40 * n_states)
    rng = np.random.default_rng(steps)
    # From one row to the next, nothing, a little or everything changes.
    changes = rng.random((steps, n_states)) < rng.choice([0, 0.01, 0.2, 1], (steps, 1))
    rows = (changes.cumsum(axis=0) + rng.integers(5, size=n_states)) % 5
    states = rng.permutation(n_states)[:kept].astype(np.int32)
    taken = take_states(pad(rows, kind), states, n_states)
    np.testing.assert_array_equal(taken, pad(rows[:, states], kind))
    out = taken if kept == n_states else pad(0 * rows, kind)
    put_states(taken, states, n_states, out)
    np.testing.assert_array_equal(out, pad(rows * np.isin(range(n_states), states), kind))


def test_only_the_actions_that_change_are_moved():
    rows = np.zeros((9, 1008), np.uint8)
    rows[1:, [5, 1007]] = 1  # The second is padding.
    # Both go to place 0. In a whole row, the later one would win.
    places, out = np.zeros(1000, np.int32), np.zeros_like(rows)
    put_states(rows, places, 1000, out)
    assert out[:, 0].tolist() == [0] + [1] * 8
    assert not out[:, 1:].any()
