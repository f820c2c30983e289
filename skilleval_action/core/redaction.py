"""Keeps keys, tokens and granted values out of everything that a session leaves."""

import json
import re
from collections.abc import Iterable, Mapping

from skilleval_action.core import secret_values
from skilleval_action.core.content import File
from skilleval_action.core.outcome import Outcome, Step
from skilleval_action.core.work import Changes

SHORTEST_TOKEN = 20
"""The shortest value to hide of an ungranted variable, so that DB_PASSWORD=postgres hides none."""
MAX_STEP_CHARACTERS = 160_000
"""The most of a tool's output to keep, which is as much as a judge can be shown."""
MAX_DETAIL_CHARACTERS = 2_000
LEFT_OUT = "\n[{count:,} characters left out]\n"
HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?![A-Z])|(?<![A-Z])(PAT|PASS|AUTH)$", re.I
)


def looks_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


class Redactor:
    def __init__(
        self, environ: Mapping[str, str], granted: Iterable[str], more: Iterable[str] = ()
    ) -> None:
        unlisted = (n for n in environ if looks_secret(n) and len(environ[n]) >= SHORTEST_TOKEN)
        # A case may well check for a setting, so hiding it would fail a right answer.
        names = {
            name
            for name in (*unlisted, *granted)
            if not secret_values.is_setting(name, environ.get(name, ""))
        }
        values = {value.strip() for value in (*(environ.get(name, "") for name in names), *more)}
        values = {value for value in values if len(value) >= secret_values.SHORTEST_SECRET}
        values |= {json.dumps(value, ensure_ascii=False)[1:-1] for value in values}
        self._values = sorted(values, key=len, reverse=True)

    def text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        # A lone surrogate, which JSON from a model can hold, could not be stored.
        return text.encode(errors="replace").decode()

    def outcome(self, outcome: Outcome) -> Outcome:
        """Redact an outcome, then shorten it, so that no part of a secret is left at a cut."""
        update = {
            "answer": self.text(outcome.answer),
            "detail": _shortened(self.text(outcome.detail), MAX_DETAIL_CHARACTERS),
            "steps": tuple(map(self._step, outcome.steps)),
            "model": outcome.model and self.text(outcome.model),
        }
        return outcome.model_copy(update=update)

    def changes(self, changes: Changes) -> Changes:
        update = {
            "written": {self.text(p): self._file(f) for p, f in changes.written.items()},
            "git_files": {self.text(p): f and self._file(f) for p, f in changes.git_files.items()},
            "links": {self.text(p): self.text(target) for p, target in changes.links.items()},
            "folders": tuple(map(self.text, changes.folders)),
            "git": self.text(changes.git),
            "stub_calls": tuple(map(self.text, changes.stub_calls)),
        }
        return changes.model_copy(update=update)

    def _file(self, file: File) -> File:
        data = file.data
        for value in self._values:
            data = data.replace(value.encode(errors="surrogateescape"), HIDDEN.encode())
        return file.model_copy(update={"data": data})

    def _step(self, step: Step) -> Step:
        text = self.text(step.text)
        update = {
            "text": _shortened(text, MAX_STEP_CHARACTERS) if step.kind == "tool" else text,
            "tool": self.text(step.tool),
            "input": self.text(step.input),
            "command": step.command and self.text(step.command),
        }
        return step.model_copy(update=update)


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[: limit // 2] + LEFT_OUT.format(count=len(text) - limit) + text[-limit // 2 :]
