import tempfile

import pytest

from skilleval_action.sandbox import bubblewrap


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path_factory, monkeypatch):
    """Every test here also shows that its sessions removed their temporary folders."""
    folder = tmp_path_factory.mktemp("tmp")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.glob("skilleval-*")) == []


@pytest.fixture
def no_sandbox(monkeypatch):
    monkeypatch.setattr(bubblewrap, "problem", lambda: bubblewrap.NOT_INSTALLED)
