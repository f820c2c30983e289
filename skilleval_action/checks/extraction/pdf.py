"""Reads a PDF with pypdf: each page's lines, notes and filled fields, and the bookmarks."""

import logging
import unicodedata
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import pypdf

from .contents import Contents

LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


def read(path: Path, contents: Contents) -> None:
    reader = pypdf.PdfReader(path)
    if reader.is_encrypted and not reader.decrypt(""):
        raise ValueError("it is encrypted")
    # pypdf only logs a stream that it cannot decode, and goes on with what it has.
    logging.getLogger("pypdf.filters").addHandler(faults := BufferingHandler(capacity=1_000_000))
    for number, page in enumerate(reader.pages, 1):
        contents.mark(f"page {number}")
        for line in page.extract_text().translate(LIGATURES).splitlines():
            contents.add(" ".join(line.split()))
        if faults.buffer:
            contents.add_unread(f"a damaged part of page {number}")
            faults.flush()
        for _ in range(len(page.images)):
            contents.add_picture()
        for reference in page.annotations or ():
            _add_annotation(reference.get_object(), contents)
    for name, field in (reader.get_fields() or {}).items():
        values = field.value if isinstance(field.value, list) else [field.value or ""]
        # The value of a box or a button is a name, such as /Yes.
        shown = ", ".join(
            v[1:] if isinstance(v, pypdf.generic.NameObject) else str(v) for v in values
        )
        if shown:
            contents.add(f"{name}: {shown}", "form field")
        else:
            contents.mark("empty form field", text=name)
    _add_bookmarks(reader.outline, contents)
    for name in reader.attachments:
        contents.add_unread(f"the attached file {name}")


def _add_annotation(annotation: Any, contents: Contents) -> None:
    if not isinstance(annotation, dict):
        return
    if isinstance(note := _entry(annotation, "/Contents"), str):
        contents.add(note, "annotation")
    if isinstance(address := _entry(_entry(annotation, "/A") or {}, "/URI"), str):
        contents.add_link(address)


def _entry(dictionary: Any, key: str) -> Any:
    return dictionary[key] if key in dictionary else None  # noqa: SIM401 (`get` keeps a reference)


def _add_bookmarks(bookmarks: list[Any], contents: Contents) -> None:
    for bookmark in bookmarks:
        if isinstance(bookmark, list):
            _add_bookmarks(bookmark, contents)
        else:
            contents.add(bookmark.title or "", "bookmark")
