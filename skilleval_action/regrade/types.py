"""What `skilleval grade` finds. The terminal and `--json` are views of it."""

import json
from collections.abc import Mapping
from typing import Literal

from skilleval_action.core.content import Frozen
from skilleval_action.core.errors import Exit
from skilleval_action.core.outcome import Reason
from skilleval_action.report.schema import Delta, Rate
from skilleval_action.stats import trigger_rates


class Tally(Frozen):
    hits: int = 0
    total: int = 0
    rate: Rate | None = None


def tally(outcomes: list[bool]) -> Tally:
    hits = sum(outcomes)
    share = trigger_rates.share(hits, len(outcomes) - hits)
    rate = Rate(**share._asdict()) if share else None
    return Tally(hits=hits, total=len(outcomes), rate=rate)


class Scores(Frozen):
    pass_rate: float
    sessions: int
    cases: Mapping[str, float]


class Flip(Frozen):
    case: str
    check: str
    flips: int
    sessions: int
    evidence_met: str
    evidence_missed: str


class Twice(Frozen):
    flipped: Tally
    flips: tuple[Flip, ...]


class Match(Frozen):
    case: str
    head_position: Literal["A", "B"]
    better: Literal["A", "B", "tie"]
    reason: str


class Pairwise(Frozen):
    against: str
    head_preferred: Tally
    first_preferred: Tally
    """Ties aside. With no bias for position, it is a half."""
    matches: tuple[Match, ...]


class Stronger(Frozen):
    model: str
    gain: Delta | None


class CheckOutcome(Frozen):
    number: int
    check: str
    met: bool | None
    evidence: str


class Answer(Frozen):
    id: str
    case: str
    prompt: str
    answer: str
    deeds: tuple[tuple[str, str], ...]
    """The rest of what the judge saw, in short: each part's name and text."""
    score: float
    verdicts: tuple[CheckOutcome, ...]


class Misgraded(Answer):
    good: bool


class Known(Frozen):
    right: int
    undecided: int
    wrong: tuple[Misgraded, ...]


class Agreement(Frozen):
    answers: Tally
    """On whether the answer meets every check."""
    verdicts: Tally
    disputed: tuple[str, ...]


class Regraded(Frozen):
    name: str
    path: str
    model: str
    arms: Mapping[str, Scores]
    change: Delta | None = None
    lift: Delta | None = None
    twice: Twice | None = None
    pairwise: Pairwise | None = None
    stronger: Stronger | None = None
    known: Known | None = None
    review: tuple[Answer, ...] | None = None
    agreement: Agreement | None = None


class GradingFailure(Frozen):
    reason: Reason
    detail: str
    count: int


class RegradeReport(Frozen):
    version: int = 1
    skills: tuple[Regraded, ...]
    cost_usd: float | None
    failures: tuple[GradingFailure, ...] = ()
    missing: tuple[str, ...] = ()
    """Why a skill is not here: what would have to be stored first."""

    @property
    def exit_status(self) -> Exit:
        if any(skill.known and skill.known.wrong for skill in self.skills):
            return Exit.BAD_INPUT
        return Exit.UNMEASURED if self.failures or self.missing else Exit.PASS

    def as_json(self) -> str:
        """Dump as ASCII, so that no control character from a model reaches a terminal."""
        return json.dumps(self.model_dump(mode="json"), indent=2)
