"""Recognises files that are not text, and words the message for one that cannot be read."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from skilleval_action.core import excerpts
from skilleval_action.core.content import File
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade

SIGNATURES = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"PK\x03\x04")
KINDS = {
    "doc docx odt": "document|word",
    "pdf": "document|pages?",
    "xls xlsx xlsm ods": "spreadsheet|workbook|(?:work)?sheets?|excel|cells?",
    "ppt pptx odp": "presentation|deck|slides?|powerpoint",
    "png jpg jpeg gif webp": "image|picture|chart|plot|figure|diagram|screenshot|logo",
}
"""What a claim may call a file, by its extension."""

IMAGE_SIGNATURES = {
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
}

UNREADABLE = "The check {check!r} rests on the content of {paths}, which cannot be read. {cause}"
NOT_TEXT = "It is not text. Use a `command` check that opens it."
_ONLY_EXISTS = re.compile(
    r"(?:[\w ]{0,20}?\b(?:creat|sav|writ|wrot|produc|generat|output|mak|deliver)\w* )"
    r"(?:(?:an?|the|any|file|named|called|as|to|it) )*\S+(?: file| document)?\.?"
    r"|(?:(?:an?|the|no|file) )*\S+(?: file)? (?:exists|(?:is|was) (?:created|saved|written))\.?",
    re.IGNORECASE,
)


def is_binary(file: File) -> bool:
    return file.data.startswith(SIGNATURES) or b"\0" in file.data[:8000]


def image_type(file: File) -> str | None:
    """Return the format of a picture that models and browsers take, as in `image/png`."""
    kinds = (kind for kind, start in IMAGE_SIGNATURES.items() if re.match(start, file.data, re.S))
    return next(kinds, None)


def is_signature(value: str, file: File) -> bool:
    """Whether a check's value is a binary file's first bytes, such as `%PDF`, which can be read.

    For a text file, whether it is those of a PDF or an Office file.
    """
    start = file.data[:8] if is_binary(file) else b"%PDF-1.\0PK\x03\x04"
    literal = value.removeprefix("^").removeprefix(r"\A").removeprefix(r"\s*")
    literal = literal.removeprefix("(?:").removesuffix(")").replace("\\", "")
    return len(literal) > 1 and literal.encode(errors="replace") in start


def named_in(claim: str, paths: Iterable[str]) -> list[str]:
    """List the files whose content a claim speaks of, going by its words."""

    def is_named(path: str) -> bool:
        name = posixpath.basename(path).lower()
        extension = name.rpartition(".")[2]
        kinds = [f"{extension}|{words}" for key, words in KINDS.items() if extension in key.split()]
        return bool(re.search(rf"\b(?:{'|'.join([re.escape(name), *kinds])})\b", claim.lower()))

    return [] if _ONLY_EXISTS.fullmatch(claim) else list(filter(is_named, paths))


def listed(paths: Iterable[str]) -> str:
    return excerpts.clip(", ".join(paths))


def unreadable(check: str, causes: Mapping[str, CannotGrade | None]) -> CannotGrade:
    """Say that a check is undecided for want of these files, giving the first known cause."""
    path = next((path for path, cause in causes.items() if cause), None)
    cause = (path and causes[path]) or CannotGrade(NOT_TEXT, Reason.NOT_GRANTED)
    paths = listed([path] if path else causes)
    detail = UNREADABLE.format(check=excerpts.clip(check), paths=paths, cause=cause)
    return CannotGrade(detail, cause.reason)
