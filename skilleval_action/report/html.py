"""report.html: one file that loads nothing, and runs nothing that a skill or a model wrote."""

import functools
from typing import NamedTuple

import jinja2

from skilleval_action.report import (
    broken_cases,
    case_grid,
    diagnostics,
    example_answers,
    headline,
    lift_ranking,
    number_format,
    page_assets,
    page_diff,
    page_probes,
    page_sessions,
    rows,
    rule_text,
    summary_table,
    templating,
)
from skilleval_action.report.chart_axis import axis, tone
from skilleval_action.report.diagnostics import Diagnostic
from skilleval_action.report.page_diff import DiffLine
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row, State
from skilleval_action.report.schema import Report

OPEN_SKILLS = 3


class Section(NamedTuple):
    row: Row
    anchor: str
    diff: list[DiffLine]
    blamed: list[tuple[Line, list[DiffLine]]]
    """The place and the lines of each blamed hunk."""
    groups: list[case_grid.Group]
    diagnostics: list[Diagnostic]
    invalid: list[Line]
    warnings: list[Line]


def render(report: Report) -> str:
    return _template().render(_contents(report))


def render_answers(report: Report, title: str) -> str:
    """Render the diff, cases and answers alone, for sessions that have no verdict of their own."""
    return _template().render(
        _contents(report),
        command="answers",
        heading=headline.Heading(State.MEASURED, fill("{title}", title=title), ""),
        table=summary_table.SummaryTable([], []),
        findings=[],
        commands=[],
        footer=[],
    )


def _contents(report: Report) -> dict[str, object]:
    ordered = rows.of(report)
    diffs = {row: list(page_diff.parse(row.skill.diff)) for row in ordered}
    every = (_section(row, f"skill-{at}", diffs[row]) for at, row in enumerate(ordered, 1))
    sections = [section for section in every if any(section[2:])]
    probes = page_probes.of(diffs)
    script = page_assets.script() if sections or probes else ""
    return {
        "report": report,
        "command": report.command,
        "heading": headline.heading(report, ordered),
        "findings": headline.findings(ordered),
        "notes": headline.notes(report, ordered) + summary_table.routing(report, ordered),
        "probes": probes,
        "gaps": headline.by_row(ordered, rule_text.gaps),
        "table": summary_table.of(report, ordered),
        "plots": {
            summary_table.CHANGE: ("change", axis([s.change for s in report.skills if s.change])),
            summary_table.LIFT: ("lift", axis([s.lift for s in report.skills if s.lift])),
        },
        "ranking": lift_ranking.of(ordered if report.command == "run" else []),
        "sections": sections,
        "anchors": {section.row: section.anchor for section in sections},
        "views": {(s.row, group.case.id): group.view for s in sections for group in s.groups},
        "examples": [example for row in ordered for example in example_answers.of(row)],
        "commands": example_answers.commands(report, ordered),
        "footer": summary_table.footer(report, ordered),
        "policy": page_assets.policy(script),
        "style": page_assets.style(),
        "script": script,
    }


@functools.cache
def _template() -> jinja2.Template:
    environment = templating.environment(autoescape=True)
    environment.globals.update(
        tone=tone,
        level=page_sessions.level,
        filters=case_grid.FILTERS,
        doubts=case_grid.DOUBTS,
        power=summary_table.power,
        blame=broken_cases.blame,
        probe_method=rule_text.METHOD,
        missing=number_format.MISSING,
        open_skills=OPEN_SKILLS,
    )
    environment.filters.update(duration=number_format.duration)
    return environment.get_template("page.html.jinja")


def _section(row: Row, anchor: str, diff: list[DiffLine]) -> Section:
    found, skill = diagnostics.of(row), row.skill
    return Section(
        row,
        anchor,
        page_diff.shortened(diff),
        [(rule_text.place(row, at), page_diff.excerpt(skill, diff, at)) for at in skill.blame],
        case_grid.of(row, anchor, found) if row.arms else [],
        found,
        diagnostics.invalid(row),
        diagnostics.warnings(row),
    )
