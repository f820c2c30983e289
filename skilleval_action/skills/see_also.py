"""Tells a see-also mention of another skill from an instruction to use that skill."""

import functools
import itertools
import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from skilleval_action.core.tree import Tree, inside, parent
from skilleval_action.skills import frontmatter
from skilleval_action.skills.references import MAIN_FILE, PROSE, is_skill

MOST_MENTIONS = 10
"""Of one skill in one sentence, so that time stays linear."""
NEAR_WORDS = 3

USES = (
    r"\b(us|invok|load|run|call|follow|appl[yi]|read|open|obey|consult|delegat|activat|requir"
    r"|execut|import|includ|inherit|extend)(e|es|s|ing)?\b|\bSkill\("
)
_POINTS = (
    r"(?<!to )\bsee\b(?! (which|whether|if|what|how|that|why)\b)|\b(install|not (to )?use)\b"
    r"|\b(related|other) skills?\b|\b(related|further reading)\W*:"
)
_CUE = re.compile(f"(?P<points>{_POINTS})|{USES}", re.IGNORECASE)
_INSISTS = re.compile(
    r"\b(must|first|before|always|prerequisites?|comes? from|(and|then) (follow|apply|run))\b",
    re.IGNORECASE,
)
_OPENS_INSISTING = re.compile(r"\W*(first|before)\b", re.IGNORECASE)
_BY_MEANS_OF = re.compile(r"\b(with|via|through|(hand\w*|over|off) to)( the)?\W*$", re.IGNORECASE)
_OUT_OF_SCOPE = re.compile(r"\b(not for|not (to )?use (this|for|when)|out of scope)\b", re.I)
_SEE_ALSO_HEADING = re.compile(
    r"\b(see also|(related|other) skills|further reading|cross.references?|when not to use)\b"
    r"|^\W*related( \w+)?\W*$",
    re.IGNORECASE,
)
_REQUIRED_HEADING = re.compile(r"\b(prerequisites?|required (skills|reading))\b", re.IGNORECASE)
_ITEM = re.compile(r"[ \t>]*([-*+|]|\d+[.)])(\s|$)")
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s+|[\u3002\uff1b]| → (?=See )")


class Sentence(NamedTuple):
    text: str
    lead_in: str
    """For an item of a list or a row of a table, the sentence that introduces it."""
    heading: str
    is_step: bool
    """Whether it is in a numbered list."""


def is_pointer(tree: Tree, file: str, target: str) -> bool:
    """Whether `file` links to another skill as a whole, and only as a place to look further."""
    skill = parent(target) if posixpath.basename(target) == MAIN_FILE else target
    if not (file.endswith(PROSE) and is_skill(tree, skill)) or inside(file, skill):
        return False
    if (real := tree.resolve(file)) is None or real not in tree.entries:
        return False
    text, name = tree.blob(real).decode(errors="replace"), f"/{posixpath.basename(skill)}"
    link = re.compile(f"(?P<call>{re.escape(name)})")
    return name in frontmatter.read(text).body and not is_used(text, [name], link)


def is_used(text: str, names: Collection[str], mention: re.Pattern[str]) -> bool:
    """Whether a page's body mentions a skill, by one of its `names`, as more than a pointer.

    A match of `mention`'s group `call`, such as `kit:lint`, needs no verb. A bare name does.
    """
    naming = {one for name in names for one in _sentences(text) if name in one.text}
    return any(
        _is_use(sentence, found)
        for sentence in naming
        for found in itertools.islice(mention.finditer(sentence.text), MOST_MENTIONS)
    )


def _is_use(sentence: Sentence, mention: re.Match[str]) -> bool:
    """Judge a mention by the last verb or label before it, and else by the words around it."""
    before = _plain_words(f"{sentence.lead_in} {sentence.text[: mention.end()]}")
    after = _plain_words(sentence.text[mention.end() :])
    if _SEE_ALSO_HEADING.search(sentence.heading) or _OUT_OF_SCOPE.search(f"{before} {after}"):
        return False
    if _REQUIRED_HEADING.search(sentence.heading):
        return True
    cues = list(_CUE.finditer(before))
    if cues and cues[-1]["points"]:
        lead = before[: cues[-1].start()].split()[-NEAR_WORDS:]
        near = " ".join((*lead, *after.split()[:NEAR_WORDS]))
        return bool(_INSISTS.search(near) or _OPENS_INSISTING.match(sentence.text))
    is_means = sentence.is_step or _BY_MEANS_OF.search(sentence.text[: mention.start()][-30:])
    is_marked = mention[0].startswith(("`", "*"))
    is_asked = _CUE.search(after) or _INSISTS.search(f"{before} {after}")
    return bool(cues or mention["call"] or (is_marked and is_means) or is_asked)


def _plain_words(text: str) -> str:
    """Leave out names and paths, such as `run-tests`, which say nothing of how they are used."""
    return " ".join(w for w in text.split() if "Skill(" in w or not ("-" in w or "/" in w))


@functools.lru_cache(maxsize=1)  # A page is searched for one skill after another.
def _sentences(text: str) -> tuple[Sentence, ...]:
    heading, lead_in, found = "", "", list[Sentence]()
    for block in _blocks(frontmatter.read(text).body):
        parts = _SENTENCE_END.split(block)
        heading = block[:200] if block.startswith("#") else heading
        item = _ITEM.match(block)
        is_step = bool(item and item[1][0].isdigit())
        found += (Sentence(part, lead_in if item else "", heading, is_step) for part in parts)
        if not item:
            lead_in = parts[-1][-200:] if block.rstrip("*_ ").endswith(":") else ""
    return tuple(found)


def _blocks(body: str) -> Iterator[str]:
    """Yield each heading, paragraph, list item and table row, with wrapped lines joined."""
    lines: list[str] = []
    for line in (*body.split("\n"), ""):
        ends = not line.strip() or line.startswith("#") or _ITEM.match(line)
        if lines and (ends or lines[0].startswith("#")):
            yield " ".join(lines)
            lines = []
        lines += filter(None, [line.strip()])
