"""JSON in an answer: finding it, and comparing it with a subset."""

import json
from typing import Any

from pydantic import JsonValue

from skilleval_action.core.json_reply import latest as latest
from skilleval_action.core.json_reply import values as values
from skilleval_action.grading import excerpts
from skilleval_action.grading.types import CheckVerdict

NO_JSON = "There is no JSON"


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
