"""The gate asks for batches of sessions, is told their results, and decides."""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from skilleval_action.core.settings import GateSettings
from skilleval_action.stats.intervals import Interval

Arm = Literal["head", "base", "none"]
Question = Literal["change", "new", "lift"]
"""`change` tests head against base, `new` against no skill, and `lift` only measures."""
GateVerdict = Literal["regressed", "improved", "no_drop", "new", "unmeasured"]


@dataclass(frozen=True)
class CaseShape:
    weights: tuple[float, ...]
    """One for each check."""
    hard: tuple[bool, ...]
    added: bool = False
    """The PR added or edited it. It can break, but cannot make up for a drop in base's cases."""
    met_by_empty: tuple[bool, ...] = ()
    """For each check, whether it can be met without doing any of the work."""
    in_lift: bool = True
    """False when all of its checks ask about the skill itself."""

    @property
    def check_values(self) -> list[float]:
        """The score that is lost by missing each check."""
        total = sum(self.weights)
        checks = zip(self.weights, self.hard, strict=True)
        return [1.0 if hard else weight / (total or 1) for weight, hard in checks] or [1.0]

    @property
    def coarseness(self) -> float:
        """1 for a score that is all or nothing; less for one that is spread over many checks."""
        return min(1.0, math.hypot(*self.check_values)) or 1.0


@dataclass(frozen=True)
class SessionResult:
    score: float | None
    """None when no attempt gave a gradable answer."""
    checks: tuple[bool | None, ...] = ()
    faults: int = 0
    """Attempts lost to something that the skill can cause, such as a time-out or a crash."""
    stopped: bool = False
    """It was not run, and no more will be: the money ran out or the run was stopped."""
    cost_usd: float | None = None
    tokens: int | None = None
    seconds: float | None = None
    cannot_start: bool = False
    """Its set-up failed, or it needs something that is not here."""
    at_limit: bool = False
    """It was ended at a limit of time, turns or size."""
    lift_score: float | None = None
    """The score without the checks that ask about the skill itself, where it has any."""
    lacked: bool = False
    """It missed a check, and its transcript shows a missing package, program or host."""

    @property
    def failed(self) -> bool:
        """It has no score, and not because of an outage."""
        return self.score is None and (self.faults > 0 or self.cannot_start)

    @property
    def score_for_lift(self) -> float | None:
        return self.score if self.lift_score is None else self.lift_score


@dataclass(frozen=True)
class Drops:
    """The sizes of confirmed drops."""

    suite: float = 0
    cases: Mapping[int, float] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.suite or self.cases)


@dataclass(frozen=True)
class GateInput:
    question: Question
    cases: Sequence[CaseShape]
    settings: GateSettings = field(default_factory=GateSettings)
    cached: Mapping[Arm, Sequence[Sequence[SessionResult]]] = field(default_factory=dict)
    """Earlier results of an arm, for each case. They can prompt a closer look, never a red."""
    comparisons: int = 1
    """How many comparisons share the pull request's false-red limit."""
    measure_lift: bool = True
    """Whether to ask for the `none` arm where the verdict does not need it."""
    is_routing: bool = False
    """Its cases only ask whether the skill fires."""
    earlier_drops: Drops = field(default_factory=Drops)
    """What an earlier push was confirmed to have broken. It is red until shown to be mended."""
    first: Sequence[int] | None = None
    """The cases to start with, or None for all. A sign of harm brings in the rest, in order.

    Added cases and those of `earlier_drops` are always among the first. A floor on the lift
    takes all cases.
    """
    lift_cases: int | None = None
    """How many cases are enough for the lift, stored ones included. None for all that are run."""
    small_look: bool = False
    """Base need only run where head misses a check, and a green then has head's pass rate alone."""


class Purpose(IntEnum):
    """What a batch is for. When money is short, the lowest goes first."""

    FIRST_LOOK = 0
    CONFIRM = 1
    LIFT = 2


class SessionRequest(NamedTuple):
    arm: Arm
    case: int


@dataclass(frozen=True)
class Batch:
    purpose: Purpose
    asks: Sequence[SessionRequest]
    """Fresh sessions, in the order to start them: arms interleaved."""
    reason: str = ""
    """Why the gate wants them, for the log."""
    later: Sequence[SessionRequest] = ()
    """First sessions without the skill that a later batch will ask for, barring trouble.

    They are paired with nothing, so idle workers may start them now.
    """


@dataclass(frozen=True)
class BrokenCase:
    case: int
    before: float | None
    after: float | None
    checks: tuple[int, ...]
    sessions: int
    """Fresh sessions that confirmed it."""
    by_faults: bool = False


Cause = Literal[
    "suite",
    "case",
    "faults",
    "unmended",
    "lift",
    "min_pass_rate",
    "min_lift",
    "cost",
    "tokens",
    "time",
]
Obstacle = Literal["invalid_sessions", "stopped", "session_limit", "no_arm_passes", "cannot_run"]


@dataclass(frozen=True)
class Decision:
    verdict: GateVerdict
    pass_rates: Mapping[Arm, float] = field(default_factory=dict)
    """An arm that was not measured is absent."""
    change: Interval | None = None
    lift: Interval | None = None
    causes: tuple[Cause, ...] = ()
    """Why it is `regressed`."""
    broken: tuple[BrokenCase, ...] = ()
    suspected: tuple[BrokenCase, ...] = ()
    """Cases that fell in more than one session, but are not confirmed to be broken."""
    cases_run: tuple[int, ...] = ()
    """The cases that head ran. Pass rates are of these, and intervals are for the whole suite."""
    drops: Drops = field(default_factory=Drops)
    """What the next push must be shown to have mended."""
    failing: tuple[int, ...] = ()
    """Cases that were not measured, since no session of any arm gave an answer."""
    unmet: tuple[int, ...] = ()
    """Cases that were not measured, since no arm could do the work."""
    obstacle: Obstacle | None = None
    """Why it is `unmeasured`."""
    sessions_to_finish: int | None = None
    """When it was cut short: about how many more sessions would settle it."""
    suspicious: bool = False
    """When it was cut short: whether a drop looked real."""
    detectable_drop: float | None = None
    """What a green rules out: a drop of the whole suite by this much or more. None if nothing.

    Such a drop is outside `change`, and would have been red at least three times in four.
    """
    small_look: bool = False
    """It passed on a small look."""


Gate = Generator[Batch, Sequence[SessionResult], Decision]
"""Send each batch's results back in the order of its asks."""


@dataclass(frozen=True)
class SessionEstimate:
    """Sessions that a comparison takes, known before it starts."""

    first_look: int
    likely: float
    at_most: int
    lift: int
    """Of `likely` and `at_most`, the sessions that can be dropped without losing the verdict."""
