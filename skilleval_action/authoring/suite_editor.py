"""Adds cases and trigger queries to a suite. Every edit is read back before it is written."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from skilleval_action.authoring import json_append, secret_detection
from skilleval_action.authoring.new_cases import Entry, NewCase, NewTrigger
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.core import documents
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.suites import eval_paths, formats, native_format, sidecar_files
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.types import Case, Suite

BESIDE_ANOTHER_FORMAT = "evals/added.json"
STARTER = (
    json.dumps({native_format.VERSION_KEY: native_format.VERSION, "evals": []}, indent=2) + "\n"
)

NOT_READ = (
    "{file} is not among the skill's eval files, so nothing was written. Add it to `evals` under "
    "[suite] in skilleval.toml."
)
NO_ROOM = "{file}: cannot add to it: {cause}. `skilleval migrate {path}` rewrites a suite as JSON."
NOT_TEXT = "Nothing was added: some of it is not UTF-8 text."
CANNOT_RUN = "Nothing was added, since the suite could not run it: {cause}"
DISTURBS = "Adding to {file} would change how its other cases are read, so nothing was written."
REPEATED = "Nothing was added: the suite has this {what} already."
ALREADY_THERE = "already in the suite"
UNRUNNABLE = "that could not be run"


class Repeated(InputError):
    """The suite has that input already."""


def target(working: WorkingCopy) -> str:
    """Choose the file to add to: the suite's own if it takes native cases, else one beside it."""
    usual = working.in_skill(native_format.PATH)
    mains = [
        path for path in working.eval_files if eval_paths.is_main(path, frozenset({working.name}))
    ]
    for path in sorted(mains, key=lambda path: path != usual):
        if path.endswith(".json") and _takes_native_cases(working.tree.file(path).text):
            return path
    return working.in_skill(BESIDE_ANOTHER_FORMAT) if mains else usual


def _takes_native_cases(text: str) -> bool:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return False
    if not isinstance(document, dict) or "evals" not in document:
        return False
    return native_format.VERSION_KEY in document or formats.detect(document) is evals_json


def plan_edit(working: WorkingCopy, entries: Sequence[Entry]) -> tuple[str, str]:
    """Return the file to write and its new text, or raise an InputError that says why not."""
    working.require_readable()
    for entry in entries:
        for where, text in entry.texts():
            secret_detection.refuse(text, where, working.environ)
    file = target(working)
    working.require_not_ignored(file)
    if file not in working.eval_files and working.read(file) is not None:
        raise InputError(NOT_READ.format(file=file))
    cases = [entry for entry in entries if isinstance(entry, NewCase)]
    numbered = [case.written(n) for n, case in enumerate(cases, _next_number(working, file))]
    triggers = [entry.written() for entry in entries if isinstance(entry, NewTrigger)]
    try:
        text = json_append.append(working.read(file) or STARTER, "evals", numbered)
        text = json_append.append(text, "triggers", triggers)
        edited = working.edited({file: text})
    except UnicodeError:
        raise InputError(NOT_TEXT) from None
    except ValueError as error:
        raise InputError(NO_ROOM.format(file=file, cause=error, path=working.path)) from None
    if file not in edited.eval_files:
        raise InputError(NOT_READ.format(file=file))
    _compare(working.suite, edited.suite, file, len(cases), len(triggers))
    return file, text


def acceptable(
    working: WorkingCopy, earlier: Sequence[Entry], entries: Sequence[Entry], left_out: Counter[str]
) -> list[Entry]:
    """Return the entries that the suite would accept after the `earlier`, and count the others."""
    try:
        plan_edit(working, [*earlier, *entries])  # all at once first: each try reloads the suite
    except InputError as error:
        if len(entries) == 1:
            left_out[ALREADY_THERE if isinstance(error, Repeated) else UNRUNNABLE] += 1
            return []
        accepted: list[Entry] = []
        for entry in entries:
            accepted += acceptable(working, [*earlier, *accepted], [entry], left_out)
        return accepted
    return list(entries)


def _next_number(working: WorkingCopy, file: str) -> int:
    """Return an id above all others, removed cases' too, whose records a case would inherit."""
    suite = working.suite
    ids = [case.id for case in (*suite.cases, *suite.triggers, *suite.ground_truth_cases)]
    ids += [skipped.id for skipped in suite.skipped]
    beside = posixpath.dirname(file)
    if splits := _sidecar(working, posixpath.join(beside, eval_paths.SPLIT_FILE)):
        ids += sidecar_files.splits(splits)
    if answers := _sidecar(working, posixpath.join(beside, eval_paths.KNOWN_ANSWERS_FILE)):
        ids += sidecar_files.known_answers(answers)
    numbers = (re.fullmatch(r"(?:added/)?(\d{1,7})", case_id) for case_id in ids)
    return 1 + max((int(number[1]) for number in numbers if number), default=0)


def _sidecar(working: WorkingCopy, path: str) -> object:
    return working.tree.is_file(path) and documents.parse(path, working.tree.file(path).data)


def _compare(before: Suite, after: Suite, file: str, cases: int, triggers: int) -> None:
    causes = [problem.message for problem in after.errors]
    causes[:0] = [case.reason for case in after.skipped if case not in before.skipped]
    if causes:
        raise InputError(CANNOT_RUN.format(cause=causes[0]))
    for what, old, new, added in (
        ("case", before.cases, after.cases, cases),
        ("trigger query", before.triggers, after.triggers, triggers),
    ):
        if _duplicates(new) > _duplicates(old):
            raise Repeated(REPEATED.format(what=what))
        if len(new) != len(old) + added or not {*map(_meaning, old)} <= {*map(_meaning, new)}:
            raise InputError(DISTURBS.format(file=file))


def _duplicates(cases: Sequence[Case]) -> int:
    return len(cases) - len({*map(_input, cases)})


def _input(case: Case) -> str:
    task = case.task
    return digest(task.prompt.casefold().split(), task.prior_turns, task.fixtures)


def _meaning(case: Case) -> tuple[str, ...]:
    return case.id, case.split, case.task.key, case.rubric.key
