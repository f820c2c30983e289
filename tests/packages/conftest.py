import pytest

from tests.agents.conftest import no_sandbox, nothing_is_left
from tests.packages.registry import Registry

__all__ = ["no_sandbox", "nothing_is_left"]


@pytest.fixture
def registry(clean_environment, monkeypatch):
    with Registry() as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        yield server
