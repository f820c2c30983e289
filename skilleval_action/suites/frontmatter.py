"""The YAML block at the top of a Markdown file."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skilleval_action.suites import documents

MISSING = "has no frontmatter. Start it with `---`, `name:`, `description:` and `---` lines."
UNCLOSED = "the frontmatter has no closing `---` line."
NOT_KEYS = "the frontmatter must be `key: value` lines."
INVALID = "the frontmatter is {cause} Put quotes around a value that holds `: `."

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Frontmatter:
    body: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    line: int = 1
    """Where the error is."""

    @property
    def name(self) -> str:
        return self._text("name")

    @property
    def description(self) -> str:
        return self._text("description")

    def _text(self, key: str) -> str:
        value = self.fields.get(key)
        return str(value).strip() if isinstance(value, str | int | float) else ""


@functools.lru_cache(maxsize=4)
def read(text: str) -> Frontmatter:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not (opening := _OPENING.match(text)):
        return Frontmatter(text, error=MISSING)
    if not (closing := _CLOSING.search(text, opening.end())):
        return Frontmatter(text, error=UNCLOSED)
    body = text[closing.end() :]
    block = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    try:
        fields = documents.parse_yaml(block) or {}
    except documents.Fault as fault:
        return Frontmatter(body, error=INVALID.format(cause=fault), line=fault.line or 1)
    if not isinstance(fields, dict):
        return Frontmatter(body, error=NOT_KEYS)
    return Frontmatter(body, fields)
