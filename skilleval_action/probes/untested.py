"""Finds the changed lines that no probe's quotation covers."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from skilleval_action.changes.edit import Edit, Hunk
from skilleval_action.changes.visible import MARKDOWN
from skilleval_action.core.content import Files
from skilleval_action.probes.quotations import Place
from skilleval_action.probes.reply import Probe

Side = Literal["head", "base"]

_SAYS_NOTHING = re.compile(r"\W*|[ \t]*(```|~~~)\w*\s*")
_HEADING = re.compile(r"#{1,6} .*")


def find(edit: Edit, tested: Sequence[Probe]) -> Iterator[tuple[Side, Place]]:
    """Yield head's lines, and base's too where a hunk removes more than it adds."""
    before = [probe.before for probe in tested if probe.before]
    after = [probe.after for probe in tested if probe.after]
    for file, group in itertools.groupby(edit.hunks, key=lambda hunk: hunk.file):
        old, new = _lines(edit.base, file), _lines(edit.head, file)
        for hunk in group:
            if not (hunk.removed or hunk.added):
                yield "head" if file in edit.head else "base", Place(file, range(1, 2))
            yield from (("head", p) for p in _uncovered(Place(file, hunk.head_lines), new, after))
            if _shrinks(hunk):
                gone = Place(file, hunk.base_lines)
                yield from (("base", place) for place in _uncovered(gone, old, before))


def _lines(files: Files, name: str) -> list[str]:
    return files[name].text.split("\n") if name in files else []


def _shrinks(hunk: Hunk) -> bool:
    return sum(map(bool, hunk.removed)) > sum(map(bool, hunk.added))


def _uncovered(changed: Place, lines: Sequence[str], quoted: Sequence[Place]) -> Iterator[Place]:
    file = changed.file
    numbers = [n for n in changed.lines if not _SAYS_NOTHING.fullmatch(lines[n - 1])]
    if file.endswith(MARKDOWN) and any(map(changed.overlaps, quoted)):
        numbers = [n for n in numbers if not _HEADING.fullmatch(lines[n - 1])]

    def is_quoted(number: int) -> bool:
        return any(place.file == file and number in place.lines for place in quoted)

    for covered, group in itertools.groupby(numbers, key=is_quoted):
        if not covered:
            run = list(group)
            yield Place(file, range(run[0], run[-1] + 1))
