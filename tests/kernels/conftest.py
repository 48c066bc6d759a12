import pytest

from fastil.exact import brief
from fastil.kernels import transitions


@pytest.fixture(autouse=True)
def no_route_comes_first(monkeypatch):
    """These tests force routes on small models, which must not be answered before any is chosen."""
    monkeypatch.setattr(brief, "BRIEF_WORK", 0)
    monkeypatch.setattr(transitions, "whole_rows_pay", lambda *_: False)
