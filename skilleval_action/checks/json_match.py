"""The `json_subset` and `json_schema` checks."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

from pydantic import JsonValue

from skilleval_action.checks.answer_or_file import AnswerOrFileCheck
from skilleval_action.checks.base import CheckVerdict
from skilleval_action.checks.plain_text import as_typed
from skilleval_action.core import excerpts, json_reply


class JsonMatch(AnswerOrFileCheck):
    """The JSON in the answer, or in a file at `path`, holds `value` or fits it as a schema."""

    type: Literal["json_subset", "json_schema"]
    value: JsonValue

    runs_code = False
    operand = "value"
    verbs: ClassVar = {
        "json_subset": ("holds the expected JSON", "does not hold this JSON"),
        "json_schema": ("fits the JSON Schema", "does not fit the JSON Schema"),
    }

    def grade_text(self, messages: Sequence[str]) -> CheckVerdict:
        for found in json_reply.values(json_reply.latest(messages)):
            if self.type == "json_subset":
                wrong = _difference(self.value, found, "$")
                return CheckVerdict(met=not wrong, evidence=wrong or f"Has {_shown(self.value)}")
            from skilleval_action.checks import safe_json_schema

            return safe_json_schema.conforms(self.value, found)
        return CheckVerdict(met=False, evidence="There is no JSON")

    def problem(self) -> str | None:
        if self.type == "json_subset":
            return None
        from skilleval_action.checks import safe_json_schema

        return safe_json_schema.problem(self.value)

    def expected_texts(self) -> Iterable[str]:
        return leaves(self.value) if self.type == "json_subset" else ()

    @classmethod
    def describe(cls, written: Mapping[str, Any]) -> str:
        return super().describe({key: written[key] for key in written if key != "value"})


def leaves(value: JsonValue) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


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
    if isinstance(wanted, str) and isinstance(got, str) and as_typed(wanted) == as_typed(got):
        return None
    # To Python, True is 1.
    if wanted == got and isinstance(wanted, bool) == isinstance(got, bool):
        return None
    return f"{where} is {_shown(got)}, not {_shown(wanted)}"


def _unmatched(wanted: list[JsonValue], got: list[Any], where: str) -> str | None:
    """Name a wanted item that gets no item of its own in a bipartite matching, if any."""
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
