"""A session's grade, and how a model is asked."""

from collections.abc import Callable

from pydantic import Field

from skilleval_action.checks.base import CheckVerdict
from skilleval_action.core.content import Files, Frozen
from skilleval_action.core.outcome import Outcome, Reason, Usage


class Grade(Frozen):
    score: float | None
    """None when grading failed: then `reason` and `detail` say why."""
    verdicts: tuple[CheckVerdict, ...] = ()
    """One for each of the rubric's checks, in order."""
    reason: Reason | None = None
    detail: str = ""
    judge_model: str | None = None
    usage: Usage = Field(default_factory=lambda: Usage())


AskModel = Callable[[str, str, Files], Outcome]
"""System text, prompt and pictures in, one reply out: no tools, no skills, no memory."""
