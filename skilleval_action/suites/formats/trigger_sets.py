"""Trigger sets that group their queries. A flat list of them is in the evals.json family."""

from typing import Any

from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import has_key, listed, snake

LISTS = ("prompts", "queries")
TOP_KEYS = frozenset({*evals_json.TRIGGER_GROUPS, *LISTS, "positive", "negative"})
translate = evals_json.trigger


def _is_group(value: Any) -> bool:
    if not isinstance(value, dict) or "evals" in value:
        return False
    lists = {snake(key): item for key, item in value.items() if isinstance(item, list)}
    queries = (query for key in LISTS for query in lists.get(key, ()))
    return has_key(lists, *evals_json.TRIGGER_GROUPS) or any(
        has_key(q, "should_trigger") or evals_json.stated_polarity(q) is not None for q in queries
    )


def matches(data: Any) -> bool:
    return any(map(_is_group, listed(data)))


def entries(source: EvalFile) -> list[Any]:
    found = []
    for stated in listed(source.data):
        group = loose_values.fields(stated, "queries")
        queries = [query for key in LISTS for query in listed(group.get(key))]
        for entry in evals_json.trigger_entries(group) + evals_json.trigger_entries(queries):
            if stated is not source.data:
                shared = group.keys() - TOP_KEYS - entry.keys() - {"id", "name"}
                entry.update({key: group[key] for key in sorted(shared)})
            found.append(entry)
    return found
