"""Adds to a JSON file without touching a character of what is there."""

import json
import re
from collections.abc import Sequence

from pydantic import JsonValue

_SEPARATORS = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"^[ \t]+(?=\S)", re.MULTILINE)


def append(text: str, key: str, items: Sequence[JsonValue]) -> str:
    """`text`, with `items` at the end of the list under `key`, or of the list that it is.

    Raises ValueError if it is not JSON, or holds something other than a list there.
    """
    if not items:
        return text
    document = json.loads(text.removeprefix("\ufeff"))
    found = _INDENT.search(text)
    unit = found[0] if found else "  "
    rendered = [json.dumps(item, indent=unit, ensure_ascii=False) for item in items]
    closing = len(text.rstrip()) - 1
    if isinstance(document, list):
        return _insert(text, closing, rendered, unit, depth=1)
    if not isinstance(document, dict) or not isinstance(document.get(key, []), list):
        raise ValueError(f"it has no {key!r} list")
    if key not in document:
        text = _insert(text, closing, [f"{json.dumps(key)}: []"], unit, depth=1)
    return _insert(text, _end_of_member(text, key) - 1, rendered, unit, depth=2)


def _end_of_member(text: str, key: str) -> int:
    decoder, position, ends = json.JSONDecoder(), text.index("{") + 1, {}
    while text[position := _skip(text, position)] != "}":
        name, position = decoder.raw_decode(text, position)
        _, position = decoder.raw_decode(text, _skip(text, position))
        ends[name] = position
    return ends[key]


def _skip(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    assert separators
    return separators.end()


def _insert(text: str, closing: int, entries: list[str], unit: str, depth: int) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    before = text[:closing].rstrip()
    comma = "" if before[-1] in "[{" else ","
    lines = ("\n" + ",\n".join(entries)).replace("\n", newline + unit * depth)
    return before + comma + lines + newline + unit * (depth - 1) + text[closing:]
