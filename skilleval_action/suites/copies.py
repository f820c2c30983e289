"""Reads a case once, though several of a suite's files have it."""

import re
from collections import defaultdict

from skilleval_action.suites import eval_paths, ids_and_splits
from skilleval_action.suites.case_builder import RawCase
from skilleval_action.suites.loose_values import extend

_NAMING_FILES = ("files", "git", "stubs", "other_skills")
_LABELS = frozenset({"id", "name", "split", "metadata", "tags"})
_PATH = re.compile(r"[\w./-]+")


def join_one_case_files(raws: list[RawCase]) -> list[RawCase]:
    """Join each one-case file to the listed case that has the same id and prompt."""
    in_lists = (raw for raw in raws if "prompt" not in raw.source.top)
    originals = {(r.id, r.fields["prompt"], r.split): r for r in in_lists}
    kept = []
    for raw in raws:
        own = (ids_and_splits.own_id(None, raw.fields), raw.fields["prompt"], raw.split)
        original = originals.get(own) if "prompt" in raw.source.top else None
        files = raw.fields.get("files")
        if original is None or files not in (None, original.fields.get("files")):
            kept.append(raw)
            continue
        checks = original.fields.get("assertions", [])
        more = [check for check in raw.fields.get("assertions", ()) if check not in checks]
        extend(original.fields, "assertions", more)
        original.fields |= {k: v for k, v in raw.fields.items() if k not in original.fields}
    return kept


def without_repeats(raws: list[RawCase]) -> list[RawCase]:
    """Leave out each case that another file has too, word for word and with the same fixtures."""
    by_prompt = defaultdict(list)
    for raw in raws:
        by_prompt[raw.fields["prompt"]].append(raw)
    repeats = set()
    for alike in (alike for alike in by_prompt.values() if alike[0].source is not alike[-1].source):
        first: dict[str, RawCase] = {}
        for raw in sorted((raw for raw in alike if not raw.fault), key=_rank):
            kept = first.setdefault(_content(raw), raw)
            if kept.source is not raw.source:
                kept.known_answers = kept.known_answers or raw.known_answers
                repeats.add(id(raw))
    return [raw for raw in raws if id(raw) not in repeats]


def _rank(raw: RawCase) -> tuple[bool, ...]:
    """Order copies by which to keep. One that is held out must not run as dev through its copy."""
    is_main = eval_paths.is_main(raw.source.path, raw.source.reading.names)
    return raw.split != "holdout", raw.split is None, not is_main


def _content(raw: RawCase) -> str:
    fields = {key: raw.fields[key] for key in sorted(raw.fields.keys() - _LABELS)}
    checks = (check for check in fields.get("assertions", ()) if isinstance(check, dict))
    named = [*map(fields.get, _NAMING_FILES), *((c.get("command"), c.get("files")) for c in checks)]
    # One name can mean another file beside each eval file.
    return repr((fields, [raw.source.find(name) for name in _PATH.findall(repr(named))]))
