"""How likely an edit is to do harm, judged from its size and place alone."""

import re
from collections import Counter
from collections.abc import Iterable

from skilleval_action.changes import visible
from skilleval_action.changes.edit import Edit, Hunk
from skilleval_action.core.content import Files, digest
from skilleval_action.skills import frontmatter
from skilleval_action.skills.references import MAIN_FILE

ADDED_WORD = 0.25
"""Beside a removed word, which counts 1: the suite asks for what was there."""
OTHER_FILE, SHARED_FILE, NEW_FILE = 0.5, 0.1, 0.1
"""Beside SKILL.md, which counts 1: an agent may never open these."""
UNREADABLE_WORDS = 20
"""What a change of a binary file or of a mode counts as."""
DESCRIPTION_KEYS = ("description", "when_to_use")
ROUTING_KEYS = ("name", *DESCRIPTION_KEYS, "disable-model-invocation", "paths")
"""The frontmatter that an agent goes by when it picks a skill."""
REWRITTEN = 0.5
FEWEST_REWRITTEN_WORDS = 20

_HANGING_INDENT = re.compile(r"^ {1,3}(?![ *+-]|\d+[.)])")
_BRACKETED_ADDRESS = re.compile(r"<(https?://[^\s<>]+)>")


def score(edit: Edit) -> float:
    """Weigh the words that an edit removes and adds. Only the order of scores has a meaning."""
    total = 0.0
    for hunk in edit.hunks:
        removed, added = _changed_words([hunk])
        words = removed.total() + ADDED_WORD * added.total()
        weight = 1 if hunk.file == MAIN_FILE else SHARED_FILE if is_shared(hunk) else OTHER_FILE
        weight *= 1 if hunk.file in edit.base else NEW_FILE
        total += weight * (words or (UNREADABLE_WORDS if hunk.whole_file else 1))
    return total


def is_shared(hunk: Hunk) -> bool:
    """Whether it is in a file outside the skill's folder."""
    return hunk.file.startswith("../")


def changes_only_description(edit: Edit) -> bool:
    """Whether all that it changes in the skill's folder is what an agent picks the skill by."""
    own = [hunk for hunk in edit.hunks if not is_shared(hunk)]
    if not (own and edit.base) or any(hunk.file != MAIN_FILE for hunk in own):
        return False
    return _without_description(edit.base) == _without_description(edit.head)


def _without_description(files: Files) -> object:
    header = frontmatter.read(visible.main_text(files))
    return header.body, {k: v for k, v in header.fields.items() if k not in DESCRIPTION_KEYS}


def reroutes_only_by_paths(edit: Edit) -> bool:
    """Whether `paths` is the only one of the routing keys that it changes."""
    if not edit.base:
        return False
    old, new = (frontmatter.read(files[MAIN_FILE].text).fields for files in (edit.base, edit.head))
    return [key for key in ROUTING_KEYS if old.get(key) != new.get(key)] == ["paths"]


def changes_only_layout(edit: Edit) -> bool:
    """Whether it only pads tables, wraps lines or brackets addresses, as a formatter would."""
    is_layout = all(
        visible.is_prose(hunk.file)
        and not hunk.whole_file
        and _without_layout(hunk.removed) == _without_layout(hunk.added)
        for hunk in edit.hunks
    )
    files = {hunk.file for hunk in edit.hunks} if is_layout else set()
    return bool(files) and all(_code(name, edit.base) == _code(name, edit.head) for name in files)


def _code(name: str, files: Files) -> list[str]:
    """The lines of a file's code blocks, where a line break is no mere layout."""
    return [line.text for line in visible.lines(name, files[name], frozenset()) if line.is_code]


def _without_layout(lines: Iterable[str]) -> str:
    """The indentation of a list's items and of code stays, since it carries meaning."""
    return _BRACKETED_ADDRESS.sub(r"\1", " ".join(filter(None, map(_unpadded, lines))))


def _unpadded(line: str) -> str:
    if not line.startswith("|"):
        return _HANGING_INDENT.sub("", line)
    is_rule = not line.strip("|:- ")
    return "|" if is_rule else "|".join(cell.strip() for cell in line.split("|"))


def is_rewrite(edit: Edit) -> bool:
    """Whether half of the words of SKILL.md are gone from it."""
    removed, _ = _changed_words([hunk for hunk in edit.hunks if hunk.file == MAIN_FILE])
    if removed.total() < FEWEST_REWRITTEN_WORDS:
        return False
    return removed.total() >= REWRITTEN * _words([edit.base[MAIN_FILE].text]).total()


def signature(edit: Edit) -> str:
    """A hash that is equal for the same replacement of words, wherever and however often."""
    removed, added = _changed_words(edit.hunks)
    return digest(sorted(removed), sorted(added)) if removed or added else edit.key


def _changed_words(hunks: Iterable[Hunk]) -> tuple[Counter[str], Counter[str]]:
    sides = [(hunk.removed, hunk.added) for hunk in hunks]
    before = _words(line for removed, _ in sides for line in removed)
    after = _words(line for _, added in sides for line in added)
    return before - after, after - before


def _words(lines: Iterable[str]) -> Counter[str]:
    return Counter(re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", "\n".join(lines)))
