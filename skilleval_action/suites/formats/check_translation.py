"""Translates a check, as any tool spells it, into checks in the native format."""

import re
from collections.abc import Callable
from typing import Any

from skilleval_action.checks.registry import BY_TYPE
from skilleval_action.core import documents
from skilleval_action.core.documents import DocumentError
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.loose_values import Fields

NOT_A_CHECK = (
    "each check must be a string, or an object with a `type` or a `text`. "
    "In YAML, put quotes around a claim that holds `: `."
)
EMPTY_CLAIM = "one of its checks is empty."
NO_VALUE = "a `{type}` check needs a `value`."

PROSE_KEYS = ("text", "description", "check", "assertion", "claim", "criteria", "criterion")
VALUE_KEYS = ("value", "values", "pattern", "phrase", "substring", "regex", "expected")
NOTE_KEYS = (
    *("rationale", "discriminating", "trap", "why_kept", "passed", "evidence", "metric"),
    *("source", "focus", "category", "note", "notes", "reason", "levels"),
)
OPERAND_KEYS = (*VALUE_KEYS, "path", "command", "run", "tool", "schema", "assertions")
WEIGHT_WORDS = {"nice": 0.5, "optional": 0.5, "minor": 0.5, "low": 0.5, "should": 0.5}
WEIGHT_WORDS |= dict.fromkeys(("core", "required", "major", "high", "must", "critical"), 1.0)

JUDGED = {"claim", "llm", "semantic", "llm_rubric", "llm_judge", "judge", "prompt", "rubric"}
JUDGED |= {"g_eval", "model_graded_closedqa"}
ALWAYS_MET = {"exit_success", "completed", "task_completed"}
"""True of every session that is graded at all."""
AS_WRITTEN = BY_TYPE.keys() - {"claim", "equals", "contains", "regex"}
RENAMED = {
    "command_passes": "command",
    "run_command": "command",
    "artifact_exists": "file_exists",
    "shell_command_invoked": "command_used",
    "skill_triggered": "skill_fired",
    "exact": "equals",
    "exact_match": "equals",
}
_TEXT_MATCH = re.compile(
    r"(?:output_|content_|response_|file_)?(?P<fold>i_?)?"
    r"(?P<verb>equals|contains?|regex|match(?:es)?|starts_with|ends_with)"
    r"(?:_(?P<how>phrase|text|pattern|regex|any|all))?"
)
_DESCRIPTION = re.compile(r"[A-Z][a-z]+ \S+ \S")
_PREFIXED = re.compile(r"([a-z]+(?:_[a-z]+)*):(?!//)( ?)(\S.*)", re.DOTALL)
_TEST_WORD = re.compile(r"_(?:contains|matches|exists|equals|state|status|count|[gl]te?)\b")
_NEGATION = re.compile(r"(?:^|(?<=_))(?:does_|must_)?not_")


class NoEquivalent(Exception):
    """The check is well formed in its own tool, and cannot be scored here."""


def skill_use(*, fires: bool) -> Fields:
    """Write a `skill_fired` check. Weight 0 tells `implied_setup` to only install the skill."""
    return (
        {"type": "skill_fired", "weight": 0} if fires else {"type": "skill_fired", "negate": True}
    )


def _with_flags(pattern: str, flags: str) -> str:
    known = "".join(flag for flag in "ims" if flag in flags)
    return f"(?{known}){pattern}" if known else pattern


def _text_match(kind: str, form: re.Match[str], check: Fields) -> list[Fields]:
    stated = loose_values.take(check, *VALUE_KEYS)
    if stated is None and "text" not in check:
        raise DocumentError(NO_VALUE.format(type=kind))
    wanted = loose_values.texts(check.pop("text") if stated is None else stated, "value")
    if not wanted:
        raise DocumentError(NO_VALUE.format(type=kind))
    verb, how = form["verb"], form["how"]
    if "case_sensitive" in check:
        check["ignore_case"] = not loose_values.flag(check.pop("case_sensitive"), "case_sensitive")
    if form["fold"] or loose_values.flag(check.pop("case_insensitive", False), "case_insensitive"):
        check["ignore_case"] = True
    if "file" in check:
        check.setdefault("path", check.pop("file"))
    if verb.startswith(("regex", "match")) or how in ("pattern", "regex"):
        flags = loose_values.text(check.pop("flags", ""), "flags")
        return [{"type": "regex", "value": _with_flags(item, flags), **check} for item in wanted]
    if how == "any" or verb.endswith("_with"):
        either = f"(?:{'|'.join(map(re.escape, wanted))})"
        pattern = {"starts_with": rf"\A\s*{either}", "ends_with": rf"{either}\s*\Z"}.get(
            verb, either
        )
        return [{"type": "regex", "value": pattern, **check}]
    plain = "equals" if verb == "equals" else "contains"
    return [{"type": plain, "value": item, **check} for item in wanted]


def _as_written(kind: str, check: Fields) -> list[Fields]:
    if kind in ("json_subset", "json_schema"):
        check["value"] = documents.plain(loose_values.take(check, "value", "schema", "expected"))
        if check["value"] is None:
            raise DocumentError(NO_VALUE.format(type=kind))
        return [{"type": kind, **check}]
    if operand := BY_TYPE[kind].operand:
        stated = loose_values.take(check, operand, "value", "run", "pattern", "tool", "command")
        if stated is not None:
            check[operand] = loose_values.text(stated, operand)
    if "labels" in check:
        check["labels"] = loose_values.texts(check["labels"], "labels")
    return [{"type": kind, **check}]


def _claim(check: Fields, source: EvalFile) -> list[Fields]:
    stated = check.pop("text", None) or loose_values.take(check, "value", "rubric", "prompt")
    levels = [
        loose_values.fields(level, "levels") for level in loose_values.listed(check.get("levels"))
    ]
    # A claim is yes or no, so of a scale it asks for the top level.
    top = max(levels, key=_level_score, default={}).get("description")
    text = loose_values.prose(stated or top or check.get("name")).strip()
    if not text:
        raise DocumentError(NOT_A_CHECK)
    if not source.is_native and re.fullmatch(r"\S+\.(md|txt)", text):
        text = source.text(source.require(text.removeprefix("file://")))
    return [{**check, "text": text}]


def _level_score(level: Fields) -> float:
    scores = loose_values.listed(loose_values.take(dict(level), "range", "points", "score"))
    return max((loose_values.number(score, "levels") for score in scores), default=0)


def _each(check: Fields, forms: dict[str, Fields]) -> list[Fields]:
    """Make one check for each item under each of the keys that `forms` knows."""
    lists = {key: loose_values.texts(check.pop(key), key) for key in forms if key in check}
    if not lists:
        raise NoEquivalent
    found = [
        {**forms[key], "path" if forms[key]["type"] == "file_exists" else "value": item, **check}
        for key, items in lists.items()
        for item in items
    ]
    return _sharing_weight(found)


def _sharing_weight(found: list[Fields]) -> list[Fields]:
    return [
        check | {"weight": check["weight"] / len(found)} if "weight" in check else check
        for check in found
    ]


def _text_grader(check: Fields, source: EvalFile) -> list[Fields]:
    forms: dict[str, Fields] = {
        "contains": {"type": "contains", "ignore_case": True},
        "contains_cs": {"type": "contains"},
        "not_contains": {"type": "contains", "ignore_case": True, "negate": True},
        "not_contains_cs": {"type": "contains", "negate": True},
    }
    forms |= {key: {"type": "regex"} for key in ("regex_match", "must_match")}
    forms |= {
        key: {"type": "regex", "negate": True}
        for key in ("regex_not_match", "must_not_match", "forbidden_match")
    }
    return _each(check, forms)


def _file_grader(check: Fields, source: EvalFile) -> list[Fields]:
    found = [
        part
        for patterns in loose_values.listed(check.pop("content_patterns", None))
        for part in _text_grader(loose_values.fields(patterns, "content_patterns"), source)
    ]
    for key, negate in (("must_exist", False), ("must_not_exist", True)):
        paths = loose_values.texts(check.pop(key, None), key)
        found += [{"type": "file_exists", "path": path, "negate": negate} for path in paths]
    if not found:
        raise NoEquivalent
    return _sharing_weight([part | check for part in found])


def _tool_grader(check: Fields, source: EvalFile) -> list[Fields]:
    found = []
    for keys, negate in (
        (("required", "required_tools"), False),
        (("disallowed", "forbidden_tools"), True),
    ):
        for tool in loose_values.listed(loose_values.take(check, *keys)):
            call = loose_values.fields(tool, keys[0]) if isinstance(tool, dict) else {"name": tool}
            name, given = (
                loose_values.take(call, "name", "tool"),
                loose_values.take(call, "command", "path"),
            )
            part = {"type": "tool_used", "value": loose_values.text(name, "name"), "negate": negate}
            found.append(part | call | ({"input_pattern": given} if given else {}))
    if not found:
        raise NoEquivalent
    return _sharing_weight([part | check for part in found])


def _skill_grader(check: Fields, source: EvalFile) -> list[Fields]:
    wanted = loose_values.texts(loose_values.take(check, "required", "required_skills"), "required")
    unwanted = loose_values.texts(
        loose_values.take(check, "disallowed", "forbidden_skills"), "disallowed"
    )
    if source.names.isdisjoint(wanted + unwanted):
        raise NoEquivalent
    if others := [name for name in wanted if name not in source.names]:
        check["other_required_skills"] = others
    return [check | skill_use(fires=not source.names.isdisjoint(wanted))]


_COMPOUND: dict[str, Callable[[Fields, EvalFile], list[Fields]]] = {
    "text": _text_grader,
    "file": _file_grader,
    "behavior": _tool_grader,
    "tool_calls": _tool_grader,
    "skill_invocation": _skill_grader,
}


def _common(item: Any) -> Fields:
    """Give the keys that any type of check may have their native names."""
    check = loose_values.fields(item, "assertions")
    check = loose_values.fields(check.pop("config", None), "config") | check
    if "type" not in check and re.fullmatch(r"[a-z_]+", str(check.get("check", ""))):
        check["type"] = check.pop("check")
    if (prose := loose_values.take(check, *PROSE_KEYS)) is not None:
        check["text"] = loose_values.prose(prose)
    if (weight := loose_values.take(check, "weight", "max_score", "points")) is not None:
        word = loose_values.text(weight, "weight").strip().lower()
        check["weight"] = WEIGHT_WORDS.get(word) or loose_values.number(weight, "weight")
    if (hard := loose_values.take(check, "hard", "hard_fail")) is not None:
        check["hard"] = loose_values.flag(hard, "hard")
    if loose_values.snake(str(check.pop("arm", ""))) == "with_only":
        check["skill_only"] = True
    if isinstance(check.get("critical"), bool):
        check.setdefault("hard", check.pop("critical"))
    if "negate" in check:
        check["negate"] = loose_values.flag(check["negate"], "negate")
    return check


def _only_describes(kind: str, check: Fields) -> bool:
    """Whether a check has a type but says what it asks only in a sentence."""
    if "text" not in check or not check.keys().isdisjoint(OPERAND_KEYS):
        return False
    if kind in _COMPOUND or (kind in AS_WRITTEN and BY_TYPE[kind].operand in (None, *check)):
        return False
    # In {"type": "contains", "text": "LIMIT 1"} the text is what to look for.
    return not _TEXT_MATCH.fullmatch(kind) or bool(_DESCRIPTION.match(check["text"]))


def _by_type(stated: str, check: Fields, source: EvalFile) -> list[Fields]:
    kind, negations = _NEGATION.subn("", stated)
    kind = RENAMED.get(kind, kind)
    if kind in ALWAYS_MET:
        return []
    if kind in JUDGED and not negations:
        return _claim(check, source)
    if _only_describes(kind, check):
        return _claim(check | {"written_type": stated}, source)
    if negations:
        check["negate"] = not check.get("negate")
    if kind in AS_WRITTEN:
        return _as_written(kind, check)
    if kind == "regex" and not check.keys().isdisjoint({"must_match", "must_not_match"}):
        return _text_grader(check, source)
    if form := _TEXT_MATCH.fullmatch(kind):
        return _sharing_weight(_text_match(stated, form, check))
    if kind in _COMPOUND:
        return _COMPOUND[kind](check, source)
    raise NoEquivalent


def _by_key(check: Fields, source: EvalFile) -> list[Fields]:
    """Translate a check whose key is its type, as in {"contains": "x"}, or else a claim."""
    named = [key for key in check if _TEXT_MATCH.fullmatch(_NEGATION.sub("", key))]
    if "pattern" in check:
        return _by_type("regex", check, source)
    if len(named) != 1:
        if "value" in check and "text" not in check:
            raise DocumentError(NOT_A_CHECK)
        return _claim(check, source)
    value = check.pop(named[0])
    return _by_type(named[0], check | {"value": value}, source)


def are_named_claims(stated: Any) -> bool:
    """Whether an object is sentences by name, and not one check."""
    return (
        isinstance(stated, dict)
        and loose_values.keys(stated).isdisjoint(
            ("type", "kind", "name", *PROSE_KEYS, *OPERAND_KEYS)
        )
        and not any(
            _TEXT_MATCH.fullmatch(_NEGATION.sub("", key)) for key in loose_values.keys(stated)
        )
        and all(isinstance(claim, str) and " " in claim for claim in stated.values())
    )


def from_prefix(item: Any) -> Any:
    """Turn a string such as `response_contains:80` into a check. Leave any other item alone."""
    if not isinstance(item, str) or not (form := _PREFIXED.fullmatch(item.strip())):
        return item
    kind, spaced, value = form.groups()
    if (kind, value) == ("exit_status", "completed"):
        return {"type": "completed"}
    if kind == "activation_evidence_contains":
        return {"text": f"Reads {value}"} if "." in value else {"type": kind, "value": value}
    plain = _NEGATION.sub("", kind)
    known = _TEXT_MATCH.fullmatch(plain) or RENAMED.get(plain, plain) in (
        "file_exists",
        "tool_used",
    )
    # "contains: a summary" and "max_tokens: is set" are sentences, and "node:fs is used" too.
    if (spaced and not (known and "_" in plain)) or not (known or "_" in kind):
        return item
    if not known and " " in value and not _TEST_WORD.search(kind):
        return item
    if kind.startswith("file_") and _TEXT_MATCH.fullmatch(plain):
        path, _, value = value.partition(":")
        return {"type": kind, "path": path, "value": value} if value else item
    return {"type": kind, "value": value}


def translate(item: Any, source: EvalFile) -> list[Any]:
    """Translate one check. Raises NoEquivalent for a check that cannot be scored."""
    if isinstance(item, list):
        raise DocumentError(NOT_A_CHECK)
    if not isinstance(item, dict):
        if not (claim := loose_values.text(item, "assertions")).strip():
            raise DocumentError(EMPTY_CLAIM)
        return [claim]
    plain = item.get("type") in ("contains", "regex", "equals") and type(item.get("value")) is str
    if plain and len(item) == 2:
        return [item]
    check = _common(item)
    kind = loose_values.snake(loose_values.text(loose_values.take(check, "type", "kind"), "type"))
    found = _by_type(kind, check, source) if kind else _by_key(check, source)
    for part in found:
        if notes := {key: part.pop(key) for key in NOTE_KEYS if key in part}:
            part["metadata"] = notes
    return [part["text"] if part.keys() == {"text"} else part for part in found]
