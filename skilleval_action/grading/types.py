"""What is graded, and the grade."""

from collections.abc import Callable

from pydantic import Field

from skilleval_action.core.content import Frozen
from skilleval_action.core.outcome import Outcome, Reason, Usage


class CheckVerdict(Frozen):
    met: bool | None
    """None when a hard check had already failed, or the agent does not report what it asks."""
    evidence: str = ""
    score: float | None = None
    """Partial credit, from a custom grader."""

    @property
    def credit(self) -> float:
        return float(bool(self.met)) if self.score is None else self.score


class Grade(Frozen):
    score: float | None
    """None when grading failed: then `reason` and `detail` say why."""
    verdicts: tuple[CheckVerdict, ...] = ()
    """One for each of the rubric's checks, in order."""
    reason: Reason | None = None
    detail: str = ""
    judge_model: str | None = None
    usage: Usage = Field(default_factory=lambda: Usage())


AskModel = Callable[[str, str], Outcome]
"""System text and prompt in, one reply out: no tools, no skills, no memory."""
