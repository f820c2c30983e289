"""JSON Schema checks that fetch nothing and cannot hang."""

import functools
import re
import time
from collections.abc import Iterator
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
from pydantic import JsonValue

from skilleval_action.checks import safe_regex
from skilleval_action.checks.base import CheckVerdict
from skilleval_action.core import excerpts
from skilleval_action.core.work import CannotGrade

INVALID = "The JSON Schema is not valid: {cause}."
UNRESOLVED = "The JSON Schema refers to {ref!r}, which is not fetched. Put it under $defs."
TOO_SLOW = f"The JSON Schema took over {safe_regex.SECONDS} s, or refers to itself without end."


def _dialect(schema: Any) -> Any:
    named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    latest = jsonschema.Draft202012Validator
    return jsonschema.validators.validator_for(schema, default=latest) if named else latest


def problem(schema: JsonValue) -> str | None:
    try:
        _dialect(schema).check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        return INVALID.format(cause=excerpts.clip(error.message))
    return None


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _keys(item)


def _without_patterns(schema: Any, keys: set[str]) -> Any:
    """Turn each of `patternProperties`, which the library runs with no time-out, into names."""
    if isinstance(schema, list):
        return [_without_patterns(item, keys) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: _without_patterns(value, keys) for key, value in schema.items()}
    if isinstance(copy.get("$schema"), str):
        del copy["$schema"]  # It would switch back to the library's own validator.
    if isinstance(by_pattern := copy.get("patternProperties"), dict):
        copy["patternProperties"] = {}
        for number, (pattern, rule) in enumerate(by_pattern.items()):
            names = [re.escape(key) for key in keys if safe_regex.search(pattern, key)]
            copy["patternProperties"][rf"(?#{number})^(?:{'|'.join(names) or '(?!)'})\Z"] = rule
    return copy


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[Exception]:
    if isinstance(value, str) and not safe_regex.search(pattern, value):
        yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")


def _before(deadline: float, keyword: Any, *arguments: Any) -> Any:
    if time.thread_time() > deadline:
        raise CannotGrade(TOO_SLOW)
    return keyword(*arguments)


def conforms(schema: JsonValue, value: Any) -> CheckVerdict:
    if cause := problem(schema):
        raise CannotGrade(cause)
    dialect, deadline = _dialect(schema), time.thread_time() + safe_regex.SECONDS
    keywords = {
        name: functools.partial(_before, deadline, keyword)
        for name, keyword in {**dialect.VALIDATORS, "pattern": _pattern}.items()
    }
    timed = jsonschema.validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    try:
        validator = timed(
            _without_patterns(schema, set(_keys(value))), registry=referencing.Registry()
        )
        error = next(validator.iter_errors(value), None)
    except referencing.exceptions.Unresolvable as unresolved:
        raise CannotGrade(UNRESOLVED.format(ref=unresolved.ref)) from None
    except RecursionError:
        raise CannotGrade(TOO_SLOW) from None
    if error is None:
        return CheckVerdict(met=True, evidence="Fits the schema")
    return CheckVerdict(met=False, evidence=excerpts.clip(f"{error.json_path}: {error.message}"))
