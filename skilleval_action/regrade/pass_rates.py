"""Pass rates of stored sessions, and the differences between their arms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

from skilleval_action.gate import intervals
from skilleval_action.gate.observations import Observations
from skilleval_action.gate.types import GateInput, SessionResult
from skilleval_action.grading.types import Grade
from skilleval_action.pipeline.gate_inputs import shape_of
from skilleval_action.regrade.stored_sessions import StoredAnswer
from skilleval_action.regrade.types import Scores
from skilleval_action.report.schema import Delta
from skilleval_action.suites.types import Case

Grades = Mapping[StoredAnswer, Grade]
"""The answers that have a score, with their grades."""


def _by_case(grades: Grades, arm: str) -> dict[str, list[float]]:
    found = defaultdict(list)
    for item, grade in grades.items():
        if item.arm == arm and grade.score is not None:
            found[item.case.id].append(grade.score)
    return found


def arms(grades: Grades) -> dict[str, Scores]:
    found = {}
    for arm in ("head", "base", "none", "stronger"):
        if samples := _by_case(grades, arm):
            means = {case: fmean(sample) for case, sample in samples.items()}
            sessions = sum(map(len, samples.values()))
            found[arm] = Scores(pass_rate=fmean(means.values()), sessions=sessions, cases=means)
    return found


def difference(grades: Grades, cases: Sequence[Case], arm: str, less: str) -> Delta | None:
    """Over the cases that both have. The interval allows for sessions of different days."""
    first, second = (
        [[SessionResult(score) for score in samples.get(case.id, ())] for case in cases]
        for samples in (_by_case(grades, arm), _by_case(grades, less))
    )
    trial = GateInput("change", [*map(shape_of, cases)], cached={"head": first, "base": second})
    interval = intervals.difference(Observations(trial), "base", range(len(cases)))
    return Delta(**asdict(interval)) if interval else None
