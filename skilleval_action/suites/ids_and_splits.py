"""Gives each case its id, and reads the splits that an eval file states."""

import hashlib
import posixpath
import re
import unicodedata
from collections import Counter
from typing import Any

from skilleval_action.core.tree import parent
from skilleval_action.suites import eval_paths, loose_values, native_format
from skilleval_action.suites.case_builder import RawCase
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.loose_values import Fields, listed
from skilleval_action.suites.types import Split

_HOLDOUT_FOLDER = re.compile(
    r"(?:(?:blind|hidden|private|secret|sealed|frozen|final|tests?|evals?|cases|prompts|queries"
    r"|triggers?|routing)[-_.])*(?:hold|held)[-_]?outs?(?:[-_.].*)?",
    re.IGNORECASE,
)
_HOLDOUT_ENDING = re.compile(r"(?!.*\b(?:non?|not|with|without|and)\b).+ (?:hold|held) ?outs?")
_TESTED_ON = re.compile(r"(?<![a-z])(?:test|val|valid|validation)(?![a-z])")
_HOLDOUT_LIST = re.compile(r"(?:hold|held)_?outs?(?:_(?:evals?|ids?|cases?))?")


def own_id(entry: Any, fields: Fields) -> str:
    own = fields.get("id", entry.get("id") if isinstance(entry, dict) else None)
    return "" if isinstance(own, dict | list) else loose_values.identifier(own, "id")


def _made_id(fields: Fields, *, by_name: bool) -> str:
    """Make an id from a case's name or content, so that adding a case changes no other's."""
    name = unicodedata.normalize("NFC", str(fields.get("name", ""))).lower()
    if by_name and (slug := re.sub(r"\W+", "-", name)[:60].strip("-")):
        return slug
    said = repr([fields.get(key) for key in ("prompt", "prior_turns", "context", "files")])
    return hashlib.sha256(said.encode(errors="replace")).hexdigest()[:8]


def name_cases(raws: list[RawCase], source: EvalFile, one_case: bool) -> None:
    in_folder = posixpath.basename(source.path) in eval_paths.CASE_FILES
    stem = posixpath.basename(source.folder) if in_folder else eval_paths.stem(source.path)
    by_name = [raw.id or _made_id(raw.fields, by_name=True) for raw in raws]
    uses, seen = Counter(by_name), Counter[str]()
    main = eval_paths.is_main(source.path, source.reading.names)
    home = parent(source.folder) if in_folder else source.folder
    for raw, name in zip(raws, by_name, strict=True):
        if not raw.id:
            name = name if uses[name] == 1 else _made_id(raw.fields, by_name=False)
            seen[name] += 1
            name += f"-{seen[name]}" if seen[name] > 1 else ""
        raw.id = name if main else stem if one_case else f"{stem}/{name}"
        raw.split_file = posixpath.normpath(f"{home}/{eval_paths.SPLIT_FILE}")


def stated_split(entry: Any, source: EvalFile) -> Split | None:
    places = (entry, source.top.get("defaults"), source.top)
    items = (item for place in places if isinstance(place, dict) for item in place.items())
    stated = (value for key, value in items if key.lower() == "split" and value is not None)
    if isinstance(entry, dict) and entry.get("holdout") is True:
        return "holdout"
    if (name := next(stated, None)) is None:
        return None if source.is_native else _labelled_split(entry)
    # A split that is misspelt may have been meant as holdout.
    return native_format.SPLIT_NAMES.get(native_format.split_name(name), "holdout")


def _labelled_split(entry: Any) -> Split | None:
    """Read a case's holdout label from its `tags` or `metadata`."""
    if not isinstance(entry, dict):
        return None
    notes = entry["metadata"] if isinstance(entry.get("metadata"), dict) else {}
    labels = (notes.get("split"), *listed(entry.get("tags")), *listed(notes.get("tags")))
    names = (native_format.split_name(label) for label in labels if isinstance(label, str))
    return "holdout" if notes.get("holdout") is True or "holdout" in names else None


def holdout_lists(source: EvalFile) -> dict[str, Any]:
    """Find `holdout_evals` and its like, at the top of a file or in its `benchmark_config`."""
    config = loose_values.fields(source.top.get("benchmark_config"), "benchmark_config")
    return {
        key: ids
        for key, ids in (source.top | config).items()
        if _HOLDOUT_LIST.fullmatch(key)
        and not any(map(loose_values.keys, listed(ids)))
        and not isinstance(ids, bool)
    }


def held_out(source: EvalFile) -> set[str]:
    stated = holdout_lists(source).items()
    return {loose_values.identifier(case, key) for key, ids in stated for case in listed(ids)}


def in_holdout_folder(source: EvalFile, *, one_case: bool = False) -> bool:
    """Whether a file's name or folder says that all its cases are held out."""
    local = source.path.removeprefix(f"{source.reading.skill}/")
    places = [*local.split("/")[:-1], eval_paths.stem(local)]
    if posixpath.basename(local) in eval_paths.CASE_FILES:
        places.pop()
    # A single case may be named for its subject, such as `churn-holdout`.
    groups = (name for name in places[: -1 if one_case else None] if name not in source.names)
    return (
        any(_HOLDOUT_FOLDER.fullmatch(name) for name in places if name not in source.names)
        or any(_HOLDOUT_ENDING.fullmatch(re.sub(r"[-_.]", " ", name.lower())) for name in groups)
        or _is_beside_training_set(source)
    )


def _is_beside_training_set(source: EvalFile) -> bool:
    """Whether a path such as evals/test.json has a sibling such as evals/train.json."""
    path = source.path
    return any(
        f"{path[: word.start()]}{name}{path[word.end() :]}" in source.reading.eval_files
        or (path[word.end()] == "/" and path[: word.start()] + name in source.reading.eval_folders)
        for word in _TESTED_ON.finditer(path, len(source.reading.skill.strip(".")))
        for name in ("train", "dev")
    )


def other_split_files(home: str, source: EvalFile) -> list[str]:
    """List the files of other tools that may split the cases in `home`, nearest first."""
    parts = home.split("/")
    top = min(eval_paths.first_eval_folder(parts) + 1, len(parts))
    folders = ("/".join(parts[:end]) for end in range(len(parts), top - 1, -1))
    paths = (posixpath.normpath(f"{f}/{name}") for f in folders for name in eval_paths.SPLIT_FILES)
    return [path for path in paths if path in source.reading.tree.entries]


def ids_in(folder: str, raw: RawCase, own: str) -> list[str]:
    """List the ids that a list of cases in `folder` may give a case, whose file calls it `own`."""
    source = raw.source
    scopes = (*source.names, posixpath.basename(source.folder))
    scoped = [f"{scope}{mark}{own or raw.id}" for scope in scopes for mark in ("/", ":")]
    below = source.reading.eval_folders.get(folder, 0)
    if folder == source.folder:
        return [raw.id, *scoped, *([own] if own and below == 1 else [])]
    # Where that folder has a suite of its own, a plain id is that suite's.
    return [*scoped, *([] if below and raw.id == own else [raw.id])]
