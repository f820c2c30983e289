"""A report's rows as every view presents them: worst first, each with a state and a label."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from skilleval_action.core.settings import FILE_NAME
from skilleval_action.report import rich_text
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.schema import (
    Arm,
    CaseReport,
    ModelReport,
    Report,
    SessionReport,
    SkillReport,
)

MAX_NAME = 64
MAX_HINT = 40
ARM_NAMES: dict[Arm, str] = {"base": "Before", "head": "After", "none": "No skill"}
WITH_SKILL = "With skill"


class State(Enum):
    """A row's outcome with its icon, word and tone, in the order in which rows are shown."""

    REGRESSED = "❌", "got worse", "bad"
    BROKEN = "⚠️", "cannot run", "warn"
    UNMEASURED = "⚠️", "could not measure", "warn"
    WAIVED = "🟡", "not measured, waived", "warn"
    ACCEPTED = "🟡", "drop accepted", "warn"
    IMPROVED = "✅", "improved", "good"
    NEW = "✅", "new skill", "good"
    NO_DROP = "✅", "no drop", "good"
    PROBED = "✅", "probed", "good"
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
    """What tells it from the skill's other rows: its split, model and base."""

    @cached_property
    def label(self) -> Line:
        template = "`{name}` ({variant})" if self.variant else "`{name}`"
        return fill(template, name=self.name, variant=self.variant)

    @cached_property
    def cases(self) -> dict[str, CaseReport]:
        return {case.id: case for case in self.skill.cases}

    @cached_property
    def sessions(self) -> dict[str, list[SessionReport]]:
        """The sessions by case id."""
        found: dict[str, list[SessionReport]] = {case: [] for case in self.cases}
        for session in self.skill.sessions:
            found.setdefault(session.case, []).append(session)
        return found

    @cached_property
    def arms(self) -> dict[Arm, str]:
        """The arms that ran, with their headings."""
        ran = {arm: name for arm, name in ARM_NAMES.items() if self.skill.arm(arm).sessions}
        has_no_base = "base" not in ran and not self.skill.small_look
        return ran | {"head": WITH_SKILL} if "head" in ran and has_no_base else ran

    @property
    def is_setup(self) -> bool:
        """Whether it compares two set-ups of the agent, and is about no one skill."""
        return self.skill.path == FILE_NAME

    @property
    def only_probed(self) -> bool:
        """Whether probes are all that ran, as for a skill with no evals."""
        return bool(self.skill.rules) and not self.arms

    @property
    def seems_harmful(self) -> bool:
        """Whether it is a new skill that passed, though its lift's interval lies below zero."""
        return self.state is State.NEW and bool(self.skill.lift and self.skill.lift.high < 0)

    @property
    def sample(self) -> str:
        """Such as `10 of 81 cases`, where only a part of the suite ran."""
        ran, total = self.skill.case_count, self.skill.suite_cases
        return f"{ran:,} of {total:,} cases" if 0 < ran < total else ""

    @property
    def baseline(self) -> Arm:
        """The arm that head is judged against."""
        return "base" if "base" in self.arms else "none"

    def case_name(self, case_id: str) -> str:
        """A case's id or, for a trigger query, whose id is made up, its text."""
        return self.case_title(case_id) if self.skill.split == "triggers" else case_id

    def case_title(self, case_id: str, or_prompt: bool = True) -> str:
        """A case's id and name. A bare number is followed by the start of the prompt."""
        case = self.cases.get(case_id)
        name = case.name if case else ""
        if case and not name and self.skill.split == "triggers":
            return f"“{rich_text.clip(case.prompt, MAX_NAME)}”"
        if case and not name and or_prompt and case_id[-1:].isdigit():
            name = f"“{rich_text.clip(case.prompt, MAX_HINT)}”"
        parts = dict.fromkeys(rich_text.clip(part, MAX_NAME) for part in (case_id, name))
        return ", ".join(filter(None, parts)) or "?"


def of(report: Report) -> list[Row]:
    paths = Counter(name for name, _ in {(skill.name, skill.path) for skill in report.skills})
    agents: dict[tuple[str, str], set[ModelReport]] = defaultdict(set)
    for skill in report.skills:
        agents[skill.path, skill.split].update([skill.agent] if skill.agent else [])
    rows = []
    for skill in report.skills:
        variants = (
            skill.split if skill.split not in ("dev", report.command) else "",
            _distinction(skill.agent, agents[skill.path, skill.split]) if skill.agent else "",
            skill.against and f"against {skill.against}",
        )
        name = skill.name if paths[skill.name] == 1 and skill.name.strip() else skill.path
        variant = ", ".join(rich_text.clip(part, MAX_NAME) for part in variants if part)
        rows.append(Row(skill, _state(skill, report), rich_text.clip(name, MAX_NAME), variant))
    order = list(State)
    return sorted(
        rows, key=lambda row: (not row.skill.blocks, order.index(row.state), _change(row), row.name)
    )


def _distinction(agent: ModelReport, among: set[ModelReport]) -> str:
    """Name what differs between the agents that ran the same cases."""
    differing = [
        f for f in ("kind", "model", "thinking") if len({getattr(a, f) for a in among}) > 1
    ]
    return " ".join(filter(None, (getattr(agent, field) for field in differing)))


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
    if skill.rules and not any(arm.sessions for arm in skill.arms.values()):
        return State.PROBED
    if skill.verdict != "skipped" and report.command != "check":
        return State.MEASURED
    if skill.verdict == "no_drop" and skill.head_hash and skill.head_hash == skill.base_hash:
        return State.EVALS_ONLY
    return State[skill.verdict.upper()]
