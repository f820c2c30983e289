"""Picks the agent's answer out of its messages."""

import re
from collections.abc import Sequence

MAX_REMARK = 200
"""A longer message is neither a sign-off nor an announcement."""

_SIGN_OFF = re.compile(
    r"(?:(?:all|ok|okay|i['’]m|it['’]s|(?:the )?\w+ is|all \w+ are|task|review)\W+)?"
    r"(?:done|finished|completed?|set|saved|recorded|that['’]s (?:all|it))"
    r"|(?:i(?:['’]ve| have)? )?(?:also )?"
    r"(?:saved|written|wrote|recorded|logged|marked) (?:it|this|that|the|my|to|as|in)\b[^:;,]*"
    r"|(?:let me know|hope (?:this|that) helps|(?:is there )?anything else)\b.*",
    re.IGNORECASE,
)
_ANNOUNCEMENT = re.compile(
    r"\b(?:let me(?! know)|let['’]s|i['’]ll|i will|i need to|going to)\b"
    r"|\A(?:now )?\w+ing\b[^\n]*\Z|(?::|\.\.\.|…)\Z",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?]+(?:\s+|$)|\n+|\s[-\u2013\u2014]\s")


def _signs_off(message: str) -> bool:
    if len(message) > MAX_REMARK:
        return False
    sentences = (part.strip(" *_✅✓") for part in _SENTENCE_END.split(message))
    return all(_SIGN_OFF.fullmatch(sentence) for sentence in sentences if sentence)


def _announces(message: str) -> bool:
    is_word = " " not in message and message[-1:].isalnum()
    return len(message) <= MAX_REMARK and not is_word and bool(_ANNOUNCEMENT.search(message))


def final(messages: Sequence[str]) -> str:
    """Return the last message or, if that only signs off ("Done."), the answer before it."""
    if not _signs_off(messages[-1]):
        return messages[-1]
    answers = (text for text in reversed(messages) if not (_signs_off(text) or _announces(text)))
    return next(answers, messages[-1])
