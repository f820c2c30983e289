"""dotnet's eval.yaml, with `scenarios`, and its successor, with `stimuli`."""

import posixpath
from typing import Any

from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import Fields, extend, listed, texts

TOP_KEYS = frozenset({"scenarios", "stimuli", "defaults", "environment", "graders"})


def matches(data: Any) -> bool:
    return isinstance(data, dict) and any(
        not loose_values.keys(case).isdisjoint(("prompt", "turns"))
        for key in ("scenarios", "stimuli")
        for case in listed(data.get(key))
    )


def entries(source: EvalFile) -> list[Any]:
    return listed(source.top.get("scenarios")) + listed(source.top.get("stimuli"))


def _beside_the_file(source: EvalFile) -> list[Fields]:
    return [
        {"path": posixpath.relpath(path, source.folder), "source": source.from_skill(path)}
        for path in source.reading.tree.under(source.folder)
        if path not in source.reading.eval_files
    ]


def _check(item: Any) -> Any:
    """These tools match the answer in any letter case, and `^` at each line."""
    if not isinstance(item, dict) or not str(item.get("type")).lower().startswith("output"):
        return item
    lines = {"flags": "m"} if "match" in str(item["type"]).lower() else {}
    return {"ignore_case": True} | lines | item


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    setups = [source.top.get("environment"), case.pop("environment", None), case.pop("setup", None)]
    for stated in filter(None, setups):
        setup = (
            loose_values.fields(stated, "setup") if isinstance(stated, dict) else {"name": stated}
        )
        if loose_values.flag(setup.pop("copy_test_files", False), "copy_test_files"):
            extend(case, "files", _beside_the_file(source))
        if not source.names.isdisjoint(
            posixpath.basename(path) for path in texts(setup.get("skills"), "skills")
        ):
            del setup["skills"]
        extend(case, "setup", [setup])
    config = loose_values.fields(case.pop("config", None), "config")
    case |= {key if key == "timeout" else f"config.{key}": value for key, value in config.items()}
    case |= loose_values.fields(case.pop("constraints", None), "constraints")
    extend(case, "graders", listed(source.top.get("graders")))
    for key in case.keys() & {"assertions", "graders"}:
        case[key] = [_check(item) for item in listed(case[key])]
    return evals_json.normalise(case, source)
