"""The native format, as it is written. Every other format is first translated into it."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from skilleval_action.core import documents
from skilleval_action.suites import loose_values
from skilleval_action.suites.types import Split

VERSION_KEY, VERSION = "skilleval", 1
PATH = "evals/evals.json"
SPLIT_NAMES: Mapping[str, Split] = {
    "dev": "dev",
    "train": "dev",
    "holdout": "holdout",
    "test": "holdout",
    "validation": "holdout",
    "adversarial": "adversarial",
}
_WORDING = {
    "dict_type": "must be an object with keys",
    "model_type": "must be an object with keys",
    "string_type": "must be text",
    "tuple_type": "must be a list",
    "missing": "is missing",
    "extra_forbidden": "is not a known key",
}


def _enum(value: Any) -> Any:
    return loose_values.snake(value) if isinstance(value, str) else value


def split_name(value: Any) -> str:
    return loose_values.snake(str(value)).replace("_", "").replace("heldout", "holdout")


Texts = Annotated[tuple[str, ...], BeforeValidator(loose_values.listed)]
Json = Annotated[Any, BeforeValidator(documents.plain)]


class Written(BaseModel):
    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class FileEntry(Written):
    path: str | None = None
    """Where it lands in the workspace. By default, where the prompt names it."""
    source: str | None = None
    """A file or folder of the repository, from the skill's folder."""
    content: str | None = None
    """The file's text, instead of a source."""
    executable: bool = False
    every_arm: bool = False
    """Every session gets this same copy, although the source is one of the skill's own files."""


def _entries(value: Any) -> list[Any]:
    return [
        {"source": item} if isinstance(item, str) else item for item in loose_values.listed(value)
    ]


FileEntries = Annotated[
    tuple[FileEntry, ...], BeforeValidator(_entries, json_schema_input_type=list[str | FileEntry])
]


class Commit(Written):
    message: str
    files: FileEntries = ()
    date: str | None = None
    """When it was made, counted from the session's start, such as `3 days ago`."""


class Git(Written):
    branch: str = "main"
    history: tuple[Commit, ...] = ()
    """Commits, oldest first."""
    fixtures: Annotated[Literal["committed", "staged", "untracked"], BeforeValidator(_enum)] = (
        "committed"
    )
    """The state that the case's `files` are in."""


def _git(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return {} if loose_values.flag(value, "git") else None


def _id(value: Any) -> str:
    return loose_values.text(value, "id")


class Stub(Written):
    stdout: str = ""
    exit_code: int = Field(default=0, ge=0, le=255)
    script: str | None = None
    """A shell script to run instead, with the call's arguments."""
    source: str | None = None
    """A program of the repository to run instead."""


def _stub(value: Any) -> Any:
    return value if isinstance(value, dict) else {"stdout": loose_values.text(value, "stubs")}


def _reply_text(value: Any) -> str:
    is_text = isinstance(value, str)
    return str(value) if is_text else json.dumps(documents.plain(value), ensure_ascii=False)


JsonObject = Annotated[dict[str, Any], BeforeValidator(documents.plain)]


class CannedReply(Written):
    when: JsonObject = {}
    """Arguments that the call must have. Replies with the same `when` are given in turn."""
    reply: Annotated[str, BeforeValidator(_reply_text, json_schema_input_type=Any)] = ""
    """Text, or any other value to send as JSON. `{{input.NAME}}` quotes an argument."""
    error: bool = False
    """Send the reply as the tool's error."""


def _canned(value: Any) -> list[Any]:
    return [r if isinstance(r, dict) else {"reply": r} for r in loose_values.listed(value)]


class ToolStub(Written):
    description: str = ""
    """What the agent is told about the tool."""
    input_schema: JsonObject = {}
    """The JSON Schema of its arguments."""
    replies: Annotated[
        tuple[CannedReply, ...],
        BeforeValidator(_canned, json_schema_input_type=list[str | CannedReply]),
    ]
    """A call gets the first that fits."""


def _tool_stub(value: Any) -> Any:
    return value if isinstance(value, dict) else {"replies": value}


ToolStubEntry = Annotated[
    ToolStub, BeforeValidator(_tool_stub, json_schema_input_type=str | ToolStub)
]


class Needs(Written):
    tools: Texts = ()
    programs: Texts = ()
    env: Texts = ()
    hosts: Texts = ()
    mcp_servers: Texts = ()


class Case(Written):
    model_config = ConfigDict(extra="allow")

    id: Annotated[str, BeforeValidator(_id, json_schema_input_type=str | int)] = ""
    """Unique in its file. By default it is made from the name or the prompt."""
    name: str = ""
    """A few words by which reports call the case."""
    prompt: str
    """What the user says."""
    verbatim: bool = False
    """Its text has no placeholders: `{{name}}` is sent as it is."""
    prior_turns: Texts = ()
    """What the user said before, in order. Only the last turn is graded."""
    user: Annotated[str, BeforeValidator(loose_values.prose)] = ""
    """What the user knows and wants. The judge answers the agent's questions in that role."""
    preamble: str = ""
    """Text that opens the conversation."""
    context: str = ""
    """The situation, told to the agent before the prompt."""
    prompt_suffix: str = ""
    """Text that follows the prompt and its files."""
    files: FileEntries = ()
    """What the workspace holds."""
    inline_files: bool = False
    """Also quote the files' text in the prompt."""
    setup: Texts = ()
    """Shell commands that prepare the workspace."""
    git: Annotated[Git | None, BeforeValidator(_git, json_schema_input_type=bool | Git)] = None
    """Make the workspace a git repository with a local `origin`."""
    stubs: (
        dict[str, Annotated[Stub, BeforeValidator(_stub, json_schema_input_type=str | Stub)]] | None
    ) = None
    """Stand-in programs that record their calls: each name with what it prints."""
    tool_stubs: dict[str, ToolStubEntry] | None = None
    """Stand-in MCP tools: each name, as `mcp__server__tool`, with what it replies."""
    other_skills: Texts = ()
    """Folders of skills to install in every session."""
    no_tools: bool = False
    """Give the agent no tools."""
    allowed_tools: Texts | None = None
    """The only tools that the agent gets, of those that the settings grant."""
    denial_is_invalid: bool = False
    """A session in which any tool was denied is not graded."""
    timeout: float | None = Field(default=None, gt=0, le=86_400)
    """In seconds."""
    max_turns: int | None = Field(default=None, ge=1)
    """The most model requests that a session may make."""
    eval_type: Annotated[
        Literal["forced_skill_quality", "blind_e2e", "routing_trigger", "analyzer_regression"],
        BeforeValidator(_enum),
    ] = "forced_skill_quality"
    """Force the skill, only install it, ask only whether it fires, or use no model."""
    should_trigger: bool | None = None
    """When false, the skill is installed and not forced."""
    split: Annotated[
        Literal["dev", "train", "holdout", "test", "validation", "adversarial"] | None,
        BeforeValidator(split_name),
    ] = None
    """`dev`, `holdout` or `adversarial`."""
    tags: Texts = ()
    """Labels, by which settings can leave the case out."""
    assertions: tuple[Any, ...] = ()
    """A string is a yes or no claim for the judge. An object with a `type` is checked by code."""
    unscored: tuple[Any, ...] = ()
    """Checks of another tool that have no equivalent. They are reported, and never scored."""
    expected_output: str = ""
    """Shown to the judge. With no assertions, it is the one claim."""
    judge_context: str = ""
    """More facts for the judge."""
    judge_instructions: str = ""
    """More instructions for the judge."""
    needs: Needs | None = None
    """What the case cannot be done without."""
    good_answers: Texts = ()
    """Answers that must pass."""
    bad_answers: Texts = ()
    """Answers that must fail."""
    ground_truth: Json = None
    """Facts for the skill's own check command."""
    why_hard: str = ""
    """What makes the case hard."""
    source: str = ""
    """Where the case came from."""
    metadata: Json = None
    """Anything. It is never read."""


def fault(error: ValidationError, *, skip: int = 0) -> documents.DocumentError:
    """Report the first validation error, without the value, which may be a holdout case's."""
    first = error.errors(include_input=False)[0]
    parts = [part for part in first["loc"][skip:] if isinstance(part, str)]
    is_named = parts[:1] in (["stubs"], ["tool_stubs"])
    where = ".".join(parts[:1] + parts[2:] if is_named else parts)
    cause = _WORDING.get(first["type"]) or first["msg"].replace("Input should", "must")
    return documents.DocumentError(f"`{where}` {cause}.")
