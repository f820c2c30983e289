"""Reads Word, Excel, PowerPoint and PDF files, in the sandbox."""

import json
import logging
import posixpath
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.checks.binary_files import is_binary
from skilleval_action.core import excerpts
from skilleval_action.core.content import File, write_files
from skilleval_action.core.outcome import SKILL_FAULTS, Reason
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import CannotGrade, CommandResult

log = logging.getLogger(__name__)

LIBRARY = "pypi:xberg==1.3.9"
"""A new version may read a file differently, so raise `grading.grade.VERSION` with it."""
OFFICE_EXTENSIONS = (".docx", ".xlsx", ".xlsm", ".pptx")
MAX_BYTES = 25_000_000
MAX_DOCUMENTS = 20
MAX_SECONDS = 30
"""For all the documents of one session."""

TOO_LARGE = f"It is larger than the limit of {MAX_BYTES:,} bytes."
TOO_MANY = f"At most {MAX_DOCUMENTS} documents of a session are read."
TOO_SLOW = f"The session's documents took more than the limit of {MAX_SECONDS} s to read."
TOO_MUCH = "It holds too much to read. {cause}"
DAMAGED = "It is damaged, locked or too large: {cause}."
NO_END = "the end of the PDF is missing"
ONLY_PICTURES = "It holds pictures and no text."


class UnreadableDocument(CannotGrade):
    """The file is the cause, so the gate compares how often each arm makes such a file."""


@dataclass(frozen=True)
class Document:
    parts: list[tuple[str, str]]
    """The kind and the text of each paragraph, heading, table and so on."""

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.parts if text)

    @property
    def outline(self) -> str:
        """The text, with the kind of each part that is not a plain paragraph."""
        return "\n".join(
            text if kind == "narrative_text" else f"[{kind}] {text}".rstrip()
            for kind, text in self.parts
        )


def extension(path: str, file: File) -> str | None:
    """Return the file's format as an extension, if it is a document."""
    if file.data.startswith(b"%PDF-"):
        return ".pdf"
    named = posixpath.splitext(path)[1].lower()
    return named if named in (*OFFICE_EXTENSIONS, ".pdf") and is_binary(file) else None


class DocumentReader:
    """Reads the documents of one session, each once. The first one installs the library."""

    def __init__(self, grants: Grants, environ: Mapping[str, str]) -> None:
        # No hosts. The variables are named so that their values are redacted from the text.
        self._grants, self._environ = Grants(programs=grants.programs, env=grants.env), environ
        self._results: dict[bytes, CommandResult] = {}
        self._seconds_left: float = MAX_SECONDS

    def read(self, path: str, file: File) -> Document:
        """Read a file that has an `extension`. Raises CannotGrade, with the cause."""
        if len(file.data) > MAX_BYTES:
            raise UnreadableDocument(TOO_LARGE)
        if file.data not in self._results:
            self._results[file.data] = self._extract(f"document{extension(path, file)}", file)
        document = _document(self._results[file.data])
        if not document.text:
            if any(kind == "picture" for kind, _ in document.parts):
                raise UnreadableDocument(ONLY_PICTURES)
            # The library takes a PDF that was cut short for an empty one.
            if file.data.startswith(b"%PDF-") and b"%%EOF" not in file.data:
                raise UnreadableDocument(DAMAGED.format(cause=NO_END))
        return document

    def _extract(self, name: str, file: File) -> CommandResult:
        from skilleval_action.packages import installation
        from skilleval_action.sandbox import commands, temp_folders
        from skilleval_action.sandbox.base import SandboxContents

        if len(self._results) >= MAX_DOCUMENTS:
            raise UnreadableDocument(TOO_MANY)
        if self._seconds_left <= 0:
            raise UnreadableDocument(TOO_SLOW)
        software = installation.install([LIBRARY], self._grants, self._environ)
        script = Path(__file__).with_name("extract_document.py").read_text("utf-8")
        argv, began = ["python3", "-c", script, name], time.monotonic()
        with temp_folders.folder() as folder:
            contents = SandboxContents(folder / "workspace", folder / "home", software=software)
            write_files({name: file}, contents.workspace)
            result = commands.run(
                argv, contents, self._grants, self._environ, timeout=self._seconds_left
            )
        self._seconds_left -= time.monotonic() - began
        log.debug("Reading a document of %d bytes ended with %s", len(file.data), result.exit_code)
        return result


def _document(result: CommandResult) -> Document:
    if result.reason is Reason.TIMEOUT:
        raise UnreadableDocument(TOO_SLOW)
    if result.reason in SKILL_FAULTS:
        raise UnreadableDocument(TOO_MUCH.format(cause=result.stderr.partition("\n")[0]))
    if result.reason:
        raise CannotGrade(result.stderr, result.reason)
    if result.exit_code:
        cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.exit_code}"
        raise UnreadableDocument(DAMAGED.format(cause=excerpts.clip(cause).rstrip(".")))
    return Document([(kind, text.replace("\0", "")) for kind, text in json.loads(result.stdout)])
