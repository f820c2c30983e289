"""waza: eval.yaml with shared graders, and tasks that are inline or in files of their own."""

import fnmatch
import posixpath
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.core.tree import join
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile, Unreadable
from skilleval_action.suites.formats import evals_json, tool_mocks
from skilleval_action.suites.loose_values import Fields, extend, has_key, listed, prefixed

NO_TASKS = "a pattern in `tasks` matches no file"
_YAML = (".yaml", ".yml")
TOP_KEYS = frozenset({"tasks", "graders", "config", "mcp_mocks"})


def matches(data: Any) -> bool:
    tasks = listed(data.get("tasks")) if isinstance(data, dict) else []
    patterns = (task for task in tasks if isinstance(task, str))
    return any(has_key(t, "inputs") for t in tasks) or any(p.endswith(_YAML) for p in patterns)


def _task_files(pattern: str, source: EvalFile) -> list[Any]:
    glob = (join(source.folder, pattern) or "").replace("**/", "")
    if not (paths := fnmatch.filter(source.reading.tree.under(source.folder), glob)):
        return [Unreadable(pattern, DocumentError(NO_TASKS, quote=pattern))]
    names = (posixpath.relpath(path, source.folder) for path in paths)
    return [task for name in names for task in source.included(name)]


def entries(source: EvalFile) -> list[Any]:
    return [
        entry
        for task in listed(source.top.get("tasks"))
        for entry in (_task_files(task, source) if isinstance(task, str) else [task])
    ]


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    case |= loose_values.fields(case.pop("inputs", None), "inputs")
    # Labels for the task, which often name the answer.
    if "context" in case:
        case["inputs.context"] = case.pop("context")
    extend(case, "graders", listed(source.top.get("graders")))
    config = loose_values.fields(source.top.get("config"), "config")
    if "timeout_seconds" in config:
        case.setdefault("timeout_seconds", config.pop("timeout_seconds"))
    case |= prefixed("config", config)
    tool_mocks.from_waza(case, source)
    return evals_json.normalise(case, source)
