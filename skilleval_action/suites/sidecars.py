"""Files beside a suite that add to its cases, so that the suite itself need not be edited."""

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
        for listed in values.listed(stated.get(name)):
            if found.setdefault(case := values.identifier(listed, name), split) != split:
                raise Fault(IN_TWO_SPLITS, quote=case)
    return found


def known_answers(data: Any) -> dict[str, dict[str, list[str]]]:
    """known-answers.json: by case id, the answers to add to `good_answers` and `bad_answers`."""
    found: dict[str, dict[str, list[str]]] = {}
    for stated in values.listed(_versioned(data).get("answers")):
        entry = values.fields(stated, "answers")
        key = "good_answers" if values.flag(entry.get("good"), "good") else "bad_answers"
        answers = found.setdefault(values.identifier(entry.get("case"), "case"), {})
        answers.setdefault(key, []).append(values.text(entry.get("answer"), "answer"))
    return found
