"""Tells whether a skill mentions the README, changelog or licence that lies beside it."""

import re

from skilleval_action.skills import references, script_text

_LICENCE_NAME = r"[._-](mit|apache|bsd|[al]?gpl|mpl|isc|cc|lesser)(?:[_.-]?(by|sa|nc|v?\d))*"
_NAME = re.compile(
    r"(readme|changelog|licen[cs]e|copying)"
    rf"([._-][a-z]{{2}}(?:[_-][a-z]{{2,4}})?|{_LICENCE_NAME})?(\.(md|txt|rst))?",
    re.IGNORECASE,
)
_ANOTHERS = re.compile(
    r"(\b(its|their|an?|any|each|every|no|your|project|repo|repository|package)|(?<!skill)['\u2019]s)"
    r" [`*\"']{0,2}\Z|://\S*\Z",
    re.IGNORECASE,
)
_SENDS_THERE = re.compile(r"\b(see|read|consult|check|follow|open|in|per|from) (\w+ )?\Z", re.I)
_OWN = re.compile(
    r"\b(this (skill|file|folder|directory)|next to|beside|alongside|bundled)\b", re.I
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_CONTEXT = 100


def kind(name: str) -> str:
    """Return `readme` or the like for such a file in a skill's own folder, and else nothing."""
    found = _NAME.fullmatch(name) if len(name) < 50 else None
    return found[1].lower() if found else ""


def is_mentioned(name: str, file: str, text: str) -> bool:
    """Whether the `text` of one of the skill's files may mean the paperwork `name`.

    Another project's README is not meant, nor is the word "license" in a sentence or a header.
    """
    is_script = file.endswith(references.SCRIPTS)
    text = script_text.without_comments(text) if is_script else text
    word = kind(name)
    for found in re.finditer(rf"(?a:(?<![\w-]){word}(?![a-z]))", text, re.IGNORECASE):
        before = text[max(0, found.start() - _CONTEXT) : found.start()]
        after = text[found.end() : found.end() + _CONTEXT]
        sentence = f"{_SENTENCE_END.split(before)[-1]} {_SENTENCE_END.split(after)[0]}"
        is_anothers = _ANOTHERS.search(before) and not _OWN.search(sentence)
        if is_anothers or (file.startswith("../") and not before.endswith("/")):
            continue
        is_name = word == "readme" or found[0].isupper() or text.startswith(name, found.start())
        if is_name or _SENDS_THERE.search(before):
            return True
    return False
