"""The edit between two versions of a skill: the hunks that an agent could see."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from skilleval_action.changes import line_diff, visible
from skilleval_action.changes.visible import GAP, Line, is_text
from skilleval_action.core.content import File, Files, digest
from skilleval_action.skills.references import MAIN_FILE


@dataclass(frozen=True)
class Hunk:
    """Neighbouring lines that differ. Line numbers count from 1 in the files as they are saved."""

    file: str
    """From the skill's folder."""
    base_lines: range
    head_lines: range
    """Empty for a deletion, and then it starts where the lines would be."""
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    heading: str = ""
    """The nearest Markdown heading at or above it."""
    whole_file: bool = False
    """The file is new, deleted, binary or very large. A change of mode is one too, of no lines."""
    relinked: bool = False
    """The file only joined or left the skill: the repository has it before and after."""


@dataclass(frozen=True)
class Edit:
    hunks: tuple[Hunk, ...]
    base: Files = field(repr=False)
    head: Files = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.hunks)

    @cached_property
    def key(self) -> str:
        """A hash of what changed, which stays the same when the lines only move."""
        return digest([(hunk.file, hunk.heading, self._content(hunk)) for hunk in self.hunks])

    @property
    def size(self) -> int:
        """How many lines it adds and removes, not counting blank ones."""
        return sum(max(1, sum(map(bool, (*h.removed, *h.added)))) for h in self.hunks)

    def undo(self, hunks: Iterable[Hunk]) -> Files:
        """Return head's files with these hunks as base has them."""
        files = dict(self.head)
        for hunk in sorted(hunks, key=lambda hunk: -hunk.head_lines.start):
            if hunk.file not in self.base:
                del files[hunk.file]
            elif self.changes_mode(hunk):
                mode = {"executable": self.base[hunk.file].executable}
                files[hunk.file] = files[hunk.file].model_copy(update=mode)
            elif hunk.whole_file:
                files[hunk.file] = self.base[hunk.file]
            else:
                old, now = (version[hunk.file].data.split(b"\n") for version in (self.base, files))
                now[_indexes(hunk.head_lines)] = old[_indexes(hunk.base_lines)]
                files[hunk.file] = files[hunk.file].model_copy(update={"data": b"\n".join(now)})
        return files

    def changes_mode(self, hunk: Hunk) -> bool:
        """Whether all that a hunk does is to make a text file executable, or the reverse."""
        sides = (files.get(hunk.file) for files in (self.base, self.head))
        return hunk.whole_file and all(file and is_text(file) for file in sides)

    def _content(self, hunk: Hunk) -> object:
        sides = [files.get(hunk.file) for files in (self.base, self.head)]
        if all(file is None or is_text(file) for file in sides):
            texts = [list(filter(None, side)) for side in (hunk.removed, hunk.added)]
            return texts, hunk.whole_file and [file and file.executable for file in sides]
        return sides


def between(
    base: Files, head: Files, ignored: Collection[str] = (), relinked: Collection[str] = ()
) -> Edit:
    """Find the hunks that an agent could see, outside the `ignored` files.

    A new skill's base is empty. `relinked` names the files that only joined or left the skill.
    """
    changed = [name for name in {*base, *head} if base.get(name) != head.get(name)]
    names = [
        name
        for name in sorted(changed, key=lambda name: (name != MAIN_FILE, name))
        if name not in ignored
        if any(name in files and visible.is_seen(name, files) for files in (base, head))
    ]
    unseen = visible.unseen_keys(base) & visible.unseen_keys(head)
    hunks = (h for name in names for h in _hunks(name, base.get(name), head.get(name), unseen))
    return Edit(tuple(replace(h, relinked=h.file in relinked) for h in hunks), base, head)


def _texts(lines: Iterable[Line]) -> list[str]:
    return [line.text for line in lines if line.text != GAP]


def _hunks(name: str, old: File | None, new: File | None, unseen: frozenset[str]) -> Iterator[Hunk]:
    before, after = (
        visible.lines(name, file, unseen) if file and is_text(file) else [] for file in (old, new)
    )
    if not (old and new and is_text(old) and is_text(new)):
        yield _hunk(name, before, after, range(len(before)), range(len(after)), whole_file=True)
        return
    if old.executable != new.executable:
        yield Hunk(name, range(1, 1), range(1, 1), whole_file=True)
    if _texts(before) == _texts(after):
        return
    for was, now in line_diff.differences([x.text for x in before], [x.text for x in after]):
        if _texts(before[was.start : was.stop]) != _texts(after[now.start : now.stop]):
            yield _hunk(name, before, after, was, now)


def _hunk(
    name: str,
    before: Sequence[Line],
    after: Sequence[Line],
    was: range,
    now: range,
    *,
    whole_file: bool = False,
) -> Hunk:
    removed, added = before[was.start : was.stop], after[now.start : now.stop]
    headings = (line.heading for line in (*added, *removed) if line.text != GAP)
    return Hunk(
        file=name,
        base_lines=_numbers(before, was),
        head_lines=_numbers(after, now),
        removed=tuple(line.text.strip(GAP) for line in removed),
        added=tuple(line.text.strip(GAP) for line in added),
        heading=next(headings, ""),
        whole_file=whole_file,
    )


def _numbers(lines: Sequence[Line], part: range) -> range:
    if part:
        return range(lines[part.start].number, lines[part[-1]].number + 1)
    end = lines[-1].number + 1 if lines else 1
    start = lines[part.start].number if part.start < len(lines) else end
    return range(start, start)


def _indexes(numbers: range) -> slice:
    return slice(numbers.start - 1, numbers.stop - 1)
