"""Files beside a suite that add to its cases, so that the suite itself need not be edited."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.suites import loose_values, native_format
from skilleval_action.suites.types import Split

VERSION = 1
TOO_NEW = "it was written by a later release of skilleval. Upgrade to read it."
IN_TWO_SPLITS = "a case is listed in two splits"
NO_SPLITS = 'it must list case ids under "train" and "test".'

_ABOUT_THE_SPLIT = re.compile("note|comment|strat|tag|ratio|seed|group|source|method", re.I)
_HOLDS_THE_LISTS = ("splits", "split", "assignments", "cases")
_LIST_ENDING = re.compile(r"(?:_(?:ids?|cases?|evals?|set|split))+$")


def _versioned(data: Any) -> loose_values.Fields:
    found = loose_values.fields(data, "the file")
    if loose_values.number(found.get("version", VERSION), "version") > VERSION:
        raise DocumentError(TOO_NEW)
    return found


def splits(data: Any) -> dict[str, Split]:
    """Read split.json: each case's split, by id."""
    if (found := _splits(data)) is None:
        raise DocumentError(NO_SPLITS)
    return found


def splits_if_any(data: Any) -> dict[str, Split]:
    """Read a file that may be another tool's split.json, or may be about something else."""
    return (_splits(data) if isinstance(data, dict) else None) or {}


def _splits(data: Any) -> dict[str, Split] | None:
    stated = _versioned(data)
    for key in _HOLDS_THE_LISTS:
        stated |= loose_values.fields(stated[key], key) if isinstance(stated.get(key), dict) else {}
    named = {key: split for key in stated if (split := _named_split(key))}
    if not named:
        return _split_of_each(data) or None
    found: dict[str, Split] = {}
    for key, split in named.items():
        for item in loose_values.listed(stated[key]):
            if found.setdefault(case := loose_values.identifier(item, key), split) != split:
                raise DocumentError(IN_TWO_SPLITS, quote=case)
    return dict(_under_other_keys(stated, found)) | found


def _named_split(name: Any) -> Split | None:
    """Read a split's name, such as `train`, `held_out` or `test_ids`."""
    plain = _LIST_ENDING.sub("", loose_values.snake(str(name)))
    return native_format.SPLIT_NAMES.get(native_format.split_name(plain))


def _split_of_each(data: dict[Any, Any]) -> dict[str, Split]:
    """Read a split that is written as `{"case-1": "train", "case-2": "test"}`."""
    by_id = next((data[key] for key in _HOLDS_THE_LISTS if isinstance(data.get(key), dict)), data)
    return {str(case): split for case, name in by_id.items() if (split := _named_split(name))}


def _under_other_keys(
    stated: loose_values.Fields, placed: Mapping[str, Split]
) -> Iterator[tuple[str, Split]]:
    """Give the cases under a misspelt key the nearest split, and holdout if none is near.

    A list that repeats `placed` cases, such as one of all ids, describes them and is no split.
    """
    names = native_format.SPLIT_NAMES
    for key, items in stated.items():
        if isinstance(items, list) and not _ABOUT_THE_SPLIT.search(key):
            ids = [loose_values.identifier(i, key) for i in items if type(i) in (int, str)]
            near = difflib.get_close_matches(native_format.split_name(key), names, 1, cutoff=0.7)
            if near or placed.keys().isdisjoint(ids):
                yield from ((case, names[near[0]] if near else "holdout") for case in ids)


def bare_ids(data: Any) -> list[str]:
    """Read a file that only lists case ids, by themselves or under a key."""
    lists = data.values() if isinstance(data, dict) else [data]
    items = (item for value in lists if isinstance(value, list) for item in value)
    return [loose_values.identifier(item, "id") for item in items if type(item) in (int, str)]


def misspelt(unused: Iterable[str], ids: Iterable[str]) -> dict[str, str]:
    """Map each unused id that is nearly one of `ids` to that one."""
    # Ids with other numbers in them are other cases, however alike they look.
    by_digits = defaultdict(list)
    for case in ids:
        by_digits[re.sub(r"\D", "", case).lstrip("0")].append(case)
    found = {}
    for name in unused:
        same_digits = by_digits[re.sub(r"\D", "", name).lstrip("0")]
        if close := difflib.get_close_matches(name, same_digits, n=1, cutoff=0.85):
            found[name] = close[0]
    return found


def known_answers(data: Any) -> dict[str, dict[str, list[str]]]:
    """Read known-answers.json: by case id, what to add to `good_answers` and `bad_answers`."""
    found: dict[str, dict[str, list[str]]] = {}
    for stated in loose_values.listed(_versioned(data).get("answers")):
        entry = loose_values.fields(stated, "answers")
        key = "good_answers" if loose_values.flag(entry.get("good"), "good") else "bad_answers"
        answers = found.setdefault(loose_values.identifier(entry.get("case"), "case"), {})
        answers.setdefault(key, []).append(loose_values.text(entry.get("answer"), "answer"))
    return found
