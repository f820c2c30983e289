"""known-answers.json: a person's verdicts on answers, kept beside the suite."""

import json
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skilleval_action.core import atomic_files, documents
from skilleval_action.core.content import Frozen
from skilleval_action.core.errors import InputError
from skilleval_action.suites import eval_paths, loose_values, sidecar_files
from skilleval_action.suites.types import Case

LEADS_OUT = "{file} is behind a symlink that leads out of the repository."


class HumanLabel(Frozen):
    case: str
    answer: str
    good: bool
    session: str = ""
    """The stored session that gave the answer."""
    needs_session: bool = False
    """The session also used tools or changed files, so the answer alone does not show it."""
    checks: Mapping[str, bool] = {}

    def replaces(self, old: "HumanLabel") -> bool:
        if self.needs_session or old.needs_session:
            return (self.case, self.session) == (old.case, old.session)
        return (self.case, self.answer) == (old.case, old.answer)


def _label(stated: Any) -> HumanLabel:
    entry = loose_values.fields(stated, "answers")
    checks = loose_values.mapping(entry.get("checks"), "checks")
    return HumanLabel(
        **{key: loose_values.text(entry.get(key), key) for key in ("case", "answer", "session")},
        good=loose_values.flag(entry.get("good"), "good"),
        needs_session=loose_values.flag(entry.get("needs_session", False), "needs_session"),
        checks={check: loose_values.flag(met, "checks") for check, met in checks.items()},
    )


class _LabelFile:
    """One file. What its owner has added to it by hand is kept."""

    def __init__(self, root: Path, name: str) -> None:
        self._path = (root / name).resolve()
        if not self._path.is_relative_to(root.resolve()):
            raise InputError(LEADS_OUT.format(file=name))
        try:
            data = documents.parse(name, self._path.read_bytes()) if self._path.exists() else {}
            sidecar_files.known_answers(data)
            self._top = loose_values.fields(documents.plain(data), "the file")
            answers = loose_values.listed(self._top.get("answers"))
            self._entries = [(_label(stated), stated) for stated in answers]
        except documents.DocumentError as fault:
            raise InputError(f"{name}: {fault}") from None

    def on(self, case: Case) -> list[HumanLabel]:
        return [label for label, _ in self._entries if label.case == case.id]

    def add(self, new: HumanLabel) -> None:
        self._entries = [entry for entry in self._entries if not new.replaces(entry[0])]
        self._entries.append((new, new.model_dump(exclude_defaults=True)))
        answers = [stated for _, stated in self._entries]
        data = {"version": sidecar_files.VERSION, **self._top, "answers": answers}
        atomic_files.write(self._path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


class LabelStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, _LabelFile] = {}

    def on(self, case: Case) -> list[HumanLabel]:
        return self._file(case).on(case)

    def record(self, new_labels: Iterable[tuple[Case, HumanLabel]]) -> None:
        for file, label in [(self._file(case), label) for case, label in new_labels]:
            file.add(label)

    def _file(self, case: Case) -> _LabelFile:
        name = posixpath.join(posixpath.dirname(case.file), eval_paths.KNOWN_ANSWERS_FILE)
        if name not in self._files:
            self._files[name] = _LabelFile(self._root, name)
        return self._files[name]
