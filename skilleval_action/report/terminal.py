"""The report in a terminal: a table, or plain lines when the output is a file or a pipe."""

import re
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from skilleval_action.core.text import count, printable
from skilleval_action.report import (
    diagnostics,
    example_answers,
    headline,
    probe_cases,
    rich_text,
    rows,
    rule_text,
    summary_table,
)
from skilleval_action.report.number_format import MISSING, percent
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.schema import Report

TONES = {"bad": "red", "warn": "yellow", "good": "green", "plain": "default"}
MARKS = {"bad": "✗", "warn": "!", "good": "✓", "plain": "·"}
STYLES = {"plain": "", "strong": "bold", "code": "cyan", "commit": "cyan"}
MAX_CASES = 10
WARNINGS = "{warnings} about the files: `skilleval validate` lists them."
KEEP = "`{command}` keeps {probes} in the suite."
MISSED = "Case **{case}** scored {score}, and missed {check}."

_STYLE_CODE = re.compile(r"(\x1b\[[\d;]*m)")


def show(report: Report) -> None:
    console = Console(highlight=False)
    if console.is_terminal:
        with console.capture() as drawn:
            console.print(Group(*_parts(report, as_table=True)))
        # Wrapping can bring a workflow command to the start of a line.
        parts = _STYLE_CODE.split(drawn.get())
        text = "".join(part if at % 2 else printable(part) for at, part in enumerate(parts))
    else:
        text = printable("".join(f"{part}\n" for part in _parts(report, as_table=False)))
    console.file.write(text.encode(console.encoding, "replace").decode(console.encoding))


def _parts(report: Report, as_table: bool) -> Iterator[RenderableType]:
    ordered = rows.of(report)
    heading = headline.heading(report, ordered)
    tone = heading.state.tone
    yield Text(printable(f"{MARKS[tone]} {heading.line}"), f"bold {TONES[tone]}")
    yield from map(_text, headline.findings(ordered))
    yield from _rules(ordered, as_table)
    summary = summary_table.of(report, ordered)
    if summary.entries:
        yield from [_table(summary)] if as_table else ["", *_rows(summary), ""]
    asides = [
        *summary_table.power(ordered),
        *headline.notes(report, ordered),
        *summary_table.routing(report, ordered),
        *headline.by_row(ordered, _invalid),
        *_warnings(report, ordered),
        *dict.fromkeys(line for row in ordered for line in _to_keep(row)),
    ]
    if report.command != "check":
        asides += headline.by_row(ordered, _missed) + headline.by_row(ordered, diagnostics.brief)
    yield from (Text.assemble("- ", _text(line)) for line in asides)
    if footer := summary_table.footer(report, ordered):
        yield _text(rich_text.join(" · ", footer), "dim")


def _text(line: Line, style: str = "") -> Text:
    text = Text(style=style)
    for span in line.spans:
        # Without colour, nothing else shows where a command ends.
        quoted = span.style == "code" and " " in span.text
        text.append(printable(f"`{span.text}`" if quoted else span.shown), STYLES[span.style])
    return text


def _rules(ordered: Sequence[rows.Row], as_table: bool) -> Iterator[RenderableType]:
    """A line for each probed rule, then what the probes left out."""
    drawn = Table(box=None, show_header=False, pad_edge=False)
    for justify in ("left", "left", "right", "left"):
        drawn.add_column(justify=justify, overflow="fold", no_wrap=justify == "right")
    lines = []
    for entry in rule_text.entries(ordered):
        tone = entry.outcome.tone
        place = rich_text.join(" ", [entry.row.label if ordered[1:] else Line(), entry.place])
        rule = Text.assemble(_text(entry.text), (f" ({place})", "dim"))
        result = _text(entry.result, TONES[tone])
        drawn.add_row(Text(MARKS[tone], TONES[tone]), rule, str(entry.counts), result)
        lines.append(f"{MARKS[tone]} {rule}: {entry.counts}, {result}")
    if lines:
        yield from ["", *([drawn] if as_table else lines), "", Text(rule_text.METHOD, "dim")]
    yield from map(_text, headline.by_row(ordered, rule_text.gaps))


def _to_keep(row: rows.Row) -> Iterator[Line]:
    if cases := probe_cases.not_kept(row.skill):
        probes = count(len(cases), "probe")
        yield fill(KEEP, command=example_answers.keep_command(row), probes=probes)


def _warnings(report: Report, ordered: Sequence[rows.Row]) -> list[Line]:
    """The warnings about the files, of which a green check gives only the number."""
    found = headline.by_row(ordered, diagnostics.warnings)
    if len(found) > 1 and headline.is_green_check(report, ordered):
        return [fill(WARNINGS, warnings=count(len(found), "warning"))]
    return found


def _invalid(row: rows.Row) -> list[Line]:
    return [fill("Invalid: {line}", line=line) for line in diagnostics.invalid(row)]


def _missed(row: rows.Row) -> Iterator[Line]:
    """In a benchmark, the cases that leave most to gain, each with its weakest check."""
    scored = [(mean, case) for case in row.skill.cases if (mean := case.mean("head")) is not None]
    for mean, case in sorted(scored, key=lambda pair: pair[0])[:MAX_CASES]:
        rates = zip(case.arm("head").check_rates, case.checks, strict=False)
        if missed := [(rate, text) for rate, text in rates if rate is not None and rate < 1]:
            title, check = row.case_title(case.id), rich_text.quoted(min(missed)[1])
            yield fill(MISSED, case=title, score=percent(mean), check=check)


def _table(summary: summary_table.SummaryTable) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=(0, 1, 0, 0))
    drawn.add_column(min_width=1, no_wrap=True)
    drawn.add_column("Skill", overflow="fold")
    for heading in summary.headings:
        drawn.add_column(heading.replace(" over no skill", ""), justify="right", overflow="fold")
    for row, remark, cells in summary.entries:
        tone = row.state.tone
        name = _text(row.label)
        if remark:
            name = Text.assemble(name, "\n", _text(remark, TONES[tone]))
        drawn.add_row(Text(MARKS[tone], TONES[tone]), name, *map(_text, cells))
    return drawn


def _rows(summary: summary_table.SummaryTable) -> Iterator[str]:
    for row, remark, cells in summary.entries:
        values = [
            f"{heading[0].lower()}{heading[1:].removesuffix(' (95%)')} {cell}".replace("f1", "F1")
            for heading, cell in zip(summary.headings, cells, strict=True)
            if str(cell) != MISSING
        ]
        said = [row.state.word] * (str(remark) in ("", row.sample)) + [str(remark)]
        yield f"{row.label}: {'; '.join(filter(None, [*said, *values]))}"
