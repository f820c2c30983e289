"""Keeps keys, tokens and granted values out of everything that a session leaves."""

import io
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from skilleval_action.core import secret_values
from skilleval_action.core.content import File
from skilleval_action.core.outcome import Outcome, Step
from skilleval_action.core.work import Changes

SHORTEST_TOKEN = 20
"""The shortest value to hide of an ungranted variable, so that DB_PASSWORD=postgres hides none."""
MAX_STEP_CHARACTERS = 160_000
"""The most of a tool's output to keep, which is as much as a judge can be shown."""
MAX_DETAIL_CHARACTERS = 2_000
MAX_UNPACKED_BYTES = 50_000_000
LEFT_OUT = "\n[{count:,} characters left out]\n"
HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?![A-Z])|(?<![A-Z])(PAT|PASS|AUTH)$", re.I
)


def looks_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


class Redactor:
    def __init__(
        self, environ: Mapping[str, str], granted: Collection[str], more: Iterable[str] = ()
    ) -> None:
        self._room = MAX_UNPACKED_BYTES
        unlisted = (n for n in environ if looks_secret(n) and len(environ[n]) >= SHORTEST_TOKEN)
        # A case may well check for a setting, so hiding it would fail a right answer.
        names = {
            name
            for name in (*unlisted, *granted)
            if not secret_values.is_setting(name, environ.get(name, ""))
        }
        self._has_granted = not names.isdisjoint(granted)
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
            "detail": self._detail(outcome.detail),
            "plugin_failures": tuple(
                one.model_copy(update={"detail": self._detail(one.detail)})
                for one in outcome.plugin_failures
            ),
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

    def _detail(self, detail: str) -> str:
        return _shortened(self.text(detail), MAX_DETAIL_CHARACTERS)

    def _file(self, file: File) -> File:
        return file.model_copy(update={"data": self._bytes(self._archive(file.data))})

    def _bytes(self, data: bytes) -> bytes:
        for value in self._values:
            data = data.replace(value.encode(errors="surrogateescape"), HIDDEN.encode())
        return data

    def _archive(self, data: bytes) -> bytes:
        """Redact the members of a zip file, which is what an Office document is."""
        is_searched = self._has_granted and data.startswith(b"PK\x03\x04")
        members = _members(data, self._room) if is_searched else {}
        self._room -= sum(map(len, members.values()))
        redacted = {name: self._bytes(content) for name, content in members.items()}
        if redacted == members:
            return data
        written = io.BytesIO()
        with zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in redacted.items():
                archive.writestr(name, content)
        return written.getvalue()

    def _step(self, step: Step) -> Step:
        text = self.text(step.text)
        update = {
            "text": _shortened(text, MAX_STEP_CHARACTERS) if step.kind == "tool" else text,
            "tool": self.text(step.tool),
            "input": self.text(step.input),
            "command": step.command and self.text(step.command),
        }
        return step.model_copy(update=update)


def _members(data: bytes, room: int) -> dict[str, bytes]:
    """Unpack a zip file, as far as it is sound and fits in so many bytes."""
    members = {}
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:  # Any damage ends it.
        for member in archive.infolist():
            # zipfile cannot bound what the other methods unpack to.
            if room and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                with archive.open(member) as packed:
                    members[member.filename] = packed.read(room)
                room -= len(members[member.filename])
    return members


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[: limit // 2] + LEFT_OUT.format(count=len(text) - limit) + text[-limit // 2 :]
