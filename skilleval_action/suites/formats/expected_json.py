"""evals.json with `grading_mode` and `expected_json`: a JSON report of findings, and no tools."""

from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import (
    Fields,
    extend,
    has_key,
    listed,
    prefixed,
    snake,
    take,
    texts,
)

REPORT_REQUEST = """\
Begin your answer with a report in a ```json code block, in this form:

```json
{
  "summary": "one sentence",
  "overall_verdict": "clean | unsafe | breaking | safe | mixed",
  "findings": [
    {
      "rule": "the rule's name",
      "target": "what it applies to",
      "severity": "must-fail | should-fail | breaking | safe",
      "line": 1,
      "reason": "why"
    }
  ]
}
```

With nothing to report, `findings` is an empty list. Any explanation goes after the block."""
MODES = ("json_contains", "json_exact", "deterministic", "prose_heuristic")
BAD_MODE = f"`grading_mode` must be one of {', '.join(MODES)}."
NO_RULE = "each finding in `expected_json` needs a `rule`."

TOP_KEYS = evals_json.TOP_KEYS | {"benchmark_config", "prompt_design"}
TOP_KEYS |= {"rule_coverage_matrix", "category_coverage_matrix"}
entries = evals_json.entries


def matches(data: Any) -> bool:
    cases = listed(data.get("evals", data) if isinstance(data, dict) else data)
    has_own_keys = any(has_key(case, "grading_mode", "expected_json") for case in cases)
    return has_own_keys or has_key(data, "benchmark_config")


def _finding(stated: Any, asks: str) -> Fields:
    found = loose_values.fields(stated, "expected_json")
    if not (rule := loose_values.text(found.pop("rule", None), "rule")):
        raise DocumentError(NO_RULE)
    found = {key: loose_values.text(value, key) for key, value in found.items()}
    text = "Reports " if asks == "expected" else "Does not report "
    text += "any rule" if rule == "*" else rule
    text += f" on {found['target']}" if "target" in found else ""
    text += f" as {found['severity']}" if "severity" in found else ""
    return found | {"type": "findings", "asks": asks, "rules": [rule], "text": text}


def _report_checks(expected: Fields, exact: bool) -> list[Fields]:
    found: list[Fields] = [{"asks": "parseable", "text": "Gives a well-formed JSON report"}]
    if verdict := loose_values.text(expected.pop("overall_verdict", None), "overall_verdict"):
        found.append({"asks": "verdict", "verdict": verdict, "text": f"The verdict is {verdict}"})
    exact = exact and "expected_findings" in expected
    wanted = [_finding(item, "expected") for item in listed(take(expected, "expected_findings"))]
    unwanted = listed(expected.pop("forbidden_findings", None))
    found += wanted + [_finding(item, "forbidden") for item in unwanted]
    if exact:
        rules = [check["rules"][0] for check in wanted]
        found.append({"asks": "only", "rules": rules, "text": "Reports no other rule"})
    return [{"type": "findings", **check} for check in found]


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    mode = snake(loose_values.text(case.pop("grading_mode", None), "grading_mode"))
    if mode and mode not in MODES:
        raise DocumentError(BAD_MODE)
    expected = loose_values.fields(case.pop("expected_json", None), "expected_json")
    notes = loose_values.mapping(case.get("metadata"), "metadata")
    if mode != "prose_heuristic" and (mode or expected):
        case["prompt_suffix"] = REPORT_REQUEST
    if mode != "prose_heuristic" and expected:
        if "expectations" in case:
            case["metadata"] = notes | {"expectations": case.pop("expectations")}
        extend(case, "assertions", _report_checks(expected, mode == "json_exact"))
        case |= prefixed("expected_json", expected)
    elif mode:
        sentences = texts(case.pop("expectations", None), "expectations")
        extend(case, "assertions", [{"type": "prose_heuristic", "text": s} for s in sentences])
        if expected:
            case["metadata"] = notes | {"expected_json": expected}
    if "skill_expected" in case:
        case["should_trigger"] = case.pop("skill_expected")
    case = evals_json.normalise(case, source)
    if snake(str(case.get("eval_type"))) in ("routing_trigger", "blind_e2e"):
        # An agent needs a tool to reach for a skill that is not forced on it.
        return {"inline_files": True} | case
    return {"inline_files": True, "no_tools": True, "denial_is_invalid": True} | case
