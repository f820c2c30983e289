"""Finds the parts of an Office file's zip that the document uses."""

import posixpath
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

MAIN_TAGS = {".docx": "document", ".pptx": "presentation", ".xlsx": "workbook", ".xlsm": "workbook"}
USED_BY_ID = ("chart", "chartsheet", "diagramData", "drawing", "footer", "header", "worksheet")
"""Scripts that delete one of these often leave its part and its relationship behind."""


def in_use(path: Path) -> list[str]:
    """List them in the zip's order. Raises ValueError if one that has text is missing."""
    with zipfile.ZipFile(path) as archive:
        # This reads in small steps, and so stops at once at a part that is larger than declared.
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} does not match its stated size or checksum")
        return _Package(archive).in_use(path.suffix)


class _Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = {_key(name): name for name in archive.namelist()}

    def in_use(self, extension: str) -> list[str]:
        main = next((to for _, kind, to in self._relations("") if kind == "officeDocument"), "")
        root = ElementTree.fromstring(self._read(main)) if main else None
        if root is None or root.tag.rpartition("}")[2] != MAIN_TAGS[extension]:
            raise ValueError(f"it is not a {extension} file")
        waiting, found = [main, *self._slides(main, root)], set()
        while waiting:
            if (part := waiting.pop()) not in found:
                found.add(part)
                waiting += self._used_by(part)
        return [name for key, name in self._names.items() if key in found]

    def _slides(self, main: str, root: ElementTree.Element) -> Iterator[str]:
        targets = {name: target for name, _, target in self._relations(main)}
        for number, slide in enumerate(root.iterfind("{*}sldIdLst/{*}sldId"), 1):
            name = next((value for key, value in slide.items() if key.endswith("}id")), "")
            if targets.get(name) not in self._names:
                raise ValueError(f"slide {number} is missing")
            yield targets[name]

    def _used_by(self, part: str) -> Iterator[str]:
        source = self._read(part)
        for name, kind, target in self._relations(part):
            if kind in USED_BY_ID:
                if f'"{name}"'.encode() in source or f"'{name}'".encode() in source:
                    yield target
            elif kind != "slide" and target in self._names:
                yield target

    def _relations(self, part: str) -> Iterator[tuple[str, str, str]]:
        """Give the id, kind and target of each of a part's relationships."""
        folder, name = posixpath.split(part)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) in self._names:
            for one in ElementTree.fromstring(self._read(listing)):
                if one.get("TargetMode") != "External":
                    target = posixpath.join(folder, one.get("Target", ""))
                    yield one.get("Id", ""), one.get("Type", "").rpartition("/")[2], _key(target)

    def _read(self, part: str) -> bytes:
        if part not in self._names:
            raise ValueError(f"{part} is missing")
        return self._archive.read(self._names[part])


def _key(name: str) -> str:
    """Put a part's name in the form in which Office compares it."""
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()
