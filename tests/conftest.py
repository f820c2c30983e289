import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.support.project import Project
from tests.support.repo import Repo

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis also draws constants from imported modules, which ties examples to the order of tests.
providers.is_local_module_file = lambda path: False

# nohup and `&` ignore these, and the runs that tests stop would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)

TOOLS = Path(__file__).parent.parent / ".tools" / "node_modules" / ".bin"
KEPT = ("PATH", "LANG", "LC_", "TMPDIR", "PYTEST_", "HF_", "SSL_", "REQUESTS_CA_BUNDLE")


@pytest.fixture(autouse=True)
def clean_environment(request, monkeypatch, tmp_path_factory):
    """No test sees the real home folder, a real key or the variables of a CI run."""
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", f"{Path.home()}/.cache/huggingface"))
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    if request.node.get_closest_marker("slow"):  # `make test` installs no agent.
        monkeypatch.setenv("PATH", str(TOOLS), prepend=os.pathsep)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.fixture
def repo(clean_environment, tmp_path, monkeypatch):
    """An empty git repository on `main`, as the current folder."""
    made = Repo(tmp_path / "repo")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def project(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("STAGE", str(tmp_path))
    return Project(repo, tmp_path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
