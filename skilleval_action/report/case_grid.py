"""The page's grid of cases and checks by arm, and the sessions behind each case."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from skilleval_action.report import diagnostics, example_answers, falls
from skilleval_action.report.diagnostics import Diagnostic, Place
from skilleval_action.report.number_format import dollars, duration, percent
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import CaseReport, SessionReport

BROKE = "broke"
FILTERS = {
    "": "All",
    "lower": "Scored lower",
    "missed": "Not always met",
    "flaky": "Flaky",
    "invalid": "Invalid sessions",
}


class GridLine(NamedTuple):
    """A line of the grid: a case, or one of its checks."""

    text: str
    rates: list[float | None]
    """The pass rate of each arm that ran."""
    flags: list[str]
    filters: str
    pair: str
    """Positions of the two sessions to open, among the case's."""


class Group(NamedTuple):
    case: CaseReport
    entry: GridLine
    checks: list[GridLine]
    packed: str


def of(row: Row, found: Sequence[Diagnostic]) -> list[Group]:
    flags: dict[Place, list[str]] = defaultdict(list)
    for broke in row.skill.breaks:
        for check in (None, *broke.checks):
            flags[Place(broke.case, check)].append(BROKE)
    for diagnostic in found:
        for place in diagnostic.places:
            flags[place].append(diagnostic.flag)
    groups = []
    for case in falls.by_fall(row):
        whole, *checks = (
            _entry(row, case, check, flags[Place(case.id, check)])
            for check in (None, *range(len(case.checks)))
        )
        groups.append(Group(case, whole, checks, _pack(row, case)))
    return groups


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
    shown = example_answers.pair(
        row, case, falls.fallen_checks(row, case) if check is None else [check]
    )
    positions = {id(session): index for index, session in enumerate(row.sessions[case.id])}
    return GridLine(
        text=row.case_title(case.id, or_prompt=False) if check is None else case.checks[check],
        rates=list(rates.values()),
        flags=[*flags, f"{invalid:,} invalid"] if invalid else flags,
        filters=" ".join(name for name, match in matches.items() if match),
        pair=" ".join(str(positions[id(session)]) for session in shown),
    )


def _pack(row: Row, case: CaseReport) -> str:
    """Compress a case's sessions, so that a browser reads them only when they are opened."""
    data = {
        "skill": str(row.label),
        "title": row.case_title(case.id, or_prompt=False),
        "prompt": case.prompt,
        "checks": case.checks,
        "arms": row.arms,
        "sessions": [_session(session) for session in row.sessions[case.id]],
    }
    return base64.b64encode(zlib.compress(json.dumps(data).encode(), 1)).decode()


def _session(session: SessionReport) -> dict[str, Any]:
    tokens, cost = session.usage.tokens, session.usage.cost_usd
    facts = [
        session.model,
        duration(session.seconds),
        f"{tokens:,} tokens" if tokens else None,
        "cost unknown" if cost is None else dollars(cost),
        {True: "the skill fired", False: "the skill did not fire", None: None}[session.triggered],
        "reused from an earlier run" if session.reused else None,
    ]
    return session.model_dump(include={"arm", "checks", "answer", "detail", "steps", "files"}) | {
        "label": "invalid" if session.reason else percent(session.score),
        "level": "invalid" if session.reason else level(session.score),
        "reason": session.reason and diagnostics.reason_text(session.reason),
        "facts": " · ".join(filter(None, facts)),
    }


def level(rate: float | None) -> str:
    if rate is None:
        return "absent"
    return "high" if rate >= 0.9 else "middle" if rate >= 0.5 else "low"
