"""Rewrites a skill's eval files as one native file, and verifies that the cases are the same."""

import difflib
import json
import posixpath
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

from skilleval_action.core import documents
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import FILE_NAME, Settings, SuiteSettings
from skilleval_action.core.text import count
from skilleval_action.core.tree import REGULAR, Tree, TreeEntry, parent
from skilleval_action.suites import (
    case_builder,
    discovery,
    eval_paths,
    fixtures,
    loader,
    loose_values,
    native_format,
    raw_cases,
)
from skilleval_action.suites.case_builder import RawCase
from skilleval_action.suites.eval_file import EvalFile, Reading
from skilleval_action.suites.formats import trigger_sets
from skilleval_action.suites.loose_values import Fields
from skilleval_action.suites.types import Suite

NO_EVALS = "{skill}: it has no evals to migrate."
BROKEN = "{place}: {message} Nothing was migrated: mend that first."
WOULD_DIFFER = "{skill}: {what} would not stay the same in the native format. Nothing was migrated."
NOT_SELECTED = f"{{path}} would not be read. Add it to suite.evals in {FILE_NAME} first."
HELD_OUT = "(The file also holds {cases}, not shown.)"

SHAREABLE = (
    *("preamble", "prompt_suffix", "inline_files", "no_tools", "denial_is_invalid", "timeout"),
    *("git", "stubs", "tool_stubs", "user", "needs", "judge_instructions"),
)
_HELD_ELSEWHERE = {"replaces", *trigger_sets.TOP_KEYS}
_PLACE = frozenset({"file", "line", "split_file"})


@dataclass(frozen=True)
class Migration:
    path: str
    text: str
    replaces: tuple[str, ...]
    diff: str
    """The change to the file, without holdout cases."""


class _Rewritten(Tree):
    def __init__(self, tree: Tree, path: str, text: str) -> None:
        self._tree, self._path, self._data = tree, path, text.encode()
        self.entries = {**tree.entries, path: TreeEntry(REGULAR, "")}

    def blob(self, path: str) -> bytes:
        return self._data if path == self._path else self._tree.blob(path)


def _moved(
    entries: Sequence[native_format.FileEntry], prompt: str, old: EvalFile, new: EvalFile
) -> list[Any]:
    """Name the same files from the new eval file, as briefly as keeps their workspace paths."""
    located = fixtures.locate(entries, prompt, old)
    by_source, in_full = [], []
    for entry, (landing, found) in zip(entries, located, strict=True):
        moved = entry.model_copy(update={"source": old.from_skill(found)} if found else {})
        by_source.append(moved)
        in_full.append(moved.model_copy(update={"path": landing}))
    chosen = by_source if fixtures.locate(by_source, prompt, new) == located else in_full
    written = [entry.model_dump(exclude_defaults=True) for entry in chosen]
    return [entry["source"] if entry.keys() == {"source"} else entry for entry in written]


def _check(check: Any, old: EvalFile, new: EvalFile) -> Any:
    if isinstance(check, dict) and case_builder.takes(check, "files"):
        files = _moved(case_builder.check_entries(check, old), check.get("command", ""), old, new)
        check = check | {"files": files}
    return documents.plain(check)


def _case(raw: RawCase, new: EvalFile, settings: SuiteSettings) -> Fields:
    old, case = raw.source, native_format.Case.model_validate(raw.fields)
    written: Fields = documents.plain(case.model_dump(exclude_defaults=True))
    written = {"id": int(raw.id) if _is_number(raw.id) else raw.id} | {
        key: value for key, value in written.items() if key != "id"
    }
    if raw.split:
        written["split"] = raw.split
    if case.files:
        prompt = "\n".join(case_builder.user_turns(case, settings.placeholders))
        written["files"] = _moved(case.files, prompt, old, new)
    if case.assertions:
        written["assertions"] = [_check(check, old, new) for check in case.assertions]
    for at, commit in enumerate(case.git.history if case.git else ()):
        written["git"]["history"][at]["files"] = _moved(commit.files, "", old, new)
    for stub in written.get("stubs", {}).values():
        if "source" in stub:
            stub["source"] = old.from_skill(old.find(stub["source"]) or "")
    if case.other_skills:
        folders = (old.find(name.removesuffix("SKILL.md")) or "" for name in case.other_skills)
        written["other_skills"] = [old.from_skill(folder) for folder in folders]
    for key, answers in raw.known_answers.items() if old.folder != new.folder else ():
        written[key] = [*written.get(key, ()), *answers]
    return written


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 16 and str(int(text)) == text


def _about(source: EvalFile) -> Fields:
    """Return what a file states besides its cases."""
    stated = source.data if isinstance(source.data, dict) else {}
    return {
        key: documents.plain(value)
        for key, value in stated.items()
        if loose_values.snake(key) not in source.case_keys | _HELD_ELSEWHERE
    }


def _document(
    found: raw_cases.RawCases, kept: list[RawCase], new: EvalFile, settings: SuiteSettings
) -> Fields:
    evals, queries = [], []
    for raw in kept:
        case = _case(raw, new, settings)
        if "should_trigger" in case and case.keys().isdisjoint(("assertions", "expected_output")):
            case.pop("eval_type", None)
            queries.append(case)
        else:
            evals.append(case)
    shared = {
        key: evals[0][key]
        for key in SHAREABLE
        if len(evals) > 1 and all(key in case and case[key] == evals[0][key] for case in evals)
    }
    sources = [source for source in found.sources if source.path in {d.source.path for d in kept}]
    names = sorted({name for source in sources for name in source.names} - new.reading.names)
    earlier = [
        name
        for s in found.sources
        if s.is_native
        for name in loose_values.listed(s.top.get("replaces"))
    ]
    questions = [source.top.get("benchmark_question") for source in sources]
    return {
        native_format.VERSION_KEY: native_format.VERSION,
        "skill_name": next(iter(names), None),
        "benchmark_question": next(filter(None, questions), None),
        "replaces": earlier + [new.from_skill(s.path) for s in sources if s.path != new.path],
        "defaults": shared,
        "evals": [{k: v for k, v in case.items() if k not in shared} for case in evals],
        "triggers": queries,
        "metadata": {new.from_skill(s.path): _about(s) for s in found.sources if _about(s)},
    }


def _as_text(document: Fields) -> str:
    stated = {key: value for key, value in document.items() if value or key == "evals"}
    return json.dumps(stated, indent=2, ensure_ascii=False) + "\n"


def _comparable(suite: Suite) -> dict[str, Any]:
    every = (*suite.cases, *suite.triggers, *suite.ground_truth_cases)
    found: dict[str, Any] = {
        case.id: (case.split, [value for key, value in case if key not in _PLACE]) for case in every
    }
    return found | {case.id: (case.split, case.reason) for case in suite.skipped}


def _prove(before: Suite, after: Suite, skill: str) -> None:
    old, new = _comparable(before), _comparable(after)
    for case in (*old, *new):
        if old.get(case) != new.get(case):
            what = raw_cases.label(case, (old.get(case) or new[case])[0])
            raise InputError(WOULD_DIFFER.format(skill=skill, what=what))


def _diff(tree: Tree, path: str, document: Fields) -> str:
    lists = {key: document[key] for key in ("evals", "triggers")}
    shown = {key: [c for c in lists[key] if c.get("split") != "holdout"] for key in lists}
    hidden = sum(len(lists[key]) - len(shown[key]) for key in lists)
    before = tree.file(path).text if path in tree.entries and not hidden else ""
    about = {key: value for key, value in document.items() if key != "metadata" or not hidden}
    after = _as_text(about | shown)
    lines = difflib.unified_diff(
        before.splitlines(), after.splitlines(), f"a/{path}", f"b/{path}", lineterm=""
    )
    note = [HELD_OUT.format(cases=count(hidden, "holdout case"))] if hidden else []
    return "\n".join([*lines, *note])


def _may_split_others(path: str, own: Set[str], reading: Reading) -> bool:
    """Whether a file may hold out cases of other suites than the one made of the files `own`."""
    if posixpath.basename(path) not in eval_paths.SPLIT_FILES:
        return False
    others = (file for file in reading.tree.under(parent(path)) if file not in own)
    return any(eval_paths.may_hold_cases(file, reading.names) for file in others)


def plan(tree: Tree, skill: str, eval_files: Sequence[str], settings: Settings) -> Migration | None:
    """Plan a migration, or None for a native suite. Raises InputError rather than lose data."""
    stated = settings.for_skill(skill).suite
    everything = SuiteSettings(placeholders=stated.placeholders)
    found = raw_cases.read(loader.start(tree, skill, eval_files), eval_files)
    before = loader.build(found, everything)
    for problem in before.errors:
        place = problem.file + (f":{problem.line}" if problem.line else "")
        raise InputError(BROKEN.format(place=place, message=problem.message))
    files = {case.file for case in before.counted} | {case.file for case in before.triggers}
    kept = [raw for raw in found.cases if raw.source.path in files]
    if not kept:
        raise InputError(NO_EVALS.format(skill=skill))
    path = posixpath.normpath(f"{skill}/{native_format.PATH}")
    if all(raw.source.is_native and raw.source.path == path for raw in kept):
        return None
    new = EvalFile(found.reading, path, {})
    document = _document(found, kept, new, everything)
    # Left in use, these would bring their cases in a second time.
    with_own = {raw.source.path for raw in found.cases}
    only_copies = sorted(found.with_cases - with_own - found.reading.used - {path})
    document["replaces"] += map(new.from_skill, only_copies)
    rewritten, now = _Rewritten(tree, path, _as_text(document)), sorted({*eval_files, path})
    if stated.evals and not any(path in discovery.named_by(rewritten, p) for p in stated.evals):
        raise InputError(NOT_SELECTED.format(path=path))
    after = loader.build(raw_cases.read(loader.start(rewritten, skill, now), now), everything)
    _prove(before, after, skill)
    # Such as task files and prompt files, whose text is now in the suite.
    unread = before.files - after.files
    absorbed = sorted(f for f in unread if not _may_split_others(f, before.files, found.reading))
    if absorbed:
        document["replaces"] += [new.from_skill(file) for file in absorbed]
    replaces = (*sorted(files - {path}), *only_copies, *absorbed)
    return Migration(path, _as_text(document), replaces, _diff(tree, path, document))
