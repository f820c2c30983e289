"""waza: eval.yaml with shared graders, and tasks that are inline or in files of their own."""

import fnmatch
import posixpath
from typing import Any

from skilleval_action.suites import values
from skilleval_action.suites.documents import DocumentError
from skilleval_action.suites.formats import family
from skilleval_action.suites.source import EvalFile, Unreadable
from skilleval_action.suites.tree import join
from skilleval_action.suites.values import Fields

NO_TASKS = "a pattern in `tasks` matches no file"
TOP_KEYS = frozenset({"tasks", "graders", "config"})


def matches(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    return any(
        "inputs" in values.keys(task)
        or (isinstance(task, str) and task.endswith((".yaml", ".yml")))
        for task in values.listed(data.get("tasks"))
    )


def _task_files(pattern: str, source: EvalFile) -> list[Any]:
    glob = (join(source.folder, pattern) or "").replace("**/", "")
    if not (paths := fnmatch.filter(source.reading.tree.under(source.folder), glob)):
        return [Unreadable(pattern, DocumentError(NO_TASKS, quote=pattern))]
    names = (posixpath.relpath(path, source.folder) for path in paths)
    return [task for name in names for task in source.included(name)]


def entries(source: EvalFile) -> list[Any]:
    return [
        entry
        for task in values.listed(source.top.get("tasks"))
        for entry in (_task_files(task, source) if isinstance(task, str) else [task])
    ]


def translate(entry: Any, source: EvalFile) -> Fields:
    case = family.fields(entry)
    case |= values.fields(case.pop("inputs", None), "inputs")
    # Labels for the task, which often name the answer.
    if "context" in case:
        case["inputs.context"] = case.pop("context")
    values.extend(case, "graders", values.listed(source.top.get("graders")))
    config = values.fields(source.top.get("config"), "config")
    if "timeout_seconds" in config:
        case.setdefault("timeout_seconds", config.pop("timeout_seconds"))
    case |= {f"config.{key}": value for key, value in config.items()}
    return family.normalise(case, source)
