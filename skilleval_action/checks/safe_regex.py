"""Regular expressions from a suite, which cannot hang a run."""

import functools
import re
from typing import TYPE_CHECKING

from skilleval_action.core.work import CannotGrade

if TYPE_CHECKING:
    import regex

SECONDS = 2
MAX_REPEATS = 1_000_000

TOO_SLOW = "The regex `{pattern}` took over {seconds} s. Remove its nested or overlapping repeats."
INVALID = "The regex `{pattern}` cannot be used: {cause}."

_MULTILINE = re.compile(r"\(\?[a-zA-Z]*m[a-zA-Z]*[):]")
_LITERAL = re.compile(r"(?:\\s[*+]|\(\?(?::|i\))|\\[\WAZb]|[^\\\[{.*+?])*")
_TOKEN = re.compile(
    r"\\[pP]\{\^?\w*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(\d{1,12})(?:,\d*)?\}|.", re.DOTALL
)


def _unrolled(pattern: str) -> int:
    """Estimate how long the pattern is once its counted repeats are written out."""
    groups = [[1]]
    for token in _TOKEN.finditer(pattern):
        if token[1]:
            groups[-1][-1] *= max(1, int(token[1]))
        elif token[0] == "(":
            groups.append([1])
        elif token[0] == ")" and len(groups) > 1:
            size = sum(groups.pop())
            groups[-1].append(size)
        else:
            groups[-1].append(1)
    return sum(map(sum, groups))


@functools.lru_cache(maxsize=4096)
def _compile(pattern: str, ignore_case: bool) -> "regex.Pattern[str]":
    import regex

    # The library writes repeats out as it compiles, where its time-out does not apply.
    if "{" in pattern and _unrolled(pattern) > MAX_REPEATS:
        cause = f"it asks for over {MAX_REPEATS:,} repeats"
        raise CannotGrade(INVALID.format(pattern=pattern, cause=cause))
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise CannotGrade(INVALID.format(pattern=pattern, cause=error)) from None


def _is_end(token: str, pattern: str) -> bool:
    by_line = token in ("^", "$") and _MULTILINE.search(pattern)
    return token in ("^", "$", r"\A", r"\Z", r"\z") and not by_line


def without_anchors(pattern: str) -> str:
    """Make the pattern's anchors for the start and the end of the text never match."""
    return _TOKEN.sub(lambda token: "(?!)" if _is_end(token[0], pattern) else token[0], pattern)


def is_literal(pattern: str) -> bool:
    """Whether a pattern only lists phrases, as the patterns made for `starts_with` do."""
    return bool(_LITERAL.fullmatch(pattern))


def problem(pattern: str) -> str | None:
    try:
        _compile(pattern, False)
    except CannotGrade as error:
        return str(error)
    return None


def search(
    pattern: str, text: str, *, ignore_case: bool = False, whole: bool = False
) -> "regex.Match[str] | None":
    compiled = _compile(pattern, ignore_case)
    find = compiled.fullmatch if whole else compiled.search
    try:
        return find(text, timeout=SECONDS)
    except (TimeoutError, MemoryError):
        raise CannotGrade(TOO_SLOW.format(pattern=pattern, seconds=SECONDS)) from None
