"""Collects a document's text for checks, and its outline for the judge."""

import json
from dataclasses import dataclass, field

MAX_OUTLINE = 1_000_000
"""Characters. It is more than a judge has room for."""
CUT = "\n[{count:,} characters left out]\n"


@dataclass
class Contents:
    lines: list[str] = field(default_factory=list)
    outline: list[str] = field(default_factory=list)
    pictures: list[str] = field(default_factory=list)
    """The description of each picture, or an empty string."""
    links: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    has_uncalculated: bool = False

    def add(self, text: str, *labels: str) -> None:
        """Add text of the document. Only the judge gets the labels, on each line."""
        if text.strip():
            self.lines.append(text)
            for line in text.splitlines() if labels else [text]:
                self.mark(*labels, text=line)

    def mark(self, *labels: str, text: str = "") -> None:
        """Tell the judge something that no text check should match."""
        self.outline.append(f"[{', '.join(labels)}] {text}".rstrip() if labels else text)

    def add_picture(self, description: str = "") -> None:
        self.pictures.append(description)
        self.mark("picture", text=description)

    def add_link(self, address: str) -> None:
        self.links.append(address)
        self.mark("link", text=address)

    def add_unread(self, what: str) -> None:
        self.unread.append(what)
        self.mark(f"not read: {what}")

    def to_json(self) -> str:
        outline, half = "\n".join(self.outline), MAX_OUTLINE // 2
        if (count := len(outline) - MAX_OUTLINE) > 0:
            outline = outline[:half] + CUT.format(count=count) + outline[-half:]
        # A description is often only a file's name, which does not make a scan readable.
        lines = self.lines and [*self.lines, *self.links, *filter(None, self.pictures)]
        fields = {
            "text": "\n".join(lines).replace("\0", ""),
            "outline": outline.replace("\0", ""),
            "has_pictures": bool(self.pictures),
            "unread": self.unread,
            "has_uncalculated": self.has_uncalculated,
        }
        return json.dumps(fields, ensure_ascii=False)
