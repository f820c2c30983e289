"""Reads Word and PowerPoint files, and all but the cells of a workbook, with office-oxide."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import office_oxide

from . import leftovers, library_input, parts
from .contents import Contents

Node = dict[str, Any]

MARGINS = [
    f"{pages}{edge}" for edge in ("header", "footer") for pages in ("", "first_page_", "even_page_")
]
MASTER = "Slide Master"
"""The title of a last section, with the text that slides get from their layouts."""


def read(path: Path, contents: Contents) -> None:
    is_deck = path.suffix == ".pptx"
    used = parts.in_use(path)
    document = office_oxide.Document.from_bytes(library_input.of(path), path.suffix[1:])
    for number, section in enumerate(document.to_ir()["sections"], 1):
        elements = section["elements"]
        if not is_deck:
            contents.mark(f"section {number}")
        elif section.get("title") == MASTER and all(e["type"] != "heading" for e in elements):
            contents.mark("on the layouts behind the slides")
        else:
            contents.mark(f"slide {number}", *hidden(section))
        for element in elements:
            if is_deck and element["type"] == "heading":
                contents.add(_inline_text(element), "title")
            else:
                add_elements([element], contents)
        add_elements(section.get("speaker_notes") or (), contents, "speaker notes")
        add_margins(section, contents)
    leftovers.read(path, used, contents)


def hidden(section: Node) -> list[str]:
    return ["hidden"] if section.get("hidden") else []


def add_margins(section: Node, contents: Contents) -> None:
    for name in MARGINS:
        if margin := section.get(name):
            add_elements(margin["content"], contents, name.replace("_", " "))


def add_elements(elements: Iterable[Node], contents: Contents, *labels: str) -> None:
    for element in elements:
        match element["type"]:
            case "paragraph":
                _add_paragraph(element, contents, *labels)
            case "heading":
                _add_paragraph(element, contents, *labels, f"heading {element['level']}")
            case "code_block":
                contents.add(element["content"], *labels)
            case "list":
                _add_list(element, contents, labels)
            case "table":
                _add_table(element, contents, labels)
            case "image":
                contents.add_picture(element.get("alt_text") or "")
            case "page_break":
                contents.mark("page break")
            case "footnote" | "endnote" as kind:
                # The library gives a comment as an endnote, marked with its author or its cell.
                marker = element.get("marker") or ""
                is_comment = element.get("author") is not None or marker.startswith("Comment")
                label = f"comment {marker.removeprefix('Comment ')}" if is_comment else kind
                add_elements(element["content"], contents, *labels, label.removesuffix(" ()"))
            case _:
                add_elements(element.get("content") or (), contents, *labels)


def _inline_text(paragraph: Node) -> str:
    runs = paragraph["content"]
    return "".join("\n" if run["type"] == "line_break" else run.get("text", "") for run in runs)


def _add_paragraph(paragraph: Node, contents: Contents, *labels: str) -> None:
    contents.add(_inline_text(paragraph), *labels)
    for address in dict.fromkeys(run.get("hyperlink") for run in paragraph["content"]):
        if address and not address.startswith("#"):
            contents.add_link(address)


def _add_list(node: Node, contents: Contents, labels: tuple[str, ...], depth: int = 0) -> None:
    label = "sub-" * depth + ("numbered item" if node.get("ordered") else "bullet")
    for item in node["items"]:
        add_elements(item["content"], contents, *labels, label)
        if item.get("nested"):
            _add_list(item["nested"], contents, labels, depth + 1)


def _add_table(table: Node, contents: Contents, labels: tuple[str, ...]) -> None:
    contents.mark(*labels, "table")
    contents.add(table.get("caption") or "", *labels, "caption")
    for row in table["rows"]:
        inside, cells = Contents(), []
        for cell in row["cells"]:
            start = len(inside.lines)
            add_elements(cell["content"], inside)
            cells.append(" ".join(inside.lines[start:]).replace("\n", " "))
        if any(cells):
            contents.lines.append("\t".join(cells))
        contents.mark(*labels, "row", text=" | ".join(cells))
        for description in inside.pictures:
            contents.add_picture(description)
        for address in inside.links:
            contents.add_link(address)
