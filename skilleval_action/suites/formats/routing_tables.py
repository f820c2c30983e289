"""Routing tables: queries that each name the skill which should take them, and have no checks."""

from typing import Any

from skilleval_action.core import documents
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import has_key, listed, snake, texts

TOP_KEYS = frozenset({*evals_json.CONTAINERS, "test_suite", "skills_tested"})
NO_SKILL = frozenset({"none", "neither"})
_KEYS = frozenset({"expected_skill", "should_not_trigger"})
_NOTES = frozenset({"reasoning", "trigger_keywords"})
translate = evals_json.trigger


def _rows(data: Any) -> list[Any]:
    if not isinstance(data, dict):
        return listed(data)
    lists = (item for key, item in data.items() if snake(key) in evals_json.CONTAINERS)
    return [row for item in lists for row in listed(item)]


def matches(data: Any) -> bool:
    rows = _rows(data)
    return bool(rows) and all(
        has_key(row, "expected_skill")
        and has_key(row, *evals_json.PROMPT_KEYS)
        and not (evals_json.is_case(row) or has_key(row, "ground_truth"))
        for row in rows
    )


def entries(source: EvalFile) -> list[Any]:
    """List the queries that this skill should take, is said not to, or that no skill should."""
    found = []
    for row in _rows(source.data):
        case = evals_json.fields(row)
        wanted = set(texts(case.get("expected_skill"), "expected_skill")) - NO_SKILL
        unwanted = texts(case.get("should_not_trigger"), "should_not_trigger")
        if wanted and source.names.isdisjoint([*wanted, *unwanted]):
            continue
        entry = documents.Located({key: case[key] for key in case if key not in _KEYS | _NOTES})
        entry["should_trigger"] = not source.names.isdisjoint(wanted)
        entry.line = documents.line_of(row)
        found.append(entry)
    return found
