"""The visible form of a skill: what an agent is given, and what stored keys are made from."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from skilleval_action.core.content import File, Files
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.packages import declarations
from skilleval_action.skills import catalog, frontmatter, references
from skilleval_action.skills.references import MAIN_FILE

UNSEEN_KEYS = frozenset(
    {
        *("version", "license", "metadata", "author", "authors", "maintainer", "maintainers"),
        *("homepage", "repository", "created", "updated", "last_updated", "last-updated"),
        *("compatibility", "tags", "keywords", "category"),
    }
)
"""Frontmatter that describes the package, and tells an agent nothing about its job."""
MARKDOWN = (".md", ".mdx", ".markdown")
MAX_TEXT_BYTES = 2_000_000
GAP = "\n"
"""Stands for a run of blank lines in prose. No real line can equal it."""

_PAPERWORK = re.compile(
    r"(readme|changelog|licen[cs]e|copying)([._-][a-z]{2}(?:[_-][a-z]{2,4})?)?(\.(md|txt|rst))?",
    re.IGNORECASE,
)
_TEMPLATE_FOLDER = re.compile(r"(^|/)(assets|templates?)/")
_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_TOP_LEVEL_KEY = re.compile(r"""["']?([\w-]+)["']?[ \t]*:""")
_OWN_FRONTMATTER = re.compile(
    r"\b(this (skill|file)|own)\b.{0,40}\bfront-? ?matter|\bfront-? ?matter (above|of this)", re.I
)


class Line(NamedTuple):
    number: int
    text: str
    heading: str = ""
    in_fence: bool = False


class VisibleCopy(SkillCopy):
    """A skill's files as they are saved, with a key that only a visible change alters."""

    ignored: frozenset[str] = frozenset()
    """Files that the agent gets, and whose changes are no edit of the skill."""

    @cached_property
    def key(self) -> str:
        return for_session(self, without=self.ignored).key


def copy_of(skill: catalog.Skill) -> VisibleCopy:
    return VisibleCopy(
        name=skill.name,
        files=skill.files,
        path_in_plugin=skill.path_in_plugin,
        workspace_files=skill.workspace_files,
        ignored=skill.ignored,
        packages=declarations.declared(skill.files),
        plugin=skill.plugin,
        commands=skill.commands,
    )


def for_session(skill: SkillCopy, without: Collection[str] = ()) -> SkillCopy:
    """Return the copy that an agent gets."""
    files = {name: file for name, file in as_given(skill.files).items() if name not in without}
    placed = {place: name for place, name in skill.workspace_files.items() if name in files}
    return SkillCopy(
        name=skill.name,
        files=files,
        path_in_plugin=skill.path_in_plugin,
        workspace_files=placed,
        packages=skill.packages,
        plugin=skill.plugin,
        commands=skill.commands,
    )


def as_given(files: Files) -> Files:
    """Leave out what no agent needs, and tidy Markdown prose. A clean skill stays as it is."""
    unseen = unseen_keys(files)
    return {name: _tidied(name, files[name], unseen) for name in files if is_seen(name, files)}


def main_text(files: Files) -> str:
    """Return SKILL.md as an agent is given it."""
    return _tidied(MAIN_FILE, files[MAIN_FILE], unseen_keys(files)).text


def is_text(file: File) -> bool:
    return len(file.data) <= MAX_TEXT_BYTES and b"\0" not in file.data


def is_seen(name: str, files: Files) -> bool:
    """False for a README, changelog or licence beside SKILL.md that the skill never mentions."""
    if not (kind := _PAPERWORK.fullmatch(name)):
        return True
    word = kind[1].lower().encode()
    return any(
        word in file.data.lower() and word in _tidied(other, file, UNSEEN_KEYS).data.lower()
        for other, file in files.items()
        if not _PAPERWORK.fullmatch(other)
    )


def unseen_keys(files: Files) -> frozenset[str]:
    """Select the frontmatter keys to leave out: not those that the skill itself may read."""
    readers = [
        file.text
        for name, file in files.items()
        if name.endswith(references.SCRIPTS) and MAIN_FILE.encode() in file.data
    ]
    body = files[MAIN_FILE].text if MAIN_FILE in files else ""
    if "matter" in body:
        readers += filter(_OWN_FRONTMATTER.search, body.split("\n"))
    read = {key for key in UNSEEN_KEYS if any(key in text for text in readers)}
    return UNSEEN_KEYS - read - ({"metadata"} if read else set())


def lines(name: str, file: File, unseen: frozenset[str]) -> list[Line]:
    """List a text file's visible lines, each with its number in the file as it is saved."""
    texts = file.data.decode(errors="backslashreplace").split("\n")
    if not is_prose(name):
        return [Line(number, text) for number, text in enumerate(texts, 1)]
    texts = [text.removesuffix("\r") for text in texts]
    top = ""
    if posixpath.basename(name) == MAIN_FILE:
        top = frontmatter.read("\n".join(texts)).block
    size = top.count("\n") + 1 if top else 0
    return [*_frontmatter_lines(texts[:size], unseen), *_body_lines(texts[size:], size + 1)]


def is_prose(name: str) -> bool:
    """Whether it is Markdown to read. In a template or a sample, white space may matter."""
    own = name.rpartition("../")[2]
    is_material = _TEMPLATE_FOLDER.search(own) or catalog.SAMPLE_FOLDER.search(own)
    return name.lower().endswith(MARKDOWN) and not is_material


def _tidied(name: str, file: File, unseen: frozenset[str]) -> File:
    if not (is_prose(name) and is_text(file)):
        return file
    return File(data=_tidied_text(name, file.data, unseen), executable=file.executable)


@functools.lru_cache(maxsize=256)
def _tidied_text(name: str, data: bytes, unseen: frozenset[str]) -> bytes:
    if data.decode(errors="ignore").encode() != data:
        return data
    texts = (line.text.strip(GAP) for line in lines(name, File(data=data), unseen))
    text = "\n".join(texts).rstrip("\n")
    return f"{text}\n".encode() if text else b""


def _frontmatter_lines(texts: Sequence[str], unseen: frozenset[str]) -> list[Line]:
    """List the lines outside the `unseen` keys, or all if the rest would then read differently."""
    every = [Line(number, text) for number, text in enumerate(texts, 1)]
    key, kept = "", []
    for line in every:
        if start := _TOP_LEVEL_KEY.match(line.text):
            key = start[1]
        if line.text.startswith("---") or key not in unseen:
            kept.append(line._replace(text=line.text.rstrip()))
    if kept == every:
        return every
    was, now = (frontmatter.read("\n".join(x.text for x in side) + "\n") for side in (every, kept))
    wanted = {key: value for key, value in was.fields.items() if key not in unseen}
    is_same = now.fields == wanted and bool(now.error) == bool(was.error)
    return kept if is_same else every


def _body_lines(texts: Sequence[str], first: int) -> Iterator[Line]:
    """Yield code as it is, and prose without trailing spaces and with one gap for blank lines."""
    fence, heading, in_gap = "", "", False
    for number, text in enumerate(texts, first):
        mark = _FENCE.match(text)
        if fence and not (mark and mark[1].startswith(fence) and not mark[2].strip()):
            yield Line(number, text, heading, in_fence=True)
            continue
        fence = mark[1] if mark and not fence else ""
        if title := _HEADING.match(text):
            heading = title[1].strip("# \t")
        if text.strip() or not in_gap:
            yield Line(number, text.rstrip() or GAP, heading)
        in_gap = not text.strip()
