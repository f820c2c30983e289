"""Values as people write them: one or a list, in any letter case, with nulls."""

import functools
import json
import re
from typing import Any

from skilleval_action.core.documents import DocumentError, plain

Fields = dict[str, Any]
NOT_TEXT = "`{key}` must be text. In YAML, put quotes around text that holds `: `."
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@functools.lru_cache(maxsize=1024)
def snake(word: str) -> str:
    """Turn `priorTurns`, `Prior-Turns` or `PRIOR_TURNS` into `prior_turns`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]+", "_", word.strip()).lower()


def mapping(value: Any, key: str) -> Fields:
    if not isinstance(value, dict | None):
        raise DocumentError(f"`{key}` must be an object with keys.")
    return {} if value is None else value


def fields(value: Any, key: str) -> Fields:
    """Copy an object, with its keys in snake case and without its nulls."""
    stated = [(snake(name), item) for name, item in mapping(value, key).items() if item is not None]
    found = dict(stated)
    if len(found) < len(stated):
        raise DocumentError(f"`{key}` has one key in two spellings. Keep one.")
    return found


def keys(value: Any) -> set[str]:
    return set(map(snake, value)) if isinstance(value, dict) else set()


def has_key(value: Any, *names: str) -> bool:
    """Whether a value is an object with any of these keys, however it spells them."""
    return not keys(value).isdisjoint(names)


def prefixed(prefix: str, found: Fields) -> Fields:
    """Rename unread keys to `prefix.key`, so that a warning shows where they stand."""
    return {f"{prefix}.{key}": value for key, value in found.items()}


def listed(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def text(value: Any, key: str) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict | list):
        raise DocumentError(NOT_TEXT.format(key=key))
    return "" if value is None else json.dumps(value)


def identifier(value: Any, key: str) -> str:
    """Read an id, so that `3`, `"3"` and a spreadsheet's `3.0` are the same."""
    if isinstance(whole := plain(value), float) and whole.is_integer():
        return str(int(whole))
    return text(value, key).strip()


def texts(value: Any, key: str) -> list[str]:
    return [text(item, key) for item in listed(value)]


def prose(value: Any) -> str:
    """Write any value as lines for a model to read."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_inline(item)}" for key, item in value.items())
    if not isinstance(value, list):
        return text(value, "")
    are_records = len(value) > 1 and all(isinstance(item, dict | list) for item in value)
    return "\n".join(map(_inline if are_records else prose, value))


def _inline(value: Any) -> str:
    """Write a list or an object as JSON, which shows where it ends."""
    is_nested = isinstance(value, dict | list)
    return json.dumps(plain(value), ensure_ascii=False) if is_nested else text(value, "")


def flag(value: Any, key: str) -> bool:
    if (truth := TRUTH.get(str(value).strip().lower())) is None:
        raise DocumentError(f"`{key}` must be true or false.")
    return truth


def number(value: Any, key: str) -> float:
    try:
        return float(text(value, key))
    except ValueError:
        raise DocumentError(f"`{key}` must be a number.") from None


def take(found: Fields, *names: str) -> Any:
    """Remove and return the first of these keys that is there."""
    return next((found.pop(name) for name in names if name in found), None)


def extend(found: Fields, key: str, items: list[Any]) -> None:
    if items:
        found[key] = listed(found.get(key)) + items


def paragraphs(*parts: str) -> str:
    return "\n\n".join([part.strip("\n") for part in parts if part.strip()])
