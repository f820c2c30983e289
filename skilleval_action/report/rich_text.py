"""A line of text with emphasis, kept apart from any markup until a view escapes it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from string import Formatter
from typing import Literal, NamedTuple

from markupsafe import Markup

from skilleval_action.core.text import printable

MAX_VALUE = 200
MAX_PROSE = 1000
MAX_QUOTE = 160
NAMED = 3

Style = Literal["plain", "code", "strong", "commit"]
_TAGS = {"plain": "{}", "strong": "<b>{}</b>"}


class Span(NamedTuple):
    text: str
    style: Style = "plain"

    @property
    def shown(self) -> str:
        return self.text[:7] if self.style == "commit" else self.text


@dataclass(frozen=True)
class Line:
    spans: tuple[Span, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __str__(self) -> str:
        return "".join(span.shown for span in self.spans)

    def __html__(self) -> Markup:
        return Markup().join(
            Markup(_TAGS.get(span.style, "<code>{}</code>")).format(span.shown)
            for span in self.spans
        )


def of(spans: Iterable[Span]) -> Line:
    runs = groupby((span for span in spans if span.text), key=lambda span: span.style)
    return Line(tuple(Span("".join(span.text for span in run), style) for style, run in runs))


def clip(text: str, limit: int = MAX_VALUE) -> str:
    """Make a text one printable line, no longer than `limit`."""
    text = printable(" ".join(text.split()))
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def fill(template: str, **values: object) -> Line:
    """Fill our own template, in which `code` and **strong** are marked. Values mark nothing."""
    spans: list[Span] = []
    for part in re.split(r"(`[^`]+`|\*\*.+?\*\*)", template):
        style: Style = "code" if part[:1] == "`" else "strong" if part[:2] == "**" else "plain"
        for literal, name, _, _ in Formatter().parse(part.strip("`*")):
            spans.append(Span(literal, style))
            value = values[name] if name else ""
            spans += value.spans if isinstance(value, Line) else [Span(clip(str(value)), style)]
    return of(spans)


def prose(text: str, limit: int = MAX_PROSE) -> Line:
    """Make a line of untrusted text, in which only `backticks` mean anything."""
    parts = re.split(r"`([^`]+)`", clip(text, limit))
    return of(Span(part, "code" if index % 2 else "plain") for index, part in enumerate(parts))


def sentence(text: str) -> Line:
    text = text.strip()
    return prose(text if not text or text.endswith((".", "?", "!", ":")) else f"{text}.")


def quoted(check: str) -> Line:
    return fill("“{check}”", check=prose(clip(check, MAX_QUOTE).rstrip(".")))


def join(separator: str, parts: Iterable[Line]) -> Line:
    spans = [span for part in parts if part for span in (Span(separator), *part.spans)]
    return of(spans[1:])


def listing(items: Sequence[Line], most: int = NAMED) -> Line:
    """Join items as `a, b and c`, or `a, b, c and 4 more`."""
    if len(items) > most:
        items = [*items[:most], fill("{n} more", n=f"{len(items) - most:,}")]
    return join(" and ", [join(", ", items[:-1]), *items[-1:]])


def names(texts: Iterable[str], most: int = NAMED) -> Line:
    return listing([fill("`{text}`", text=text) for text in dict.fromkeys(texts)], most)
