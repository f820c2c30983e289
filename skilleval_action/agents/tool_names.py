"""Names of tools: four neutral ones, and what each agent calls them."""

import difflib
import fnmatch
import functools
from collections.abc import Iterable, Sequence

from skilleval_action.agents import registry
from skilleval_action.core.errors import InputError

DEFAULT = ("read", "write", "shell")
BY_KIND = {
    "read": ("Read", "Glob", "Grep"),
    "write": ("Write", "Edit", "MultiEdit", "NotebookEdit"),
    "shell": ("Bash", "Monitor"),
    "web": ("WebFetch", "WebSearch"),
}
"""Claude Code's names, which suites and grants use for every agent."""
OTHERS = (
    *("Agent", "Task", "Skill", "AskUserQuestion", "ToolSearch", "TodoWrite"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskStop"),
)
"""Claude's tools that do nothing to files or the network by themselves."""
MCP_PREFIX = "mcp__"

UNKNOWN = "grants.tools: {name!r} is not a tool. {hint}"
HINT = "Use read, write, shell or web, or a name from docs/reference.md#what-each-grant-does."


@functools.cache
def _kinds_by_name() -> dict[str, str]:
    tables = (BY_KIND, *(agent.own_tool_names for agent in registry.agents()))
    return {n.lower(): kind for table in tables for kind in table for n in (kind, *table[kind])}


def bare(name: str) -> str:
    """Strip the pattern from a tool's name: `Bash(git *)` gives `Bash`."""
    return name.partition("(")[0].strip()


def kind(name: str) -> str | None:
    return _kinds_by_name().get(bare(name).lower())


def kinds(names: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, map(kind, names)))


def granted(names: tuple[str, ...] | None) -> tuple[str, ...]:
    return DEFAULT if names is None else names


def narrowed(names: Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    """The tools that both lists permit, each under the narrower of its two names."""
    both = (_narrower(name, other) for other in allowed for name in names)
    return tuple(dict.fromkeys(filter(None, both)))


def _narrower(name: str, other: str) -> str | None:
    if kind(name) != kind(other):
        return None
    if kind(name) and not (is_claudes(name) and is_claudes(other)):  # one names the whole kind
        return name if is_claudes(name) else other
    if bare(name) != bare(other):
        return None
    if name == bare(name) or fnmatch.fnmatchcase(other, name):
        return other
    return name if other == bare(other) or fnmatch.fnmatchcase(name, other) else None


def is_claudes(name: str) -> bool:
    """Whether it is Claude's own name for one tool of a kind, with or without a pattern."""
    return name[:1].isupper() and any(bare(name) in names for names in BY_KIND.values())


def of_server(server: str, allowed: Sequence[str] | None) -> tuple[str, ...] | None:
    """Which of an MCP server's tools a list allows. None is all of them."""
    prefix = f"{MCP_PREFIX}{server}__"
    if allowed is None or {f"{prefix}*", f"{MCP_PREFIX}{server}", f"{MCP_PREFIX}*"} & {*allowed}:
        return None
    return tuple(name.removeprefix(prefix) for name in allowed if name.startswith(prefix))


def check(names: Iterable[str]) -> None:
    for name in names:
        if not (kind(name) or bare(name) in OTHERS or name.startswith(MCP_PREFIX)):
            close = difflib.get_close_matches(bare(name), [*_kinds_by_name(), *OTHERS], n=1)
            hint = f"Did you mean {close[0]!r}?" if close else HINT
            raise InputError(UNKNOWN.format(name=name, hint=hint))
