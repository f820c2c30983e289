"""Rewrites other tools' check types as types that `check_translation` reads."""

import ast
import re
from collections.abc import Callable
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.loose_values import Fields

NO_OPERAND = "a `{type}` check needs `{key}`."

_REGEX_SYNTAX = re.compile(r"[^\s|]\|[^\s|]|\\[sSdDwWb.(\[]|\.[*+]|\(\?")
_LONGEST_EXPRESSION = 2000
_NEGATED = {"dir_not_exists", "directory_not_exists"}


def _needed(check: Fields, *keys: str) -> str:
    if (stated := loose_values.take(check, *keys)) is None:
        raise DocumentError(NO_OPERAND.format(type=check["type"], key=keys[0]))
    return loose_values.text(stated, keys[0])


def _shell_commands(check: Fields, source: EvalFile) -> list[Fields]:
    """Expand the lists of commands that must, and must not, be run."""
    found = []
    for key, negate in (("required", False), ("disallowed", True)):
        for item in loose_values.listed(check.pop(key, None)):
            call = loose_values.fields(item, key) if isinstance(item, dict) else {"command": item}
            found.append({"type": "command_used", "negate": negate} | call)
    return found


def _tool_calls(check: Fields, source: EvalFile) -> list[Fields]:
    """Use each call's one pattern under `args` as the pattern for its input."""

    def flat(call: Any) -> Any:
        args = call.get("args") if isinstance(call, dict) else None
        if not isinstance(args, dict) or len(args) != 1:
            return call
        return {key: call[key] for key in call if key != "args"} | {"path": args[min(args)]}

    lists = check.keys() & {"required", "disallowed"}
    return [{key: [flat(call) for call in loose_values.listed(check[key])] for key in lists}]


def _glob(check: Fields, source: EvalFile) -> list[Fields]:
    path = _needed(check, "glob", "path", "pattern")
    if (pattern := check.pop("content_pattern", None)) is None:
        return [{"type": "file_exists", "path": path}]
    return [{"type": "regex", "path": path, "value": pattern}]


def _folder(check: Fields, source: EvalFile) -> list[Fields]:
    negate = check["type"] in _NEGATED
    return [{"type": "file_exists", "path": _needed(check, "path"), "negate": negate}]


def _command(check: Fields, source: EvalFile) -> list[Fields]:
    return [{"type": "command", "command": _needed(check, "command")}]


def _regex_with_target(check: Fields, source: EvalFile) -> list[Fields]:
    target = check.pop("target", "assistant-text")
    if isinstance(target, dict) and "file" in target:
        return [{"type": "regex", "path": target["file"]}]
    return [{"type": "regex"}] if target == "assistant-text" else []


def _contains_pattern(check: Fields, source: EvalFile) -> list[Fields]:
    """Treat a `pattern` with regex syntax as a regex, whatever the type is called."""
    if not isinstance(pattern := check.get("pattern"), str) or not _REGEX_SYNTAX.search(pattern):
        return []
    return [{"type": "not_regex" if "not_" in check["type"] else "regex", "flags": "m"}]


def _expected_files(check: Fields, source: EvalFile) -> list[Fields]:
    """Require each file to equal its snapshot, hold the `+` fragments and lack the `-` ones."""
    found: list[Fields] = []
    for item in loose_values.listed(check.pop("expected_files", None)):
        file = loose_values.fields(item, "expected_files") | {"type": "diff"}
        path = _needed(file, "path")
        if name := loose_values.text(file.get("snapshot"), "snapshot"):
            text = f"`{path}` is the same as {name}"
            snapshot = source.text(source.require(name))
            found.append({"type": "equals", "path": path, "value": snapshot, "text": text})
        for line in loose_values.texts(file.get("contains"), "contains"):
            if fragment := re.sub("^[+-]", "", line).strip():
                part = {"type": "contains", "path": path, "value": fragment}
                found.append(part | {"negate": line.startswith("-")})
    return found


def _looks_for(test: ast.expr) -> tuple[str, bool] | None:
    """Turn `'x' in output` into a regex, and say whether it is `not in`."""
    match test:
        case ast.Compare(ast.Constant(str(word)), [ast.In() | ast.NotIn() as op], [place]):
            forms = {"output": "{}", "output.lower()": "(?i:{})"}
            if form := forms.get(ast.unparse(place)):
                return form.format(re.escape(word)), isinstance(op, ast.NotIn)
    return None


def _as_regexes(test: ast.expr) -> list[Fields]:
    """Turn a Python expression into equivalent regex checks, or none if that is impossible."""
    match test:
        case ast.BoolOp(ast.And(), tests):
            parts = [_as_regexes(part) for part in tests]
            return [check for part in parts for check in part] if all(parts) else []
        case ast.BoolOp(ast.Or(), tests):
            words = [found[0] for found in map(_looks_for, tests) if found and not found[1]]
            return [{"type": "regex", "value": "|".join(words)}] if len(words) == len(tests) else []
        case ast.Compare(left, [op], [ast.Constant(int(size))]):
            least = size + isinstance(op, ast.Gt | ast.LtE)
            short = isinstance(op, ast.Lt | ast.LtE)
            if ast.unparse(left) == "len(output)" and (short or isinstance(op, ast.Gt | ast.GtE)):
                return [{"type": "regex", "value": rf"(?s)\A.{{{least}}}", "negate": short}]
    found = _looks_for(test)
    return [{"type": "regex", "value": found[0], "negate": found[1]}] if found else []


def _python(check: Fields, source: EvalFile) -> list[Fields]:
    """Translate Python expressions about `output`. They are parsed and never run."""
    found: list[Fields] = []
    for expression in loose_values.listed(check.pop("assertions", None)):
        parts = []
        if isinstance(expression, str) and len(expression) <= _LONGEST_EXPRESSION:
            try:
                parts = _as_regexes(ast.parse(expression.strip(), mode="eval").body)
            except (SyntaxError, ValueError, RecursionError):
                parts = []
        if len(parts) == 1:
            parts[0]["text"] = expression
        found += parts or [{"type": "code", "assertions": [expression]}]
    return found


_TYPES: dict[str, Callable[[Fields, EvalFile], list[Fields]]] = {
    "shell_command_invoked": _shell_commands,
    "tool_calls": _tool_calls,
    "file_matches_glob": _glob,
    "command_succeeds": _command,
    "regex_match": _regex_with_target,
    "diff": _expected_files,
    "code": _python,
    **dict.fromkeys(("dir_exists", "directory_exists", *_NEGATED), _folder),
    **{
        f"{place}_{verb}": _contains_pattern
        for place in ("file", "output")
        for verb in ("contains", "not_contains")
    },
}


def respell(item: Any, source: EvalFile) -> list[Any]:
    """List the checks that `item` stands for: itself, unless its type is in `_TYPES`."""
    stated = item.get("type") if isinstance(item, dict) and not source.is_native else None
    if not isinstance(stated, str) or (kind := loose_values.snake(stated)) not in _TYPES:
        return [item]
    check = loose_values.fields(item, "assertions")
    check = loose_values.fields(check.pop("config", None), "config") | check | {"type": kind}
    if check.keys() <= {"type", "id", "name", "text", "description", "weight"}:
        return [item]
    parts = _TYPES[kind](check, source)
    if len(parts) > 1:
        check.pop("description", None)
        if isinstance(weight := check.get("weight"), int | float):
            check["weight"] = weight / len(parts)
    return [check | part for part in parts] or [item]


def keyword(kind: str, stated: Any) -> Fields:
    """Make the check for an item of a keyword list, which is a word or {"regex": ...}."""
    if isinstance(stated, dict) and "regex" in stated:
        return {"type": kind.replace("contains", "regex"), "value": stated["regex"]}
    return {"type": kind, "value": stated}
