import json

import pytest

from skilleval_action.authoring import working_copy
from tests.support.repo import skill_md, skilleval


class Notes:
    """The skill `skills/notes`, which starts with no evals."""

    def __init__(self, repo):
        self.repo = repo
        self.evals = repo.root / "skills/notes/evals"
        repo.write({"skills/notes/SKILL.md": skill_md("notes", "List each action's owner.")})

    def write(self, files):
        self.repo.write({f"skills/notes/evals/{name}": text for name, text in files.items()})

    def write_cases(self, ids, **more):
        cases = [{"id": n, "prompt": f"Request {n}.", "assertions": ["Is right"]} for n in ids]
        self.write({"evals.json": {"evals": [case | more for case in cases]}})

    def json(self, name="evals.json"):
        return json.loads((self.evals / name).read_text())

    def new(self, *args, stdin=None):
        return skilleval("new", "notes", *args, stdin=stdin)

    def split(self, *args):
        return skilleval("split", "notes", *args)

    def snapshot(self):
        return {path: path.read_bytes() for path in self.evals.rglob("*") if path.is_file()}

    @property
    def suite(self):
        return working_copy.find(self.repo.root, "notes", {}).suite

    @property
    def splits(self):
        return {case.id: case.split for case in self.suite.cases}

    @property
    def page(self):
        return (self.evals / "inputs.md").read_text()


@pytest.fixture
def notes(repo):
    return Notes(repo)


@pytest.fixture
def token():
    """Put together here, so that no scanner takes this repository for a leak."""
    return "ghp_" + "a1B2" * 9
