"""skilleval.toml: its tables, their defaults, and overrides by skill."""

import difflib
import posixpath
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from skilleval_action.agents import registry
from skilleval_action.core.errors import InputError

FILE_NAME = "skilleval.toml"
MAX_BYTES = 1_000_000


def _known_kind(value: object) -> str:
    if (kind := str(value).lower()) not in registry.KINDS:
        raise ValueError(f"Input should be {registry.listed('{!r}')}")
    return kind


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Strings = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Table(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_known_key(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, n=1)
                hint = f"Use one of: {', '.join(cls.model_fields)}"
                raise ValueError(
                    f"unknown key {key!r}. " + (f"Did you mean {close[0]!r}?" if close else hint)
                )
        return data


class ModelSettings(Table):
    # Stored keys leave these values out, as they do today's defaults.
    FORMER_DEFAULTS: ClassVar[Mapping[str, object]] = {"timeout": 300}

    kind: Annotated[str, BeforeValidator(_known_kind)] = registry.DEFAULT
    """Which agent answers. It takes the same values as `--agent`."""
    model: str | None = None
    """The model. Each kind has its own default."""
    thinking: str | None = None
    """The thinking level, in the agent's own words, such as `low` or `high`."""
    command: tuple[str, ...] = ()
    """For `command`: the program and its arguments."""
    files: Strings = ()
    """For `command`: more files or folders of the repository that the program needs."""
    env: Strings = ()
    """Names of variables to pass to the agent."""
    timeout: float = Field(default=1200, gt=0, le=86_400)
    """Seconds that one session may take."""


class AgentSettings(ModelSettings):
    max_turns: int = Field(default=30, ge=1)
    """Model requests that one session may make."""
    system_prompt: str | None = None
    """A file of the repository, added to the system prompt of every session."""
    instructions: Strings = ()
    """Instruction files of the repository, such as AGENTS.md, given to every session."""


class ProbeSettings(ModelSettings):
    enabled: bool = True
    """Whether a model writes and runs prompts aimed at each edit."""
    max_rules: int = Field(default=4, ge=1, le=12)
    """The most rules to probe in one skill."""
    block_dropped: bool = False
    """Red when a rule that the edit deletes is no longer followed."""


class GateSettings(Table):
    false_red_rate: float = Field(default=0.05, ge=0.001, le=0.25)
    """The most that a harmless pull request may be red, over all of its skills."""
    margin: float = Field(default=0, ge=0, lt=1)
    """A drop to tolerate, as a fraction: 0.05 is 5 points."""
    max_sessions: int | None = Field(default=None, ge=1)
    """The most sessions to spend on one skill. Its probes and blame get what the suite leaves."""
    min_pass_rate: float | None = Field(default=None, ge=0, le=1)
    """Red when the pass rate is confirmed below this."""
    min_lift: float | None = Field(default=None, ge=-1, le=1)
    """Red when the lift over no skill is confirmed below this."""
    max_cost_growth: float | None = Field(default=None, ge=0)
    """Red when a session's cost is confirmed to grow by more: 0.5 is 50%."""
    max_token_growth: float | None = Field(default=None, ge=0)
    """Red when a session's tokens are confirmed to grow by more."""
    max_time_growth: float | None = Field(default=None, ge=0)
    """Red when a session's time is confirmed to grow by more."""
    cases: Annotated[int, Field(ge=2)] | Literal["all"] = 10
    """A larger suite starts with this many of its cases. `all` runs every suite whole."""
    seed: int = Field(default=0, ge=0)
    """Seeds the order of sessions and the resampling."""


class McpServer(Table):
    command: tuple[str, ...] = ()
    """A server to start inside the sandbox."""
    url: str | None = None
    """A server to reach over HTTP. Its host is allowed."""


class Grants(Table):
    tools: Strings | None = None
    """The agent's tools. By default it can read, write and, in the sandbox, run commands."""
    programs: Strings = ()
    """Programs outside the system folders to make available, by name or path."""
    packages: Strings = ()
    """Packages to install besides those that a skill declares, as `pypi:NAME` or `npm:NAME`."""
    env: Strings = ()
    """Names of variables that the tools may see."""
    hosts: Strings = ()
    """Hosts that the tools may reach."""
    mcp_servers: Mapping[str, McpServer] = {}
    """MCP servers, by name."""
    replies: Strings = ()
    """What the user answers, in order, when the skill asks a question."""


class SuiteSettings(Table):
    evals: Strings = ()
    """Eval files, folders or globs, from the repository's root. By default they are found."""
    exclude_ids: Strings = ()
    """Cases to leave out, by id."""
    exclude_tags: Strings = ()
    """Cases to leave out, by tag."""
    placeholders: Mapping[str, str] = {}
    """Values for placeholders in prompts."""
    ground_truth_command: tuple[str, ...] = ()
    """The skill's own check of `ground_truth`, run without a model."""


class ReleaseSettings(Table):
    label: str = "release"
    """A pull request with this label is a release."""
    branches: Strings = ("release/*", "release-*")
    """A pull request from or into a branch that matches is a release."""
    tags: Strings = ("v*",)
    """Tags that mark releases."""


class ForkSettings(Table):
    tools: Strings = ("read",)
    """The only tools that a fork's sessions get."""
    command_agent: bool = False
    """Whether a `command` agent, which is unconfined, may run a fork's skill."""


class SkillOverrides(Table):
    depends_on: Strings = ()
    """Files, folders or companion skills that are part of this skill."""
    enabled: bool = True
    """Whether to check this skill at all."""
    advisory: bool = False
    """Report on this skill as usual, but never block."""
    ignore: Strings = ()
    """Globs of files whose changes are no edit of this skill."""
    agent: AgentSettings = Field(default_factory=lambda: AgentSettings())
    judge: ModelSettings = Field(default_factory=lambda: ModelSettings())
    probes: ProbeSettings = Field(default_factory=lambda: ProbeSettings())
    gate: GateSettings = Field(default_factory=lambda: GateSettings())
    grants: Grants = Field(default_factory=lambda: Grants())
    suite: SuiteSettings = Field(default_factory=lambda: SuiteSettings())


T = TypeVar("T", bound=Table)


def overlay(under: T, over: Table) -> T:
    """`under`, with each key that `over` states."""
    stated = {key: getattr(over, key) for key in over.model_fields_set}
    if isinstance(under, ModelSettings) and stated.get("kind", under.kind) != under.kind:
        # One agent's model means nothing to another.
        stated = {"model": None, "thinking": None} | stated
    return under.model_copy(update=stated)


class Settings(Table):
    max_cost: float = Field(default=10, ge=0)
    """The cap on one run, in US dollars."""
    jobs: int | None = Field(default=None, ge=1, le=256)
    """Sessions at once. By default the pool finds the rate limit, up to 16."""
    enabled: bool = True
    """Whether to check skills at all."""
    advisory: bool = False
    """Report on skills as usual, but never block."""
    ignore: Strings = ()
    """Globs of files whose changes are no edit of any skill."""
    agent: Annotated[tuple[AgentSettings, ...], BeforeValidator(_listed)] = Field(
        default_factory=lambda: (AgentSettings(),), min_length=1
    )
    judge: ModelSettings = Field(default_factory=lambda: ModelSettings())
    probes: ProbeSettings = Field(default_factory=lambda: ProbeSettings())
    gate: GateSettings = Field(default_factory=lambda: GateSettings())
    grants: Grants = Field(default_factory=lambda: Grants())
    suite: SuiteSettings = Field(default_factory=lambda: SuiteSettings())
    release: ReleaseSettings = Field(default_factory=lambda: ReleaseSettings())
    forks: ForkSettings = Field(default_factory=lambda: ForkSettings())
    skills: Mapping[str, SkillOverrides] = {}
    """Overrides, by a skill's path or its folder's name."""

    @field_validator("skills")
    @classmethod
    def _tidy_paths(cls, skills: Mapping[str, SkillOverrides]) -> Mapping[str, SkillOverrides]:
        return {posixpath.normpath(path): table for path, table in skills.items()}

    def overrides(self, skill_path: str) -> SkillOverrides | None:
        return self.skills.get(skill_path) or self.skills.get(posixpath.basename(skill_path))

    def across_rename(self, old_path: str, new_path: str) -> Self:
        """One skill's overrides hold under both of its names."""
        own = self.overrides(old_path) or self.overrides(new_path)
        if own is None or old_path == new_path:
            return self
        return self.model_copy(update={"skills": {**self.skills, old_path: own, new_path: own}})

    def for_skill(self, skill_path: str) -> Self:
        """The settings with that skill's overrides applied."""
        if (own := self.overrides(skill_path)) is None:
            return self
        tables = ("judge", "probes", "gate", "grants", "suite")
        changed = {name: overlay(getattr(self, name), getattr(own, name)) for name in tables}
        agents = tuple(overlay(agent, own.agent) for agent in self.agent)
        switches = own.model_dump(include={"enabled", "advisory"}, exclude_unset=True)
        ignore = (*self.ignore, *own.ignore)
        return self.model_copy(update={**changed, **switches, "agent": agents, "ignore": ignore})


def merged(under: Settings, over: Settings) -> Settings:
    """`under`, with each key that `over` states, table by table."""
    tables = {
        name: overlay(getattr(under, name), value)
        for name in over.model_fields_set
        if isinstance(value := getattr(over, name), Table)
    }
    agents = under.agent
    if "agent" in over.model_fields_set:
        combined = [overlay(old, new) for new in over.agent for old in under.agent]
        agents = tuple(agent for i, agent in enumerate(combined) if agent not in combined[:i])
    return overlay(under, over).model_copy(update={**tables, "agent": agents})


def commanded(settings: Settings, options: Settings) -> Settings:
    """Apply a command line's options, which win over the file and its overrides by skill."""
    skills = {
        path: own.model_copy(
            update={
                "agent": _without(own.agent, options.agent[0]),
                "judge": _without(own.judge, options.judge),
            }
        )
        for path, own in settings.skills.items()
    }
    return merged(settings, options).model_copy(update={"skills": skills})


def _without(table: T, stated: Table) -> T:
    return type(table)(**table.model_dump(include=table.model_fields_set - stated.model_fields_set))


def from_options(
    *,
    agent: str | None = None,
    model: str | None = None,
    judge_model: str | None = None,
    jobs: int | None = None,
    max_cost: float | None = None,
) -> Settings:
    """Settings that state only what a command line or the action's inputs gave."""
    kind = {"kind": agent} if agent else {}
    models = [{**kind, "model": name.strip()} for name in (model or "").split(",") if name.strip()]
    stated = {
        "agent": models or kind or None,
        "judge": {"model": judge_model} if judge_model else None,
        "jobs": jobs,
        "max_cost": max_cost,
    }
    return validated({key: value for key, value in stated.items() if value is not None}, "option")


def validated(data: Mapping[str, Any], source: str) -> Settings:
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if not isinstance(part, int))
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "tuple_type":
            cause = 'write a list, such as ["sh", "agent.sh"]'
        raise InputError(": ".join(filter(None, (source, where, cause)))) from None


def parse(data: bytes, source: str = FILE_NAME) -> Settings:
    if len(data) > MAX_BYTES:
        raise InputError(f"{source}: larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        return validated(tomllib.loads(data.decode("utf-8-sig")), source)
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{source}: nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source}: not valid TOML: {error}.") from None
