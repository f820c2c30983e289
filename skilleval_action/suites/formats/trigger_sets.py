"""Trigger sets that group their queries. A flat list of them is in the evals.json family."""

from typing import Any

from skilleval_action.suites import loose_values, polarity
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import has_key, listed, snake

LISTS = ("prompts", "queries", "cases", "test_cases", "tests")
TOP_KEYS = frozenset(LISTS)
translate = evals_json.trigger


def _is_graded(query: Any) -> bool:
    return has_key(query, *evals_json.CHECK_KEYS, "expected_output")


def _is_group(value: Any) -> bool:
    if not isinstance(value, dict) or "evals" in value:
        return False
    lists = {snake(key): item for key, item in value.items() if isinstance(item, list)}
    queries = [query for key in evals_json.CONTAINERS for query in lists.get(key, ())]
    if any(map(_is_graded, queries)):
        return False
    if evals_json.trigger_groups(lists, routing=False):
        # Beside a prompt, such a list names skills.
        return not evals_json.has_prompt(value) and not has_key(value, "triggers")
    grouped = [query for key in evals_json.trigger_groups(lists) for query in lists[key]]
    if any(map(evals_json.has_prompt, grouped)):
        return not any(map(_is_graded, grouped))
    own = (query for key in ("prompts", "queries") for query in lists.get(key, ()))
    return any(has_key(q, "should_trigger") or polarity.stated(q) is not None for q in own)


def has_queries(data: Any) -> bool:
    """Whether a file that is known to test routing has queries in lists that can be read."""
    for group in (group for group in listed(data) if isinstance(group, dict)):
        lists = {snake(key): item for key, item in group.items() if isinstance(item, list)}
        queries = [query for key in LISTS for query in lists.get(key, ())]
        if any(lists[key] for key in evals_json.trigger_groups(lists)):
            return True
        if any(polarity.stated(query, routing=True) is not None for query in queries):
            return True
        if has_key(group, "skill", "skill_name") and any(isinstance(q, str) for q in queries):
            return True
    return False


def matches(data: Any) -> bool:
    return any(map(_is_group, listed(data)))


def entries(source: EvalFile) -> list[Any]:
    found = []
    for stated in listed(source.data):
        group = loose_values.fields(stated, "queries")
        queries = [query for key in LISTS for query in listed(group.get(key))]
        for entry in evals_json.trigger_entries(group) + evals_json.trigger_entries(queries):
            if stated is not source.data:
                lists = {*LISTS, *evals_json.trigger_groups(group)}
                shared = group.keys() - lists - entry.keys() - {"id", "name"}
                entry.update({key: group[key] for key in sorted(shared)})
            found.append(entry)
    return found
