"""Keeps any text inert in GitHub's Markdown: no markup, mention, link or hidden comment."""

import re
from itertools import groupby

from skilleval_action.core.text import printable
from skilleval_action.report import rich_text
from skilleval_action.report.rich_text import Line, Span

# GitHub links mentions, references, commits and addresses after it has undone any escapes.
# Only code is left alone.
_LINKED = re.compile(r"@|#\d|gh-\d|://|www\.|(?<![a-z0-9])[0-9a-f]{7,40}(?![a-z0-9])", re.I)
_WORD = re.compile(r"([\w@#](?:[\w@#./:%+~?=&-]*[\w@#/])?|://)")
_MARKUP = re.compile(r"[\\`*\[\]~#]|\$(?![\d.,]+(?:\s|$))|(?<![^\W_])_|_(?![^\W_])|&(?=\S)")
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])(?=[-+=\s|:]|$)")
_INSIDE_FIGURE = re.compile(r"\d (?:to|of) [\d+−]|% →|/\d+ → ")


class Safe(str):
    """Markdown that needs no more escaping."""


def inline(line: Line) -> Safe:
    parts = []
    for strong, run in groupby(line.spans, key=lambda span: span.style == "strong"):
        text = "".join(map(_markdown, _unlinked(Line(tuple(run))).spans))
        parts.append(f"**{text}**" if strong else text)
    return Safe(_BLOCK_START.sub(r"\1\\\2", "".join(parts).strip()))


def plain(text: str) -> Safe:
    """Escape a text of any length as one line, for a Markdown file that GitHub does not link."""
    return Safe(_BLOCK_START.sub(r"\1\\\2", _markdown(Span(" ".join(text.split())))))


def cell(line: Line) -> Safe:
    # On a phone a cell should wrap between figures, not inside one.
    text = _INSIDE_FIGURE.sub(lambda found: found[0].replace(" ", "\u00a0"), inline(line))
    # A bar splits a cell even inside code.
    return Safe(text.replace("|", "\\|"))


def fence(text: str, language: str = "text") -> Safe:
    # Markdown caps a fence's length, so a longer run of backticks would close any fence.
    text = re.sub("`{10,}", "`" * 10, _without_comments(printable(text)))
    ticks = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return Safe(f"{ticks}{language}\n{text}\n{ticks}")


def _unlinked(line: Line) -> Line:
    """Drop emphasis, and turn each word that GitHub would link into code."""
    spans = []
    for text, style in line.spans:
        if style in ("code", "commit"):
            spans.append(Span(text, style))
        elif _LINKED.search(text):
            spans += _words(text)
        else:
            spans.append(Span(text))
    return rich_text.of(spans)


def _words(text: str) -> list[Span]:
    parts = _WORD.split(text)
    # Looking at the next character too finds a `www.` that ends a word.
    ahead = [part + after[:1] for part, after in zip(parts, [*parts[1:], ""], strict=True)]
    return [
        Span(part, "code" if index % 2 and _LINKED.search(ahead[index]) else "plain")
        for index, part in enumerate(parts)
    ]


def _markdown(span: Span) -> str:
    if span.style == "code":
        return "`" + _without_comments(printable(span.text)).replace("`", "'") + "`"
    return _MARKUP.sub(r"\\\g<0>", span.shown).replace("<", "&lt;").replace(">", "&gt;")


def _without_comments(text: str) -> str:
    """Break up HTML comments, which could pass for the bot's hidden records."""
    return text.replace("<!--", "<! --")
