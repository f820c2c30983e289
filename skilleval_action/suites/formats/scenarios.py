"""dotnet's eval.yaml, with `scenarios`, and its successor, with `stimuli`."""

import posixpath
from typing import Any

from skilleval_action.suites import values
from skilleval_action.suites.formats import family
from skilleval_action.suites.source import EvalFile
from skilleval_action.suites.values import Fields

TOP_KEYS = frozenset({"scenarios", "stimuli", "defaults", "environment", "graders"})


def matches(data: Any) -> bool:
    return isinstance(data, dict) and any(
        not values.keys(case).isdisjoint(("prompt", "turns"))
        for key in ("scenarios", "stimuli")
        for case in values.listed(data.get(key))
    )


def entries(source: EvalFile) -> list[Any]:
    return values.listed(source.top.get("scenarios")) + values.listed(source.top.get("stimuli"))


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
    case = family.fields(entry)
    setups = [source.top.get("environment"), case.pop("environment", None), case.pop("setup", None)]
    for stated in filter(None, setups):
        setup = values.fields(stated, "setup") if isinstance(stated, dict) else {"name": stated}
        if values.flag(setup.pop("copy_test_files", False), "copy_test_files"):
            values.extend(case, "files", _beside_the_file(source))
        if not source.names.isdisjoint(
            posixpath.basename(path) for path in values.texts(setup.get("skills"), "skills")
        ):
            del setup["skills"]
        values.extend(case, "setup", [setup])
    config = values.fields(case.pop("config", None), "config")
    case |= {key if key == "timeout" else f"config.{key}": value for key, value in config.items()}
    case |= values.fields(case.pop("constraints", None), "constraints")
    values.extend(case, "graders", values.listed(source.top.get("graders")))
    for key in case.keys() & {"assertions", "graders"}:
        case[key] = [_check(item) for item in values.listed(case[key])]
    return family.normalise(case, source)
