"""The page's grid of cases and checks by arm, and the sessions that each line opens on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from skilleval_action.report import example_answers, falls, page_sessions
from skilleval_action.report.diagnostics import Diagnostic, Place
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import CaseReport, SessionReport

BROKE = "broke"
UNCONFIRMED = "lower, not confirmed"
NEVER_MET = "never met"
FILTERS = {
    "": "All",
    "lower": "Scored lower",
    "missed": "Not always met",
    "flaky": "Flaky",
    "invalid": "Invalid sessions",
}
DOUBTS = {
    NEVER_MET: ("Never met", "No session met these. The check may be wrong, or the task too hard."),
    "flaky": ("Flaky", "The same version meets these in some sessions and misses them in others."),
    "passes without the skill": (
        "Useless for lift",
        "Every session met these, without the skill too. They can still catch a drop.",
    ),
}
"""For each flag that casts doubt on a check, its heading and what it means."""


class GridLine(NamedTuple):
    """A line of the grid: a case, or one of its checks."""

    text: str
    rates: list[float | None]
    """The pass rate of each arm that ran."""
    flags: list[str]
    filters: str
    pair: str
    """Positions of the two sessions to open, among the case's."""
    weight: str


class Group(NamedTuple):
    view: str
    """Its name in a link."""
    case: CaseReport
    entry: GridLine
    checks: list[GridLine]
    packed: str


def of(row: Row, anchor: str, found: Sequence[Diagnostic]) -> list[Group]:
    flags = _flags(row, found)
    views = {case: f"{anchor}-case-{number}" for number, case in enumerate(row.cases, 1)}
    groups = []
    for case in sorted(row.cases.values(), key=lambda c: c.id not in row.skill.regressed_cases):
        whole, *checks = (
            _entry(row, case, check, flags[Place(case.id, check)])
            for check in (None, *range(len(case.checks)))
        )
        groups.append(Group(views[case.id], case, whole, checks, page_sessions.of_case(row, case)))
    return groups


def _flags(row: Row, found: Sequence[Diagnostic]) -> dict[Place, list[str]]:
    flags: dict[Place, list[str]] = defaultdict(list)
    for broke in row.skill.breaks:
        for check in (None, *broke.checks):
            flags[Place(broke.case, check)].append(BROKE)
    for case_id in row.skill.unconfirmed_cases:
        flags[Place(case_id)].append(UNCONFIRMED)
    for diagnostic in found:
        for place in diagnostic.places:
            flags[place].append(diagnostic.flag)
    for case in row.skill.cases:
        for check in range(len(case.checks)):
            if {case.check_rate(arm, check) for arm in row.arms} - {None} == {0}:
                flags[Place(case.id, check)].append(NEVER_MET)
    return flags


def _entry(row: Row, case: CaseReport, check: int | None, flags: list[str]) -> GridLine:
    rates = {
        arm: case.mean(arm) if check is None else case.check_rate(arm, check) for arm in row.arms
    }
    head, baseline = rates.get("head"), rates.get(row.baseline)
    lower = head is not None and baseline is not None and head < baseline - 1e-9
    invalid = sum(arm.invalid for arm in case.arms.values()) if check is None else 0
    matches = {
        "lower": BROKE in flags or lower,
        "missed": check is not None and head is not None and head < 1,
        "flaky": "flaky" in flags,
        "invalid": invalid,
    }
    sessions = row.sessions[case.id]
    return GridLine(
        text=row.case_title(case.id, or_prompt=False) if check is None else case.checks[check],
        rates=list(rates.values()),
        flags=[*flags, f"{invalid:,} invalid"] if invalid else flags,
        filters=" ".join(name for name, match in matches.items() if match),
        pair=page_sessions.positions(_pair(row, case, check, flags), sessions),
        weight="" if check is None else _weight(sessions, check),
    )


def _pair(row: Row, case: CaseReport, check: int | None, flags: list[str]) -> list[SessionReport]:
    """Pick the sessions to show. A check opens on a pass beside a failure where it has both."""
    if check is None:
        return example_answers.pair(row, case, falls.fallen_checks(row, case))
    sessions = row.sessions[case.id]
    head = [session for session in sessions if session.arm == "head"]
    baseline = [session for session in sessions if session.arm == row.baseline]
    typical = example_answers.pair(row, case, [check])
    if "flaky" not in flags and {each.result(check).met for each in typical} == {True, False}:
        return typical
    choices = [(baseline, head), (head, head), (sessions, sessions)]
    for lefts, rights in choices[1:] if "flaky" in flags else choices:
        for met in (True, False):
            left = next((s for s in lefts if s.result(check).met is met), None)
            right = next((s for s in rights if s.result(check).met is (not met)), None)
            if left and right:
                return [left, right]
    return typical


def _weight(sessions: Sequence[SessionReport], check: int) -> str:
    """Say how a check counts, unless it counts once like any other."""
    results = (s.result(check) for s in sessions if s.arm == "head" and s.checks)
    if (result := next(results, None)) is None:
        return ""
    weight = "" if result.weight in (None, 1) else f"weight {result.weight:g}"
    return ", ".join(filter(None, (weight, "required" if result.hard else "")))
