"""The list of agents. Each is imported on first use, so that any layer may consult this module."""

import functools
import pkgutil
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from skilleval_action.agents.base import Agent

KINDS = {
    "claude": "claude:Claude",
    "pi": "pi:Pi",
    "codex": "codex:Codex",
    "copilot": "copilot:Copilot",
    "gemini": "gemini:Gemini",
    "opencode": "opencode:OpenCode",
    "local": "local:Local",
    "command": "command:Command",
}
"""Each value of `kind`, with its module in this package and its class."""
DEFAULT = "claude"
COMMAND = "command"
"""The kind that is meant where a command is given and no kind."""


@functools.cache
def get(kind: str) -> "type[Agent]":
    """Return the agent's class. A kind from another release's report gets the base class."""
    return cast(
        "type[Agent]", pkgutil.resolve_name(f"{__package__}.{KINDS.get(kind, 'base:Agent')}")
    )


def agents() -> "list[type[Agent]]":
    return [get(kind) for kind in KINDS]


def listed(form: str = "{}") -> str:
    """Return the kinds as a phrase: "a, b or c"."""
    *others, last = map(form.format, KINDS)
    return f"{', '.join(others)} or {last}"
