"""Cases and trigger queries that are about to join a suite."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import JsonValue

from skilleval_action.authoring import secret_detection
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.core.content import Frozen
from skilleval_action.core.errors import InputError

BY_HAND = "hand"
MAX_FILE_BYTES = 200_000

NO_FILE = "{path}: no such file."
NOT_FOR_INLINING = (
    f"{{path}}: only UTF-8 text of up to {MAX_FILE_BYTES:,} bytes is copied into a suite. "
    "Move it to {folder}/ and name it there."
)

_TYPE_PREFIX = re.compile(r"\s*[a-z_]+:")


class Fixture(Frozen):
    path: str
    content: str | None = None
    source: str | None = None


class NewCase(Frozen):
    name: str = ""
    prompt: str
    files: tuple[Fixture, ...] = ()
    claims: tuple[str, ...] = ()
    contains: tuple[str, ...] = ()
    why_hard: str = ""
    source: str = BY_HAND
    tags: tuple[str, ...] = ()

    def written(self, number: int) -> JsonValue:
        fields = self.model_dump(mode="json", exclude_none=True)
        checks: list[JsonValue] = []
        checks += ({"type": "contains", "value": text} for text in fields.pop("contains"))
        checks += map(_as_claim, fields.pop("claims"))
        stated = {key: value for key, value in fields.items() if value}
        return {"id": number, **stated, "assertions": checks}

    def texts(self) -> Iterator[tuple[str, str]]:
        """Everything that would be stored, each with what the user knows it as."""
        yield "The prompt", self.prompt
        for file in self.files:
            yield "A file's name", file.path
            yield file.path, file.content or ""
        yield from (("A check", text) for text in (*self.claims, *self.contains))
        notes = (self.name, self.why_hard, self.source, *self.tags)
        yield from (("A note on the case", text) for text in notes)


class NewTrigger(Frozen):
    query: str
    should_trigger: bool
    source: str = BY_HAND

    def written(self) -> JsonValue:
        return self.model_dump(mode="json")

    def texts(self) -> Iterator[tuple[str, str]]:
        yield from (("A trigger query", self.query), ("The source", self.source))


Entry = NewCase | NewTrigger


def _as_claim(text: str) -> JsonValue:
    """A bare string such as `command_passes:make` would be read as a check of that type."""
    return {"type": "claim", "text": text} if _TYPE_PREFIX.match(text) else text


def fixture(working: WorkingCopy, path: Path) -> Fixture:
    """A file among the skill's evals is referred to. Any other is copied into the case."""
    if not path.is_file():
        raise InputError(NO_FILE.format(path=path))
    skill = (working.root / working.path).resolve()
    if path.resolve().is_relative_to(skill / "evals"):
        working.require_not_ignored(str(path.resolve()))
        text = path.read_text(encoding="utf-8", errors="replace")
        secret_detection.refuse(text, str(path), working.environ)
        return Fixture(path=path.name, source=os.path.relpath(path.resolve(), skill))
    refusal = NOT_FOR_INLINING.format(path=path, folder=working.in_skill("evals/fixtures"))
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(refusal)
    try:
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(refusal) from None
    return Fixture(path=path.name, content=content)
