"""What the runner is asked to do, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.core.outcome import SKILL_FAULTS, Reason, SkillCopy, Usage
from skilleval_action.core.work import Work
from skilleval_action.grading.types import Grade
from skilleval_action.suites.types import Case

Progress = Callable[[int, int], None]
"""Is told how many jobs or calls have finished, and of how many."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class Call(Generic[Result]):
    """A function that grades or asks a model through `Pool.grade` or `Pool.ask`."""

    model: AgentConfig | None
    """The judge or writer that it calls, if any."""
    run: Callable[[], Result]


@dataclass(frozen=True)
class Job:
    """A request for one graded session, which the store or the agent answers."""

    agent: AgentConfig
    judge: AgentConfig | None
    skill: SkillCopy | None
    case: Case
    repeat: str
    """Tells apart sessions that are otherwise the same."""
    private: bool = False
    """True for a holdout case, whose sessions are never stored or logged."""

    @cached_property
    def group(self) -> str:
        """The key shared by sessions with the same agent, skill, task and `extras`."""
        skill = self.skill and self.skill.key
        return digest(self.agent.info.key, skill, self.case.task.key, *self.extras)

    @property
    def extras(self) -> tuple[str, ...]:
        """What else shapes a session: its packages, and the model that plays its user."""
        user = (self.user_model.info.key,) if self.user_model else ()
        return (*self.agent.grants.packages, *user)

    @property
    def user_model(self) -> AgentConfig | None:
        return self.judge if self.case.task.user else None

    @property
    def needed_judge(self) -> AgentConfig | None:
        return self.judge if self.case.rubric.needs_judge else None


@dataclass(frozen=True)
class JobResult:
    """A job's result, with the invalid attempts that came before it."""

    job: Job
    attempts: tuple[Work, ...] = ()
    """Large ones are abridged."""
    grade: Grade | None = None
    """Of the last attempt, when that is valid."""
    reused: int = 0
    """How many of the attempts came from the store."""
    paid: Usage = field(default_factory=Usage)
    """What this run spent on it, judge included."""
    stopped: Reason | None = None
    """Why it was given up: the budget, a cancel, or a fault that stops the run."""

    @property
    def score(self) -> float | None:
        return self.grade.score if self.grade else None

    @property
    def faults(self) -> int:
        return sum(work.outcome.reason in SKILL_FAULTS for work in self.attempts)

    @property
    def has_own_fault(self) -> bool:
        """Whether an attempt failed, or left a document unreadable, as a skill can cause."""
        reason = self.grade and self.grade.reason
        return self.faults > 0 or reason is Reason.UNREADABLE_DOCUMENT
