"""The visible form of a skill: what an agent is given, and what stored keys are made from."""

import functools
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from skilleval_action.core.content import File, Files
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.packages import declarations
from skilleval_action.skills import catalog, frontmatter, paperwork, references, script_text
from skilleval_action.skills.plugin import OtherParts
from skilleval_action.skills.references import MAIN_FILE

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

UNSEEN_KEYS = frozenset(
    {
        *("version", "license", "metadata", "author", "authors", "maintainer", "maintainers"),
        *("homepage", "repository", "created", "updated", "last_updated", "last-updated"),
        *("created_at", "updated_at", "compatibility", "tags", "keywords", "category"),
    }
)
"""Frontmatter that describes the package, and tells an agent nothing about its job."""
MARKDOWN = (".md", ".mdx", ".markdown")
MAX_TEXT_BYTES = 2_000_000
GAP = "\n"
"""Stands for a run of blank lines in prose. No real line can equal it."""

_TEMPLATE_FOLDER = re.compile(r"(^|/)(assets|templates?)/")
_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_TOP_LEVEL_KEY = re.compile(r"""["']?([\w-]+)["']?[ \t]*:""")
_SHARED_PROJECT = re.compile(r"\.\./(.*/)?(package\.json|pyproject\.toml|Cargo\.toml)")
_RELEASE = re.compile(r'(\s{0,4}"version":|version ?=) ?"[\w.+-]*",?\s*')
"""The line of such a file that every release changes."""
_OWN_FRONTMATTER = re.compile(
    r"\b(this (skill|file)|own)\b.{0,40}\bfront-? ?matter|\bfront-? ?matter (above|of this)", re.I
)


class Line(NamedTuple):
    number: int
    text: str
    heading: str = ""
    is_code: bool = False


class VisibleCopy(SkillCopy):
    """A skill's files as they are saved, with a key that only a visible change alters."""

    ignored: frozenset[str] = frozenset()
    """Files that the agent gets, and whose changes are no edit of the skill."""
    other_parts: Callable[[], OtherParts] | None = Field(None, exclude=True, repr=False)
    """Reads the rest of its plugin, which is no part of the key."""

    @cached_property
    def key(self) -> str:
        given = for_comparing(self)
        return SkillCopy(**{name: getattr(given, name) for name in SkillCopy.model_fields}).key


def copy_of(skill: catalog.Skill) -> VisibleCopy:
    return VisibleCopy(
        name=skill.name,
        files=skill.files,
        path_in_plugin=skill.path_in_plugin,
        workspace_files=skill.workspace_files,
        ignored=skill.ignored,
        packages=declarations.declared(skill.files, skill.ignored),
        plugin=skill.plugin,
        commands=skill.commands,
        other_parts=skill.other_parts,
    )


def for_session(skill: SkillCopy) -> SkillCopy:
    """Return the copy that an agent gets."""
    return _with_files(skill, as_given(skill.files))


def for_comparing(skill: VisibleCopy) -> SkillCopy:
    """Return that copy without what may differ between two versions that count as the same."""
    files = {
        name: file for name, file in as_given(skill.files).items() if name not in skill.ignored
    }
    for name in filter(_SHARED_PROJECT.fullmatch, files):
        text = "\n".join(line.text for line in lines(name, files[name], UNSEEN_KEYS))
        files[name] = files[name].model_copy(update={"data": text.encode()})
    return _with_files(skill, files)


def _with_files(skill: SkillCopy, files: Files) -> SkillCopy:
    placed = {place: name for place, name in skill.workspace_files.items() if name in files}
    return skill.model_copy(update={"files": files, "workspace_files": placed})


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
    if not (kind := paperwork.kind(name)):
        return True
    return any(
        paperwork.is_mentioned(name, other, _tidied(other, file, UNSEEN_KEYS).text)
        for other, file in files.items()
        if not paperwork.kind(other) and kind.encode() in file.data.lower()
    )


def unseen_keys(files: Files) -> frozenset[str]:
    """Select the frontmatter keys to leave out: not those that the skill itself may read."""
    readers = [
        code
        for name, file in files.items()
        if name.endswith(references.SCRIPTS) and MAIN_FILE.encode() in file.data
        if MAIN_FILE in (code := script_text.without_comments(file.text))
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
        is_project = _SHARED_PROJECT.fullmatch(name)
        every = (Line(number, text) for number, text in enumerate(texts, 1))
        return [line for line in every if not (is_project and _RELEASE.fullmatch(line.text))]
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
    """List the lines but comments and the `unseen` keys, or all if they then read differently."""
    every = [Line(number, text) for number, text in enumerate(texts, 1)]
    key, kept = "", []
    for line in every:
        if start := _TOP_LEVEL_KEY.match(line.text):
            key = start[1]
        if line.text.startswith("---") or not (key in unseen or line.text.startswith("#")):
            kept.append(line._replace(text=line.text.rstrip()))
    if kept == every:
        return every
    was, now = (frontmatter.read("\n".join(x.text for x in side) + "\n") for side in (every, kept))
    wanted = {key: value for key, value in was.fields.items() if key not in unseen}
    is_same = now.fields == wanted and bool(now.error) == bool(was.error)
    return kept if is_same else every


def _body_lines(texts: Sequence[str], first: int) -> Iterator[Line]:
    """Yield code as it is, and prose without trailing spaces and with one gap for blank lines."""
    code, doubtful_from = _code_lines(texts)
    heading, in_gap = "", False
    for index, text in enumerate(texts):
        if index not in code and (title := _HEADING.match(text)):
            heading = title[1].strip("# \t")
        if index in code or index >= doubtful_from:
            yield Line(first + index, text, heading, is_code=True)
        elif text.strip() or not in_gap:
            yield Line(first + index, text.rstrip() or GAP, heading)
        in_gap = not text.strip()


def _code_lines(texts: Sequence[str]) -> tuple[set[int], int]:
    """Find the indexes of the lines of code blocks, and of the first fence that has no partner.

    After such a fence, a model may take any line for code.
    """
    code: set[int] = set()
    unpaired = [len(texts)]
    # The parser would take a lone carriage return for the end of a line.
    for block in _parser().parse("\n".join(texts).replace("\r", " ")):
        if block.map and block.type in ("fence", "code_block"):
            start, end = block.map
            code.update(range(start, end))
            is_closed = end - start > 1 and _FENCE.match(texts[end - 1])
            unpaired += [start] if block.type == "fence" and not is_closed else []
    unpaired += (at for at, text in enumerate(texts) if at not in code and _FENCE.match(text))
    return code, min(unpaired)


@functools.cache
def _parser() -> "MarkdownIt":
    """Make a CommonMark parser of blocks alone, to which tags such as `<example>` are text."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("zero").enable(["code", "fence", "blockquote", "hr", "list", "heading"])
    parser.core.ruler.enableOnly(["block"])
    return parser
