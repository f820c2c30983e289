"""Trigger sets that group their queries. A flat list of them is in the evals.json family."""

from typing import Any

from skilleval_action.suites import values
from skilleval_action.suites.formats import family
from skilleval_action.suites.source import EvalFile

LISTS = ("prompts", "queries")
TOP_KEYS = frozenset({*family.TRIGGER_GROUPS, *LISTS, "positive", "negative"})
translate = family.trigger


def _is_group(value: Any) -> bool:
    if not isinstance(value, dict) or "evals" in value:
        return False
    lists = {values.snake(key): item for key, item in value.items() if isinstance(item, list)}
    return not lists.keys().isdisjoint(family.TRIGGER_GROUPS) or any(
        "should_trigger" in values.keys(query) or family.stated_polarity(query) is not None
        for key in LISTS
        for query in lists.get(key, ())
    )


def matches(data: Any) -> bool:
    return any(map(_is_group, values.listed(data)))


def entries(source: EvalFile) -> list[Any]:
    found = []
    for stated in values.listed(source.data):
        group = values.fields(stated, "queries")
        listed = [query for key in LISTS for query in values.listed(group.get(key))]
        for entry in family.trigger_entries(group) + family.trigger_entries(listed):
            if stated is not source.data:
                shared = group.keys() - TOP_KEYS - entry.keys() - {"id", "name"}
                entry.update({key: group[key] for key in sorted(shared)})
            found.append(entry)
    return found
