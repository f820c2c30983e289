"""Trigger sets that group their queries. A flat list of them is in the evals.json family."""

from typing import Any

from skilleval_action.suites import values
from skilleval_action.suites.documents import Fault, Located
from skilleval_action.suites.formats import family
from skilleval_action.suites.source import Source
from skilleval_action.suites.values import Fields

NO_POLARITY = "it needs `should_trigger`: true or false."

GROUPS = {
    "should_trigger_prompts": True,
    "should_not_trigger_prompts": False,
    "should_trigger": True,
    "should_not_trigger": False,
}
LISTS = ("prompts", "queries")
TOP_KEYS = frozenset({*GROUPS, *LISTS})


def _is_group(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    lists = {values.snake(key): item for key, item in value.items() if isinstance(item, list)}
    return not lists.keys().isdisjoint(GROUPS) or any(
        "should_trigger" in values.keys(query) for key in LISTS for query in lists.get(key, ())
    )


def matches(data: Any) -> bool:
    return any(map(_is_group, values.listed(data)))


def entries(source: Source) -> list[Any]:
    found = []
    for stated in values.listed(source.data):
        group = values.fields(stated, "queries")
        for key in (*GROUPS, *LISTS):
            for query in values.listed(group.get(key)):
                entry = Located(query if isinstance(query, dict) else {"prompt": query})
                entry.line = getattr(query, "line", stated.line)
                if key in GROUPS:
                    entry["should_trigger"] = GROUPS[key]
                if stated is not source.data and "skill" in group:
                    entry["skill"] = group["skill"]
                found.append(entry)
    return found


def translate(entry: Any, source: Source) -> Fields:
    case = family.fields(entry)
    if "should_trigger" not in case:
        raise Fault(NO_POLARITY)
    if "text" in case:
        case["prompt"] = case.pop("text")
    return family.normalise(case | {"eval_type": "routing_trigger"}, source)
