"""Annotates the blamed hunks, and the rules that were lost, dropped or not followed."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from skilleval_action.github import actions_output
from skilleval_action.github.types import Deletion
from skilleval_action.report import annotations
from skilleval_action.report.schema import Lines, Report

if TYPE_CHECKING:
    from skilleval_action.pipeline.types import Comparison

DELETED = "{message} That text is deleted: it was line {line}."


def deletions(comparisons: Iterable["Comparison"]) -> tuple[Deletion, ...]:
    """List where removed lines were, since an annotation can only go on a line of head."""
    found = (
        Deletion(
            base_file=posixpath.normpath(f"{comparison.base_path}/{hunk.file}"),
            base_line=hunk.base_lines.start,
            base_end=hunk.base_lines.stop,
            file=posixpath.normpath(f"{comparison.path}/{hunk.file}"),
            line=max(1, hunk.head_lines.start - (not hunk.head_lines)),
        )
        for comparison in comparisons
        for hunk in (comparison.edit.hunks if comparison.edit else ())
        if hunk.base_lines
    )
    return tuple(dict.fromkeys(found))


def write(report: Report, deleted: Sequence[Deletion]) -> None:
    """Annotate the rows that are not accepted. An accepted one may be of an earlier push."""
    rows = tuple(row for row in report.skills if not row.accepted)
    for level, lines, title, message in annotations.of(report.model_copy(update={"skills": rows})):
        if lines.side == "head":
            actions_output.annotate(level, message, lines.file, lines.line, lines.end_line, title)
        else:
            text = DELETED.format(message=message, line=lines.line)
            actions_output.annotate(level, text, *_in_head(lines, deleted), title=title)


def _in_head(lines: Lines, deleted: Sequence[Deletion]) -> tuple[str, int | None]:
    last = lines.end_line or lines.line
    for one in deleted:
        if one.base_file == lines.file and one.base_line <= last and lines.line < one.base_end:
            return one.file, one.line
    return lines.file, None
