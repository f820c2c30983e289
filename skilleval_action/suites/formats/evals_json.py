"""The evals.json family: a list of cases, or one case, under any of the usual names.

The other readers reshape their cases and hand them to `translate`.
"""

import itertools
import re
from typing import Any

from skilleval_action.core import documents
from skilleval_action.core.documents import CannotRun, DocumentError, Located
from skilleval_action.suites import loose_values, native_format, polarity
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import case_inputs, check_aliases, check_translation
from skilleval_action.suites.formats.unknown_keys import is_check_list, is_set_up
from skilleval_action.suites.loose_values import (
    Fields,
    extend,
    has_key,
    listed,
    paragraphs,
    prefixed,
    prose,
    snake,
    take,
    texts,
)

NOT_A_CASE = "each case must be an object with a `prompt`."
NOT_A_LIST = "`evals` must be a list of cases."
NO_POLARITY = "it needs `should_trigger`: true or false."
UNCLEAR = "it is unclear whether it should trigger. State `should_trigger`, in place of"
CONTRADICTS = "its keys disagree on whether it should trigger"
NO_PROMPT = "it has no `prompt`."
AVOIDS = "The response avoids this: {item}"
COVERS = "The response covers this, or it is true of it: {item}"

CONTAINERS = (
    *("evals", "cases", "test_cases", "tests", "tasks", "expects", "scenarios"),
    *("evaluations", "eval_cases", "prompts", "test_prompts", "queries"),
)
SHARED = ("preamble", "judge_instructions", "timeout", "max_turns", "split", "user")
"""Case keys that also stand at the top of a file."""
TOP_KEYS = frozenset({*SHARED, "evals", "defaults", "triggers", "replaces", "benchmark_question"})
PROMPT_KEYS = (
    *("prompt", "query", "question", "task", "input", "instruction", "user_prompt"),
    *("user_message", "user_input", "turns"),
)
REQUEST_KEYS = ("request", "user_request", "user_query", "utterance")
"""They hold the prompt if it is text, and if no other key does."""
CHECK_KEYS = (
    *("assertions", "expectations", "expected_behavior", "expected_behaviors", "claims"),
    *("success_criteria", "criteria", "evaluation_criteria", "checks", "checklist"),
    *("graders", "assert", "validators", "rubric", "judge"),
)
RENAMED = {
    "eval_id": "id",
    "eval_name": "name",
    "title": "name",
    "input_files": "files",
    "fixtures": "files",
    "workspace": "files",
    "app_description": "context",
    "reference": "judge_context",
    "expected_outcome": "expected_output",
    "expected_answer": "expected_output",
    "timeout_seconds": "timeout",
    "expect_activation": "should_trigger",
    "expected_behaviour": "expected_behavior",
    "append_system_prompt": "preamble",
}
KEYWORD_LISTS = {
    "output_contains": "icontains",
    "output_contains_any": "icontains_any",
    "output_not_contains": "not_icontains",
    "must_contain": "icontains",
    "must_not_contain": "not_icontains",
    "must_include": "icontains",
    "must_not_include": "not_icontains",
    "expect_tools": "tool_used",
    "reject_tools": "not_tool_used",
}
FORBIDDEN_KEYS = (
    *("must_not", "should_not", "forbidden_behavior", "forbidden_behaviors"),
    "failure_behavior",
)
ANSWER_KEYS = {*CHECK_KEYS, *KEYWORD_LISTS, *FORBIDDEN_KEYS}
ANSWER_KEYS |= {"expected_output", "expected", "expect", "should_trigger"}
NOTE_KEYS = frozenset(
    {
        *polarity.TAG_KEYS,
        "description",
        "difficulty",
        "complexity",
        "tier",
        "risk",
        "slug",
        "trap",
        "note",
    }
    | {"notes", "language", "reason", "confidence", "version", "variant", "skill", "skills"}
    | {"skill_name", "target_skills", "expected_skill", "mode", "comment", "rationale", "runs"}
)
_NATIVE_KEYS = frozenset(native_format.Case.model_fields)
_MAY_HOLD_POLARITY = ("expected", "expect", "metadata")
_LISTS = frozenset({*CONTAINERS, "stimuli"})


def _states_checks(key: str) -> bool:
    return key in ANSWER_KEYS or is_check_list(key)


def has_checks(value: Any) -> bool:
    return any(map(_states_checks, loose_values.keys(value)))


def has_prompt(value: Any) -> bool:
    return has_key(value, *PROMPT_KEYS) or (
        isinstance(value, dict) and any(isinstance(value.get(key), str) for key in REQUEST_KEYS)
    )


def has_prompts(data: Any) -> bool:
    """Whether a document is a case, or a list of them, whether or not they have checks."""
    return any(map(has_prompt, listed(data)))


def is_case(value: Any) -> bool:
    return has_prompt(value) and (has_checks(value) or polarity.stated(value) is not None)


def matches(data: Any) -> bool:
    if isinstance(data, list):
        return any(map(is_case, data))
    if not isinstance(data, dict):
        return False
    top = {snake(key): value for key, value in data.items()}
    if not top.keys().isdisjoint(("evals", "triggers", native_format.VERSION_KEY)) or is_case(data):
        return True
    return any(is_case(case) for key in CONTAINERS for case in listed(top.get(key)))


def is_placeholder(data: Any) -> bool:
    """Whether a document is empty, or has only empty lists where its cases will be."""
    if not isinstance(data, dict):
        return isinstance(data, list) and not data
    lists = [item for key, item in data.items() if snake(key) in _LISTS]
    return not data or (bool(lists) and not any(lists))


class Trigger(Located):
    """A case that asks only whether the skill fires, and takes none of the file's defaults."""

    is_bare = False
    """It is only a query, with no keys."""


def trigger_groups(stated: Fields, *, routing: bool = True) -> dict[str, bool]:
    """Map each key that names a list of queries to whether they should trigger."""
    named = ((key, polarity.of_group(key, routing=routing)) for key in stated)
    return {key: fires for key, fires in named if fires is not None}


def trigger_entries(stated: Any, fires: bool | None = None) -> list[Any]:
    """Read queries from a list, or from lists named for whether they should trigger."""
    if isinstance(stated, dict):
        groups = loose_values.fields(stated, "triggers")
        named = sorted(trigger_groups(groups).items(), key=lambda group: not group[1])
        return [
            entry for key, says in named for entry in trigger_entries(listed(groups[key]), says)
        ]
    found = []
    for query in listed(stated):
        said = query if isinstance(query, dict) else {"prompt": query}
        entry = Trigger(said if fires is None else said | {"should_trigger": fires})
        entry.is_bare = said is not query
        entry.line = documents.line_of(query)
        found.append(entry)
    return found


def entries(source: EvalFile) -> list[Any]:
    if isinstance(source.data, list):
        return listed(source.data)
    if "evals" not in source.top and has_prompt(source.top):
        return [source.data]
    if not isinstance(source.top.get("evals", []), list):
        raise DocumentError(NOT_A_LIST)
    lists = {key: listed(source.top[key]) for key in CONTAINERS if key in source.top}
    holding = (cases for key, cases in lists.items() if key == "evals" or any(map(is_case, cases)))
    queries = (source.top.get("triggers"), groups_beside_cases(source))
    return [*itertools.chain(*holding, *map(trigger_entries, queries))]


def groups_beside_cases(source: EvalFile) -> Fields:
    """Select the top-level lists such as `should_not_trigger`."""
    lists = {key: item for key, item in source.top.items() if isinstance(item, list)}
    return {key: lists[key] for key in trigger_groups(lists, routing=False)}


def one_case(source: EvalFile) -> list[Any]:
    """Serve as `entries` for a format in which each file is one case."""
    return [source.data]


def _polarity(case: Fields, source: EvalFile, *, routing: bool) -> None:
    """Replace the keys that say in other words whether the skill should trigger."""
    for key, value in list(case.items()):
        if key == "should_trigger" or not isinstance(value, str | int):
            continue
        is_label = key in polarity.LABEL_KEYS or key in polarity.TAG_KEYS
        in_routing = routing or (is_label and not has_checks(case))
        fires = polarity.of_entry(key, value, routing=in_routing)
        if fires is None and routing and key in polarity.EXPECTED_KEYS:
            fires = _routed_to(str(value), key, case, source)
        if fires is None:
            if key in polarity.LABEL_KEYS and polarity.of_entry(key, value, routing=True) is False:
                extend(case, "tags", ["negative"])  # Its prompt is then not taken as "must fire".
        elif loose_values.flag(case.setdefault("should_trigger", fires), "should_trigger") != fires:
            if key not in polarity.TAG_KEYS:
                raise CannotRun(CONTRADICTS, quote=f"`{key}`")
        elif key not in polarity.TAG_KEYS:
            del case[key]


def _routed_to(word: str, key: str, case: Fields, source: EvalFile) -> bool | None:
    """Read a test of routing that expects one word: a skill's name, or else something unknown."""
    if "should_trigger" in case or not re.fullmatch(r"[\w:-]+", word, re.ASCII):
        return None
    if (name := word.rpartition(":")[2]) in source.names:
        return True
    folders = source.reading.folders.get(name, ())
    if any(f"{folder}/SKILL.md" in source.reading.tree.entries for folder in folders):
        return False
    raise CannotRun(UNCLEAR, quote=f"`{key}`")


def trigger(entry: Any, source: EvalFile) -> Fields:
    case = fields(entry)
    _polarity(case, source, routing=True)
    if source.is_negative or (isinstance(entry, Trigger) and entry.is_bare):
        case.setdefault("should_trigger", not source.is_negative)
    if "should_trigger" not in case:
        raise DocumentError(NO_POLARITY)
    if (said := take(case, "text", "q")) is not None:
        case["prompt"] = said
    return normalise(case | {"eval_type": "routing_trigger"}, source, defaults=False)


def fields(entry: Any) -> Fields:
    if not isinstance(entry, dict):
        raise DocumentError(NOT_A_CASE)
    return loose_values.fields(entry, "the case")


def _or_file(value: Any, source: EvalFile) -> Any:
    """Replace the path of a text file by its text, and leave any other value."""
    if source.is_native or not isinstance(value, str) or not value.endswith((".md", ".txt")):
        return value
    return source.text(source.require(value)) if re.fullmatch(r"\S+", value) else value


def _turn(turn: Any, case: Fields) -> Any:
    """Read what the user says in one turn. Its other keys go to the case, to be reported."""
    if not isinstance(turn, dict):
        return turn
    parts = loose_values.fields(turn, "turns")
    if parts.get("role") == "user":
        del parts["role"]
    said = take(parts, *PROMPT_KEYS, "content", "user")
    case |= prefixed("turns", parts)
    return said


def _prompt(case: Fields, source: EvalFile) -> None:
    prompt = take(case, *PROMPT_KEYS, *(() if source.is_native else REQUEST_KEYS))
    if isinstance(prompt, dict) and not source.is_native:
        parts = loose_values.fields(prompt, "prompt")
        prompt = take(parts, *PROMPT_KEYS, "description")
        case.update(parts)
    if isinstance(prompt, list) and prompt and not source.is_native:
        turns = [_turn(turn, case) for turn in prompt]
        *case["prior_turns"], prompt = texts(turns, "turns") or [""]
    if prompt is None and snake(str(case.get("eval_type"))) != "analyzer_regression":
        raise DocumentError(NO_PROMPT)
    case["prompt"] = _or_file(loose_values.text(prompt, "prompt"), source)
    if not source.is_native and (later := case.pop("follow_up_prompts", None)):
        *earlier, case["prompt"] = case["prompt"], *texts(later, "follow_up_prompts")
        extend(case, "prior_turns", earlier)
    for key in ("context", "judge_context"):
        if key in case:
            case[key] = prose(case[key])


def _expected(case: Fields, source: EvalFile) -> list[Any]:
    """Read checks from `expected`, which may be a reference answer, keywords or named lists."""
    expected, items = case.pop("expected", None), list[Any]()
    if isinstance(expected, dict):
        case.update(loose_values.fields(expected, "expected"))
        items += listed(case.pop("outcomes", None))
        if isinstance(case.get("behavior"), dict):
            items.append({"type": "behavior", "config": case.pop("behavior")})
    elif isinstance(expected, list):
        for item in listed(expected):
            if isinstance(item, dict):
                items.append(item)
            elif " " in (keyword := loose_values.text(item, "expected")):
                items.append(COVERS.format(item=keyword))
            else:
                items.append({"type": "icontains", "value": keyword})
    elif expected is not None:
        key = "judge_context" if "expected_output" in case else "expected_output"
        case[key] = paragraphs(case.get(key, ""), prose(_or_file(expected, source)))
    for key in sorted(case.keys() & KEYWORD_LISTS.keys()):
        words = listed(case.pop(key))
        groups = [words] if key.endswith("_any") and words else words
        items += [check_aliases.keyword(KEYWORD_LISTS[key], group) for group in groups]
    for key in FORBIDDEN_KEYS if not source.is_native else ():
        items += [AVOIDS.format(item=prose(i)) for i in listed(case.pop(key, None))]
    return items


def _check_items(case: Fields, source: EvalFile) -> list[Any]:
    items = []
    more = [k for k in case if is_check_list(k) and isinstance(case[k], list | str)]
    for key in (*CHECK_KEYS, *(() if source.is_native else more)):
        if (stated := case.pop(key, None)) is None:
            continue
        if has_key(stated, "rubric", "criteria"):
            inner = loose_values.fields(stated, key)
            items += listed(take(inner, "rubric", "criteria"))
            background = prose(list(inner.values()))
            case["judge_context"] = paragraphs(case.get("judge_context", ""), background)
        elif check_translation.are_named_claims(stated):
            items += [f"{name}: {claim}" for name, claim in stated.items()]
        else:
            items += listed(stated)
    return items + _expected(case, source)


def _checks(case: Fields, source: EvalFile) -> None:
    if isinstance(case.get("ground_truth"), str) and not source.is_native:
        case.setdefault("expected_output", case.pop("ground_truth"))
    if "expected_output" in case:
        case["expected_output"] = prose(case["expected_output"])
    scored = []
    stated = _check_items(case, source)
    if not source.is_native:
        stated = list(map(check_translation.from_prefix, stated))
    for item in (part for check in stated for part in check_aliases.respell(check, source)):
        try:
            scored += check_translation.translate(item, source)
        except check_translation.NoEquivalent:
            extend(case, "unscored", [item])
    if scored:
        case["assertions"] = scored


def _labels(case: Fields, source: EvalFile) -> None:
    skills = (str(name).rstrip("/").rpartition("/")[2] for name in listed(case.get("skills")))
    if others := [name for name in skills if name not in (*source.names, "SKILL.md")]:
        case["skills.others"] = others
    tags = case.pop("tags", None)
    if isinstance(tags, dict):
        tags = [tag for group in tags.values() for tag in listed(group)]
    labels = (case.get(key) for key in polarity.TAG_KEYS)
    tags = texts(tags, "tags") + [label for label in labels if isinstance(label, str)]
    extend(case, "tags", list(dict.fromkeys(tags)))
    if notes := {key: case.pop(key) for key in list(case) if key in NOTE_KEYS}:
        own = case.get("metadata", {})
        case["metadata"] = notes | (own if isinstance(own, dict) else {"metadata": own})


def _defaults(source: EvalFile) -> Fields:
    shared = {key: source.top[key] for key in SHARED if key in source.top}
    for key, value in loose_values.fields(source.top.get("defaults"), "defaults").items():
        # Another tool's defaults are mostly about its own runner.
        shared[key if source.is_native or key in _NATIVE_KEYS else f"defaults.{key}"] = value
    return shared


def normalise(case: Fields, source: EvalFile, *, defaults: bool = True) -> Fields:
    """Give a case the native format's keys and values. Unknown keys stay."""
    for key in [key for key in case if key in RENAMED]:
        if RENAMED[key] not in case:
            case[RENAMED[key]] = case.pop(key)
    if defaults and ("defaults" in source.top or not source.top.keys().isdisjoint(SHARED)):
        case = _defaults(source) | case
    _prompt(case, source)
    _checks(case, source)
    case_inputs.normalise(case, source)
    if "should_trigger" in case:
        case["should_trigger"] = loose_values.flag(case["should_trigger"], "should_trigger")
    if "tags" in case or not NOTE_KEYS.isdisjoint(case):
        _labels(case, source)
    return case


def for_every_case(source: EvalFile) -> list[str]:
    """List the file's top-level keys that set up or check each of its cases."""
    plain = ("files", "assertions", "allowed_tools")
    return [key for key in source.top if key in plain or is_set_up(key) or is_check_list(key)]


def unknown_groups(source: EvalFile) -> list[str]:
    """List the keys under `triggers` that do not say whether their queries should trigger."""
    groups = dict.fromkeys(loose_values.keys(source.top.get("triggers")))
    unknown = groups.keys() - trigger_groups(groups).keys()
    return [f"triggers.{key}" for key in sorted(unknown)]


def translate(entry: Any, source: EvalFile) -> Fields:
    if isinstance(entry, Trigger):
        return trigger(entry, source)
    case = fields(entry)
    if entry is source.data:
        case.pop(native_format.VERSION_KEY, None)
    elif not source.is_native:
        for key in for_every_case(source):
            shared = source.top[key]
            both = isinstance(shared, list) and key in case
            case[key] = shared + listed(case[key]) if both else case.get(key, shared)
    if not source.is_native:
        _routing(case, entry, source)
    return normalise(case, source)


def _routing(case: Fields, entry: Fields, source: EvalFile) -> None:
    """Translate the keys which say that the skill is only offered, or must stay out."""
    nested = (key for key in _MAY_HOLD_POLARITY if polarity.stated(case.get(key)) is not None)
    for key in nested:
        inner = loose_values.fields(case.pop(key), key)
        _polarity(inner, source, routing=False)
        case.setdefault("should_trigger", inner.pop("should_trigger"))
        case |= {key: inner} if inner else {}
    _polarity(case, source, routing=source.tests_routing)
    if "expected_skill" in entry and str(entry["expected_skill"]).lower() == "none":
        case.setdefault("should_trigger", False)
    if str(case.get("mode")).lower() == "offered":
        case.setdefault("eval_type", "blind_e2e")
    if isinstance(case.get("holdout"), bool):
        del case["holdout"]  # It has set the split.
    if "skill_expected" in case:
        case.setdefault("should_trigger", case.pop("skill_expected"))
    if isinstance(case.get("trajectory"), dict):
        path = loose_values.fields(case.pop("trajectory"), "trajectory")
        if "skill_triggered" in path:
            case["should_trigger"] = path.pop("skill_triggered")
        extend(case, "expect_tools", listed(path.pop("called", None)))
        extend(case, "reject_tools", listed(path.pop("forbidden", None)))
        case |= prefixed("trajectory", path)
