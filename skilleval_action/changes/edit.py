"""The edit between two versions of a skill: the hunks that an agent could see."""

import fnmatch
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from skilleval_action.changes import line_diff
from skilleval_action.core.content import File, Files, digest
from skilleval_action.core.tree import ancestors
from skilleval_action.skills import frontmatter
from skilleval_action.skills.references import MAIN_FILE

UNSEEN_KEYS = frozenset(
    {
        *("version", "license", "metadata", "author", "authors", "maintainer", "maintainers"),
        *("homepage", "repository", "created", "updated", "last_updated", "last-updated"),
    }
)
"""Frontmatter that describes the package, and tells an agent nothing about its job."""
MARKDOWN = (".md", ".mdx", ".markdown")
MAX_TEXT_BYTES = 2_000_000
"""A larger file is one hunk with no lines, as a binary one is."""

_PAPERWORK = re.compile(
    r"(readme|changelog|licen[cs]e|copying)([._-][a-z]{2}(?:[_-][a-z]{2,4})?)?(\.(md|txt|rst))?",
    re.IGNORECASE,
)
_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_TOP_LEVEL_KEY = re.compile(r"""["']?([\w-]+)["']?[ \t]*:""")
_GAP = "\n"
"""Stands for a run of blank lines in prose. No real line can equal it."""


class Line(NamedTuple):
    number: int
    text: str
    heading: str = ""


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
    """The file is new, deleted, binary or very large, or its mode changed."""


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
            elif hunk.whole_file:
                files[hunk.file] = self.base[hunk.file]
            else:
                old, now = (version[hunk.file].data.split(b"\n") for version in (self.base, files))
                now[_indexes(hunk.head_lines)] = old[_indexes(hunk.base_lines)]
                files[hunk.file] = files[hunk.file].model_copy(update={"data": b"\n".join(now)})
        return files

    def _content(self, hunk: Hunk) -> object:
        if not hunk.whole_file:
            return hunk.removed, hunk.added
        sides = (files.get(hunk.file) for files in (self.base, self.head))
        return [file and _visible_file(hunk.file, file) for file in sides]


def between(base: Files, head: Files, ignore: Collection[str] = (), folder: str = ".") -> Edit:
    """Find the hunks that an agent could see. A new skill's base is empty.

    The `ignore` globs match from the skill's `folder`, from the repository's root, or by name.
    """
    changed = [name for name in {*base, *head} if base.get(name) != head.get(name)]
    names = [
        name
        for name in sorted(changed, key=lambda name: (name != MAIN_FILE, name))
        if any(name in files and _is_seen(name, files, ignore, folder) for files in (base, head))
    ]
    hunks = (hunk for name in names for hunk in _hunks(name, base.get(name), head.get(name)))
    return Edit(tuple(hunks), base, head)


def visible(files: Files, ignore: Collection[str] = (), folder: str = ".") -> Files:
    """Reduce a version to what an agent could see. It is for hashing, not for an agent to run."""
    return {
        name: _visible_file(name, file)
        for name, file in files.items()
        if _is_seen(name, files, ignore, folder)
    }


def is_text(file: File) -> bool:
    return len(file.data) <= MAX_TEXT_BYTES and b"\0" not in file.data


def _is_seen(name: str, files: Files, ignore: Collection[str], folder: str) -> bool:
    if name == MAIN_FILE:
        return True
    paths = (name, posixpath.normpath(f"{folder}/{name}"))
    places = {place for path in paths for place in (path, *ancestors(path))} - {"."}
    places |= {posixpath.basename(name)}
    globs = {form.strip("/") for glob in ignore for form in (glob, glob.replace("**/", ""))}
    if any(fnmatch.fnmatchcase(place, glob) for place in places for glob in globs):
        return False
    return not _PAPERWORK.fullmatch(posixpath.basename(name)) or _is_mentioned(name, files)


def _is_mentioned(name: str, files: Files) -> bool:
    """Whether the skill names a README, changelog or licence, or the subfolder that holds it."""
    folder, own = posixpath.split(name)
    words = [own, *([f"{posixpath.basename(folder)}/"] if folder.strip("./") else [])]
    return any(
        word.encode() in _visible_file(other, file).data
        for other, file in files.items()
        if not _PAPERWORK.fullmatch(posixpath.basename(other))
        for word in words
        if word.encode() in file.data
    )


def _visible_file(name: str, file: File) -> File:
    if not (name.lower().endswith(MARKDOWN) and is_text(file)):
        return file
    return File(data="\n".join(_texts(_lines(name, file))).encode())


def _texts(lines: Iterable[Line]) -> list[str]:
    return [line.text for line in lines if line.text != _GAP]


def _hunks(name: str, old: File | None, new: File | None) -> Iterator[Hunk]:
    if old and new and _visible_file(name, old) == _visible_file(name, new):
        return
    before, after = (_lines(name, file) if file and is_text(file) else [] for file in (old, new))
    if not (old and new and is_text(old) and is_text(new)) or old.executable != new.executable:
        yield _hunk(name, before, after, range(len(before)), range(len(after)), whole_file=True)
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
    headings = (line.heading for line in (*added, *removed) if line.text != _GAP)
    return Hunk(
        file=name,
        base_lines=_numbers(before, was),
        head_lines=_numbers(after, now),
        removed=tuple(line.text.strip(_GAP) for line in removed),
        added=tuple(line.text.strip(_GAP) for line in added),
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


def _lines(name: str, file: File) -> list[Line]:
    texts = file.data.decode(errors="backslashreplace").split("\n")
    if not name.lower().endswith(MARKDOWN):
        return [Line(number, text) for number, text in enumerate(texts, 1)]
    texts = [text.removesuffix("\r") for text in texts]
    header = frontmatter.read("\n".join(texts)) if name == MAIN_FILE else None
    size = header.block.count("\n") + 1 if header and header.block else 0
    unseen = UNSEEN_KEYS.intersection(header.fields) if header else frozenset()
    return [*_frontmatter_lines(texts[:size], unseen), *_body_lines(texts[size:], size + 1)]


def _frontmatter_lines(texts: Sequence[str], unseen: Collection[str]) -> Iterator[Line]:
    """Yield the lines outside the `unseen` keys. Blank lines before the block change its sense."""
    key = ""
    for number, text in enumerate(texts, 1):
        if start := _TOP_LEVEL_KEY.match(text):
            key = start[1]
        if text.startswith("---") or (key not in unseen and (text.strip() or not key)):
            yield Line(number, text.rstrip())


def _body_lines(texts: Sequence[str], first: int) -> Iterator[Line]:
    """Yield code as it is, and prose without trailing spaces and with one gap for blank lines."""
    fence, heading, in_gap = "", "", False
    for number, text in enumerate(texts, first):
        mark = _FENCE.match(text)
        if fence and not (mark and mark[1].startswith(fence) and not mark[2].strip()):
            yield Line(number, text, heading)
            continue
        fence = mark[1] if mark and not fence else ""
        if title := _HEADING.match(text):
            heading = title[1].strip("# \t")
        if text.strip() or not in_gap:
            yield Line(number, text.rstrip() or _GAP, heading)
        in_gap = not text.strip()
