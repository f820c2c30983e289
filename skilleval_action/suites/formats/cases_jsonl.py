"""cases.jsonl: `input`, `setup`, and `claims` or `expect`, with judge.md and grader.mjs beside."""

import posixpath
from typing import Any

from skilleval_action.core import documents
from skilleval_action.core.tree import parent
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import Fields, extend, has_key, listed, texts

GRADER, JUDGE = "grader.mjs", "judge.md"
GRADER_TEXT = "Passes grader.mjs"
_OWN_KEYS = ("claims", "expect", "why_hard", "setup")
_EXPECT_TYPES = {"equals", "contains", "not_contains", "regex", "not_regex", "file_exists"}
_EXPECT_TYPES |= {"json_schema", "json_subset", "command", "exact", "matches"}

TOP_KEYS: frozenset[str] = frozenset()
entries = evals_json.entries


def matches(data: Any) -> bool:
    cases = data if isinstance(data, list) else []
    return any(has_key(case, "input") and has_key(case, *_OWN_KEYS) for case in cases)


def _expect(expect: Any) -> list[Any]:
    if isinstance(expect, list):
        return [check for item in listed(expect) for check in _expect(item)]
    if not isinstance(expect, dict):
        return [{"type": "contains", "value": loose_values.text(expect, "expect")}]
    keys = loose_values.keys(expect)
    if keys <= _EXPECT_TYPES:
        return [{"type": key, "value": value} for key, value in expect.items()]
    if keys == {"type", "value"}:
        return [expect]
    return [{"type": "json_subset", "value": expect}]


def _is_tested(name: str, source: EvalFile) -> bool:
    folder = posixpath.normpath(name.removesuffix("SKILL.md"))
    return posixpath.basename(folder) in source.names or source.find(folder) == source.reading.skill


def _setup(case: Fields, source: EvalFile) -> None:
    setup = loose_values.fields(case.pop("setup", None), "setup")
    if fixture := loose_values.text(setup.pop("fixture", None), "fixture"):
        folder = source.beside(f"fixtures/{fixture}") or source.require(fixture)
        extend(case, "files", [source.starter_entry(folder)])
    skills = texts(setup.pop("skills", None), "skills")
    others = [source.require(name) for name in skills if not _is_tested(name, source)]
    extend(case, "other_skills", [source.from_skill(path) for path in others])
    extend(case, "prior_turns", listed(setup.pop("prior_turns", None)))
    if setup:
        case["setup"] = setup


def _grader(entry: Fields, folder: str, source: EvalFile) -> Fields:
    beside = (file for file in source.reading.tree.under(source.folder) if parent(file) == folder)
    modules = [file for file in beside if file.endswith((".mjs", JUDGE))]
    return {
        "type": "grader",
        "protocol": "mjs",
        "command": GRADER,
        "text": GRADER_TEXT,
        "files": [source.file_entry(posixpath.basename(m), m) for m in modules],
        "case": documents.plain(entry),
    }


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    _setup(case, source)
    if judge := source.beside(JUDGE):
        case["judge_instructions"] = source.text(judge)
    expect = case.pop("expect", None)
    if grader := source.beside(GRADER):
        if "claims" in source.text(grader):
            case.pop("claims", None)
        extend(case, "assertions", [_grader(entry, parent(grader), source)])
    elif expect is not None:
        extend(case, "assertions", _expect(expect))
    return evals_json.normalise(case, source)
