"""The table of results that every view shows, and the footer under it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from skilleval_action.core.text import count
from skilleval_action.report import headline, number_format, rich_text
from skilleval_action.report.number_format import (
    MISSING,
    bounds,
    interval,
    percent,
    points,
    spent,
)
from skilleval_action.report.rich_text import Line, Span, fill
from skilleval_action.report.rows import Row, State
from skilleval_action.report.schema import Cause, ModelReport, Report, Routing

CHANGE = "Change (95%)"
LIFT = "Lift over no skill (95%)"
CAUSE_REMARKS: dict[Cause, str] = {
    "case": "a case broke",
    "faults": "more sessions are invalid",
    "lift": "worse than no skill",
    "min_pass_rate": "below the minimum pass rate",
    "min_lift": "below the minimum lift",
    "unmended": "not shown to be mended",
    "cases_removed": "most cases removed",
    "rule_lost": "a rule is no longer followed",
    "rule_dropped": "a rule was dropped",
    "needless": "may be needless now",
    "cost": "costs more",
    "tokens": "uses more tokens",
    "time": "slower",
}
UNCONFIRMED = "drop not confirmed, or within the margin"
MAY_HARM = "new, and seems worse than no skill, which is not confirmed"
NOT_THE_MEAN = "though the suite's mean is within noise"
ADVISORY = "advisory"
SMALL_LOOK = "small look"
ROUTING = (
    "{label}: recall {recall}, precision {precision}, F1 {f1}, false triggers {false_trigger_rate}."
)
RULES_OUT = "A green here rules out a drop of {drop} or more across the suite."
EACH_RULES_OUT = "For {labels}, a green rules out a drop of {drop} or more across the suite."
TOO_SMALL = "This suite is too small to rule out a drop."
EACH_TOO_SMALL = "Too few cases ran to rule out a drop in {labels}."
WORKING_TREE = "working tree"

_WITHOUT_FIGURES = ("skipped", "unmeasured")


class TableRow(NamedTuple):
    row: Row
    remark: Line
    """Why the row has its mark, where the numbers do not say."""
    cells: list[Line]


class SummaryTable(NamedTuple):
    headings: list[str]
    entries: list[TableRow]


def of(report: Report, rows: Sequence[Row]) -> SummaryTable:
    """Build the table, without the rows and columns that would hold nothing."""
    has_figures = any(row.arms or row.skill.verdict not in _WITHOUT_FIGURES for row in rows)
    with_suite = (row for row in rows if row.state is not State.SKIPPED and not row.only_probed)
    shown = list(with_suite) if has_figures else []
    columns = _ROUTING_COLUMNS if report.command == "triggers" else _COLUMNS
    filled = {name: [cell(row) for row in shown] for name, cell in columns.items()}
    if not any(arm.invalid for row in shown for arm in row.skill.arms.values()):
        del filled["Invalid"]
    kept = {
        name: cells for name, cells in filled.items() if any(str(cell) != MISSING for cell in cells)
    }
    entries = [
        TableRow(row, remark(row), [cells[index] for cells in kept.values()])
        for index, row in enumerate(shown)
    ]
    return SummaryTable(list(kept), entries)


def _causes(row: Row) -> list[Line]:
    skill = row.skill
    said = []
    broken = skill.regressed_cases
    if broken:
        one = fill("case {id} broke", id=rich_text.clip(row.case_name(broken[0]), 24))
        said.append(one if len(broken) == 1 else fill(f"{len(broken)} cases broke"))
    causes = [cause for cause in skill.causes if not (broken and cause == "case")]
    said += [fill(CAUSE_REMARKS[cause]) for cause in causes if cause in CAUSE_REMARKS]
    if {"case", "rule_lost"} & {*skill.causes} and skill.change and skill.change.high >= 0:
        said.append(fill(NOT_THE_MEAN))
    return said


def remark(row: Row) -> Line:
    skill = row.skill
    said = _causes(row) if skill.verdict == "regressed" else []
    fell = skill.change is not None and skill.change.high < 0
    if row.state is State.REGRESSED:
        said = said or ([] if fell else [fill(row.state.word)])
    elif row.state is State.NO_DROP and fell:
        said.append(fill(UNCONFIRMED))
    elif row.seems_harmful:
        said.append(fill(MAY_HARM))
    elif row.state not in (State.NO_DROP, State.MEASURED) or headline.verdict_only(row):
        said.append(fill(row.state.word))
    if skill.advisory and row.state.tone in ("bad", "warn"):
        said.append(fill(ADVISORY))
    return rich_text.join(", ", [*said, fill(SMALL_LOOK * skill.small_look), fill(row.sample)])


def _pass_rate(row: Row) -> Line:
    head, base = (row.skill.arm(arm).pass_rate for arm in ("head", "base"))
    rates = [head] if base is None else [base, head]
    return fill(" → ".join(map(percent, rates)))


def _change(row: Row) -> Line:
    change = row.skill.change
    if change and row.skill.verdict in ("regressed", "improved") and change.low * change.high > 0:
        return fill(f"**{points(change.delta)}** ({bounds(change)})")
    return fill(interval(change))


def _invalid(row: Row) -> Line:
    arms = row.skill.arms.values()
    total = sum(arm.sessions for arm in arms)
    return fill(f"{sum(arm.invalid for arm in arms):,} of {total:,}" if total else MISSING)


def _routing(name: str) -> Callable[[Row], Line]:
    return lambda row: fill(number_format.rate(getattr(row.skill.routing or Routing(), name)))


_SPENDING: dict[str, Callable[[Row], Line]] = {
    "Invalid": _invalid,
    "Cost": lambda row: fill(spent(row.skill.cost_usd, row.skill.known_cost_usd)),
}
_COLUMNS = {
    "Pass rate": _pass_rate,
    CHANGE: _change,
    LIFT: lambda row: fill(interval(row.skill.lift)),
    **_SPENDING,
}
_ROUTING_COLUMNS = {
    "Recall (95%)": _routing("recall"),
    "Precision (95%)": _routing("precision"),
    "F1 (95%)": _routing("f1"),
    "False triggers (95%)": _routing("false_trigger_rate"),
    **_SPENDING,
}


def routing(report: Report, rows: Sequence[Row]) -> list[Line]:
    """Routing rates, where the table has no columns for them."""
    return [
        fill(
            ROUTING,
            label=row.label,
            **{name: number_format.rate(r) for name, r in row.skill.routing},
        )
        for row in rows
        if row.skill.routing and report.command != "triggers" and not row.skill.small_look
    ]


def _models(rows: Sequence[Row]) -> Iterator[Line]:
    for role in ("agent", "judge"):
        if models := dict.fromkeys(_model(m) for row in rows if (m := getattr(row.skill, role))):
            yield fill("{role} {names}", role=role, names=rich_text.listing(list(models), 6))


def footer(report: Report, rows: Sequence[Row]) -> list[Line]:
    """What was compared, and how."""
    ran = [row for row in rows if row.state is not State.SKIPPED and row.skill.agent]
    parts = []
    if any(row.skill.change or row.skill.lift for row in rows):
        parts.append(fill("Differences are in points"))
    if report.head or report.base:
        revisions = [_revision(report.head), _revision(report.base) if report.base else Line()]
        parts.append(rich_text.join(" against ", revisions))
    if splits := [
        fill(split) for split in sorted({row.skill.split for row in ran if not row.only_probed})
    ]:
        noun = "split" if len(splits) == 1 else "splits"
        parts.append(fill("{names} {noun}", names=rich_text.listing(splits, 4), noun=noun))
    if looks := max((row.skill.holdout_looks or 0 for row in rows), default=0):
        parts.append(fill(f"{count(looks, 'look')} at holdout so far"))
    parts += _models(ran)
    counts = report.sessions
    if ran or counts.run or counts.cached:
        parts.append(fill(f"{count(counts.run, 'session')} run, {counts.cached:,} reused"))
    outside_table = (row for row in rows if row.only_probed or row.state is State.SKIPPED)
    if len(ran) > 1 or any(row.only_probed or row.skill.cost_usd for row in outside_table):
        parts.append(fill(f"total cost {spent(report.cost_usd, report.known_cost_usd)}"))
    return parts


def _revision(name: str | None) -> Line:
    if name and re.fullmatch("[0-9a-f]{7,64}", name):
        return Line((Span(name, "commit"),))
    return fill("`{name}`", name=name) if name else fill(WORKING_TREE)


def _model(model: ModelReport) -> Line:
    program = " ".join(filter(None, (model.kind, model.version)))
    details = ", ".join(filter(None, (program, model.thinking and f"thinking {model.thinking}")))
    if not model.model:
        return fill("`{details}`", details=details)
    return fill("`{model}` ({details})", model=model.model, details=details)


def power(rows: Sequence[Row]) -> Iterator[Line]:
    """Say what the green rows rule out. Of several figures, the one that holds for all is given."""
    green = (State.NO_DROP, State.IMPROVED, State.MEASURED)
    passed = [row for row in rows if row.state in green and row.skill.change]
    alone = len(rows) == 1
    drops = {row.label: drop for row in passed if (drop := row.skill.detectable_drop) is not None}
    if drops:
        least = count(math.ceil(round(max(drops.values()) * 100, 6)), "point")
        labels = rich_text.listing(list(drops))
        yield fill(RULES_OUT if alone else EACH_RULES_OUT, labels=labels, drop=least)
    if blind := [row.label for row in passed if row.skill.detectable_drop is None]:
        yield fill(
            TOO_SMALL if alone and not rows[0].sample else EACH_TOO_SMALL,
            labels=rich_text.listing(blind),
        )
