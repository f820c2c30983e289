"""report.html: one file that loads nothing, and shows what a model wrote as text."""

import base64
import functools
import hashlib
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from skilleval_action.report import (
    case_grid,
    diagnostics,
    example_answers,
    headline,
    number_format,
    rows,
    summary_table,
    templating,
)
from skilleval_action.report.chart_axis import axis, tone
from skilleval_action.report.diagnostics import Diagnostic
from skilleval_action.report.rich_text import Line
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import Report

MAX_DIFF_LINES = 2000
OPEN_SKILLS = 3
DIFF_CUT = "[… {number:,} more lines are in report.json]"
POLICY = (
    "default-src 'none'; style-src '{style}'; script-src '{script}'; img-src data:; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)


class Section(NamedTuple):
    row: Row
    diff: list[tuple[str, str]]
    groups: list[case_grid.Group]
    diagnostics: list[Diagnostic]
    invalid: list[Line]
    warnings: list[Line]


def render(report: Report) -> str:
    ordered = rows.of(report)
    style, script = _asset("page.css"), _asset("page.js")
    sections = [section for section in map(_section, ordered) if any(section[1:])]
    return _template().render(
        report=report,
        heading=headline.heading(report, ordered),
        findings=headline.findings(ordered),
        notes=headline.notes(report, ordered) + summary_table.routing(report, ordered),
        table=summary_table.of(report, ordered),
        plots={
            summary_table.CHANGE: ("change", axis([s.change for s in report.skills if s.change])),
            summary_table.LIFT: ("lift", axis([s.lift for s in report.skills if s.lift])),
        },
        sections=sections,
        anchors={section.row: f"skill-{number}" for number, section in enumerate(sections)},
        missing=number_format.MISSING,
        open_skills=OPEN_SKILLS,
        examples=[example for row in ordered for example in example_answers.of(row)],
        commands=example_answers.commands(report, ordered),
        footer=summary_table.footer(report, ordered),
        policy=POLICY.format(style=_hash(style), script=_hash(script)),
        style=style,
        script=script,
    )


@functools.cache
def _template() -> jinja2.Template:
    environment = templating.environment(autoescape=True)
    environment.globals.update(
        tone=tone,
        level=case_grid.level,
        filters=case_grid.FILTERS,
        power=summary_table.power,
    )
    environment.filters.update(duration=number_format.duration)
    return environment.get_template("page.html.jinja")


def _section(row: Row) -> Section:
    found = diagnostics.of(row)
    return Section(
        row,
        list(diff_lines(row.skill.diff)),
        case_grid.of(row, found) if row.arms else [],
        found,
        diagnostics.invalid(row),
        diagnostics.warnings(row),
    )


def diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line with its kind. A removed `--` or `---` is not a file's header."""
    text = diff.removesuffix("\n").split("\n") if diff else []
    for index, line in enumerate(text[:MAX_DIFF_LINES]):
        starts = [each[:4] for each in text[max(index - 1, 0) : index + 2]]
        if line[:4] in ("--- ", "+++ ") and "--- +++ " in "".join(starts):
            yield "file", line
        else:
            yield {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "same"), line
    if len(text) > MAX_DIFF_LINES:
        yield "hunk", DIFF_CUT.format(number=len(text) - MAX_DIFF_LINES)


def _asset(name: str) -> Markup:
    folder = resources.files("skilleval_action.report") / "templates"
    return Markup((folder / name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
