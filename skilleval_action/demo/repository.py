"""The demo's skill, its suite and its edits. A 360M-parameter model can follow this skill."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.core import git
from skilleval_action.core.content import File, write_files
from skilleval_action.core.errors import Exit

SKILL_FILE = "skills/commit-subject/SKILL.md"
SKILL = """\
---
name: commit-subject
description: Writes the subject line of a bug-fix commit. Use when asked for a commit message.
---
# Commit subjects

Turn the user's change into one short commit subject.
Start the subject with "fix: ". Reply with the subject only.

Change: The cart forgot its items after a reload.
fix: keep cart items after a reload

Change: Emails went out twice.
fix: send each email once
"""
CASES = {
    "login": ("Login crashed on an empty password.", "login|password"),
    "dates": ("Dates were shown in the wrong time zone.", "date|time"),
    "upload": ("The upload hung on large files.", "upload|file"),
    "search": ("Search ignored the last result.", "search|result"),
}
GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "skilleval demo",
    "GIT_AUTHOR_EMAIL": "demo@example.com",
    "GIT_COMMITTER_NAME": "skilleval demo",
    "GIT_COMMITTER_EMAIL": "demo@example.com",
}


@dataclass(frozen=True)
class DemoEdit:
    branch: str
    title: str
    edits: dict[str, str]
    expected: Exit


PULL_REQUESTS = (
    DemoEdit(
        "reword",
        "A harmless pull request rewords one sentence",
        {"Turn the user's change into one": "Describe the user's change in one"},
        Exit.PASS,
    ),
    DemoEdit(
        "tidy",
        'A harmful pull request makes several edits, and one tidies away the "fix: " prefix',
        {
            "Use when asked for a commit message.": "Use it for commit messages.",
            "# Commit subjects": "# Commit subject lines",
            SKILL[SKILL.index("Start the subject") :]: "Start with a verb. Reply with that only.\n",
        },
        Exit.DROPPED,
    ),
)


def create(folder: Path) -> git.Repository:
    """Create the demo's repository, with a branch for each pull request."""
    folder.mkdir(exist_ok=True)
    git.run(folder, "init", "--quiet", "--initial-branch=main", env=GIT_ENVIRONMENT)
    repository = git.Repository(folder)
    suite = {"evals": [_case(name, *details) for name, details in CASES.items()]}
    files = {
        SKILL_FILE: SKILL,
        SKILL_FILE.replace("SKILL.md", "evals/evals.json"): json.dumps(suite, indent=2),
        "skilleval.toml": '[agent]\nkind = "local"\n',
    }
    _commit(repository, files, "Add the commit-subject skill")
    for pull in PULL_REQUESTS:
        repository.git("checkout", "--quiet", "-b", pull.branch, "main", env=GIT_ENVIRONMENT)
        text = SKILL
        for old, new in pull.edits.items():
            text = text.replace(old, new)
        _commit(repository, {SKILL_FILE: text}, pull.title)
    return repository


def _case(name: str, change: str, topic: str) -> dict[str, object]:
    checks = [
        {
            "type": "regex",
            "value": r"^\W*fix: ",
            "text": "Starts with the fix: prefix",
            "weight": 2,
        },
        {"type": "regex", "value": topic, "ignore_case": True, "text": "Says what was fixed"},
    ]
    return {"id": name, "prompt": f"Change: {change}", "assertions": checks}


def _commit(repository: git.Repository, files: dict[str, str], message: str) -> None:
    write_files({name: File(data=text.encode()) for name, text in files.items()}, repository.root)
    repository.git("add", "--all", env=GIT_ENVIRONMENT)
    repository.git("commit", "--quiet", "--message", message, env=GIT_ENVIRONMENT)
