"""How far cases and checks fell, over all of a row's sessions."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from skilleval_action.report.rows import Row
from skilleval_action.report.schema import CaseReport

_OWN = ("added", "edited")


class FallenCheck(NamedTuple):
    text: str
    before: float
    after: float
    cases: list[str]


def fall(row: Row, case: CaseReport) -> float:
    before, after = case.mean(row.baseline), case.mean("head")
    return 0 if before is None or after is None else before - after


def of_base_case(row: Row, case: CaseReport) -> float:
    """The fall of a case that gates the change, and 0 for one that the change brings."""
    return 0 if case.origin in _OWN else fall(row, case)


def by_fall(row: Row) -> list[CaseReport]:
    """Sort the cases: the broken ones first, then the largest falls."""
    broken = set(row.skill.regressed_cases)
    return sorted(row.skill.cases, key=lambda case: (case.id not in broken, -fall(row, case)))


def worst_in_order(row: Row, most: int) -> list[CaseReport]:
    """The cases in the suite's order, without those that fell least if there are too many."""
    kept = {case.id for case in by_fall(row)[:most]}
    return [case for case in row.skill.cases if case.id in kept]


def fallen_checks(row: Row, case: CaseReport) -> tuple[int, ...]:
    """The positions of the checks that are met less often than before, largest fall first."""
    falls = {}
    for check in range(len(case.checks)):
        before, after = case.check_rate(row.baseline, check), case.check_rate("head", check)
        if before is not None and after is not None and after < before:
            falls[check] = before - after
    return tuple(sorted(falls, key=lambda check: -falls[check]))


def across_cases(row: Row) -> list[FallenCheck]:
    """The checks that fell, largest total fall first. Checks with one text count as one."""
    rates = defaultdict(list)
    for case in row.skill.cases:
        for at, text in enumerate(case.checks):
            before, after = case.check_rate(row.baseline, at), case.check_rate("head", at)
            if before is not None and after is not None and case.origin not in _OWN:
                rates[text].append((before, after, case.id))
    found = []
    for text, seen in rates.items():
        befores, afters, ids = zip(*seen, strict=True)
        found.append(FallenCheck(text, fmean(befores), fmean(afters), list(dict.fromkeys(ids))))
    fallen = (check for check in found if check.after < check.before)
    return sorted(fallen, key=lambda check: (check.after - check.before) * len(check.cases))
