import pytest

from fastil.exact import brief


@pytest.fixture(autouse=True)
def no_pass_is_brief(monkeypatch):
    """These tests force routes on small models, which must not be answered before any is chosen."""
    monkeypatch.setattr(brief, "BRIEF_WORK", 0)
