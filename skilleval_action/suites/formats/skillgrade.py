"""skillgrade: tasks with an instruction, a workspace, and weighted shell or rubric graders."""

import posixpath
from typing import Any

from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import Fields, extend, listed, snake

GRADER_TEXT = "Passes the task's own grader"
TOP_KEYS = frozenset({"tasks", "defaults"})


def matches(data: Any) -> bool:
    tasks = listed(data.get("tasks")) if isinstance(data, dict) else []
    return any({"instruction", "graders"} <= loose_values.keys(task) for task in tasks)


def entries(source: EvalFile) -> list[Any]:
    return listed(source.top.get("tasks"))


def _grader(item: Any, source: EvalFile) -> Any:
    grader = loose_values.fields(item, "graders")
    if snake(str(grader.get("type"))) != "deterministic":
        return item
    command = loose_values.text(grader.pop("run", None), "run")
    named = {word.removeprefix("./").partition("/")[0] for word in command.split() if "/" in word}
    folders = [name for name in sorted(named) if "grader" in name and source.beside(name)]
    files = [source.file_entry(name, source.require(name)) for name in folders]
    stated = {"type": "grader", "protocol": "skillgrade", "command": command, "case": None}
    return {"text": GRADER_TEXT} | grader | stated | {"files": files}


def _workspace(case: Fields, source: EvalFile) -> None:
    for item in listed(case.pop("workspace", None)):
        entry = loose_values.fields(item, "workspace") if isinstance(item, dict) else {"src": item}
        found = source.require(loose_values.text(entry.get("src"), "src"))
        target = loose_values.text(entry.get("dest"), "dest") or posixpath.basename(found)
        if target.startswith("/") and posixpath.basename(posixpath.dirname(target)) == "bin":
            stub = {posixpath.basename(target): {"source": source.from_skill(found)}}
            case["stubs"] = loose_values.mapping(case.get("stubs"), "stubs") | stub
            continue
        target = target.removeprefix("/workspace").lstrip("/") or "."
        extend(case, "files", [entry | {"src": source.from_skill(found), "dest": target}])


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    case["graders"] = [_grader(item, source) for item in listed(case.get("graders"))]
    _workspace(case, source)
    defaults = source.top.get("defaults")
    docker = case.get("docker") or loose_values.fields(defaults, "defaults").get("docker")
    if isinstance(docker, dict) and docker.get("setup"):
        case["docker.setup"] = docker["setup"]
    return evals_json.normalise(case, source)
