"""The pull-request comment."""

import functools
from typing import NamedTuple
from urllib.parse import quote

import jinja2

from skilleval_action.core.text import printable
from skilleval_action.report import (
    diagnostics,
    escaping,
    example_answers,
    headline,
    rich_text,
    rows,
    summary_table,
    templating,
)
from skilleval_action.report.escaping import Safe
from skilleval_action.report.schema import Report


class SizeLimits(NamedTuple):
    """The most of each thing to show."""

    findings: int = 6
    open_rows: int = 10
    rows: int = 1000
    examples: int = 3
    answer: int = 1200
    cases: int = 150
    items: int = 30


# Detail gives way first, then the best rows, then findings. The heading always stays.
SIZE_LIMITS = (
    SizeLimits(),
    SizeLimits(examples=2, answer=600, cases=40, items=10),
    SizeLimits(examples=1, answer=400, cases=0, items=5),
    SizeLimits(rows=200, examples=1, answer=400, cases=0, items=5),
    SizeLimits(rows=50, examples=0, cases=0, items=3),
    SizeLimits(findings=3, rows=10, examples=0, cases=0, items=0),
    SizeLimits(findings=1, rows=3, examples=0, cases=0, items=0),
    SizeLimits(findings=0, rows=0, examples=0, cases=0, items=0),
)


def render(report: Report, *, report_url: str | None = None, max_bytes: int = 60_000) -> str:
    ordered = rows.of(report)
    heading = headline.heading(report, ordered)
    content = {
        "report": report,
        "heading": heading,
        "findings": headline.findings(ordered),
        "notes": headline.notes(report, ordered) + summary_table.routing(report, ordered),
        "table": summary_table.of(report, ordered),
        "several": len(ordered) > 1,
        "examples": [example for row in ordered for example in example_answers.of(row)],
        "with_cases": [row for row in ordered if row.skill.cases and row.arms],
        "invalid": headline.by_row(ordered, diagnostics.invalid),
        "diagnostics": headline.by_row(ordered, diagnostics.brief),
        "warnings": headline.by_row(ordered, diagnostics.warnings),
        "commands": "\n".join(example_answers.commands(report, ordered)),
        "footer": rich_text.join(" · ", summary_table.footer(report, ordered)),
        "url": report_url and Safe(quote(report_url, safe=":/?#=&%+@")),
    }
    for limits in SIZE_LIMITS:
        text = printable(_template().render(content, limits=limits)).strip() + "\n"
        if len(text.encode()) <= max_bytes:
            return text
    return text.partition("\n")[0].encode()[:max_bytes].decode(errors="ignore")


def _escaped(value: object) -> Safe:
    """Escape a value that the template prints, unless it is marked as safe."""
    if isinstance(value, Safe):
        return value
    return escaping.inline(rich_text.fill("{value}", value=value))


@functools.cache
def _template() -> jinja2.Template:
    environment = templating.environment(finalize=_escaped)
    environment.globals.update(by_fall=example_answers.by_fall)
    environment.filters.update(
        cell=escaping.cell, summary=escaping.summary, fence=escaping.fence, excerpt=escaping.excerpt
    )
    return environment.get_template("comment.md.jinja")
