"""Reads the conversations, tickets and notes that cases are drafted from."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from skilleval_action.authoring import secret_detection
from skilleval_action.core.errors import InputError

MAX_FILE_BYTES = 100_000_000
MAX_CHARACTERS = 300_000
SUFFIXES = (".jsonl", ".json", ".md", ".txt")
ROLES = {"user": "User", "human": "User", "assistant": "Assistant"}
TEXT_BLOCKS = ("text", "input_text", "output_text")
# Agents put their own context, such as the user's instruction files, into user messages.
INJECTED = re.compile(
    r"\s*(?:<(?:system-reminder|environment_context|user_instructions|skill)>"
    r"|<(?:bash|local-command)-std(?:out|err)>|# AGENTS\.md instructions)"
)

NOT_FOUND = "--transcript: {path} does not exist."
EMPTY_FOLDER = "--transcript: {path} holds no " + ", ".join(SUFFIXES) + " file."
EMPTY = "--transcript: {path} is empty."
IN_SUITE = "--transcript: {path} is part of the suite, whose holdout cases must not be sent."
NOT_TEXT = "--transcript: {path} is not UTF-8 text. Save it as UTF-8."
TOO_LARGE = f"--transcript: {{path}} is larger than the limit of {MAX_FILE_BYTES:,} bytes."
TOO_LONG = (
    f"--transcript: with {{path}}, the text is over the limit of {MAX_CHARACTERS:,} characters. "
    "Give fewer or shorter transcripts at a time."
)


class Transcript(NamedTuple):
    name: str
    text: str


def read(
    paths: Sequence[Path], environ: Mapping[str, str], suite_files: Collection[Path] = ()
) -> list[Transcript]:
    found = []
    room = MAX_CHARACTERS
    for path in dict.fromkeys(file for given in paths for file in _files(given)):
        if path.resolve() in suite_files:
            raise InputError(IN_SUITE.format(path=path))
        passages = _passages(path)
        text = "\n\n".join(passage for _, passage in passages)
        room -= len(text)
        if room < 0:
            raise InputError(TOO_LONG.format(path=path))
        for where, passage in passages:
            secret_detection.refuse(passage, where, environ, done="sent")
        found.append(Transcript(path.name, text))
    return found


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(NOT_FOUND.format(path=path))
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.iterdir()
        if file.suffix.lower() in SUFFIXES and file.is_file() and not file.name.startswith(".")
    )
    if not files:
        raise InputError(EMPTY_FOLDER.format(path=path))
    return files


def _passages(path: Path) -> list[tuple[str, str]]:
    """Return each message of a file with its location, leaving out tool output."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(TOO_LARGE.format(path=path))
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(NOT_TEXT.format(path=path)) from None
    if "\0" in text:
        raise InputError(NOT_TEXT.format(path=path))
    if not text.strip():
        raise InputError(EMPTY.format(path=path))
    turns = [
        (f"{path}:{line}, in a message", turn)
        for line, record in _records(text)
        for turn in _turns(record)
    ]
    return turns or [(str(path), text)]


def _records(text: str) -> Iterator[tuple[int, Any]]:
    """Parse one JSON document or JSON Lines, skipping bad lines: a live log ends in half a one."""
    try:
        yield 1, json.loads(text)
    except (ValueError, RecursionError):
        lines = text.split("\n") if text.lstrip().startswith("{") else []
        for number, line in enumerate(lines, 1):
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError):
                continue


def _turns(record: Any) -> Iterator[str]:
    """Every `{role, content}` in a record. Claude Code, pi and Codex each nest it differently."""
    pending = [record]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif not isinstance(value, dict) or _is_agent_internal(value):
            continue
        elif "role" not in value:
            pending += reversed(value.values())
        elif (role := ROLES.get(str(value["role"]))) and (said := _said(value)):
            yield f"{role}: {said}"


def _is_agent_internal(record: dict[str, Any]) -> bool:
    is_copy = str(record.get("type")).startswith(("api-request", "compacted"))
    return is_copy or bool(record.get("isMeta") or record.get("isSidechain"))


def _said(message: dict[str, Any]) -> str:
    content = message.get("content")
    texts = [content]
    if isinstance(content, list):
        texts = [
            b.get("text") for b in content if isinstance(b, dict) and b.get("type") in TEXT_BLOCKS
        ]
    return "\n".join(t for t in texts if isinstance(t, str) and not INJECTED.match(t)).strip()
