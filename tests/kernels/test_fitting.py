"""A fit that threads share has the bits of one that they do not."""

import numpy as np
import pytest

import fastil as il
from fastil.imitation import learners
from fastil.kernels import driver
from tests.oracles import learners as twins
from tests.oracles.cases import assert_close


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("forbidden", [0, 0.4])
@pytest.mark.parametrize("n_states", [1, 16, 203])
def test_a_fit_by_slices(monkeypatch, n_states, forbidden, noise):
    rng = np.random.default_rng(n_states)
    allowed = rng.random((n_states, 3)) >= forbidden
    allowed[np.arange(n_states), rng.integers(3, size=n_states)] = True
    # Whole numbers, so that there are ties, and states with no data.
    labels, losses = rng.integers(2, size=(2, n_states, 3)) * allowed
    data = twins.Data(labels, losses, allowed)
    learner, examples = il.Noisy(il.Tabular(), noise), il.Examples(*data)
    whole = learner.fit(examples)

    monkeypatch.setattr(learners, "SHARED_PAIRS", 0)
    monkeypatch.setattr(driver, "CALL_WORK_PER_THREAD", 1)
    monkeypatch.setattr(driver, "STEP_WORK_PER_THREAD", 1)
    shared = learner.fit(examples)
    assert np.array_equal(shared, whole)
    assert_close(shared, twins.noisy(twins.tabular(), noise)(data))
