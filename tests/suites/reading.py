"""Suites that are read from files in memory."""

import json

from skilleval_action.core import settings
from skilleval_action.core.content import File
from skilleval_action.core.tree import MemoryTree
from skilleval_action.skills import catalog
from skilleval_action.suites import discovery, loader
from tests.support.repo import skill_md

SKILL = "skills/sql-review"
EVALS = f"{SKILL}/evals/evals.json"
MAIN = {f"{SKILL}/SKILL.md": skill_md("sql-review", "Review SQL.")}


def _data(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=2)).encode()


def tree(files):
    return MemoryTree({path: File(data=_data(content)) for path, content in files.items()})


def found(files, toml=""):
    made = tree(files)
    return discovery.find_evals(made, catalog.find(made), settings.parse(toml.encode()))


def read(files, toml=""):
    """The suite of `skills/sql-review`."""
    files = MAIN | files
    evals = found(files, toml)[SKILL]
    return loader.load(tree(files), SKILL, evals, settings.parse(toml.encode()))


def case(**keys):
    return {"id": 1, "prompt": "Review it.", "assertions": ["Names the bug"], **keys}


def evals(*cases, **top):
    return {EVALS: {**top, "evals": list(cases)}}


def only(files, toml=""):
    """The one case of a suite that has no errors."""
    suite = read(files, toml)
    assert suite.errors == [], suite.errors
    (one,) = suite.cases
    return one


def checks(one):
    """Each check's type and the fields that differ from its defaults, less its wording."""
    return [
        (check.type, check.model_dump(exclude_defaults=True, exclude={"type", "text"}))
        if check.type != "claim" or check.weight != 1 or check.hard
        else check.text
        for check in one.rubric.checks
    ]


def messages(problems):
    return "\n".join(problem.message for problem in problems)
