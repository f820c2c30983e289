"""What the stages of one run hand on to each other. None of it holds a holdout case."""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field

from skilleval_action.core.content import Frozen
from skilleval_action.core.problem import Problem
from skilleval_action.github.command_parser import SlashCommand
from skilleval_action.github.pr_state import GrantedBudget, PrState
from skilleval_action.github.records import Replaceable
from skilleval_action.report.schema import Regression, Report, SkillReport, Split

DEPENDABOT = "dependabot[bot]"


class PullRequest(Frozen):
    number: int
    head: str
    head_ref: str
    base_ref: str
    labels: frozenset[str]
    """In lower case."""
    fork: bool
    """From a fork or Dependabot: its runs get no secrets and its content is not trusted."""
    open: bool
    merged_as: str | None

    @classmethod
    def of(cls, data: Any) -> Self:
        """Read an event's payload or the API's answer."""
        head, base = data["head"], data["base"]
        # The repository of a fork that was deleted is null.
        ours = head["repo"] and head["repo"]["full_name"] == base["repo"]["full_name"]
        return cls(
            number=data["number"],
            head=head["sha"],
            head_ref=head["ref"],
            base_ref=base["ref"],
            labels=frozenset(label["name"].lower() for label in data["labels"]),
            fork=not ours or data["user"]["login"] == DEPENDABOT,
            open=data["state"] == "open",
            merged_as=data["merge_commit_sha"] if data["merged_at"] else None,
        )


class Baseline(Frozen):
    """An earlier version that a release compares skills with."""

    commit: str | None
    """None if no release is known to have passed: skills that no other baseline covers are new."""
    name: str
    paths: tuple[str, ...] = ()
    """The skills that are compared with this commit. Empty for all."""
    without: tuple[str, ...] = ()
    """The skills that are not, because a later version of each has been accepted."""


class AcceptedEdit(Frozen):
    """A version of a skill, earlier in the same pull request, whose drop was accepted."""

    commit: str
    keys: tuple[str, ...]
    """Of the accepted records that lead from base to this version."""
    rewritten: tuple[str, ...] = ()
    """The ids of base's cases that it broke, and edited or removed."""
    broken: tuple[str, ...] = ()
    """The ids of all the cases that it broke."""
    is_of_sample: bool = False
    """Single cases or rules fell in a sample, which says nothing of the rest of the suite."""


class Target(Replaceable):
    """The commits and splits to compare: all that a runner needs to plan the same again."""

    head: str
    base: str
    """The trusted commit."""
    merge: str | None
    """The commit to measure. None if GitHub offers no merge of the two, so that we make one."""
    fork: bool = False
    baselines: tuple[Baseline, ...] = ()
    """The earlier releases to compare with. Empty unless this is a release."""
    passed: tuple[Baseline, ...] = ()
    """The versions that last passed in full, for a release or a scheduled run to compare with."""
    accepted: Mapping[str, AcceptedEdit] = {}
    """By skill, the version that takes base's place."""
    all_cases: bool = False
    """Whether large suites run whole."""
    extra_splits: tuple[Split, ...] = ()
    """Splits that are not required, but were asked for now or earlier."""
    benchmark: tuple[str, ...] | None = None
    """Skills to measure as they are, instead of a change. Empty for all."""
    regressions: tuple[Regression, ...] = ()
    """Drops that were confirmed earlier, and neither fixed nor accepted since."""
    passed_earlier: tuple[str, ...] = ()
    """The keys of the versions that passed before one of those drops showed."""


class RunKind(StrEnum):
    NOTHING = "nothing"
    CHECK = "check"
    COMMAND = "command"
    QUEUE = "queue"
    RELEASE = "release"
    BASELINE = "baseline"
    FORK_COMMENT = "fork comment"
    WARM = "warm"


class MaintainerRequest(Frozen):
    command: SlashCommand
    by: str
    at: datetime


class StageFailure(Frozen):
    message: str
    bad_input: bool = False


class Deletion(Frozen):
    """Lines of base that an edit removes, and where head has the gap."""

    base_file: str
    base_line: int
    base_end: int
    """One past the last line."""
    file: str
    line: int


class Shard(Frozen):
    keys: tuple[str, ...]
    max_cost: float


class RunPlan(Replaceable):
    """What the `plan` stage decided."""

    kind: RunKind = RunKind.NOTHING
    id: str = ""
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    head: str = ""
    """The commit that the verdict is about."""
    pull: PullRequest | None = None
    request: MaintainerRequest | None = None
    inputs: Mapping[str, str] = {}
    target: Target | None = None
    release_label: str = ""
    known: PrState = Field(default_factory=PrState)
    """The pull request's state when the run started."""
    rows: tuple[SkillReport, ...] = ()
    """Each row to show, as it stands if there is neither a record nor a result for it."""
    decided: tuple[SkillReport, ...] = ()
    """Rows that a maintainer has just accepted or asked for."""
    retests: Mapping[str, Regression] = {}
    """By a row's key, the earlier drop that it is tested against."""
    advisory: frozenset[str] = frozenset()
    """The skills whose verdicts do not block."""
    lapsed: frozenset[str] = frozenset()
    """The paths of the rows that an earlier accept does not cover."""
    history: Mapping[str, str] = {}
    """By a row's key, the commits since the version that it is compared with, in a sentence."""
    budget: GrantedBudget | None = None
    shards: tuple[Shard, ...] = ()
    shared_by: int = 1
    distributed: bool = False
    """Whether the shards run on other runners."""
    edited_workflows: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    """Changed files that an agent reads, and that no skill uses."""
    deletions: tuple[Deletion, ...] = ()
    off_diff_warnings: tuple[Problem, ...] = ()
    """Warnings about lines that the pull request did not touch, which get no annotation."""
    reply: str = ""
    """An answer to a command that could not be carried out, in Markdown."""
    failure: StageFailure | None = None

    @property
    def due(self) -> set[str]:
        """The keys of the comparisons that this run is to measure."""
        return {key for shard in self.shards for key in shard.keys}

    @property
    def report_command(self) -> Literal["run", "check"]:
        return "run" if self.kind is RunKind.BASELINE else "check"

    @property
    def release(self) -> bool:
        return bool(self.target and self.target.baselines)

    @property
    def is_fork_check(self) -> bool:
        """Whether this is a fork's run, or the one that comments for it. Both only validate."""
        keyless = self.kind in (RunKind.CHECK, RunKind.FORK_COMMENT)
        return keyless and bool(self.pull and self.pull.fork)

    @property
    def is_scheduled(self) -> bool:
        """Whether this run measures every skill of the default branch."""
        return bool(self.target and self.target.benchmark == ())

    @property
    def delegates_to_check(self) -> bool:
        """Whether a command is left to the pull request's job, which alone can store sessions."""
        if not (self.request and self.pull) or self.pull.fork or self.head != self.pull.head:
            return False
        return self.request.command.split != "holdout"


class ShardResult(Frozen):
    """What one shard measured."""

    plan_id: str
    report: Report
    holdout_paths: tuple[str, ...] = ()
    """The skills whose holdout it ran."""
    failure: StageFailure | None = None
