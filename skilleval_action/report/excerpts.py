"""Cuts a long answer down to the part that differs from another answer."""

import re
import textwrap
from itertools import accumulate

WRAP_AT = 88
MAX_LINES = 16
MAX_SEARCHED = 50_000
TOPIC_WEIGHT = 5
CUT = "[…]"

_WORD = re.compile(r"\w+")


def of(text: str, limit: int, other: str = "", topic: str = "") -> str:
    """About `limit` characters of `text`, wrapped, since a fence scrolls sideways.

    They are the start or, given `other`, the lines with most words that `other` lacks. Words of
    `topic`, such as the text of a check, count for more.
    """
    text = text.strip()
    lines = _wrapped(text[: MAX_SEARCHED if other else 2 * limit])
    ends = _ends(lines, limit)
    start = 0
    if other and lines and ends[0] < len(lines):
        start = _best_start(lines, ends, _wrapped(other.strip()[:MAX_SEARCHED]), topic)
    end = ends[start] if lines else 0
    more = end < len(lines) or len(text) > (MAX_SEARCHED if other else 2 * limit)
    return "\n".join([CUT] * (start > 0) + lines[start:end] + [CUT] * more)


def _wrapped(text: str) -> list[str]:
    return [
        part
        for line in text.splitlines()
        for part in textwrap.wrap(line, WRAP_AT, break_on_hyphens=False) or [""]
    ]


def _ends(lines: list[str], limit: int) -> list[int]:
    """For each line, where an excerpt that starts there ends."""
    sizes = (accumulate(map(len, lines[at : at + MAX_LINES])) for at in range(len(lines)))
    return [at + max(1, sum(size <= limit for size in each)) for at, each in enumerate(sizes)]


def _best_start(lines: list[str], ends: list[int], others: list[str], topic: str) -> int:
    shared, about = _words(" ".join(others)), _words(topic)
    own = [_words(line) - shared for line in lines]
    weights = [len(words) + TOPIC_WEIGHT * len(words & about) for words in own]
    if any(weights):
        starts = (max(at - 1, 0) for at, weight in enumerate(weights) if weight)
        return max(starts, key=lambda start: sum(weights[start : ends[start]]))
    # It only lacks something, so show where the two part.
    same = next((at for at, line in enumerate(lines) if others[at : at + 1] != [line]), len(lines))
    return max(same - 2, 0)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
