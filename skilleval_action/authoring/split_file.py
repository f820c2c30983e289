"""Gives each case that has no split one, in a split.json beside its suite."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skilleval_action.authoring import holdout_sampling, review_page
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.text import count
from skilleval_action.suites.types import Case

VERSION, DEFAULT_SEED = 1, 0

TOO_FEW = (
    f"{{path}} has {{cases}}, and a split needs at least {holdout_sampling.ONE_IN}. "
    "Add some with `skilleval new {path}`."
)
OTHER_SEED = (
    "{file} records seed {seed}. Cases that have a split never move, so leave out --seed, "
    "or delete the file to draw again."
)
NOT_APPLIED = "{file} would not give the cases these splits, so nothing was written."


@dataclass(frozen=True)
class Drawn:
    seed: int
    placed: dict[str, bool]
    """For each case that had no split, whether it is now held out."""
    texts: dict[str, str]
    """The split files to write."""


def draw(working: WorkingCopy, seed: int | None) -> Drawn:
    working.require_readable()
    cases = [case for case in working.suite.cases if case.split != "adversarial"]
    if len(cases) < holdout_sampling.ONE_IN:
        raise InputError(TOO_FEW.format(path=working.path, cases=count(len(cases), "case")))
    records = {file: _record(working, file) for file in sorted({c.split_file for c in cases})}
    seed = _seed(records, seed)
    placed = _place(cases, seed)

    texts = {}
    for file, record in records.items():
        if own := [case.id for case in cases if case.split_file == file and case.id in placed]:
            # An existing file keeps its keys, and its own names for the two lists.
            record = record or {"version": VERSION}
            record.setdefault("seed", seed)
            for held, names in ((False, ("train", "dev")), (True, ("test", "holdout"))):
                name = next((name for name in names if name in record), names[0])
                record[name] = [*record.get(name, ()), *(i for i in own if placed[i] is held)]
            texts[file] = json.dumps(record, indent=2, ensure_ascii=False) + "\n"
    for file in texts:
        working.require_not_ignored(file)
    _verify(working, placed, texts)
    return Drawn(seed, placed, texts)


def _record(working: WorkingCopy, file: str) -> dict[str, Any]:
    try:
        record = json.loads((working.read(file) or "{}").removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not plain JSON: {error}.") from None
    if not isinstance(record, dict):
        raise InputError(NOT_APPLIED.format(file=file))
    return record


def _seed(records: dict[str, dict[str, Any]], given: int | None) -> int:
    for file, record in records.items():
        if isinstance(recorded := record.get("seed"), int):
            if given not in (None, recorded):
                raise InputError(OTHER_SEED.format(file=file, seed=recorded))
            return recorded
    return DEFAULT_SEED if given is None else given


def _place(cases: Sequence[Case], seed: int) -> dict[str, bool]:
    # Cases with one input stay together: a duplicate in dev would give a held-out case away.
    duplicates = defaultdict(list)
    for case in cases:
        duplicates[case.task.key].append(case)
    items = {}
    for key, group in duplicates.items():
        first = min(group, key=lambda case: case.id)
        stated = [case.split == "holdout" for case in group if case.split_stated]
        strata = (review_page.source_kind(first), digest(sorted(set(first.tags))))
        items[key] = holdout_sampling.SplitCandidate(
            first.id, strata, any(stated) if stated else None
        )
    chosen = holdout_sampling.hold_out(list(items.values()), seed)
    return {
        case.id: bool(items[case.task.key].held_out) or items[case.task.key].key in chosen
        for case in cases
        if not case.split_stated
    }


def _verify(working: WorkingCopy, placed: dict[str, bool], texts: dict[str, str]) -> None:
    if not texts:
        return
    wanted = {case.id: case.split for case in working.suite.cases}
    for case_id, held in placed.items():
        wanted[case_id] = "holdout" if held else "dev"
    after = working.edited(texts).suite
    if after.errors or {case.id: case.split for case in after.cases} != wanted:
        raise InputError(NOT_APPLIED.format(file=", ".join(texts)))
