"""Reads an Excel file: openpyxl gives its cells, and office-oxide the rest."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import office_oxide
import openpyxl

from . import cell_values, leftovers, library_input, office, parts
from .contents import Contents


def read(path: Path, contents: Contents) -> None:
    used = parts.in_use(path)
    document = office_oxide.Document.from_bytes(library_input.of(path), "xlsx")
    formulas, values = (
        openpyxl.load_workbook(path, read_only=True, data_only=calculated, keep_links=False)
        for calculated in (False, True)
    )
    # Keep dates as numbers: openpyxl turns one that is out of range into `#VALUE!`.
    formulas._date_formats = values._date_formats = set()
    with zipfile.ZipFile(path) as archive:
        is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    names = {sheet.title for sheet in formulas.worksheets}
    for section in json.loads(document.to_ir_json())["sections"]:
        title, elements = section.get("title") or "", section["elements"]
        if section.get("sheet_kind"):
            contents.mark("sheet", *office.hidden(section), text=title)
            contents.lines.append(title)
        else:
            contents.mark(title.lower())
            # The library makes these up, as in "Chart 1".
            elements = [one for one in elements if one["type"] != "heading"]
        if section.get("sheet_kind") and title in names:
            _add_cells(formulas[title], values[title], contents, is_stale)
            of_cells = [one for one in elements if one["type"] in ("table", "paragraph")]
            office.add_elements(of_cells, linked := Contents())
            for address in linked.links:
                contents.add_link(address)
            elements = [one for one in elements if one["type"] not in ("table", "paragraph")]
        office.add_elements(elements, contents)
        office.add_margins(section, contents)
        for rule in section.get("data_validations") or ():
            contents.add(rule.get("formula1") or "", f"allowed in {rule['range']}")
    leftovers.read(path, used, contents)


def _add_cells(sheet: Any, calculated: Any, contents: Contents, is_stale: bool) -> None:
    """Give checks the rows as shown and then what they hide, and the judge each row's cells."""
    epoch, hidden = sheet.parent.epoch, []
    for row, results in zip(_rows(sheet), _rows(calculated), strict=True):
        texts, described = [""] * len(row), []
        for at, (cell, result) in enumerate(zip(row, results, strict=True)):
            if cell.value is None:
                continue
            value, notes = cell_values.stored(result, epoch), []
            texts[at] = cell_values.shown(result, epoch)
            if cell.data_type == "f":
                formula = getattr(cell.value, "text", cell.value)
                notes.append(formula if isinstance(formula, str) else "=TABLE()")
                hidden.append(notes[0])
                if result.value is None and result.data_type != "str":
                    value, contents.has_uncalculated = "(not calculated)", True
                # XlsxWriter stores 0 for each result, and asks Excel to calculate on opening.
                contents.has_uncalculated |= is_stale and result.value == 0
            code = cell_values.number_format(result)
            if code and result.value is not None and result.data_type == "n":
                notes.append(f"format {code}")
            if code and result.value is not None and texts[at] != value:
                notes.append(f"shown as {texts[at] or 'blank'}")
                hidden.append(value)
            described.append(f"{cell.coordinate}: {value}" + "".join(f" [{n}]" for n in notes))
        if any(texts):
            contents.lines.append("\t".join(texts).rstrip("\t"))
        if described:
            contents.mark(text=" | ".join(described).replace("\n", " "))
    contents.lines += hidden


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # the size that a file states may be wrong
    yield from sheet.iter_rows()
