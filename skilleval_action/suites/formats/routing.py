"""Routing tables: queries that each name the skill which should take them, and have no checks."""

from typing import Any

from skilleval_action.suites import documents, values
from skilleval_action.suites.formats import family
from skilleval_action.suites.source import EvalFile

TOP_KEYS = frozenset({*family.CONTAINERS, "test_suite", "skills_tested"})
NO_SKILL = frozenset({"none", "neither"})
_KEYS = frozenset({"expected_skill", "should_not_trigger"})
_NOTES = frozenset({"reasoning", "trigger_keywords"})
translate = family.trigger


def _rows(data: Any) -> list[Any]:
    if not isinstance(data, dict):
        return values.listed(data)
    lists = (item for key, item in data.items() if values.snake(key) in family.CONTAINERS)
    return [row for item in lists for row in values.listed(item)]


def matches(data: Any) -> bool:
    rows = _rows(data)
    return bool(rows) and all(
        "expected_skill" in (keys := values.keys(row))
        and not keys.isdisjoint(family.PROMPT_KEYS)
        and not family.is_case(row)
        and "ground_truth" not in keys
        for row in rows
    )


def entries(source: EvalFile) -> list[Any]:
    """The queries that this skill should take, is said not to, or that no skill should."""
    found = []
    for row in _rows(source.data):
        case = family.fields(row)
        wanted = set(values.texts(case.get("expected_skill"), "expected_skill")) - NO_SKILL
        unwanted = values.texts(case.get("should_not_trigger"), "should_not_trigger")
        if wanted and source.names.isdisjoint([*wanted, *unwanted]):
            continue
        entry = documents.Located({key: case[key] for key in case if key not in _KEYS | _NOTES})
        entry["should_trigger"] = not source.names.isdisjoint(wanted)
        entry.line = documents.line_of(row)
        found.append(entry)
    return found
