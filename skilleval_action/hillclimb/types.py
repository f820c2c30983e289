"""A climb's record. It is the journal that a climb resumes from, and hillclimb.json.

Of holdout it has only sums over several cases.
"""

from collections.abc import Mapping
from typing import Literal

from pydantic import ConfigDict, computed_field

from skilleval_action.core.content import Frozen
from skilleval_action.core.errors import Exit
from skilleval_action.hillclimb.keep_rule import Objective
from skilleval_action.report.schema import ModelReport
from skilleval_action.stats.group_sequential import Evidence
from skilleval_action.stats.intervals import Interval

Part = Literal["skill", "system-prompt", "instructions", "tools", "model", "harness"]
SplitName = Literal["train", "holdout"]
RoundVerdict = Literal["kept", "overfit", "worse", "stall", "refused"]
Stop = Literal["rounds", "stalls", "budget", "headroom", "noise", "unmeasured", "interrupted"]
Advice = Literal["merge", "do_not_merge", "nothing_kept", "unconfirmed"]
FailureKind = Literal[
    "real_gap", "ambiguous_case", "grader_error", "plumbing", "variance", "unsorted"
]


class Allowed(Frozen):
    """What the user lets a patch change."""

    parts: tuple[Part, ...] = ("skill",)
    models: tuple[str, ...] = ()
    thinking: tuple[str, ...] = ()


class Edit(Frozen):
    model_config = ConfigDict(extra="forbid")

    path: str
    old: str = ""
    """Text that stands once in the file. Empty: `new` is the whole file."""
    new: str


class Patch(Frozen):
    cause: str = ""
    change: str
    edits: tuple[Edit, ...] = ()
    model: str | None = None
    thinking: str | None = None


class Pending(Frozen):
    """A patch that has passed the guard and has no verdict yet."""

    patch: Patch
    sessions_before: int


class Measured(Frozen):
    """A change on one split."""

    before: float
    after: float
    """In the goal's unit: pass rate, dollars, seconds or characters a session."""
    gain: Interval
    quality: Interval | None = None
    """The change in pass rate, when the goal is another."""


class Round(Frozen):
    number: int
    verdict: RoundVerdict
    why: str
    cause: str = ""
    change: str = ""
    diff: str = ""
    """Empty where a refused patch does not apply, or holds holdout text."""
    feedback: str = ""
    """All that later proposers are told of this round."""
    commit: str | None = None
    splits: Mapping[SplitName, Measured] = {}
    sessions: int = 0


class Final(Frozen):
    """Baseline against `commit`, on sessions that no decision rests on."""

    commit: str
    runs: Mapping[SplitName, int]
    splits: Mapping[SplitName, Measured]
    quality_holds: bool = True


class CaseFailure(Frozen):
    kind: FailureKind
    case: str
    check: str = ""
    why: str = ""


class Climb(Frozen):
    version: Literal[1] = 1
    skill: str
    path: str
    aim: Objective
    allowed: Allowed
    branch: str
    start: str
    """The baseline's commit."""
    from_uncommitted: bool = False
    """`start` is a commit of the climb's own, of work that was not committed."""
    agent: ModelReport
    judge: ModelReport | None = None
    proposer: ModelReport
    cases: Mapping[SplitName, int]
    baseline: float | None = None
    """On train, in the goal's unit."""
    noise: float | None = None
    rounds: tuple[Round, ...] = ()
    pending: Pending | None = None
    sums: Mapping[str, Evidence] = {}
    """Of the fresh batches of the step under way. Holdout resumes from these: it is not stored."""
    failures: tuple[CaseFailure, ...] | None = None
    final: Final | None = None
    stop: Stop | None = None
    why_stopped: str = ""
    holdout_looks: int = 0
    sessions: int = 0
    """Those that were run, not reused."""
    known_cost_usd: float = 0
    cost_is_complete: bool = True

    @property
    def kept(self) -> list[Round]:
        return [round_ for round_ in self.rounds if round_.verdict == "kept"]

    @property
    def tip(self) -> str:
        return next((r.commit for r in reversed(self.rounds) if r.commit), self.start)

    @property
    def confirmation(self) -> Final | None:
        """The last comparison, unless a patch has been kept since."""
        return self.final if self.final and self.final.commit == self.tip else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def advice(self) -> Advice:
        if not self.kept:
            return "nothing_kept"
        if (final := self.confirmation) is None:
            return "unconfirmed"
        confirmed = final.splits["holdout"].gain.low > 0 and final.quality_holds
        return "merge" if confirmed else "do_not_merge"

    @property
    def stalls(self) -> int:
        """Patches that were measured and reverted since the last one was kept."""
        since = self.kept[-1].number if self.kept else 0
        return sum(round_.verdict != "refused" for round_ in self.rounds[since:])

    @property
    def exit_status(self) -> Exit:
        """Keeping nothing is a result. Not getting to one is not."""
        began = self.rounds and self.stop not in ("noise", "unmeasured", "interrupted")
        return Exit.PASS if began and self.advice != "unconfirmed" else Exit.UNMEASURED
