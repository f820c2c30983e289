"""Finds a model's quotation in a skill. The words must match; spacing and marks need not."""

import bisect
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import regex

from skilleval_action.changes.visible import is_text
from skilleval_action.core.content import Files
from skilleval_action.skills.references import MAIN_FILE

_UNSPACED = "\u0e00-\u0eff\u2e80-\ud7ff"
"""Scripts that put no spaces between words, where each character counts as one."""
_LETTER = r"[\p{L}\p{N}]"
_WORD = regex.compile(
    rf"(?:(?![{_UNSPACED}]){_LETTER}\p{{M}}*)+|{_LETTER}\p{{M}}*|!=|[<>=+%$]",
)
_LINE_MARKS = re.compile(r"^(?:[ \t]*[>+](?!=))+")
_NUMBERS_AND_LINKS = re.compile(r"^[ \t]*\d+[.)](?= )|(?<=\])\([^()\s]*\)")


class Place(NamedTuple):
    file: str
    """From the skill's folder."""
    lines: range

    def overlaps(self, other: "Place") -> bool:
        mine, theirs = self.lines, other.lines
        return self.file == other.file and mine.start < theirs.stop and theirs.start < mine.stop


class _Words(NamedTuple):
    """A text's words, with a space on each side of each, and where each line starts in that."""

    text: str
    starts: Sequence[int]


def _words(text: str, *, as_rendered: bool) -> _Words:
    """`as_rendered` also drops list numbers and the targets of links."""
    parts, starts, size = [" "], [], 1
    for line in unicodedata.normalize("NFC", text).split("\n"):
        line = _LINE_MARKS.sub("", line)
        line = _NUMBERS_AND_LINKS.sub("", line) if as_rendered else line
        starts.append(size)
        parts.append("".join(f"{word} " for word in _WORD.findall(line.casefold())))
        size += len(parts[-1])
    return _Words("".join(parts), starts)


def words(text: str) -> set[str]:
    """List the distinct words by which a text is matched."""
    return set(_words(text, as_rendered=True).text.split())


class Locator:
    """Searches one version of a skill."""

    def __init__(self, files: Files, changed: Sequence[Place] = ()) -> None:
        """Of several places with the same words, one among the `changed` lines is taken."""
        self._changed = changed
        first = {MAIN_FILE, *(place.file for place in changed)}
        names = sorted(files, key=lambda name: (name not in first, name != MAIN_FILE, name))
        self._files: Mapping[str, str] = {n: files[n].text for n in names if is_text(files[n])}
        self._indexed: dict[tuple[str, bool], _Words] = {}

    def find(self, quotation: str) -> Place | None:
        edited = {place.file for place in self._changed}
        first = None
        for place in self._places(quotation):
            if self.is_changed(place):
                return place
            first = first or place
            if place.file != MAIN_FILE and place.file not in edited:
                break
        return first

    def is_changed(self, place: Place) -> bool:
        return any(map(place.overlaps, self._changed))

    def _places(self, quotation: str) -> Iterator[Place]:
        for name, text in self._files.items():
            for as_rendered in (False, True):
                if not (wanted := _words(quotation, as_rendered=as_rendered).text).strip():
                    continue
                if (name, as_rendered) not in self._indexed:
                    self._indexed[name, as_rendered] = _words(text, as_rendered=as_rendered)
                words, at = self._indexed[name, as_rendered], -1
                while (at := words.text.find(wanted, at + 1)) >= 0:
                    start = bisect.bisect_right(words.starts, at + 1)
                    end = bisect.bisect_right(words.starts, at + len(wanted) - 1)
                    yield Place(name, range(start, end + 1))
