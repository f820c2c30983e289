"""tessl: a folder for each scenario, with task.md and a weighted checklist in criteria.json."""

import posixpath
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import case_folders, evals_json
from skilleval_action.suites.loose_values import Fields, extend, has_key

NO_TASK = "there is no task.md beside it."
_OF_OTHER_FORMATS = (*evals_json.PROMPT_KEYS, *evals_json.CONTAINERS)
TOP_KEYS: frozenset[str] = frozenset()
entries = evals_json.one_case


def matches(data: Any) -> bool:
    keys = loose_values.keys(data)
    weighted = "criteria" in keys and isinstance(data.get("criteria"), list)
    return ("checklist" in keys or weighted) and not has_key(data, *_OF_OTHER_FORMATS)


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    if (task := source.beside("task.md")) is None:
        raise DocumentError(NO_TASK)
    case.pop("type", None)
    case.pop("total", None)
    if "context" in case:
        case["judge_context"] = case.pop("context")
    case |= case_folders.task(source.text(task), source)
    for folder in filter(None, map(source.beside, ("inputs", "resources"))):
        extend(case, "files", [source.file_entry(posixpath.basename(folder), folder)])
    if script := source.beside("setup.sh"):
        extend(case, "setup", [source.text(script)])
    return evals_json.normalise(case, source)
