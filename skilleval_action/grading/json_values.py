"""JSON in an answer: finding it, and comparing it with a subset."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import JsonValue

from skilleval_action.grading import excerpts
from skilleval_action.grading.types import CheckVerdict

MAX_FALSE_STARTS = 1000
NO_JSON = "There is no JSON"

_FENCE = re.compile(r"^[ \t]*```+[ \t]*(\w*)[^\n`]*$", re.MULTILINE)
_OPENING = re.compile(r'\{\s*["}]|\[\s*(?:["{\[\]\d-]|true|false|null)')


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def _whole(text: str) -> list[Any]:
    try:
        return [_DECODER.decode(text)]
    except (ValueError, RecursionError):
        return []


def _embedded(text: str) -> list[Any]:
    """Objects and lists among prose, longest first. Parts of broken JSON do not count."""
    found, position, false_starts = [], 0, 0
    while false_starts < MAX_FALSE_STARTS and (opening := _OPENING.search(text, position)):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
            found.append((position - opening.start(), value))
        except json.JSONDecodeError as error:
            position, false_starts = max(error.pos, opening.start() + 1), false_starts + 1
        except (ValueError, RecursionError):
            break
    return [value for _, value in sorted(found, key=lambda pair: -pair[0])]


def values(text: str) -> Iterator[Any]:
    """The JSON in a text, likeliest first: all of it, a fenced block, or a part of its prose."""
    if whole := _whole(text):
        yield from whole
        return
    fences = list(_FENCE.finditer(text.replace("\r", " ")))
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        if opening[1].lower() in ("json", ""):
            yield from _whole(text[opening.end() : closing.start()])
    yield from _embedded(text)


def latest(said: Sequence[str]) -> str:
    """The last of these messages that gives JSON. Brackets in prose, such as [1], rank lower."""

    def rank(text: str) -> int:
        for value in values(text):
            has_object = isinstance(value, dict) or (
                isinstance(value, list) and any(isinstance(item, dict) for item in value)
            )
            return 2 if has_object or _whole(text) or _FENCE.search(text) else 1
        return 0

    return said[0] if len(said) == 1 else max(reversed(said), key=rank)


def _shown(value: Any) -> str:
    return excerpts.clip(json.dumps(value, ensure_ascii=False), 120)


def _difference(wanted: JsonValue, got: Any, where: str) -> str | None:
    if isinstance(wanted, dict) and isinstance(got, dict):
        differences = (
            _difference(value, got[key], f"{where}.{key}")
            if key in got
            else f"{where}.{key} is missing"
            for key, value in wanted.items()
        )
        return next(filter(None, differences), None)
    if isinstance(wanted, list) and isinstance(got, list) and wanted:
        return _unmatched(wanted, got, where)
    # To Python, True is 1.
    if wanted == got and isinstance(wanted, bool) == isinstance(got, bool):
        return None
    return f"{where} is {_shown(got)}, not {_shown(wanted)}"


def _unmatched(wanted: list[JsonValue], got: list[Any], where: str) -> str | None:
    """Each wanted item needs an item of its own, in any order: a bipartite matching."""
    fits = [[i for i, item in enumerate(got) if not _difference(w, item, "")] for w in wanted]
    owner: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for slot in sorted(fits[item], key=owner.__contains__):
            if slot not in tried:
                tried.add(slot)
                if slot not in owner or place(owner[slot], tried):
                    owner[slot] = item
                    return True
        return False

    for item, value in enumerate(wanted):
        if not place(item, set()):
            return f"{where} has no item like {_shown(value)}"
    return None


def subset(wanted: JsonValue, got: Any) -> CheckVerdict:
    difference = _difference(wanted, got, "$")
    return CheckVerdict(met=difference is None, evidence=difference or f"Has {_shown(wanted)}")
