"""What a session left behind: its outcome and the changes to its workspace."""

import re
from collections.abc import Collection, Mapping
from typing import Protocol

from pydantic import Field

from skilleval_action.core.content import File, Files, Frozen
from skilleval_action.core.outcome import Outcome, Reason

_BY_PRODUCT = re.compile(r"(?:^|/)(?:node_modules|__pycache__|\.venv|venv|\.\w+_cache)/")


def is_by_product(path: str) -> bool:
    """Whether the path is in a folder of dependencies or caches."""
    return bool(_BY_PRODUCT.search(path))


class Changes(Frozen):
    """What a session did to its workspace."""

    written: Mapping[str, File] = {}
    deleted: tuple[str, ...] = ()
    links: Mapping[str, str] = {}
    """Symlinks that it made, with their targets."""
    folders: tuple[str, ...] = ()
    """Folders that it made and left empty."""
    git_files: Mapping[str, File | None] = {}
    """What it wrote or deleted (None) inside `.git`, from which the repository is rebuilt."""
    git: str = ""
    """In a git workspace: its branches, new commits and remote afterwards, as text."""
    stub_calls: tuple[str, ...] = ()
    dated_from: int | None = None
    """The time from which commits' relative dates were counted, to rebuild the same commits."""


class Work(Frozen):
    """One finished attempt at a case."""

    outcome: Outcome
    changes: Changes = Field(default_factory=lambda: Changes())


class CommandResult(Frozen):
    exit_code: int | None
    """None when it could not run or ran out of time."""
    stdout: str = ""
    stderr: str = ""
    reason: Reason | None = None
    """Why it was ended, if it was."""


class CannotGrade(Exception):
    """A check has no verdict. That is never a score of 0."""

    def __init__(self, detail: str, reason: Reason = Reason.JUDGE_FAILED) -> None:
        super().__init__(detail)
        self.reason = reason


class Shell(Protocol):
    """The workspace as the session left it. Each method may raise CannotGrade."""

    def __call__(
        self, command: str, *, files: Files, stdin: str = "", programs: Collection[str] = ()
    ) -> CommandResult:
        """Run a command in the sandbox, with `files` added and `programs` made visible."""

    def paths(self) -> Collection[str]:
        """List the workspace's files, links and empty folders."""

    def read(self, path: str) -> File | None:
        """Read one of `paths`, if it is a regular file."""
