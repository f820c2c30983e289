import time

import pytest

from tests.support.github_project import Project, skill


@pytest.fixture
def make_project(clean_environment, tmp_path):
    made = []

    def make(files=None, **choices):
        made.append(Project(tmp_path / f"project-{len(made)}", files or skill("sql"), **choices))
        return made[-1]

    yield make
    for project in made:
        project.github.close()


@pytest.fixture
def project(make_project):
    """One skill, `sql`, which passes its cases while its text says GOOD."""
    return make_project()


@pytest.fixture
def no_waiting(monkeypatch):
    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: sleep(min(seconds, 0.001)))
