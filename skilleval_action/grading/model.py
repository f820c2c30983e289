"""What is graded, and the grade."""

from collections.abc import Callable, Mapping
from typing import Protocol

from pydantic import Field

from skilleval_action.agents.model import Outcome, Reason, Usage
from skilleval_action.content import File, Files, Frozen


class Changes(Frozen):
    """What a session did to its workspace."""

    written: Mapping[str, File] = {}
    deleted: tuple[str, ...] = ()
    git: str = ""
    """In a git workspace: its branches, new commits and remote afterwards, as text."""
    stub_calls: tuple[str, ...] = ()


class Work(Frozen):
    """One finished attempt at a case."""

    outcome: Outcome
    changes: Changes = Field(default_factory=lambda: Changes())


class Verdict(Frozen):
    met: bool | None
    """None when it was not asked, because a hard check had already failed."""
    evidence: str = ""


class Grade(Frozen):
    score: float | None
    """None when grading failed: then `reason` and `detail` say why."""
    verdicts: tuple[Verdict, ...] = ()
    """One for each of the rubric's checks, in order."""
    reason: Reason | None = None
    detail: str = ""
    judge_model: str | None = None
    usage: Usage = Field(default_factory=lambda: Usage())


class CommandResult(Frozen):
    exit_code: int | None
    """None when it could not run or ran out of time."""
    stdout: str = ""
    stderr: str = ""


class Shell(Protocol):
    def __call__(self, command: str, *, files: Files, stdin: str = "") -> CommandResult:
        """Run a command, confined, in the workspace as the session left it, with `files` added."""


AskModel = Callable[[str, str], Outcome]
"""System text and prompt in, one reply out: no tools, no skills, no memory."""
