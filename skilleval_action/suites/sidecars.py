"""Files beside a suite that add to its cases, so that the suite itself need not be edited."""

from collections import defaultdict
from typing import Any

from skilleval_action.suites import native, values
from skilleval_action.suites.documents import Fault
from skilleval_action.suites.model import Split

VERSION = 1
TOO_NEW = "it was written by a later release of skilleval. Upgrade to read it."
IN_TWO_SPLITS = "a case is listed in two splits"
NO_SPLITS = 'it must list case ids under "train" and "test".'


def _versioned(data: Any) -> values.Fields:
    found = values.fields(data, "the file")
    if values.number(found.get("version", VERSION), "version") > VERSION:
        raise Fault(TOO_NEW)
    return found


def splits(data: Any) -> dict[str, Split]:
    """split.json: each case's split, by id."""
    stated = _versioned(data)
    if stated.keys().isdisjoint(native.SPLIT_NAMES):
        raise Fault(NO_SPLITS)
    found: dict[str, Split] = {}
    for name, split in native.SPLIT_NAMES.items():
        for case in values.texts(stated.get(name), name):
            if found.setdefault(case.strip(), split) != split:
                raise Fault(IN_TWO_SPLITS, quote=case)
    return found


def known_answers(data: Any) -> dict[tuple[str, str], list[str]]:
    """known-answers.json: answers, by case id and the key that they add to."""
    found = defaultdict(list)
    for stated in values.listed(_versioned(data).get("answers")):
        entry = values.fields(stated, "answers")
        key = "good_answers" if values.flag(entry.get("good"), "good") else "bad_answers"
        found[values.text(entry.get("case"), "case"), key].append(
            values.text(entry.get("answer"), "answer")
        )
    return found
