"""A large new array has all its pages before a sweep writes to it."""

import numpy as np
import pytest

from fastil.kernels import pages
from tests.kernels.test_paths import SCHEDULES, force_schedule


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 512), (3, 171), (7, 512), (23, 1001)])
def test_each_page_is_written_to_and_nothing_beyond(shape, schedule, monkeypatch):
    force_schedule(monkeypatch, schedule)
    monkeypatch.setattr(pages, "NEW_ITEMS", 0)
    monkeypatch.setattr(pages, "PAGES_PER_STEP", 6)
    size = shape[0] * shape[1]
    room = np.ones(size + 4096)
    array = room[:size].reshape(shape)
    assert pages.paged(array) is array
    assert np.flatnonzero(room == 0).tolist() == list(range(0, size, 4096 // 8))
