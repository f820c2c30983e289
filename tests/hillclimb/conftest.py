import pytest

from tests.hillclimb.support import Hill


@pytest.fixture
def hill(repo, tmp_path, monkeypatch):
    made = Hill(repo, tmp_path)
    monkeypatch.setenv("SESSION_LOG", str(made.log))
    return made
