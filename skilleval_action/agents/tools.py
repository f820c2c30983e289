"""Names of tools: four neutral ones, and what each agent calls them."""

import difflib
from collections.abc import Iterable

from skilleval_action.errors import InputError

DEFAULT = ("read", "write", "shell")
BY_KIND = {
    "read": ("Read", "Glob", "Grep", "grep", "ls", "find", "view_image"),
    "write": ("Write", "Edit", "MultiEdit", "NotebookEdit", "apply_patch"),
    "shell": ("Bash", "Monitor", "exec_command"),
    "web": ("WebFetch", "WebSearch", "web_search"),
}
OTHERS = (
    *("Agent", "Task", "Skill", "AskUserQuestion", "ToolSearch", "TodoWrite"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskStop"),
)
"""Claude's tools that do nothing to files or the network by themselves."""
MCP_PREFIX = "mcp__"

UNKNOWN = "grants.tools: {name!r} is not a tool. {hint}"
HINT = "Use read, write, shell or web, or a name from docs/agents.md."

_KINDS = {name.lower(): kind for kind, names in BY_KIND.items() for name in (kind, *names)}


def bare(name: str) -> str:
    """`Bash` for `Bash(git *)`."""
    return name.partition("(")[0].strip()


def kind(name: str) -> str | None:
    return _KINDS.get(bare(name).lower())


def kinds(names: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, map(kind, names)))


def granted(names: tuple[str, ...] | None) -> tuple[str, ...]:
    return DEFAULT if names is None else names


def check(names: Iterable[str]) -> None:
    for name in names:
        if not (kind(name) or bare(name) in OTHERS or name.startswith(MCP_PREFIX)):
            close = difflib.get_close_matches(bare(name), [*_KINDS, *OTHERS], n=1)
            hint = f"Did you mean {close[0]!r}?" if close else HINT
            raise InputError(UNKNOWN.format(name=name, hint=hint))
