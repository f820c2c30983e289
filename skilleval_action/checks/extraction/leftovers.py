"""Compares an Office file's XML with what was read, so that no text goes missing unsaid."""

import html
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from .contents import Contents

PARTS = re.compile(
    r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml"
    r"|\w+/(slides|notesSlides|comments|drawings|charts|diagrams)/[^/]+\.xml"
)
EMBEDDED = ("altChunk", "oleObj", "OLEObject")
CELL_MESSAGE = re.compile(rb' (?:prompt|error)(?:Title)?="([^"]*)"')
CHANGES = {
    "ins": "tracked insertion",
    "del": "tracked deletion",
    "moveFrom": "tracked move from here",
    "moveTo": "tracked move to here",
}
REMOVALS = ("}del", "}moveFrom")
GAPS = ("}tab", "}ptab", "}br", "}cr")


def read(path: Path, parts: list[str], contents: Contents) -> None:
    with zipfile.ZipFile(path) as archive:
        _add_runs(archive, parts, contents)
        _add_cell_messages(archive, parts, contents)


def _add_runs(archive: zipfile.ZipFile, parts: list[str], contents: Contents) -> None:
    """Add the runs that the library left out, such as hidden ones, and note embedded files."""
    known = {_squeezed(cell) for line in contents.lines for cell in (line, *line.split("\t"))}
    whole = _squeezed("".join(contents.lines))
    for name, element in _elements(archive, parts):
        if name == "p":
            runs = list(_kept_texts(element))
            if _squeezed("".join(runs)) not in known:
                missing = "".join(r for r in runs if r.isspace() or _squeezed(r) not in whole)
                contents.add(missing.strip(), "hidden or elsewhere")
                whole += _squeezed(missing)
        elif name in CHANGES and (changed := "".join(_run_texts(element))):
            contents.mark(CHANGES[name], text=changed)
        elif name in EMBEDDED and not contents.unread:
            contents.add_unread("a file that is embedded in it")


def _add_cell_messages(archive: zipfile.ZipFile, parts: list[str], contents: Contents) -> None:
    """Add what a workbook says when a cell is selected or is given a wrong value."""
    for part in parts:
        if part.startswith("xl/worksheets/"):
            for message in CELL_MESSAGE.findall(
                archive.read(part).partition(b"dataValidations")[2]
            ):
                contents.add(html.unescape(message.decode(errors="replace")), "message of a cell")


def _elements(
    archive: zipfile.ZipFile, parts: list[str]
) -> Iterator[tuple[str, ElementTree.Element]]:
    for part in filter(PARTS.fullmatch, parts):
        for element in ElementTree.fromstring(archive.read(part)).iter():
            yield element.tag.rpartition("}")[2], element


def _kept_texts(parent: ElementTree.Element) -> Iterator[str]:
    """Give the text of the runs in an element, with its tracked changes accepted."""
    for child in parent:
        if child.tag.endswith("}t") and parent.tag.endswith("}r"):
            yield child.text or ""
        elif child.tag.endswith(GAPS):
            yield " "
        elif not child.tag.endswith(REMOVALS):
            yield from _kept_texts(child)


def _run_texts(change: ElementTree.Element) -> Iterator[str]:
    return (one.text or "" for one in change.iter() if one.tag.endswith(("}t", "}delText")))


def _squeezed(text: str) -> str:
    return "".join(text.split())
