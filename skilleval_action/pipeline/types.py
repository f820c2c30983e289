"""The records of a plan: what is to be measured, settled before anything is spent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from skilleval_action.core.content import Files, digest
from skilleval_action.report.schema import Cause, Regression, SkillReport, Split

if TYPE_CHECKING:
    from pathlib import Path

    from skilleval_action.changes.edit import Edit
    from skilleval_action.core.outcome import SkillCopy
    from skilleval_action.core.problem import Problem
    from skilleval_action.core.settings import AgentSettings, ModelSettings, Settings
    from skilleval_action.core.tree import Tree
    from skilleval_action.gate.types import Question
    from skilleval_action.pipeline.setup_change import SetupChange
    from skilleval_action.suites.types import Case

Origin = Literal["base", "added", "edited", "removed"]
Origins = Mapping[str, Origin]
SETUP_NAME = "set-up"
"""Names the row that compares two set-ups. Its path is that of the settings file."""


@dataclass(frozen=True)
class Scope:
    splits: tuple[Split, ...] = ("dev",)
    skills: tuple[str, ...] = ()
    """Only these, by name or path."""
    fork: bool = False
    all_cases: bool = False
    """Run every suite whole."""
    probes: bool = True
    """False where base is many edits old, as a release's is."""
    holdout_tree: Tree | None = None
    """More holdout cases, laid out as they would be in the repository."""
    trusted_tree: Tree | None = None
    """Where the gating suites and the agent's files come from, if not from base."""
    rewritten: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By skill, the trusted cases whose new form in base, an accepted version, gates instead."""
    files_tree: Tree | None = None
    """Where the agent's files come from, when the settings are the user's own."""
    regressions: tuple[Regression, ...] = ()
    """Confirmed on earlier pushes, and neither mended nor accepted since."""
    branch: str = ""
    """Names a local branch, whose confirmed drops are in the store at `cache` instead."""
    cache: Path | None = None
    environ: Mapping[str, str] = field(default_factory=dict)
    """For a suite's ground-truth command, which planning runs in the sandbox."""
    setup: SetupChange | None = None
    """The set-ups of base and head, which may be the same."""


@dataclass(frozen=True)
class ProbePlan:
    edit: Edit
    """Its base is empty for a new skill."""
    writer: ModelSettings
    writer_files: Files
    why_no_cases: str = ""
    """Why the skill is skipped if its probes cannot run."""


class ArmSetup(NamedTuple):
    """The agent as one arm runs it, with the files that its settings name."""

    agent: AgentSettings
    files: Files


@dataclass(frozen=True)
class Comparison:
    """One skill, on one split, with one agent: a row of the report, still to be measured."""

    name: str
    path: str
    split: Split
    question: Question
    head: SkillCopy
    base: SkillCopy | None
    cases: tuple[Case, ...]
    settings: Settings
    """With the skill's overrides applied."""
    agent: AgentSettings
    agent_files: Files
    judge_files: Files
    origins: Origins = field(default_factory=dict)
    """By case id, for the cases that the pull request touched."""
    repeats: int | None = None
    """A fixed number of repeats, instead of the sequential gate."""
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    not_understood: tuple[str, ...] = ()
    diff: str = ""
    benchmark_question: str = ""
    base_path: str = ""
    removed_cases: int = 0
    regression: Regression | None = None
    """What an earlier push was confirmed to have broken."""
    edit: Edit | None = None
    """From base to head. None in a benchmark."""
    reason: str = ""
    """Why it runs, for the estimate."""
    sample_size: int | None = None
    """How many cases to start with. None for all."""
    touched: frozenset[str] = frozenset()
    """The ids of the cases that the pull request adds, edits or removes."""
    all_cases: bool = False
    """It runs whole on request, so the verdict of a sample does not stand for it."""
    is_retest: bool = False
    """This version passed before, on a look that may have missed what has since been found."""
    lift_cases: int | None = None
    """How many cases are enough for the lift. None for all that run."""
    small_look: bool = False
    """Base need only run where head misses a check."""
    probes: ProbePlan | None = None
    """With these, `cases` may be empty."""
    setups: tuple[ArmSetup, ArmSetup] | None = None
    """Base's and head's, if either is not `agent`, which still picks the judge."""
    members: tuple[Comparison, ...] = ()
    """With these it compares two set-ups across skills. Each is one skill and its cases."""

    @property
    def has_two_setups(self) -> bool:
        return self.setups is not None and self.setups[0] != self.setups[1]

    @property
    def evals_only(self) -> bool:
        return self.question == "lift" and not self.is_routing

    @property
    def earlier_cases(self) -> list[int]:
        """The positions of the cases that are not additions or edits of the pull request's."""
        own = {name for name, origin in self.origins.items() if origin in ("added", "edited")}
        return [at for at, case in enumerate(self.cases) if case.id not in own]

    @property
    def label(self) -> str:
        agent = self.setups[1].agent if self.setups else self.agent
        return f"{self.name} ({self.split}, {agent.model or agent.kind})"

    @property
    def private(self) -> bool:
        return self.split == "holdout"

    @property
    def is_routing(self) -> bool:
        return bool(self.cases) and all(case.task.mode == "trigger" for case in self.cases)

    @cached_property
    def key(self) -> str:
        """A hash of all that a verdict rests on. It needs no agent installed."""
        settings = self.settings
        return digest(
            [self.split, self.question, self.repeats, self.head.key, self.base and self.base.key],
            [(case.task.key, case.rubric.key, self.origins.get(case.id)) for case in self.cases],
            [self.agent, settings.judge, settings.gate, settings.grants],
            [self.agent_files, self.judge_files],
            *([settings.probes] if self.probes and settings.probes.model_fields_set else []),
            *(["all cases"] if self.all_cases else []),
            *(["retest"] if self.is_retest else []),
            *(self.setups or ()),
            *(one.key for one in self.members),
        )


@dataclass(frozen=True)
class NotRun:
    """A skill whose verdict is known without any session."""

    name: str
    path: str
    verdict: Literal["skipped", "unmeasured", "regressed"]
    why: str = ""
    problems: tuple[Problem, ...] = ()
    removed_cases: int = 0
    causes: tuple[Cause, ...] = ()
    key: str = ""
    """A hash of what the verdict rests on. Empty for a skipped skill."""
    split: Split = "dev"
    advisory: bool = False

    def as_row(self) -> SkillReport:
        return SkillReport(**vars(self))


Part = Comparison | NotRun


@dataclass(frozen=True)
class Plan:
    comparisons: tuple[Comparison, ...] = ()
    not_run: tuple[NotRun, ...] = ()
    notes: tuple[str, ...] = ()
    shared_by: int = 1
    """How many comparisons share the one false-red limit, in all shards."""
    command: Literal["check", "run", "triggers"] = "check"
    head: str | None = None
    base: str | None = None
    """The commits, for the report."""
    unchecked: tuple[str, ...] = ()
    """Changed files that an agent reads, and that no skill uses."""
    branch: str = ""
    """Names a local branch, whose confirmed drops the store keeps until they are mended."""

    @property
    def is_broken(self) -> bool:
        return any(p.level == "error" for row in self.not_run for p in row.problems)
