"""The interface of a check type, what a check is given, and the verdict that it returns."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from skilleval_action.checks.document_reader import DocumentReader
from skilleval_action.core.content import File, Frozen
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade, Shell, Work

UNKNOWN_TYPE = "This version of skilleval cannot grade a check of type {type!r}."


class CheckVerdict(Frozen):
    met: bool | None
    """None when a hard check had already failed, or the agent does not report what it asks."""
    evidence: str = ""
    score: float | None = None
    """Partial credit, from a custom grader."""

    @property
    def credit(self) -> float:
        return float(bool(self.met)) if self.score is None else self.score


class NotReported(CannotGrade):
    """The agent does not report what the check asks about."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, Reason.NOT_GRANTED)


class WorkspaceFiles(Protocol):
    def matching(self, glob: str) -> list[str]: ...
    def read(self, path: str) -> File | None: ...


@dataclass(frozen=True)
class GradedSession:
    """A finished session, as a check sees it."""

    prompt: str
    messages: Sequence[str]
    """The agent's messages since the prompt. There is at least one."""
    work: Work
    stubs: Collection[str]
    files: WorkspaceFiles
    shell: Shell
    """Only for a check that `runs_code`."""
    ask_judge: Callable[[str, Callable[[int], str], Callable[[str], str | None]], str]
    """`Judge.consult`."""
    documents: DocumentReader


class BaseCheck(Frozen):
    """A check. Its fields are its keys in a suite, and its docstring goes in the JSON Schema.

    The class's name and its fields are hashed into stored keys, so they must never be renamed.
    """

    text: str
    """What the check asks, as reports show it."""
    weight: float = 1
    hard: bool = False
    """Missing it makes the session's score 0."""
    negate: bool = False
    skill_only: bool = False
    """It asks about the skill's own files or loading, so it is left out of the lift."""
    type: str
    """Each subclass narrows this to a `Literal` of the names that suites call it by."""

    runs_code: ClassVar[bool] = True
    """Whether it may run a suite's code. A fork's pull request gets only checks that do not."""
    judged: ClassVar[bool] = False
    """Whether the judge decides `text`, in one request with the other such checks."""
    asks_if_fired: ClassVar[bool] = False
    """Whether it asks only if the skill was loaded, which forcing the skill settles."""
    operand: ClassVar[str | None] = None
    """The field that other tools' `value` is read into. Without it, `text` is read as a claim."""
    short_forms: ClassVar[tuple[str, ...]] = ()
    """More type names for the JSON Schema, which `formats.check_translation` expands."""
    verbs: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """For each type name, the verb of the default `text`: plain, then negated."""

    def grade(self, session: GradedSession) -> CheckVerdict:
        """Decide the check, ignoring `negate`. Raise CannotGrade when there is no verdict."""
        raise InputError(UNKNOWN_TYPE.format(type=self.type))

    def grade_answer(self, answer: str) -> CheckVerdict:
        """Decide the check by code from an answer alone. `met` is None if that cannot be done."""
        return CheckVerdict(met=None)

    def load_error(self) -> str | None:
        """Say why the check's keys make no sense together, which keeps its case from loading."""
        return None

    def problem(self) -> str | None:
        """Say what makes the check unusable. `validate` asks this, so it may be slower."""
        return None

    def met_by_empty_answer(self) -> bool:
        """Say whether a session that does no real work meets the check."""
        with suppress(CannotGrade):
            if (met := self.with_negation(self.grade_answer("")).met) is not None:
                return met
        return self.negate

    def needed_tools(self) -> Iterable[str]:
        """List the tools without which an agent could never do what the check looks for."""
        return ()

    def expected_texts(self) -> Iterable[str]:
        """List the parts of a right answer that hillclimb must not copy into a skill."""
        return ()

    @property
    def expected_answer(self) -> str | None:
        """The text that the check requires, as written. `validate` looks for it in the skill."""
        return None

    @property
    def requires_text(self) -> bool:
        """Whether `validate` can skip trying an empty answer on the check's case."""
        return self.judged

    @property
    def reads_only_answer(self) -> bool:
        """Whether it can be graded on an answer, with no workspace and no tool calls."""
        return self.judged

    @property
    def asks_judge(self) -> bool:
        return self.judged

    @property
    def can_vary(self) -> bool:
        """Whether grading one session twice may give two verdicts."""
        return self.judged or self.runs_code

    @property
    def is_about_skill(self) -> bool:
        """Whether it asks about the use of the skill, and not about the work."""
        return self.skill_only or self.asks_if_fired

    def with_negation(self, verdict: CheckVerdict) -> CheckVerdict:
        """Invert the verdict if the check has `negate`."""
        if not self.negate or verdict.met is None:
            return verdict
        score = None if verdict.score is None else 1 - verdict.score
        return CheckVerdict(met=verdict.credit == 0, score=score, evidence=verdict.evidence)

    @classmethod
    def describe(cls, written: Mapping[str, Any]) -> str:
        """Make the `text` of a check that is written without one."""
        name = written["type"]
        verb = cls.verbs.get(name, (name, f"not {name}"))[bool(written.get("negate"))]
        target = written.get("path") or written.get("command")
        value = f' "{written["value"]}"' if "value" in written else ""
        return f"`{target}` {verb}{value}" if target else f"{verb.capitalize()}{value}"


class AnswerCheck(BaseCheck):
    """A check that code decides from the agent's messages."""

    def grade_text(self, messages: Sequence[str]) -> CheckVerdict:
        raise NotImplementedError

    def grade(self, session: GradedSession) -> CheckVerdict:
        return self.grade_text(session.messages)

    def grade_answer(self, answer: str) -> CheckVerdict:
        return self.grade_text([answer]) if self.reads_only_answer else CheckVerdict(met=None)

    @property
    def reads_only_answer(self) -> bool:
        return True
