"""Reads an Excel file: office-oxide gives what it shows, and openpyxl what each cell stores."""

import datetime
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import office_oxide
import openpyxl
from openpyxl.utils.escape import unescape

from . import leftovers, library_input, office, parts
from .contents import Contents

PLAIN_FORMATS = ("General", "@")


def read(path: Path, contents: Contents) -> None:
    used = parts.in_use(path)
    document = office_oxide.Document.from_bytes(library_input.of(path), "xlsx")
    contents.lines.append(unescape(document.plain_text()))
    formulas, values = (
        openpyxl.load_workbook(path, read_only=True, data_only=calculated, keep_links=False)
        for calculated in (False, True)
    )
    with zipfile.ZipFile(path) as archive:
        is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    names = {sheet.title for sheet in formulas.worksheets}
    # The text above has these too, so only their outline is wanted.
    around = Contents(outline=contents.outline, pictures=contents.pictures, links=contents.links)
    for section in json.loads(document.to_ir_json())["sections"]:
        title, elements = section.get("title") or "", section["elements"]
        if section.get("sheet_kind"):
            contents.mark("sheet", *office.hidden(section), text=title)
        else:
            contents.mark(title.lower())
        if section.get("sheet_kind") and title in names:
            _add_cells(formulas[title], values[title], contents, is_stale)
            of_cells = [one for one in elements if one["type"] in ("table", "paragraph")]
            office.add_elements(of_cells, linked := Contents())
            for address in linked.links:
                contents.add_link(address)
            elements = [one for one in elements if one["type"] not in ("table", "paragraph")]
        office.add_elements(elements, around)
        office.add_margins(section, around)
        for rule in section.get("data_validations") or ():
            contents.add(rule.get("formula1") or "", f"allowed in {rule['range']}")
    leftovers.read(path, used, contents)


def _add_cells(sheet: Any, calculated: Any, contents: Contents, is_stale: bool) -> None:
    """Give the judge each row with its addresses, and checks what a cell stores but hides."""
    for row, results in zip(_rows(sheet), _rows(calculated), strict=True):
        shown = []
        for cell, result in zip(row, results, strict=True):
            if cell.value is None:
                continue
            value, notes = _stored(result.value), []
            if cell.data_type == "f":
                formula = getattr(cell.value, "text", cell.value)
                notes.append(formula if isinstance(formula, str) else "=TABLE()")
                contents.lines.append(notes[0])
                if result.value is None and result.data_type != "str":
                    value, contents.has_uncalculated = "(not calculated)", True
                # XlsxWriter stores 0 for each result, and asks Excel to calculate on opening.
                contents.has_uncalculated |= is_stale and result.value == 0
            is_number = not isinstance(result.value, str | None)
            if is_number and cell.number_format not in PLAIN_FORMATS:
                notes.append(f"format {cell.number_format}")
                contents.lines.append(value)
            shown.append(f"{cell.coordinate}: {value}" + "".join(f" [{note}]" for note in notes))
        if shown:
            contents.mark(text=" | ".join(shown))


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # the size that a file states may be wrong
    yield from sheet.iter_rows()


def _stored(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).replace("_x000D_", "").replace("\n", " ")
