"""report.json. Rates and deltas are fractions; what was not measured is null."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, field_serializer, model_validator

from skilleval_action.core.content import Frozen
from skilleval_action.core.errors import Exit
from skilleval_action.core.outcome import Reason, Step, Usage
from skilleval_action.core.problem import Problem
from skilleval_action.gate import types as gate
from skilleval_action.probes.types import WrittenRule

Arm = Literal["head", "base", "none"]
Split = Literal["dev", "holdout", "adversarial", "triggers"]
RowVerdict = Literal["regressed", "improved", "no_drop", "new", "unmeasured", "skipped"]
Cause = gate.Cause | Literal["needless", "cases_removed", "rule_lost", "rule_dropped"]
Fraction = Annotated[float, Field(ge=-1.001, le=1.001)]
"""A rate or a difference of rates, with room for rounding."""
ARMS: tuple[Arm, ...] = ("base", "head", "none")


class Delta(Frozen):
    delta: Fraction
    low: Fraction
    high: Fraction


class Rate(Frozen):
    value: Fraction
    low: Fraction
    high: Fraction


class ArmSummary(Frozen):
    pass_rate: Fraction | None = None
    sessions: int = 0
    """All sessions, invalid and reused ones included."""
    invalid: int = 0
    invalid_by_reason: Mapping[Reason, int] = {}
    denials: int = 0
    mean_cost_usd: FiniteFloat | None = None
    mean_tokens: FiniteFloat | None = None
    mean_seconds: FiniteFloat | None = None


class CaseArm(Frozen):
    scores: tuple[Fraction, ...] = ()
    check_rates: tuple[Fraction | None, ...] = ()
    invalid: int = 0


class CaseReport(Frozen):
    id: str
    name: str = ""
    prompt: str
    checks: tuple[str, ...]
    arms: Mapping[Arm, CaseArm] = {}
    origin: Literal["base", "added", "edited", "removed"] = "base"
    """What the pull request did to the case."""

    def arm(self, arm: Arm) -> CaseArm:
        return self.arms.get(arm) or CaseArm()

    def mean(self, arm: Arm) -> float | None:
        scores = self.arm(arm).scores
        return sum(scores) / len(scores) if scores else None

    def check_rate(self, arm: Arm, check: int) -> float | None:
        rates = self.arm(arm).check_rates
        return rates[check] if check < len(rates) else None


class Break(Frozen):
    """A case that is confirmed to have got worse."""

    case: str
    before: Fraction | None
    after: Fraction | None
    checks: tuple[int, ...]
    """Positions in the case's checks."""
    sessions: int
    by_faults: bool = False
    reason: Reason | None = None
    """With `by_faults`, the commonest reason that head's sessions of the case were invalid."""


class Regression(Frozen):
    """A confirmed drop, in the form that a later push is tested against. It holds no case text."""

    path: str
    split: Split
    agent: str
    """A hash of the agent's settings."""
    drop: Fraction = 0
    """The drop of the whole suite, where that was confirmed."""
    cases: Mapping[str, Fraction] = {}
    """The drop of each broken case, by a hash of its task."""
    prompts: Mapping[str, str] = {}
    """By the same hash, one of the prompt alone, which finds the case after its set-up changes."""
    rules: tuple[WrittenRule, ...] = ()
    """The probes of lost rules, since the next edit may be given others."""


class CheckResult(Frozen):
    met: bool | None
    evidence: str = ""
    weight: FiniteFloat | None = None
    hard: bool = False
    """Missing it makes the session's score 0."""
    credit: Fraction | None = None
    """The share of its weight that it earned, where the check gives partial credit."""


class SessionReport(Frozen):
    case: str
    arm: Arm
    repeat: str
    reused: bool = False
    score: Fraction | None = None
    checks: tuple[CheckResult, ...] = ()
    reason: Reason | None = None
    detail: str = ""
    answer: str = ""
    steps: tuple[Step, ...] = ()
    files: Mapping[str, str] = {}
    binary_files: Mapping[str, str] = {}
    """Those of `files` that are not text and were small enough to keep, in base64."""
    triggered: bool | None = None
    model: str | None = None
    usage: Usage = Field(default_factory=lambda: Usage())
    seconds: FiniteFloat = 0
    answer_id: str = ""
    """What `skilleval grade --verdict` calls this answer."""

    def result(self, check: int) -> CheckResult:
        return self.checks[check] if check < len(self.checks) else CheckResult(met=None)


class ModelReport(Frozen):
    kind: str
    version: str
    model: str | None = None
    thinking: str | None = None


class Routing(Frozen):
    precision: Rate | None = None
    recall: Rate | None = None
    f1: Rate | None = None
    false_trigger_rate: Rate | None = None


class Acceptance(Frozen):
    """A maintainer's `/eval accept`."""

    by: str
    reason: str


RuleOutcome = Literal["gained", "not_followed", "no_effect", "dropped", "kept", "lost", "unclear"]


class Lines(Frozen):
    """Lines of a changed file, by its path from the repository's root."""

    file: str
    line: int
    end_line: int | None = None
    side: Literal["head", "base"] = "head"
    """`base` for lines that the change deletes, which are numbered as they were."""


class Count(Frozen):
    """In how many graded sessions a rule was followed."""

    met: int = 0
    sessions: int = 0


class RuleReport(Lines):
    """One rule of a skill, and what its model-written probe showed."""

    rule: str
    outcome: RuleOutcome
    asked_by: Literal["head", "base", "both"]
    quotation: str = ""
    before: Count = Count()
    """With base or, for a new skill, with no skill."""
    after: Count = Count()
    case: str | None = None
    """The dev case that tests it, which ran instead of a new prompt."""
    prompt: str = ""
    files: Mapping[str, str] = {}
    claims: tuple[str, ...] = ()
    sessions: tuple[SessionReport, ...] = ()


class Blame(Lines):
    """A hunk of the smallest set whose undoing mends what broke."""

    undone: Count = Count()
    """How the broken cases did with the set undone."""


class SkillReport(Frozen):
    """One skill, on one split, with one agent. Holdout has no cases, breaks or sessions."""

    name: str
    path: str
    verdict: RowVerdict
    split: Split = "dev"
    against: str = ""
    """What base is, such as a release's tag, where it is not the report's own base."""
    key: str = ""
    """A hash of all that the verdict rests on: skill, suite, base and settings."""
    agent: ModelReport | None = None
    judge: ModelReport | None = None
    head_hash: str | None = None
    base_hash: str | None = None
    arms: Mapping[Arm, ArmSummary] = {}
    change: Delta | None = None
    lift: Delta | None = None
    regressed_cases: tuple[str, ...] = ()
    breaks: tuple[Break, ...] = ()
    causes: tuple[Cause, ...] = ()
    """The reasons for `regressed`."""
    regression: Regression | None = None
    """What a later push must be shown to have mended."""
    why: str = ""
    """In a sentence: why it is skipped, unmeasured, or red other than by a named case."""
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    not_understood: tuple[str, ...] = ()
    detectable_drop: Fraction | None = None
    case_count: int = 0
    removed_cases: int = 0
    """How many of base's cases the change removes."""
    cost_usd: FiniteFloat | None = 0
    routing: Routing | None = None
    accepted: Acceptance | None = None
    holdout_looks: int | None = None
    question: str = ""
    """The suite's `benchmark_question`, if it has one."""
    diff: str = ""
    cases: tuple[CaseReport, ...] = ()
    sessions: tuple[SessionReport, ...] = ()
    suite_cases: int = 0
    """The size of the suite, where `case_count` is only a sample of it."""
    unconfirmed_cases: tuple[str, ...] = ()
    """Cases that fell, but not by enough to be confirmed."""
    advisory: bool = False
    """Its verdict is shown, and does not block."""
    rules: tuple[RuleReport, ...] = ()
    probes_note: str = ""
    """Why probes are missing, or how many were left out."""
    untested: tuple[Lines, ...] = ()
    """Changed lines that no probe tested."""
    blame: tuple[Blame, ...] = ()
    blame_note: str = ""
    """Why no hunk is named."""
    known_cost_usd: FiniteFloat = 0
    """Where `cost_usd` is null, the cost of the sessions whose cost is known."""
    small_look: bool = False
    """It passed with base run only where head missed a check, so `change` is null."""

    @property
    def blocks(self) -> bool:
        """Whether the row keeps the check from passing."""
        failing = self.verdict in ("regressed", "unmeasured")
        return failing and self.accepted is None and not self.advisory

    def arm(self, arm: Arm) -> ArmSummary:
        """An arm's summary, which is empty if it did not run."""
        return self.arms.get(arm) or ArmSummary()

    @model_validator(mode="after")
    def _breaks_name_checks(self) -> Self:
        sizes = {case.id: len(case.checks) for case in self.cases}
        for broke in self.breaks:
            if broke.case in sizes and any(not 0 <= at < sizes[broke.case] for at in broke.checks):
                raise ValueError("a break names a check that its case does not have")
        return self

    @field_serializer("arms")
    def _every_arm(self, _: Mapping[Arm, ArmSummary]) -> Mapping[Arm, ArmSummary]:
        return {arm: self.arm(arm) for arm in ARMS}


class SessionCounts(Frozen):
    run: int = 0
    cached: int = 0
    invalid: int = 0


class Report(Frozen):
    version: Literal[1] = 1
    verdict: Literal["pass", "fail", "error"]
    command: Literal["check", "run", "triggers"] = "check"
    created: str = ""
    """ISO 8601, in UTC."""
    head: str | None = None
    """A commit; None for the working tree."""
    base: str | None = None
    cost_usd: FiniteFloat | None = 0
    seconds: FiniteFloat = 0
    sessions: SessionCounts = Field(default_factory=lambda: SessionCounts())
    notes: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    """Changed files that an agent reads, and that no skill uses."""
    skills: tuple[SkillReport, ...] = ()
    known_cost_usd: FiniteFloat = 0
    """Where `cost_usd` is null, the cost of the sessions whose cost is known."""

    @property
    def exit_status(self) -> Exit:
        if self.verdict != "error":
            return Exit.PASS if self.verdict == "pass" else Exit.DROPPED
        gating = (skill for skill in self.skills if not skill.advisory)
        broken = any(p.level == "error" for skill in gating for p in skill.problems)
        return Exit.BAD_INPUT if broken else Exit.UNMEASURED


def overall(skills: tuple[SkillReport, ...]) -> Literal["pass", "fail", "error"]:
    """The report's verdict: of the rows that block, a drop outranks an unmeasured one."""
    open_verdicts = {skill.verdict for skill in skills if skill.blocks}
    if "regressed" in open_verdicts:
        return "fail"
    return "error" if "unmeasured" in open_verdicts else "pass"
