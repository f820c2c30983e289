"""Recognises a skill that was renamed or moved."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from skilleval_action.changes.skill_version import SkillVersion
from skilleval_action.core.tree import Tree
from skilleval_action.skills import catalog

RENAME_SIMILARITY = 0.5
SAME_PURPOSE = 0.8
NEARLY_ALL = 0.9
MAX_SHARED_BY = 20
"""A line or prompt that more skills have is a template's, and says nothing of a rename."""


def find(
    deleted: Collection[SkillVersion], added: Collection[SkillVersion], head: Tree
) -> dict[str, str]:
    """Map each added skill's path to that of the deleted skill most like it, if any is."""
    renamed: dict[str, str] = {}
    free = {version.path for version in deleted}
    for similarity, old, new in sorted(_candidates(deleted, added, head), reverse=True):
        if similarity >= RENAME_SIMILARITY and old in free and new not in renamed:
            renamed[new] = old
            free.remove(old)
    return renamed


class _Features(NamedTuple):
    """What a skill is recognised by under another path."""

    names: set[str]
    prompts: set[str]
    lines: set[str]
    description_words: set[str]

    @classmethod
    def of(cls, version: SkillVersion) -> "_Features":
        assert version.skill
        header = version.skill.header
        return cls(
            {version.name, header.name} - {""},
            {case.task.prompt for case in version.suite.cases},
            _instructions(header.body),
            set(re.findall(r"\w+", header.description.lower())),
        )

    @property
    def keys(self) -> set[str]:
        return self.names | self.prompts | self.lines


def _instructions(body: str) -> set[str]:
    """Collect a body's lines, without headings, fences and rules, which unrelated skills share."""
    lines = map(str.strip, body.splitlines())
    return {line for line in lines if re.search(r"\w", line) and not line.startswith(("#", "```"))}


def _candidates(
    gone: Collection[SkillVersion], new: Collection[SkillVersion], head: Tree
) -> Iterator[tuple[float, str, str]]:
    """Yield the similarity and paths of each deleted and new skill with something in common."""
    if not gone or not new:
        return
    before, after = ({v.path: _Features.of(v) for v in side if v.skill} for side in (gone, new))
    skills_by_key: dict[str, list[str]] = defaultdict(list)
    for path, features in before.items():
        # With their folders, for a group of skills that moved as one and shares its names.
        for key in features.keys | {_last_folders(path)}:
            skills_by_key[key].append(path)
    template = _template_lines(head, after)
    template |= {key for key, paths in skills_by_key.items() if len(paths) > MAX_SHARED_BY}
    for path, features in after.items():
        keys = (features.keys - template) | features.names | {_last_folders(path)}
        for old in {old for key in keys for old in skills_by_key.get(key, ())[:MAX_SHARED_BY]}:
            same_group = _last_folders(old) == _last_folders(path)
            yield _similarity(before[old], features, template) + same_group, old, path


def _last_folders(path: str) -> str:
    return "/" + "/".join([name for name in path.split("/") if name != "skills"][-2:])


def _template_lines(head: Tree, new: Collection[str]) -> set[str]:
    """Sample the lines of the skills that were not added: sharing those is no sign of a rename."""
    stayed = [path for path in catalog.find(head) if path not in new][:MAX_SHARED_BY]
    mains = filter(head.is_file, map(catalog.main_file, stayed))
    return {line for main in mains for line in _instructions(head.file(main).text)}


def _similarity(old: _Features, new: _Features, template: set[str]) -> float:
    """Score two skills. Shared lines count for less if their cases or descriptions differ."""
    prompts = len(old.prompts & new.prompts) / max(1, min(len(old.prompts), len(new.prompts)))
    lines = _overlap(old.lines - template, new.lines - template)
    other_cases = bool(old.prompts and new.prompts and not prompts)
    other_purpose = _overlap(old.description_words, new.description_words) < SAME_PURPOSE
    if lines < NEARLY_ALL and (other_cases or other_purpose):
        lines = min(lines, RENAME_SIMILARITY) / 2
    elif other_cases and other_purpose:
        lines /= 4
    return bool(old.names & new.names) + prompts + lines


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(1, len(first), len(second))
