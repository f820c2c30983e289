"""Files beside a suite that add to its cases, so that the suite itself need not be edited."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.suites import loose_values, native_format
from skilleval_action.suites.types import Split

VERSION = 1
TOO_NEW = "it was written by a later release of skilleval. Upgrade to read it."
IN_TWO_SPLITS = "a case is listed in two splits"
NO_SPLITS = 'it must list case ids under "train" and "test".'

_ABOUT_THE_SPLIT = re.compile("note|comment|strat|tag|ratio|seed|group|source|method", re.I)


def _versioned(data: Any) -> loose_values.Fields:
    found = loose_values.fields(data, "the file")
    if loose_values.number(found.get("version", VERSION), "version") > VERSION:
        raise DocumentError(TOO_NEW)
    return found


def splits(data: Any) -> dict[str, Split]:
    """Read split.json: each case's split, by id."""
    stated = _versioned(data)
    if stated.keys().isdisjoint(native_format.SPLIT_NAMES):
        raise DocumentError(NO_SPLITS)
    found: dict[str, Split] = {}
    for name, split in native_format.SPLIT_NAMES.items():
        for item in loose_values.listed(stated.get(name)):
            if found.setdefault(case := loose_values.identifier(item, name), split) != split:
                raise DocumentError(IN_TWO_SPLITS, quote=case)
    return dict(_under_other_keys(stated)) | found


def _under_other_keys(stated: loose_values.Fields) -> Iterator[tuple[str, Split]]:
    """Give the cases under a misspelt key the nearest split, and holdout if none is near."""
    names = native_format.SPLIT_NAMES
    for key, items in stated.items():
        if key not in names and isinstance(items, list) and not _ABOUT_THE_SPLIT.search(key):
            near = difflib.get_close_matches(native_format.split_name(key), names, 1, cutoff=0.7)
            ids = (loose_values.identifier(i, key) for i in items if type(i) in (int, str))
            yield from ((case, names[near[0]] if near else "holdout") for case in ids)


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
