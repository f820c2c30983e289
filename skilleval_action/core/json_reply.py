"""Finds the JSON in a model's reply and validates it."""

import functools
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")

MAX_FALSE_STARTS = 1000

_FENCE = re.compile(r"^[ \t]*```+[ \t]*(\w*)[^\n`]*$", re.MULTILINE)
_OPENING = re.compile(r'\{\s*["}]|\[\s*(?:["{\[\]\d-]|true|false|null)')


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)
_LENIENT = json.JSONDecoder(parse_constant=_refuse, strict=False)
"""Also takes a line break inside a string, which models often leave unescaped."""


def _whole(text: str, decoder: json.JSONDecoder = _DECODER) -> list[Any]:
    try:
        return [decoder.decode(text)]
    except (ValueError, RecursionError):
        return []


def _embedded(text: str, decoder: json.JSONDecoder) -> list[Any]:
    """Find objects and lists among prose, longest first. Parts of broken JSON do not count."""
    found, position, false_starts = [], 0, 0
    while false_starts < MAX_FALSE_STARTS and (opening := _OPENING.search(text, position)):
        try:
            value, position = decoder.raw_decode(text, opening.start())
            found.append((position - opening.start(), value))
        except json.JSONDecodeError as error:
            position, false_starts = max(error.pos, opening.start() + 1), false_starts + 1
        except (ValueError, RecursionError):
            break
    return [value for _, value in sorted(found, key=lambda pair: -pair[0])]


def values(text: str, decoder: json.JSONDecoder = _DECODER) -> Iterator[Any]:
    """Yield the JSON in a text, likeliest first: all of it, a fenced block, or part of it."""
    if whole := _whole(text, decoder):
        yield from whole
        return
    fences = list(_FENCE.finditer(text.replace("\r", " ")))
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        if opening[1].lower() in ("json", ""):
            yield from _whole(text[opening.end() : closing.start()], decoder)
    yield from _embedded(text, decoder)


def latest(messages: Sequence[str]) -> str:
    """Return the last message that holds JSON. Brackets in prose, such as [1], rank lower."""

    def rank(text: str) -> int:
        for value in values(text):
            has_object = isinstance(value, dict) or (
                isinstance(value, list) and any(isinstance(item, dict) for item in value)
            )
            return 2 if has_object or _whole(text) or _FENCE.search(text) else 1
        return 0

    return messages[0] if len(messages) == 1 else max(reversed(messages), key=rank)


_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def read_all(reply: str, schema: type[T], *, valid_unicode: bool = False) -> Iterator[T]:
    """Yield each JSON value in the reply that fits `schema`, likeliest first.

    `valid_unicode` refuses half a surrogate pair, which JSON can spell and no file can hold.
    """
    adapter = _adapter(schema)
    for value in values(reply, _LENIENT):
        with suppress(ValidationError):
            yield (
                adapter.validate_json(json.dumps(value))
                if valid_unicode
                else adapter.validate_python(value)
            )


def read(reply: str, schema: type[T], *, valid_unicode: bool = False) -> T | None:
    """Return the likeliest JSON value in the reply that fits `schema`, if any does."""
    return next(read_all(reply, schema, valid_unicode=valid_unicode), None)


def unanimous(found: Iterable[T], verdict: Callable[[T], Hashable]) -> T | None:
    """Return the first value if all give one verdict: a model may quote a planted one."""
    candidates = list(found)
    return candidates[0] if len(set(map(verdict, candidates))) == 1 else None
