"""tessl: a folder for each scenario, with task.md and a weighted checklist in criteria.json."""

import posixpath
from typing import Any

from skilleval_action.suites import values
from skilleval_action.suites.documents import Fault
from skilleval_action.suites.formats import family
from skilleval_action.suites.source import Source
from skilleval_action.suites.values import Fields

NO_TASK = "there is no task.md beside it."
TOP_KEYS: frozenset[str] = frozenset()


def matches(data: Any) -> bool:
    keys = values.keys(data)
    return "checklist" in keys and keys.isdisjoint(family.PROMPT_KEYS)


def entries(source: Source) -> list[Any]:
    return [source.data]


def translate(entry: Any, source: Source) -> Fields:
    case = family.fields(entry)
    if (task := source.beside("task.md")) is None:
        raise Fault(NO_TASK)
    case.pop("type", None)
    if "context" in case:
        case["judge_context"] = case.pop("context")
    for folder in filter(None, map(source.beside, ("inputs", "resources"))):
        entry = {"path": posixpath.basename(folder), "source": source.from_skill(folder)}
        values.extend(case, "files", [entry])
    return family.normalise(case | {"prompt": source.text(task)}, source)
