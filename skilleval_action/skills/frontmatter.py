"""The YAML block at the top of a Markdown file, and which agents can read it."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skilleval_action.core import documents

MISSING = "has no frontmatter. Start it with `---`, `name:`, `description:` and `---` lines."
UNCLOSED = "the frontmatter has no closing `---` line."
NOT_KEYS = "the frontmatter must be `key: value` lines."
INVALID = "the frontmatter is {cause} Put quotes around a value with `: `, `@` or `*` in it."
NO_DESCRIPTION = "the frontmatter has no `description`, so an agent cannot tell when to use it."
NOT_PLAIN = "the `---` lines must stand alone, with no blank line or byte-order mark before them."

AGENTS = frozenset({"claude", "pi", "codex"})
NEED_A_DESCRIPTION = frozenset({"pi", "codex"})
"""These agents drop a skill whose description they cannot read. Claude Code loads any skill."""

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
    described_in: frozenset[str] = frozenset()
    """Those of `AGENTS` that find a description in it."""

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

    def loads_in(self, agent_kind: str) -> bool:
        """Whether that kind of agent loads a skill with this frontmatter."""
        return agent_kind not in NEED_A_DESCRIPTION or agent_kind in self.described_in

    def has_description_in(self, agent_kind: str) -> bool:
        """Whether that kind of agent finds a description to pick the skill by."""
        return agent_kind in self.described_in if agent_kind in AGENTS else bool(self.description)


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
        by_agent = dict.fromkeys(AGENTS, _parse(block))
    except documents.DocumentError as fault:
        error, line = str(fault), fault.line or 1
        by_agent = {
            "claude": _as_claude_repairs(block),
            "codex": _parse_with_quotes(block, nested=True),
        }
    described = {agent for agent, fields in by_agent.items() if _text(fields, "description")}
    if has_mark or closing is not own_line:
        described.discard("codex")
    if not text.startswith("---"):
        described.clear()
    return Frontmatter(text[closing.end() :], by_agent["claude"], error, line, frozenset(described))
