"""Picks, from the sessions behind a red, the checks that a search should watch."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from skilleval_action.blame.search import Failure
from skilleval_action.runner.types import JobResult
from skilleval_action.suites.types import Case

SHARE_OF_WORST_FALL = 0.6
"""A check that fell by less than this share of the worst one is taken for noise."""
MOST_CASES_OF_A_SUITE_DROP = 6


@dataclass(frozen=True)
class FallenCheck:
    case: Case
    position: int
    before: Sequence[float]
    after: Sequence[float]
    """The credit that each session of base, and of head, earned on it."""
    base_sessions: Sequence[JobResult]

    @property
    def fall(self) -> float:
        """The drop in mean credit, taken as smaller where few sessions show it."""
        fewest = min(len(self.before), len(self.after))
        return (fmean(self.before) - fmean(self.after)) * fewest / (fewest + 1)

    def is_like_base(self, credit: float) -> bool:
        return credit > (fmean(self.before) + fmean(self.after)) / 2

    def passed_in(self, result: JobResult) -> bool:
        return self.is_like_base(_credit(result, self.position))


Symptom = Sequence[FallenCheck]
"""One check of a broken case or, for a drop of the whole suite, several that take turns."""


def find(
    base: Iterable[JobResult], head: Iterable[JobResult], broken: Collection[str]
) -> list[Symptom]:
    """Return the symptoms, clearest first. `broken` has case ids, and is empty for a suite drop."""
    before, after = _by_case(base), _by_case(head)
    fallen = [
        _fallen(before[case], results, _counted(results[0].job.case))
        for case, results in after.items()
        if before[case]
    ]
    if broken:
        checks = [check for of_case in fallen for check in of_case if check.case.id in broken]
        return [[check] for check in sorted(checks, key=lambda check: -check.fall)]
    worst = _worst(of_case[0] for of_case in fallen if of_case)
    return [worst[:MOST_CASES_OF_A_SUITE_DROP]] if worst else []


def of_rule(
    base: Iterable[JobResult], head: Iterable[JobResult], checks: Collection[int]
) -> list[Symptom]:
    """Return the symptoms of a rule that is no longer followed, among the checks that test it."""
    before, after = (list(filter(is_usable, results)) for results in (base, head))
    return [[check] for check in _fallen(before, after, checks)] if before and after else []


def as_failure(symptom: Symptom) -> Failure:
    return Failure(
        before=fmean(check.is_like_base(credit) for check in symptom for credit in check.before),
        after=fmean(check.is_like_base(credit) for check in symptom for credit in check.after),
    )


def is_usable(result: JobResult) -> bool:
    """Whether a session was graded, or failed in a way that the skill can cause."""
    return not result.stopped and (result.score is not None or result.has_own_fault)


def _by_case(results: Iterable[JobResult]) -> dict[str, list[JobResult]]:
    grouped = defaultdict(list)
    for result in filter(is_usable, results):
        grouped[result.job.case.id].append(result)
    return grouped


def _counted(case: Case) -> list[int]:
    """The positions of the checks that decide a case's score."""
    checks = dict(enumerate(case.rubric.checks))
    return [at for at, check in checks.items() if check.weight or check.hard] or list(checks)


def _fallen(
    base: Sequence[JobResult], head: Sequence[JobResult], checks: Iterable[int]
) -> list[FallenCheck]:
    case = head[0].job.case
    return _worst(
        FallenCheck(case, at, [_credit(r, at) for r in base], [_credit(r, at) for r in head], base)
        for at in checks
    )


def _worst(checks: Iterable[FallenCheck]) -> list[FallenCheck]:
    fell = sorted((check for check in checks if check.fall > 0), key=lambda check: -check.fall)
    return [check for check in fell if check.fall >= SHARE_OF_WORST_FALL * fell[0].fall]


def _credit(result: JobResult, position: int) -> float:
    grade = result.grade
    return grade.verdicts[position].credit if grade and grade.score is not None else 0
