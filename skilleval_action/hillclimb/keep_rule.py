"""Decides whether to keep a patch: asks for sessions on each split, and tests their sums.

The train split is cheap to look at, since the sessions without the patch are at hand, and most
patches end there. Holdout is looked at only for a patch that has won on train, and both of its
sides run fresh and interleaved, so neither a lucky baseline nor a model that has drifted can
carry a patch. The error rate of a `kept` therefore rests on the holdout bounds alone.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from skilleval_action.core.content import Frozen
from skilleval_action.stats import group_sequential
from skilleval_action.stats.group_sequential import Evidence, Goal, Measure, PairedSums, Samples

BASELINE_RUNS = 3
TRAIN_LOOKS = (1, 2, 3, 5, 8, 12, 20)
"""Repeats of each case so far. A last look takes all the runs that are allowed."""
TRAIN_BOUND = 2.0
HOLDOUT_BOUNDS = (2.5, 2.2, 2.1, 2.0)
"""Standard errors that a gain must pass at each look: 4% one-sided over all four."""
FUTILITY_BOUND = 1.6
WORSE_BOUND = 2.0
NOISE_BOUND = 2.0
COMFORTABLE_BOUND = 2.8
"""A gain of this many standard errors is kept about 4 times in 5."""
FINAL_BOUND = 3.25
"""A gain of this many standard errors is told from none 9 times in 10."""
MIN_MEASURED = 2 / 3

PatchVerdict = Literal["kept", "overfit", "worse", "stall", "unmeasured"]
Finding = Literal["better", "flat", "worse", "unproven", "unmeasured"]
"""`unproven`: the goal improved, but quality was not shown to hold."""


class Objective(Frozen):
    goal: Goal = "quality"
    min_gain: float = 0.1
    """Points of pass rate for quality, and otherwise the share to save, as a fraction."""
    margin: float = 0.1
    """For the other goals: the pass rate that may be lost."""
    runs: int = 8
    """The most repeats of a case."""


class SessionsWanted(NamedTuple):
    """On train, `runs` counts the repeats so far. On holdout they are all fresh, on both sides."""

    split: Literal["train", "holdout"]
    runs: int


class PatchDecision(Frozen):
    verdict: PatchVerdict
    finding: Finding
    """On the last split that was looked at."""
    train: Evidence
    holdout: Evidence | None = None


Rule = Generator[SessionsWanted, Evidence, PatchDecision]


def holding_error(quality: PairedSums, margin: float) -> float:
    """The standard error of a change in quality, were the whole margin lost.

    A patch may fail outright now and then. A few sessions that all pass do not rule that out,
    so the error is never less than such failures would make it.
    """
    _, error = group_sequential.gain(quality, "quality")
    return max(error, math.sqrt(margin * (1 - margin) / quality.sessions))


def holds(quality: PairedSums, margin: float, bound: float) -> bool:
    change, _ = group_sequential.gain(quality, "quality")
    return change + margin > bound * holding_error(quality, margin)


def _find(evidence: Evidence, aim: Objective, bound: float, last: bool) -> Finding | None:
    """Test the evidence so far. Return None if more sessions are needed."""
    if evidence.lost.z > WORSE_BOUND:
        return "worse"
    if evidence.goal.cases < MIN_MEASURED * evidence.asked:
        return "unmeasured"
    gain, error = group_sequential.gain(evidence.goal, aim.goal)
    if gain < -WORSE_BOUND * error:
        return "worse"
    gained = gain > bound * error
    if aim.goal != "quality":
        change, change_error = group_sequential.gain(evidence.quality, "quality")
        if change + FUTILITY_BOUND * change_error < -aim.margin:
            return "worse"
        if gained and not holds(evidence.quality, aim.margin, bound):
            fell = evidence.quality.z < -WORSE_BOUND
            return ("worse" if fell else "unproven") if last else None
    if gained:
        return "better"
    too_small = gain + FUTILITY_BOUND * error < aim.min_gain
    # Where scores are coarse, the bound above would take many looks to drop what shows no gain.
    no_sign = gain <= 0 and error < aim.min_gain
    return "flat" if last or too_small or no_sign else None


def _holdout_looks(runs: int) -> list[tuple[int, float]]:
    """Divide the runs between the interim tests on holdout, and pair each with its bound."""
    count = min(runs // 2, len(HOLDOUT_BOUNDS)) or 1
    shares = [(runs + count - 1 - look) // count for look in range(count)]
    return list(zip(shares, HOLDOUT_BOUNDS[-count:], strict=True))


def decide(aim: Objective) -> Rule:
    for runs in (*(runs for runs in TRAIN_LOOKS if runs < aim.runs), aim.runs):
        train = yield SessionsWanted("train", runs)
        if finding := _find(train, aim, TRAIN_BOUND, last=runs == aim.runs):
            break
    assert finding
    if finding != "better":
        verdict: PatchVerdict = "stall" if finding == "flat" or finding == "unproven" else finding
        return PatchDecision(verdict=verdict, finding=finding, train=train)

    # Holdout has fewer cases, so its gain may be a good deal less than train's and still be real.
    lenient = aim.model_copy(update={"min_gain": aim.min_gain / 2})
    holdout, looks = Evidence(), _holdout_looks(aim.runs)
    for number, (runs, bound) in enumerate(looks, 1):
        holdout += yield SessionsWanted("holdout", runs)
        if finding := _find(holdout, lenient, bound, last=number == len(looks)):
            break
    assert finding
    verdicts: dict[Finding, PatchVerdict] = {
        "better": "kept",
        "flat": "overfit",
        "unproven": "stall",
        "worse": "worse",
        "unmeasured": "unmeasured",
    }
    return PatchDecision(verdict=verdicts[finding], finding=finding, train=train, holdout=holdout)


@dataclass(frozen=True)
class Noise:
    """How finely a split can be measured, going by the baseline's sessions on train."""

    gain_variance: float
    """Of a gain measured on one session of each side."""
    holding_variance: float
    """The same for a change in quality, where quality must hold. Otherwise 0."""

    def gain(self, sessions: int) -> float:
        """The least gain that stands out on so many sessions of each side."""
        return NOISE_BOUND * math.sqrt(self.gain_variance / sessions)

    def margin(self, sessions: int) -> float:
        """The least margin that unchanged quality can be shown to hold within."""
        return NOISE_BOUND * math.sqrt(self.holding_variance / sessions)

    def sessions(self, aim: Objective, bound: float = NOISE_BOUND) -> int:
        """Sessions of each side that put the gain and the margin `bound` standard errors out."""
        needed = max(self.gain_variance / aim.min_gain**2, self.holding_variance / aim.margin**2)
        return math.ceil(bound**2 * needed)

    def final_runs(self, aim: Objective, cases: int) -> int:
        wanted = math.ceil(self.sessions(aim, FINAL_BOUND) / cases)
        return min(max(wanted, BASELINE_RUNS), aim.runs)


def _by_case(samples: Samples, measure: Measure) -> list[list[float]]:
    return list(filter(None, (group_sequential.values(case, measure) for case in samples)))


def level(samples: Samples, measure: Measure) -> float | None:
    """The mean over cases of each case's mean. None when too few cases have one."""
    cases = _by_case(samples, measure)
    return fmean(map(fmean, cases)) if len(cases) >= MIN_MEASURED * len(samples) else None


def _within_cases(samples: Samples, measure: Measure) -> float:
    repeated = [group_sequential.spread(case) for case in _by_case(samples, measure) if case[1:]]
    return fmean(repeated) if repeated else 0


def noise(baseline: Samples, aim: Objective) -> Noise:
    quality = 2 * _within_cases(baseline, "score")
    if aim.goal == "quality":
        return Noise(quality, 0)
    relative = 2 * _within_cases(baseline, "amount") / (level(baseline, "amount") or 1) ** 2
    return Noise(relative, max(quality, aim.margin * (1 - aim.margin)))
