"""promptfoo's tests, where they need no JavaScript."""

import re
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import Fields, listed, prose, snake

UNCLEAR_PROMPT = (
    "a program builds its prompt, and it is unclear which of its `vars` the user says. "
    "Name that one `prompt`."
)
TOP_KEYS = frozenset({"tests", "prompts", "default_test"})
_FILE = "file://"
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def matches(data: Any) -> bool:
    if {"tests", "providers"} <= loose_values.keys(data):
        return True
    tests = listed(data.get("tests") if isinstance(data, dict) else data)
    return any("vars" in loose_values.keys(test) for test in tests)


def entries(source: EvalFile) -> list[Any]:
    found = []
    for test in listed(source.top.get("tests") if source.top else source.data):
        found += source.included(test.removeprefix(_FILE)) if isinstance(test, str) else [test]
    return found


def _value(value: Any, source: EvalFile) -> str:
    text = prose(value)
    return source.text(source.require(text.removeprefix(_FILE))) if text.startswith(_FILE) else text


def _filled(text: str, variables: Fields, source: EvalFile) -> str:
    def fill(match: re.Match[str]) -> str:
        return _value(variables[match[1]], source) if match[1] in variables else match[0]

    return _VARIABLE.sub(fill, text)


def _prompt(own: Fields, variables: Fields, source: EvalFile) -> str:
    """Fill the suite's template if it has just one, with no skill in it. Else pick a variable."""
    templates = listed(source.top.get("prompts"))
    template = templates[0] if len(templates) == 1 and isinstance(templates[0], str) else _FILE
    if not template.startswith(_FILE) or template.endswith((".txt", ".md")):
        template = _value(template, source)
        if not any("SKILL.md" in str(variables.get(n)) for n in _VARIABLE.findall(template)):
            return _filled(template, variables, source)
    said = [key for key in own if snake(key) in (*evals_json.PROMPT_KEYS, "message", "request")]
    if len(said or own) != 1:
        raise DocumentError(UNCLEAR_PROMPT)
    return _value(own[next(iter(said or own))], source)


def _check(item: Any, variables: Fields, source: EvalFile) -> Fields:
    check = loose_values.fields(item, "assert")
    if isinstance(check.get("value"), str):
        check["value"] = _filled(check["value"], variables, source)
    if check.get("type") in ("is-json", "contains-json"):
        check |= {"type": "json_schema", "value": check.get("value", {})}
    return check


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    default = loose_values.fields(source.top.get("default_test"), "defaultTest")
    own = loose_values.mapping(case.pop("vars", None), "vars")
    variables = loose_values.mapping(default.get("vars"), "vars") | own
    stated = listed(default.get("assert")) + listed(case.get("assert"))
    case["assert"] = [_check(item, variables, source) for item in stated]
    case["prompt"] = _prompt(own, variables, source)
    case |= {f"default_test.{k}": v for k, v in default.items() if k not in ("vars", "assert")}
    used = set(_VARIABLE.findall(repr([source.top.get("prompts"), stated])))
    for name, value in own.items():
        reaches_agent = name in used or _value(value, source) in case["prompt"]
        if not reaches_agent and "SKILL.md" not in str(value):
            case[f"vars.{name}"] = value
    if "description" in case:
        case["name"] = case.pop("description")
    return evals_json.normalise(case, source)
