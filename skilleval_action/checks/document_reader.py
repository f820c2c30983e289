"""Reads Word, Excel, PowerPoint and PDF files, in the sandbox."""

import io
import logging
import posixpath
import time
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skilleval_action.checks.binary_files import is_binary
from skilleval_action.core import excerpts
from skilleval_action.core.content import File, Frozen, write_files
from skilleval_action.core.outcome import SKILL_FAULTS, Reason
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import CannotGrade, CommandResult

log = logging.getLogger(__name__)

LIBRARIES = (
    "pypi:office-oxide==0.1.15",
    "pypi:openpyxl==3.1.5",
    "pypi:pypdf[crypto]==7.4.2",
    "pypi:xlfmt==0.1.0",
)
"""With any change to these or to `extraction`, raise `grading.grade.VERSION`."""
EXTRACTION = Path(__file__).with_name("extraction")
OFFICE_EXTENSIONS = (".docx", ".xlsx", ".xlsm", ".pptx")
MAX_BYTES = 25_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_DOCUMENTS = 20
MAX_SECONDS = 30
"""For all the documents of one session."""

TOO_LARGE = f"It is larger than the limit of {MAX_BYTES:,} bytes."
UNPACKS_TOO_LARGE = f"It unpacks to {{size:,}} bytes, over the limit of {MAX_UNPACKED_BYTES:,}."
TOO_MANY = f"At most {MAX_DOCUMENTS} documents of a session are read."
TOO_SLOW = f"The session's documents took more than the limit of {MAX_SECONDS} s to read."
TOO_MUCH = "It is too large to read. {cause}"
DAMAGED = "It is damaged, locked or too large: {cause}."
NOT_REAL = "It is plain text or empty, not a real {extension} file."
ONLY_PICTURES = "It holds pictures and no text."


class UnreadableDocument(CannotGrade):
    """The file is the cause, so the gate compares how often each arm makes such a file."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, Reason.UNREADABLE_DOCUMENT)


class Document(Frozen):
    text: str
    """What checks match: the document's words, with no sign of their style."""
    outline: str
    """What the judge gets: the text, with its slides, sheets, pages, rows and so on marked."""
    has_pictures: bool
    unread: tuple[str, ...]
    """The parts that may hold more text."""
    has_uncalculated: bool
    """Whether it has a formula whose result is not stored."""


def extension(path: str, file: File) -> str | None:
    """Return the format of document that the file's name, or else its start, says it has."""
    named = posixpath.splitext(path)[1].lower()
    if named in (*OFFICE_EXTENSIONS, ".pdf"):
        return named
    return ".pdf" if file.data.startswith(b"%PDF-") else None


def is_plain_text(file: File) -> bool:
    """Whether the file is in no document's format. A PDF's signature may come a little late."""
    return not is_binary(file) and b"%PDF-" not in file.data[:1024]


class DocumentReader:
    """Reads the documents of one session, each once. The first one installs the libraries."""

    def __init__(self, grants: Grants, environ: Mapping[str, str]) -> None:
        # No hosts. The variables are named so that their values are redacted from the text.
        self._grants, self._environ = Grants(programs=grants.programs, env=grants.env), environ
        self._results: dict[bytes, CommandResult] = {}
        self._seconds_left: float = MAX_SECONDS

    def read(self, path: str, file: File) -> Document:
        """Read a file that has an `extension`. Raises CannotGrade, with the cause."""
        if is_plain_text(file):
            raise UnreadableDocument(NOT_REAL.format(extension=extension(path, file)))
        if len(file.data) > MAX_BYTES:
            raise UnreadableDocument(TOO_LARGE)
        if file.data not in self._results:
            if (size := _unpacked_size(file)) > MAX_UNPACKED_BYTES:
                raise UnreadableDocument(UNPACKS_TOO_LARGE.format(size=size))
            self._results[file.data] = self._extract(f"document{extension(path, file)}", file)
        document = _document(self._results[file.data])
        if document.has_pictures and not document.text:
            raise UnreadableDocument(ONLY_PICTURES)
        return document

    def _extract(self, name: str, file: File) -> CommandResult:
        from skilleval_action.packages import installation
        from skilleval_action.sandbox import commands, temp_folders
        from skilleval_action.sandbox.base import SandboxContents

        if len(self._results) >= MAX_DOCUMENTS:
            raise UnreadableDocument(TOO_MANY)
        if self._seconds_left <= 0:
            raise UnreadableDocument(TOO_SLOW)
        software = installation.install(LIBRARIES, self._grants, self._environ)
        program = {
            f"{EXTRACTION.name}/{path.name}": File(data=path.read_bytes())
            for path in EXTRACTION.glob("*.py")
        }
        argv, began = ["python3", "-m", EXTRACTION.name, name], time.monotonic()
        with temp_folders.folder() as folder:
            contents = SandboxContents(folder / "workspace", folder / "home", software=software)
            write_files({**program, name: file}, contents.workspace)
            result = commands.run(
                argv, contents, self._grants, self._environ, timeout=self._seconds_left
            )
        self._seconds_left -= time.monotonic() - began
        log.debug("Reading a document of %d bytes ended with %s", len(file.data), result.exit_code)
        return result


def _unpacked_size(file: File) -> int:
    """Add up the sizes that a zip declares, without unpacking it. The sandbox reports damage."""
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        return sum(member.file_size for member in archive.infolist())
    return 0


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
    return Document.model_validate_json(result.stdout)
