"""dotnet's eval.yaml, with `scenarios`, and its successor, with `stimuli`."""

import posixpath
from typing import Any

from skilleval_action.core.tree import relative
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import Fields, extend, has_key, listed, texts

TOP_KEYS = frozenset({"scenarios", "stimuli", "defaults", "environment", "graders"})


def _cases(top: Fields) -> list[Any]:
    return listed(top.get("scenarios")) + listed(top.get("stimuli"))


def matches(data: Any) -> bool:
    return isinstance(data, dict) and any(has_key(c, "prompt", "turns") for c in _cases(data))


def entries(source: EvalFile) -> list[Any]:
    return _cases(source.top)


def _setup(stated: Any, case: Fields, source: EvalFile) -> None:
    setup = loose_values.fields(stated, "setup") if isinstance(stated, dict) else {"name": stated}
    if loose_values.flag(setup.pop("copy_test_files", False), "copy_test_files"):
        reading = source.reading
        paths = (p for p in reading.tree.under(source.folder) if p not in reading.eval_files)
        extend(case, "files", [source.file_entry(relative(source.folder, p), p) for p in paths])
    if not source.names.isdisjoint(map(posixpath.basename, texts(setup.get("skills"), "skills"))):
        del setup["skills"]
    extend(case, "setup", [setup])


def _check(item: Any) -> Any:
    """Make a check on the answer ignore letter case and match `^` at each line, as dotnet does."""
    if not isinstance(item, dict) or not str(item.get("type")).lower().startswith("output"):
        return item
    lines = {"flags": "m"} if "match" in str(item["type"]).lower() else {}
    return {"ignore_case": True} | lines | item


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    setups = [source.top.get("environment"), case.pop("environment", None), case.pop("setup", None)]
    for stated in filter(None, setups):
        _setup(stated, case, source)
    config = loose_values.fields(case.pop("config", None), "config")
    case |= {key if key == "timeout" else f"config.{key}": value for key, value in config.items()}
    case |= loose_values.fields(case.pop("constraints", None), "constraints")
    extend(case, "graders", listed(source.top.get("graders")))
    for key in case.keys() & {"assertions", "graders"}:
        case[key] = [_check(item) for item in listed(case[key])]
    return evals_json.normalise(case, source)
