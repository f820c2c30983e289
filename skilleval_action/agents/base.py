"""The interface of every agent. To add one, subclass `Agent` and list it in `registry.KINDS`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

from skilleval_action.agents.agent_config import AgentConfig, AgentRequest
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.outcome import AgentInfo
from skilleval_action.skills.frontmatter import Frontmatter

if TYPE_CHECKING:
    from skilleval_action.agents.conversation import AgentSession, SessionSetup


class Agent(ABC):
    """A kind of agent. The defaults describe one with no package, key or tools.

    A coding agent's command line, run in the sandbox, subclasses `cli_agent.CliAgent`.
    """

    kind: ClassVar[str]
    default_model: ClassVar[str] = ""
    model_aliases: ClassVar[Mapping[str, str]] = {}
    packages: ClassVar[Mapping[str, str]] = {}
    """Its npm packages and their pinned versions, its own first."""
    install_scripts: ClassVar[tuple[str, ...]] = ()
    """Those of `packages` whose install scripts must run. No other package's are run."""
    secret_name: ClassVar[str] = "MODEL_API_KEY"
    """The repository secret from which `init`'s workflows take its key."""
    needs_command: ClassVar[bool] = False
    """It runs the program that the `command` setting names."""
    confined: ClassVar[bool] = False
    """A skill cannot reach the machine through it, so it may run a fork's skills."""
    uses_proxy: ClassVar[bool] = False
    """Its requests pass through the model proxy, which sees what model answers."""
    free: ClassVar[bool] = False
    cannot_judge: ClassVar[str] = ""
    """Why it cannot be a judge, if it cannot."""
    sees_images: ClassVar[bool] = False
    """As a judge, it attaches the task's fixtures to its request as pictures."""
    may_report_triggers: ClassVar[bool] = False
    """Only a session shows whether it can tell that a skill fired."""
    needs_description: ClassVar[bool] = False
    """It drops a skill in which `finds_description` finds none."""
    takes_tools: ClassVar[bool] = False
    """It is given the tools that the settings grant."""
    brings_own_tools: ClassVar[bool] = False
    own_tool_names: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Its names for the read, write, shell and web tools, if they are not Claude Code's."""
    tool_patterns: ClassVar[bool] = False
    """It can be restricted to a pattern such as `Bash(git *)`."""
    loads_skills_with: ClassVar[str | None] = None
    """The kind of tool without which it cannot choose a skill by itself."""
    loads_plugins: ClassVar[bool] = False
    """It runs a skill in its plugin, with the plugin's agents, commands, hooks and servers."""
    skill_tool: ClassVar[str | None] = None
    """The tool that it has just for loading skills."""

    @classmethod
    @abstractmethod
    def info(cls, request: AgentRequest) -> AgentInfo:
        """Check the settings and describe the agent, without a key. Raises InputError."""

    @classmethod
    @abstractmethod
    def start(cls, setup: "SessionSetup", stack: ExitStack) -> "AgentSession":
        """Start a session. `stack` is closed when the session ends."""

    @classmethod  # noqa: B027
    def fetch(cls, config: AgentConfig) -> None:
        """Install or download what its sessions need. Raises InputError."""

    @classmethod
    def endpoint(cls, model: str, environ: Mapping[str, str]) -> Endpoint | None:
        """Return the model's URL and credentials. Raises InputError if those are missing."""
        return None

    @classmethod
    def key_variable(cls, model: str, key: str) -> str | None:
        """Return the variable in which it expects this key."""
        return None

    @classmethod
    def judge_for(cls, model: str) -> str | None:
        """Return the model that judges `model` by default."""
        return None

    @classmethod
    def usable(cls, granted: tuple[str, ...], *, confined: bool) -> tuple[str, ...]:
        """Return those of the granted tools that it has, and can safely be given."""
        return ()

    @classmethod
    def finds_description(cls, header: Frontmatter) -> bool:
        """Whether it can read a description from this frontmatter."""
        return bool(header.description)

    @classmethod
    def skill_name(cls, folder: str) -> str:
        """Return its name for the skill in a folder of that name."""
        return folder
