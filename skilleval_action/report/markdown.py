"""The pull-request comment."""

import functools
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

import jinja2

from skilleval_action.core.text import printable
from skilleval_action.report import (
    diagnostics,
    escaping,
    example_answers,
    excerpts,
    falls,
    headline,
    intended_changes,
    probe_cases,
    rich_text,
    rows,
    rule_text,
    summary_table,
    templating,
)
from skilleval_action.report.escaping import Safe
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row, State
from skilleval_action.report.schema import Report

ACCEPT = "If this is meant, a maintainer can comment `/eval accept <reason>`."
CONFIRM = "To confirm the change, a maintainer comments `/eval accept <reason>`."


class SizeLimits(NamedTuple):
    """The most of each thing to show."""

    findings: int = 8
    open_rules: int = 8
    open_rows: int = 10
    rows: int = 1000
    examples: int = 6
    answer: int = 1200
    cases: int = 150
    items: int = 30
    pasted: int = 20_000
    """Characters of probes as cases, which are shown whole or not at all."""


# Detail gives way first, then the best rows, then findings. The heading always stays.
SIZE_LIMITS = (
    SizeLimits(),
    SizeLimits(examples=2, answer=600, cases=40, items=10, pasted=10_000),
    SizeLimits(examples=1, answer=400, cases=0, items=5, pasted=0),
    SizeLimits(rows=200, examples=1, answer=400, cases=0, items=5, pasted=0),
    SizeLimits(rows=50, examples=0, cases=0, items=3, pasted=0),
    SizeLimits(findings=3, rows=10, examples=0, cases=0, items=0, pasted=0),
    SizeLimits(findings=1, rows=3, examples=0, cases=0, items=0, pasted=0),
    SizeLimits(findings=0, rows=0, examples=0, cases=0, items=0, pasted=0),
)


def render(
    report: Report,
    *,
    report_url: str | None = None,
    max_bytes: int = 60_000,
    takes_commands: bool = True,
) -> str:
    """Render the comment. A tag's or a scheduled run's summary has nowhere to take commands."""
    ordered = rows.of(report)
    heading = headline.heading(report, ordered)
    quiet = headline.is_green_check(report, ordered)
    examples = [example for row in ordered for example in example_answers.of(row)]
    content = {
        "report": report,
        "heading": heading,
        "findings": headline.findings(ordered),
        "accept": _how_to_accept(report, ordered) if takes_commands else Line(),
        "rules": rule_text.entries(ordered),
        "method": rule_text.METHOD,
        "gaps": headline.by_row(ordered, rule_text.gaps),
        "power": rich_text.join(" ", summary_table.power(ordered)),
        "notes": headline.notes(report, ordered) + summary_table.routing(report, ordered),
        "table": summary_table.of(report, ordered),
        "padding": Safe("&nbsp;" * 8),
        "several": len(ordered) > 1,
        "examples": examples + example_answers.of_rules(ordered),
        "to_keep": [(row, text) for row in ordered if (text := probe_cases.as_text(row.skill))],
        "keep_command": example_answers.keep_command,
        "with_cases": [row for row in ordered if row.skill.cases and row.arms],
        "invalid": headline.by_row(ordered, diagnostics.invalid),
        "diagnostics": [] if quiet else headline.by_row(ordered, diagnostics.brief),
        "warnings": headline.by_row(ordered, diagnostics.warnings),
        "commands": "" if quiet else "\n".join(example_answers.commands(report, ordered)),
        "footer": rich_text.join(" · ", summary_table.footer(report, ordered)),
        "url": report_url and Safe(quote(report_url, safe=":/?#=&%+@")),
    }
    for limits in SIZE_LIMITS:
        text = printable(_template().render(content, limits=limits)).strip() + "\n"
        if len(text.encode()) <= max_bytes:
            return text
    return text.partition("\n")[0].encode()[:max_bytes].decode(errors="ignore")


def _how_to_accept(report: Report, ordered: Sequence[Row]) -> Line:
    red = [row for row in ordered if row.state is State.REGRESSED and row.skill.blocks]
    if not red or report.command != "check":
        return Line()
    return fill(CONFIRM if all(map(intended_changes.explains_red, red)) else ACCEPT)


def _escaped(value: object) -> Safe:
    """Escape a value that the template prints, unless it is marked as safe."""
    if isinstance(value, Safe):
        return value
    return escaping.inline(rich_text.fill("{value}", value=value))


@functools.cache
def _template() -> jinja2.Template:
    environment = templating.environment(finalize=_escaped)
    environment.globals.update(worst_in_order=falls.worst_in_order, arm_names=rows.ARM_NAMES)
    environment.filters.update(
        spaced=functools.partial(rich_text.join, " "),
        cell=escaping.cell,
        fence=escaping.fence,
        excerpt=excerpts.of,
    )
    return environment.get_template("comment.md.jinja")
