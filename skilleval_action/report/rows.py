"""A report's rows as every view presents them: worst first, each with a state and a label."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from skilleval_action.report import lines
from skilleval_action.report.lines import Line, fill
from skilleval_action.report.model import (
    Arm,
    CaseReport,
    ModelReport,
    Report,
    SessionReport,
    SkillReport,
)

MAX_NAME = 64
ARM_NAMES: dict[Arm, str] = {"base": "Before", "head": "After", "none": "No skill"}
WITH_SKILL = "With skill"


class State(Enum):
    """In the order in which rows are shown."""

    REGRESSED = "❌", "got worse", "bad"
    BROKEN = "⚠️", "cannot run", "warn"
    UNMEASURED = "⚠️", "could not measure", "warn"
    WAIVED = "🟡", "not measured, waived", "warn"
    ACCEPTED = "🟡", "drop accepted", "warn"
    IMPROVED = "✅", "improved", "good"
    NEW = "✅", "new skill", "good"
    NO_DROP = "✅", "no drop", "good"
    EVALS_ONLY = "✅", "only evals changed", "good"
    MEASURED = "📊", "measured", "plain"
    SKIPPED = "⏭️", "skipped", "plain"

    def __init__(self, icon: str, word: str, tone: str) -> None:
        self.icon = icon
        self.word = word
        self.tone = tone


@dataclass(frozen=True, eq=False)
class Row:
    skill: SkillReport
    state: State
    name: str
    """The skill's name, or its path where two skills share the name."""
    variant: str
    """What tells it from the skill's other rows: its split and its model."""

    @cached_property
    def label(self) -> Line:
        template = "`{name}` ({variant})" if self.variant else "`{name}`"
        return fill(template, name=self.name, variant=self.variant)

    @cached_property
    def cases(self) -> dict[str, CaseReport]:
        return {case.id: case for case in self.skill.cases}

    @cached_property
    def sessions(self) -> dict[str, list[SessionReport]]:
        """By case."""
        found: dict[str, list[SessionReport]] = {case: [] for case in self.cases}
        for session in self.skill.sessions:
            found.setdefault(session.case, []).append(session)
        return found

    @cached_property
    def arms(self) -> dict[Arm, str]:
        """The arms that ran, with their headings."""
        ran = {arm: name for arm, name in ARM_NAMES.items() if self.skill.arm(arm).sessions}
        return ran | {"head": WITH_SKILL} if "head" in ran and "base" not in ran else ran

    @property
    def rival(self) -> Arm:
        """The arm that head is judged against."""
        return "base" if "base" in self.arms else "none"

    def case_title(self, case_id: str) -> str:
        case = self.cases.get(case_id)
        name = case.name if case and case.name != case_id else ""
        return ", ".join(lines.clip(part, MAX_NAME) for part in (case_id, name) if part) or "?"


def of(report: Report) -> list[Row]:
    paths = Counter(name for name, _ in {(skill.name, skill.path) for skill in report.skills})
    agents = {skill.agent for skill in report.skills if skill.agent}
    several_agents = len({model_name(agent) for agent in agents}) > 1
    rows = []
    for skill in report.skills:
        split = skill.split if skill.split not in ("dev", report.command) else ""
        model = model_name(skill.agent) if several_agents and skill.agent else ""
        name = skill.name if paths[skill.name] == 1 and skill.name.strip() else skill.path
        variant = ", ".join(filter(None, (split, lines.clip(model, MAX_NAME))))
        rows.append(Row(skill, _state(skill, report), lines.clip(name, MAX_NAME), variant))
    order = list(State)
    return sorted(rows, key=lambda row: (order.index(row.state), _change(row), row.name))


def model_name(model: ModelReport) -> str:
    return " ".join(filter(None, (model.kind, model.model, model.thinking)))


def _change(row: Row) -> float:
    return row.skill.change.delta if row.skill.change else 0


def _state(skill: SkillReport, report: Report) -> State:
    if skill.verdict == "regressed":
        return State.ACCEPTED if skill.accepted else State.REGRESSED
    if skill.verdict == "unmeasured":
        if skill.accepted:
            return State.WAIVED
        broken = any(problem.level == "error" for problem in skill.problems)
        return State.BROKEN if broken else State.UNMEASURED
    if skill.verdict != "skipped" and report.command != "check":
        return State.MEASURED
    if skill.verdict == "no_drop" and skill.head_hash and skill.head_hash == skill.base_hash:
        return State.EVALS_ONLY
    return State[skill.verdict.upper()]
