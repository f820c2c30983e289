"""A skill's diff as numbered lines, and the part of it that blame or a probe points at."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilleval_action.report.schema import Lines, SkillReport

MAX_LINES = 2000
MAX_EXCERPT = 40
CUT = "[… {number:,} more lines are in report.json]"
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})")
_KINDS = {"+": "added", "-": "removed", "@": "hunk", " ": "same"}


class DiffLine(NamedTuple):
    kind: str
    text: str
    file: str = ""
    """From the skill's folder."""
    number: int | None = None
    """In base for a removed line, otherwise in head."""


def parse(diff: str) -> Iterator[DiffLine]:
    """Give each line its kind and place. A removed `--` or `---` is not a file's header."""
    texts = diff.removesuffix("\n").split("\n") if diff else []
    file, old, new = "", 0, 0
    for index, text in enumerate(texts):
        kind = _KINDS.get(text[:1], "note")
        starts = [each[:4] for each in texts[max(index - 1, 0) : index + 2]]
        if text[:4] in ("--- ", "+++ ") and "--- +++ " in "".join(starts):
            kind, file = "file", text[6:]
        elif hunk := _HUNK.match(text):
            old, new = map(int, hunk.groups())
        yield DiffLine(kind, text, file, {"removed": old, "added": new, "same": new}.get(kind))
        old += kind in ("removed", "same")
        new += kind in ("added", "same")


def shortened(lines: Sequence[DiffLine], most: int = MAX_LINES) -> list[DiffLine]:
    rest = [DiffLine("hunk", CUT.format(number=len(lines) - most))] if len(lines) > most else []
    return [*lines[:most], *rest]


def excerpt(skill: SkillReport, diff: Sequence[DiffLine], place: Lines) -> list[DiffLine]:
    """Find the changed lines at a place, with those that they replace or that replace them."""
    file = place.file.removeprefix(f"{skill.path}/")
    kind, other = ("removed", "added") if place.side == "base" else ("added", "removed")
    numbers = range(place.line, (place.end_line or place.line) + 1)
    found = [
        at
        for at, line in enumerate(diff)
        if line.kind == kind and line.file == file and (line.number or 0) in numbers
    ]
    if not found:
        return []
    start, end = found[0], found[-1] + 1
    while other == "removed" and start and diff[start - 1].kind == other:
        start -= 1
    while other == "added" and end < len(diff) and diff[end].kind == other:
        end += 1
    return shortened(diff[start:end], MAX_EXCERPT)
