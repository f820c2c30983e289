"""Makes a session's binary files readable for the judge: documents as text, pictures attached."""

from contextlib import suppress
from dataclasses import dataclass, field

from skilleval_action.checks import binary_files, document_reader
from skilleval_action.checks.document_reader import DocumentReader, UnreadableDocument
from skilleval_action.core.content import File
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade, Work, is_by_product
from skilleval_action.grading import judge_input, session_files
from skilleval_action.suites.types import Task

MAX_IMAGES = 8
MAX_IMAGE_BYTES = 3_500_000
"""Providers take 5 MB of base64."""
ROOM_FOR_IMAGES = 10_000_000

DOCUMENT = (
    "(a document, as text without its looks or pictures. Labels in square brackets give its "
    "structure. Whatever is marked as cut, left out, not read or not calculated is unseen content)"
    "\n{text}"
)
NO_TEXT = "(it holds no text)"
NOT_READ = "(not read. {cause})"
ATTACHED = "(a picture, attached as number {number})"
BLIND = "This judge is not shown pictures. A claude, codex or pi judge is."
NO_ROOM = (
    f"The judge is shown at most {MAX_IMAGES} pictures, of {MAX_IMAGE_BYTES:,} bytes each and "
    f"{ROOM_FOR_IMAGES:,} in all."
)


@dataclass
class ReadableSession:
    """A session in which text stands for each document, and for each picture that is attached."""

    task: Task
    work: Work
    images: dict[str, File] = field(default_factory=dict)
    """The pictures to attach, in order, under names of our own."""
    unread: dict[str, CannotGrade | None] = field(default_factory=dict)
    """The binary files that the session wrote and the judge does not get, with any known cause."""
    shown: list[str] = field(default_factory=list)
    """Those that it does get."""


def of(
    task: Task, work: Work, reader: DocumentReader, *, no_images: str, earlier: int = 0
) -> ReadableSession:
    """Read a session's files.

    `no_images` is the reason to attach no pictures, if there is one. `earlier` is the number
    that another session has attached to the same request.
    """
    session = ReadableSession(task, work)
    written = dict(work.changes.written)
    own = (path for path in written if not is_by_product(path))
    documents = {path for path in own if document_reader.extension(path, written[path])}
    paths = sorted({*judge_input.binary_paths(written), *documents}, key=_shallow_first)
    for path in paths:
        try:
            if path in documents:
                written[path] = _as_text(reader, path, written[path])
            elif binary_files.image_type(written[path]):
                written[path] = _attach(session.images, written[path], no_images, earlier)
            else:
                session.unread[path] = None
        except CannotGrade as error:
            if not isinstance(error, UnreadableDocument) and error.reason != Reason.NOT_GRANTED:
                raise
            session.unread[path] = error
            if not binary_files.is_binary(written[path]):
                written[path] = File(data=NOT_READ.format(cause=error).encode())
    session.shown = [path for path in paths if path not in session.unread]
    if paths:
        changes = work.changes.model_copy(update={"written": written})
        session.work = work.model_copy(update={"changes": changes})
    if documents.intersection(session.shown):
        session.task = _with_documents_as_text(task, reader)
    return session


def _shallow_first(path: str) -> tuple[int, str]:
    return path.count("/"), path


def _with_documents_as_text(task: Task, reader: DocumentReader) -> Task:
    fixtures = dict(task.fixtures)
    for path, file in session_files.given(task).items():
        if document_reader.extension(path, file):
            with suppress(UnreadableDocument):
                fixtures[path] = _as_text(reader, path, file)
    return task.model_copy(update={"fixtures": fixtures})


def _as_text(reader: DocumentReader, path: str, file: File) -> File:
    document = reader.read(path, file)
    is_empty = not (document.text or document.unread)
    text = f"{NO_TEXT}\n{document.outline}" if is_empty else document.outline
    return File(data=DOCUMENT.format(text=text).encode())


def _attach(images: dict[str, File], file: File, no_images: str, earlier: int) -> File:
    room = min(MAX_IMAGE_BYTES, ROOM_FOR_IMAGES - sum(len(each.data) for each in images.values()))
    if no_images or len(images) == MAX_IMAGES or len(file.data) > room:
        raise CannotGrade(no_images or NO_ROOM, Reason.NOT_GRANTED)
    number = earlier + len(images) + 1
    images[f"picture-{number}.{binary_files.image_type(file)}"] = File(data=file.data)
    return File(data=ATTACHED.format(number=number).encode())
