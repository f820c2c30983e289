"""What an agent is given, and what comes back."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, Self

from pydantic import Field

from skilleval_action.core.content import File, Frozen, digest

PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"
"""The variable by which a skill names its plugin's folder."""


class Reason(StrEnum):
    """Why a session has no gradable answer."""

    TIMEOUT = "timeout"
    TURN_LIMIT = "turn_limit"
    DENIED = "tool_denied"
    SKILL_NOT_LOADED = "skill_not_loaded"
    WRONG_MODEL = "wrong_model"
    CRASH = "crash"
    EMPTY = "empty_answer"
    REFUSAL = "refusal"
    CUT_OFF = "cut_off"
    PROMPT_TOO_LONG = "prompt_too_long"
    OUTPUT_LIMIT = "output_limit"
    WORKSPACE_LIMIT = "workspace_limit"

    RATE_LIMIT = "rate_limit"
    SERVER_ERROR = "server_error"
    CONNECTION = "connection"
    SETUP_FAILED = "setup_failed"
    JUDGE_FAILED = "judge_failed"
    UNREADABLE_DOCUMENT = "unreadable_document"
    UNKNOWN = "unknown_error"

    BAD_KEY = "bad_key"
    NO_CREDIT = "no_credit"
    UNKNOWN_MODEL = "unknown_model"
    DISK_FULL = "disk_full"

    NOT_GRANTED = "not_granted"
    BUDGET = "budget_spent"
    CANCELLED = "cancelled"


SKILL_FAULTS = frozenset(
    {
        Reason.TIMEOUT,
        Reason.TURN_LIMIT,
        Reason.DENIED,
        Reason.SKILL_NOT_LOADED,
        Reason.WRONG_MODEL,
        Reason.CRASH,
        Reason.EMPTY,
        Reason.REFUSAL,
        Reason.CUT_OFF,
        Reason.PROMPT_TOO_LONG,
        Reason.OUTPUT_LIMIT,
        Reason.WORKSPACE_LIMIT,
    }
)
"""A skill can cause these, so the gate compares how often each arm meets them."""

FATAL = frozenset({Reason.BAD_KEY, Reason.NO_CREDIT, Reason.UNKNOWN_MODEL, Reason.DISK_FULL})
"""Every other session would meet these too, so they stop the run."""


class Fault(NamedTuple):
    reason: Reason
    detail: str = ""


class PluginCopy(Frozen):
    """A skill's plugin, with the parts that the skill uses. Paths are from the skill's folder."""

    name: str
    folder: str
    """The skill's folder, from the plugin's root."""
    skills: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    searched: tuple[str, ...] = ()
    """The folders in whose subfolders some of those agents and commands lie."""
    hooks: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()
    executed: tuple[str, ...] = ()
    """The files of `hooks` and `servers`, and all that those lead to."""
    server_code: tuple[str, ...] = ()
    """The files that `servers` lead to."""


Commands = Literal["", "allowed", "withheld"]
"""Whether a skill's hooks, MCP servers and inline commands may run. Empty if it has none."""


class SkillCopy(Frozen):
    """A skill as an agent gets it: without its evals or results."""

    name: str
    files: Mapping[str, File]
    """By path from the skill's folder. Files that it links to elsewhere start with `../`."""
    path_in_plugin: str | None = None
    """Its folder from the plugin's root, such as `skills/tea`, if it uses CLAUDE_PLUGIN_ROOT."""
    workspace_files: Mapping[str, str] = {}
    """Files that it reaches from the repository's root: the path from there to a key of `files`."""
    packages: tuple[str, ...] = ()
    """What to install for it, as `pypi:…` or `npm:…`."""
    plugin: PluginCopy | None = None
    commands: Commands = ""

    @cached_property
    def key(self) -> str:
        return digest(self)


class Usage(Frozen):
    input_tokens: int | None = 0
    """Cache reads and writes included."""
    output_tokens: int | None = 0
    cost_usd: float | None = 0
    """None is unknown, here and for tokens."""

    def __add__(self, other: Self) -> Self:
        pairs = {name: (value, getattr(other, name)) for name, value in self}
        return type(self)(**{n: None if None in pair else sum(pair) for n, pair in pairs.items()})

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens


class Step(Frozen):
    """One entry of a transcript: a whole message, or a tool call with its output."""

    kind: Literal["user", "assistant", "tool"]
    text: str = ""
    """For a tool: its output."""
    tool: str = ""
    input: str = ""
    """A tool's input, as JSON."""
    command: str | None = None
    """The command line, when the tool is a shell."""
    denied: bool = False
    reads_skill: bool = False
    """The step loads or reads the skill. Graders never see it: it shows which version ran."""


class PluginFailure(Frozen):
    """A hook that ended in an error, or a plugin's MCP server that did not start."""

    kind: Literal["hook", "server"]
    name: str
    """A hook's event, or a server's name."""
    detail: str = ""


class Outcome(Frozen):
    answer: str = ""
    """All that the agent said after the case's prompt."""
    reason: Reason | None = None
    """Set when the session is invalid."""
    detail: str = ""
    steps: tuple[Step, ...] = ()
    triggered: bool | None = None
    """Whether the skill fired. None where the agent cannot tell."""
    tools_hidden: bool = False
    """The agent may have used tools that `steps` does not show."""
    model: str | None = None
    """The exact model that answered."""
    usage: Usage = Field(default_factory=lambda: Usage())
    seconds: float = 0
    plugin_failures: tuple[PluginFailure, ...] = ()
    """One for each event or server. The session went on without them, as in real use."""


class AgentInfo(Frozen):
    """An agent's identity and abilities, as known before any session."""

    kind: str
    version: str
    model: str | None
    thinking: str | None = None
    key: str
    """A hash of all about the agent that can affect a session. It holds no secret."""
    detects_triggers: bool
    max_jobs: int | None = None
    notes: tuple[str, ...] = ()
    """What a report should say about how the agent ran, such as that it had no sandbox."""


class Control(Protocol):
    """How a running session and the pool that started it keep in touch. Thread-safe."""

    def stopped(self) -> Reason | None:
        """Why the session must end now, if it must."""

    def spent(self, usd: float) -> None:
        """Record the cost of one model request."""

    def sending(self) -> AbstractContextManager[Reason | None]:
        """Wraps one model request. Gives the reason, if it must not be sent."""

    def throttled(self, retry_after: float | None) -> float | None:
        """The provider answered 429 or 529. Gives how long to wait, or None for no long waits."""
