"""Pass rates of stored sessions, and the differences between versions, as `run` gives them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from statistics import fmean

from skilleval_action.grading.types import Grade
from skilleval_action.pipeline.gate_inputs import result_of, shape_of
from skilleval_action.regrade.stored_sessions import StoredAnswer
from skilleval_action.regrade.types import Scores
from skilleval_action.report.schema import Delta
from skilleval_action.runner.types import JobResult
from skilleval_action.stats import intervals

Grades = Mapping[StoredAnswer, Grade]
"""The answers that have a score, with their grades."""


def _by_case(grades: Grades, arm: str, *, for_lift: bool) -> dict[str, list[float]]:
    """Group scores by case. Lift leaves out the checks that ask whether the skill was used."""
    found = defaultdict(list)
    for item, grade in grades.items():
        if item.arm == arm and (not for_lift or shape_of(item.case).in_lift):
            result = result_of(JobResult(item.job, (item.work,), grade))
            if (score := result.score_for_lift if for_lift else result.score) is not None:
                found[item.case.id].append(score)
    return found


def arms(grades: Grades) -> dict[str, Scores]:
    found = {}
    for arm in ("head", "base", "none", "stronger"):
        if samples := _by_case(grades, arm, for_lift=arm == "none"):
            means = {case: fmean(sample) for case, sample in samples.items()}
            sessions = sum(map(len, samples.values()))
            found[arm] = Scores(pass_rate=fmean(means.values()), sessions=sessions, cases=means)
    return found


def difference(grades: Grades, arm: str, less: str) -> Delta | None:
    """Subtract `less` from `arm`. Except for lift, allow for sessions from different days."""
    is_lift = less == "none"
    after, before = (_by_case(grades, each, for_lift=is_lift) for each in (arm, less))
    interval = intervals.difference(
        intervals.CaseScores(after[id_], before[id_], shape_of(case).coarseness, not is_lift)
        for id_, case in {item.case.id: item.case for item in grades if item.arm == arm}.items()
    )
    return Delta(**asdict(interval)) if interval else None
