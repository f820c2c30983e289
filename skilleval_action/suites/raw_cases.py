"""Reads a skill's eval files into cases in the native format, and collects their problems."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from skilleval_action.core import documents
from skilleval_action.core.documents import CannotRun, DocumentError
from skilleval_action.core.errors import InputError
from skilleval_action.core.problem import Problem
from skilleval_action.core.text import count
from skilleval_action.core.tree import join, parent
from skilleval_action.skills import catalog
from skilleval_action.suites import (
    copies,
    eval_owners,
    eval_paths,
    file_contents,
    formats,
    ids_and_splits,
    loose_values,
    native_format,
    sidecar_files,
)
from skilleval_action.suites.case_builder import RawCase
from skilleval_action.suites.eval_file import EvalFile, Reading, Unreadable
from skilleval_action.suites.formats import (
    case_folders,
    claude_plugin_eval,
    evals_json,
    implied_setup,
    skill_read_checks,
    trigger_sets,
)
from skilleval_action.suites.loose_values import listed, texts
from skilleval_action.suites.types import Skipped, Split

MAX_CASES = 10_000
TOO_MANY = f"more than the limit of {MAX_CASES:,} cases in one file."
TOO_MUCH_SHARED = (
    f"its defaults, counted once for each case, pass the limit of {documents.MAX_BYTES:,} bytes."
)
UNKNOWN_FORMAT = (
    'no cases were found in it. A suite is {"evals": [{"prompt": "...", "assertions": ["..."]}]}.'
)
DANGLING = "it is a symbolic link to a file that is not in the repository."
NO_CASES_YET = "it has no cases yet."
REPEATED_ID = "its id is also that of an earlier case. Give each case its own."
MAY_BE_REWORDED = (
    "a holdout case that it lists is gone, and may have been reworded. So what has no `id` "
    "and no split counts as holdout ({cases}). State the `split` of each, or run `skilleval split`."
)
NO_SUCH_HOLDOUT = (
    "{where} lists {ids}, which no case has as its id. Correct or remove it. Until then, each "
    "case that it may mean counts as holdout."
)

ABOUT_THE_FILE = frozenset(
    {native_format.VERSION_KEY, "$schema", "skill_name", "skill", "skills", "name", "description"}
    | {"version", "note", "notes", "methodology", "topics", "metadata", "tags", "holdout_evals"}
)
_FOR_EVERY_CASE = ("defaults", "default_test", "graders", "environment", "config")
_PROMPT_KEY = re.compile(
    rb"(?:prompt|quer|question|task|input|instruction|message)\w{0,30}[\"']?\s*:", re.I
)
_CHECKS_KEY = re.compile(
    rb"(?:assert|expect|criteri|rubric|claim|grader|check|trigger)\w{0,30}[\"']?\s*:", re.I
)
T = TypeVar("T")


@dataclass
class RawCases:
    reading: Reading
    cases: list[RawCase] = field(default_factory=list)
    sources: list[EvalFile] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    unknown_keys: dict[str, list[str]] = field(default_factory=dict)
    """Top-level keys that were not understood, by file."""
    with_cases: set[str] = field(default_factory=set)
    """The files that hold cases, even if all are copies of another file's."""
    held_out: dict[str, set[str]] = field(default_factory=dict)
    """The ids in each file such as holdout.json that has no cases itself."""
    _sidecars: dict[str, Any] = field(default_factory=dict)

    def warn(self, path: str, message: str, line: int | None = None) -> None:
        self.problems.append(Problem(level="warning", file=path, message=message, line=line))

    def refuse(self, path: str, error: InputError) -> None:
        message, line = _describe(error, holdout=False), documents.line_of(error)
        self.problems.append(Problem(level="error", file=path, message=message, line=line))

    def leave_out(self, faulty: list[tuple[RawCase, InputError]]) -> None:
        """Give each faulty case an error, and the cases that only cannot run a shared warning."""
        not_run: dict[tuple[str, str], list[tuple[RawCase, str]]] = defaultdict(list)
        for raw, error in faulty:
            reason, file = _describe(error, holdout=raw.split == "holdout"), raw.source.path
            split = raw.split or "dev"
            self.skipped.append(Skipped(id=raw.id, file=file, split=split, reason=reason))
            if isinstance(error, CannotRun):
                not_run[file, str(error)].append((raw, "" if split == "holdout" else error.quote))
                continue
            message = f"{label(raw.id, split)}: {reason}"
            self.problems.append(
                Problem(level="error", file=file, message=message, line=raw.line, case=raw.id)
            )
        for (file, cause), cases in not_run.items():
            quotes = dict.fromkeys(part for _, quote in cases for part in quote.split(", ") if part)
            reason = _describe(DocumentError(cause, quote=", ".join(quotes)), holdout=False)
            first = cases[0][0]
            others = f" and {count(len(cases) - 1, 'other')} are" if len(cases) > 1 else " is"
            self.warn(file, f"{label(first.id, first.split)}{others} not run: {reason}", first.line)

    def sidecar(self, path: str, read: Callable[[Any], T]) -> T | None:
        """Read a sidecar file once. Return {} if it is absent, and None if it is broken."""
        if path not in self._sidecars and path in self.reading.tree.entries:
            self.reading.used.add(path)
            try:
                data = self.reading.tree.file(path).data
                self._sidecars[path] = read(documents.parse(path, data))
            except InputError as error:
                self._sidecars[path] = None
                self.refuse(path, error)
        found: T | None = self._sidecars.get(path, {})
        return found


def label(case_id: str, split: Split | None) -> str:
    """Name a case in a message. A holdout case's id is hidden: it may give its prompt away."""
    return "a holdout case" if split == "holdout" else f"case {case_id}"


def _describe(error: InputError, *, holdout: bool) -> str:
    if not isinstance(error, DocumentError):
        return "a file that it names cannot be read." if holdout else str(error)
    cause = str(error).removesuffix(".")
    return f"{cause}." if holdout or not error.quote else f"{cause}: {error.quote[:200]}"


def _unknown_keys(source: EvalFile, known: frozenset[str]) -> list[str]:
    known = known.union(ids_and_splits.holdout_lists(source))
    config = loose_values.fields(source.top.get("benchmark_config"), "benchmark_config")
    return [
        *(key for key, value in source.top.items() if key not in known and value not in ([], {})),
        *(f"benchmark_config.{key}" for key in config if key not in known),
        *evals_json.unknown_groups(source),
    ]


def _no_such_holdout(where: str, ids: set[str]) -> DocumentError:
    return DocumentError(NO_SUCH_HOLDOUT.format(where=where, ids=", ".join(sorted(ids))[:200]))


def _check_split_files(found: RawCases) -> None:
    """Keep out of dev the unlisted cases that an unused holdout id may stand for."""
    by_file = defaultdict(list)
    for raw in found.cases:
        by_file[raw.split_file].append(raw)
    for path, raws in by_file.items():
        splits = found.sidecar(path, sidecar_files.splits) or {}
        unassigned = {raw.id: raw for raw in raws if raw.split is None}
        unused = {name for name in splits if splits[name] == "holdout"} - {r.id for r in raws}
        if meant := sidecar_files.misspelt(unused, unassigned):
            found.refuse(path, _no_such_holdout("its holdout split", set(meant)))
            for case_id in meant.values():
                unassigned[case_id].split = "holdout"
        nameless = [
            r
            for r in unassigned.values()
            if r.split is None and r.fields.keys().isdisjoint(("id", "should_trigger"))
            if r.source.data and "prompt" not in r.source.top
        ]
        if unused and nameless:
            found.warn(path, MAY_BE_REWORDED.format(cases=count(len(nameless), "case")))
            for raw in nameless:
                raw.split, raw.presumed_holdout = "holdout", True


def _hold_out_listed(found: RawCases) -> None:
    for path, ids in found.held_out.items():
        for raw in found.cases:
            own = ids_and_splits.own_id(None, raw.fields)
            if not ids.isdisjoint((own, *ids_and_splits.ids_in(parent(path), raw, own))):
                raw.split = "holdout"


def _split_files(raw: RawCase, found: RawCases) -> Iterator[tuple[str, dict[str, Split] | None]]:
    """Yield each file that may give a case's split, with its splits, or None if it is broken."""
    yield raw.split_file, found.sidecar(raw.split_file, sidecar_files.splits)
    for path in ids_and_splits.other_split_files(parent(raw.split_file), raw.source):
        yield path, found.sidecar(path, sidecar_files.splits_if_any)


def _add_sidecars(raw: RawCase, own_id: str, found: RawCases) -> None:
    for file, splits in _split_files(raw, found):
        if splits is None:
            raw.split = "holdout"
        elif splits and raw.split is None:
            ids = ids_and_splits.ids_in(parent(file), raw, own_id)
            raw.split = next(filter(None, map(splits.get, ids)), None)
    path = f"{raw.source.folder}/{eval_paths.KNOWN_ANSWERS_FILE}".removeprefix("./")
    known = found.sidecar(path, sidecar_files.known_answers) or {}
    raw.known_answers = known.get(raw.id, {})


def _for_this_skill(entries: list[Any], source: EvalFile) -> list[Any]:
    """Select this skill's cases from a file that may hold those of several skills."""
    if source.reading.skill != "." and source.path.startswith(f"{source.reading.skill}/"):
        return entries
    stated = [(entry, set(eval_owners.stated_skills(entry))) for entry in entries]
    if not any(names & source.names for _, names in stated):
        return entries
    return [entry for entry, names in stated if not names or names & source.names]


def _raw_case(entry: Any, source: EvalFile, reader: formats.Reader) -> RawCase:
    if isinstance(entry, Unreadable):
        split = ids_and_splits.stated_split(None, source)
        return RawCase(source, None, {"prompt": entry.name}, split=split, fault=entry.error)
    try:
        fields, fault = reader.translate(entry, source), None
        skill_read_checks.apply(fields, source)
    except InputError as error:
        fields, fault = {"prompt": repr(entry)}, error
    split, own_id = ids_and_splits.stated_split(entry, source), ids_and_splits.own_id(entry, fields)
    return RawCase(source, documents.line_of(entry), fields, own_id, split, fault=fault)


def _translate(source: EvalFile, reader: formats.Reader, found: RawCases) -> None:
    entries = reader.entries(source)
    if len(entries) > MAX_CASES:
        raise DocumentError(TOO_MANY)
    inherits = reader is evals_json and not source.is_native
    inherited = evals_json.for_every_case(source) if inherits else []
    keys = (*evals_json.SHARED, *_FOR_EVERY_CASE, *inherited)
    shared = [source.top[key] for key in keys if key in source.top]
    if shared and len(repr(shared)) * len(entries) > documents.MAX_BYTES:
        raise DocumentError(TOO_MUCH_SHARED)
    one_case = bool(entries) and entries[0] is source.data
    raws = [_raw_case(entry, source, reader) for entry in _for_this_skill(entries, source)]
    own_ids, held_out = [raw.id for raw in raws], ids_and_splits.held_out(source)
    ids_and_splits.name_cases(raws, source, one_case)
    if not source.is_native:
        for at, fault in implied_setup.apply([raw.fields for raw in raws], source).items():
            raws[at].fault = raws[at].fault or fault
    written_ids = (ids_and_splits.own_id(entry, {}) for entry in entries)
    if missing := held_out.difference(own_ids, written_ids, (raw.id for raw in raws)):
        found.refuse(source.path, _no_such_holdout("`holdout_evals`", missing))
    all_held_out = bool(missing) or ids_and_splits.in_holdout_folder(source, one_case=one_case)
    first: dict[str, RawCase] = {}
    for raw, own_id in zip(raws, own_ids, strict=True):
        if all_held_out or not held_out.isdisjoint((own_id, raw.id)):
            raw.split = "holdout"
        _add_sidecars(raw, own_id, found)
        if first.setdefault(raw.id, raw) is not raw:
            raw.fault = DocumentError(REPEATED_ID)
    found.cases += raws
    if not entries:
        found.warn(source.path, NO_CASES_YET)
    held = set(map(id, entries))
    holding = {key for key, value in source.top.items() if held & set(map(id, listed(value)))}
    holding |= {"evals", "triggers"}
    holding |= set(evals_json.trigger_groups(source.top) if reader is trigger_sets else ())
    holding |= set(evals_json.groups_beside_cases(source) if reader is evals_json else ())
    source.case_keys = frozenset(key for key in source.top if one_case or key in holding)
    known = reader.TOP_KEYS | ABOUT_THE_FILE | source.case_keys | set(inherited)
    found.unknown_keys[source.path] = _unknown_keys(source, known)


def _is_meant_as_suite(path: str, reading: Reading) -> bool:
    """Whether a file that gave no cases is more than notes or settings that lie near a suite."""
    if eval_paths.is_named_as_evals(path) or path.endswith(".csv"):
        return True
    try:
        data = reading.tree.file(path).data
    except InputError:
        return True
    return bool(_PROMPT_KEY.search(data) and _CHECKS_KEY.search(data))


def _reader_of_queries(source: EvalFile) -> formats.Reader | None:
    """Pick a reader for prompts with no checks, where the file shows that they test routing."""
    if source.tests_routing and trigger_sets.has_queries(source.data):
        return trigger_sets
    return evals_json if source.is_negative and evals_json.has_prompts(source.data) else None


def _open(path: str, reading: Reading) -> tuple[EvalFile, formats.Reader | None]:
    if path in reading.tree.entries and reading.tree.resolve(path) is None:
        raise DocumentError(DANGLING)
    if posixpath.basename(path) in eval_paths.PROMPT_FILES:
        graded = reading.tree.under(f"{parent(path)}/graders")
        return EvalFile(reading, path, {}), claude_plugin_eval if graded else case_folders
    source = EvalFile(reading, path, documents.parse(path, reading.tree.file(path).data))
    if source.is_native:
        key = native_format.VERSION_KEY
        if loose_values.number(source.top[key], key) > native_format.VERSION:
            raise DocumentError(sidecar_files.TOO_NEW)
        return source, evals_json
    reader = formats.detect(source.data)
    if not eval_paths.is_main(path, reading.names) and file_contents.has_results(source.data, path):
        return EvalFile(reading, path, None), None
    reader = reader or _reader_of_queries(source)
    if reader is None and evals_json.is_placeholder(source.data):
        return EvalFile(reading, path, []), evals_json
    if reader is None and eval_paths.is_main(path, reading.names):
        if not isinstance(source.data, list):
            raise DocumentError(UNKNOWN_FORMAT)
        return source, evals_json
    return source, reader


def _replaced(source: EvalFile) -> list[str]:
    """List the files that a migrated suite replaces, and keep them out of the skill."""
    names = texts(source.top.get("replaces"), "replaces") if source.is_native else []
    paths = (source.find(name, source.reading.skill) for name in names)
    found = [p for p in paths if p and not catalog.INSTRUCTIONS.match(source.from_skill(p))]
    source.reading.used.update(found)
    return found


def _read_file(path: str, found: RawCases) -> list[str]:
    """Add a file's cases or its problem, and return the files that it replaces."""
    reading, replaced = found.reading, []
    try:
        source, reader = _open(path, reading)
        replaced = _replaced(source)
        if reader is not None:
            _translate(source, reader, found)
            found.sources.append(source)
        elif ids_and_splits.in_holdout_folder(source) and (
            ids := sidecar_files.bare_ids(source.data)
        ):
            found.held_out[path] = set(ids)
        elif source.data is not None and (
            _is_meant_as_suite(path, reading) or file_contents.has_prompts(source.data, path)
        ):
            found.warn(path, UNKNOWN_FORMAT)
    except InputError as error:
        if _is_meant_as_suite(path, reading) or eval_paths.is_main(path, reading.names):
            found.refuse(path, error)
    return replaced


def read(reading: Reading, eval_files: Sequence[str]) -> RawCases:
    found = RawCases(reading)
    native_path = join(reading.skill, native_format.PATH)
    replaced: set[str] = set()
    for path in sorted(eval_files, key=lambda path: (path != native_path, path)):
        if path not in replaced:
            replaced.update(_read_file(path, found))
    _hold_out_listed(found)
    found.cases = copies.join_one_case_files(found.cases)
    _check_split_files(found)
    found.with_cases = {raw.source.path for raw in found.cases}
    found.cases = copies.without_repeats(found.cases)
    taken: dict[str, str] = {}
    for raw in found.cases:
        if taken.setdefault(raw.id, raw.source.path) != raw.source.path:
            raw.id = f"{raw.source.path}/{raw.id}"
    return found
