"""The YAML block at the top of a Markdown file, and which agents can read it."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skilleval_action.agents import registry
from skilleval_action.core import documents

MISSING = "has no frontmatter. Start it with `---`, `name:`, `description:` and `---` lines."
UNCLOSED = "the frontmatter has no closing `---` line."
NOT_KEYS = "the frontmatter must be `key: value` lines."
INVALID = "the frontmatter is {cause} Put quotes around a value with `: `, `@` or `*` in it."
NO_DESCRIPTION = "the frontmatter has no `description`, so an agent cannot tell when to use it."
NOT_PLAIN = "the `---` lines must stand alone, with no blank line or byte-order mark before them."


_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$\n?", re.MULTILINE)
_CLOSING_BEFORE_TEXT = re.compile(r"^---[ \t]*", re.MULTILINE)
_PAIR = re.compile(r"^( *)([\w-]+):[ \t]+(\S.*)$", re.MULTILINE)
_NEEDS_QUOTES = re.compile(r"(?![\"']|[|>][+-]?\s*$).*?([{}\[\]*&#!|>%@`]|: )")
_TOP_LEVEL_KEY = re.compile(r"^(?=[\w-]+:)", re.MULTILINE)
_LEADING_TABS = re.compile(r"^\t+", re.MULTILINE)


@dataclass(frozen=True)
class Frontmatter:
    body: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Where the block is not valid YAML, what Claude Code makes of it."""
    error: str | None = None
    """Why it is not a block of valid YAML."""
    line: int = 1
    """Where the error is."""
    block: str = ""
    """The text between the `---` lines."""
    starts_file: bool = False
    """Nothing but a byte-order mark stands before the opening `---`."""
    closes_alone: bool = False
    """The closing `---` has a line to itself."""
    has_byte_order_mark: bool = False

    @property
    def name(self) -> str:
        return _text(self.fields, "name")

    @property
    def description(self) -> str:
        return _text(self.fields, "description")

    @property
    def flaw(self) -> str:
        """Why some agent finds no description in it."""
        return self.error or (NOT_PLAIN if self.description else NO_DESCRIPTION)

    @property
    def has_usable_description(self) -> bool:
        """Whether it has a description, and starts the file as every coding agent requires."""
        return self.starts_file and bool(self.description)

    @property
    def description_with_quotes(self) -> str:
        """The description for a parser whose only repair is to put quotes around values."""
        fields = _parse_with_quotes(self.block, nested=True) if self.error else self.fields
        return _text(fields, "description")

    @property
    def refused_by(self) -> list[str]:
        """The kinds of agent that do not load a skill with this frontmatter."""
        return sorted(kind for kind in registry.KINDS if not self.loads_in(kind))

    def loads_in(self, kind: str) -> bool:
        """Whether that kind of agent loads a skill with this frontmatter."""
        return not registry.get(kind).needs_description or self.has_description_in(kind)

    def has_description_in(self, kind: str) -> bool:
        """Whether that kind of agent finds a description to pick the skill by."""
        return registry.get(kind).finds_description(self)


def agent_name(kind: str) -> str:
    """Return what a message calls that kind of agent."""
    return "the agent" if registry.get(kind).needs_command else kind


def _text(fields: Mapping[str, Any], key: str) -> str:
    value = fields.get(key)
    return str(value).strip() if isinstance(value, str | int | float) else ""


def _parse(block: str) -> dict[str, Any]:
    try:
        fields = documents.parse_yaml(block) or {}
    except documents.DocumentError as fault:
        raise documents.DocumentError(INVALID.format(cause=fault), fault.line) from None
    if not isinstance(fields, dict):
        raise documents.DocumentError(NOT_KEYS)
    return fields


def _parse_with_quotes(block: str, *, nested: bool) -> dict[str, Any]:
    """Parse again with quotes around each value that YAML could take for syntax."""

    def quoted(pair: re.Match[str]) -> str:
        indent, key, value = pair.groups()
        if (indent and not nested) or not _NEEDS_QUOTES.match(value):
            return pair[0]
        return f"{indent}{key}: {json.dumps(value, ensure_ascii=False)}"

    try:
        return _parse(_PAIR.sub(quoted, block))
    except documents.DocumentError:
        return {}


def _as_claude_repairs(block: str) -> dict[str, Any]:
    """Claude Code also accepts tabs, and takes the last of a repeated key."""
    entries = _TOP_LEVEL_KEY.split(_LEADING_TABS.sub(lambda tabs: "  " * len(tabs[0]), block))
    last = {entry.partition(":")[0]: entry for entry in entries}
    return _parse_with_quotes("".join(last.values()), nested=False)


@functools.lru_cache(maxsize=4)
def read(text: str) -> Frontmatter:
    """Split a file into its frontmatter and its body. A fault is recorded, never raised."""
    has_mark = text.startswith("\ufeff")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not (opening := _OPENING.match(text)):
        return Frontmatter(text, error=MISSING)
    own_line = _CLOSING.search(text, opening.end())
    closing = _CLOSING_BEFORE_TEXT.search(text, opening.end())
    if not closing:
        return Frontmatter(text, error=UNCLOSED)
    if own_line and own_line.start() == closing.start():
        closing = own_line
    block = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    error, line = None, 1
    try:
        fields = _parse(block)
    except documents.DocumentError as fault:
        fields, error, line = _as_claude_repairs(block), str(fault), fault.line or 1
    body, starts_file = text[closing.end() :], text.startswith("---")
    return Frontmatter(body, fields, error, line, block, starts_file, closing is own_line, has_mark)
