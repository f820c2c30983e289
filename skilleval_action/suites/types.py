"""The suites, cases, tasks and rubrics that every format is read into."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal

from pydantic import Field, JsonValue

from skilleval_action.checks.registry import Check
from skilleval_action.core.content import File, Frozen, digest
from skilleval_action.core.problem import Problem

Split = Literal["dev", "holdout", "adversarial"]
Mode = Literal["forced", "installed", "trigger"]
"""`installed` leaves it to the agent to use the skill; `trigger` asks only whether it does."""


class Commit(Frozen):
    message: str
    files: Mapping[str, File] = {}
    age: int | None = None
    """How many seconds before the session it was made. None follows the commit before it."""


class GitWorkspace(Frozen):
    """The workspace is a repository, and a local bare repository is its `origin`."""

    branch: str = "main"
    history: tuple[Commit, ...] = ()
    fixtures: Literal["committed", "staged", "untracked"] = "committed"

    @property
    def is_dated(self) -> bool:
        return any(commit.age is not None for commit in self.history)


class Stub(Frozen):
    """A stand-in program on PATH that records its calls."""

    stdout: str = ""
    exit_code: int = 0
    program: File | None = None
    """Run with the call's arguments, instead of printing `stdout`."""


class CannedReply(Frozen):
    when: Mapping[str, JsonValue] = {}
    """Arguments that the call must have."""
    reply: str = ""
    error: bool = False


class ToolStub(Frozen):
    """A stand-in for a tool of an MCP server."""

    description: str = ""
    input_schema: Mapping[str, JsonValue] = {}
    replies: tuple[CannedReply, ...] = ()


class Task(Frozen):
    """The part of a case that the agent gets, with or without the skill."""

    prompt: str
    """Complete, with preamble and context, and without any invocation of the skill."""
    prior_turns: tuple[str, ...] = ()
    user: str = ""
    """What the user knows and wants. The agent learns it only by asking."""
    mode: Mode = "forced"
    fixtures: Mapping[str, File] = {}
    """By path in the workspace."""
    skill_fixtures: Mapping[str, str] = {}
    """Workspace path to a path inside the arm's own copy of the skill."""
    setup_commands: tuple[str, ...] = ()
    git: GitWorkspace | None = None
    stubs: Mapping[str, Stub] = {}
    tool_stubs: Mapping[str, Mapping[str, ToolStub]] = {}
    """By server, and then by tool."""
    other_skills: Mapping[str, Mapping[str, File]] = {}
    """Skills installed in every arm, by name."""
    no_tools: bool = False
    tools: tuple[str, ...] | None = None
    """The only tools that the case allows, of those that are granted. None is all of them."""
    denial_is_invalid: bool = False
    timeout: float | None = None
    max_turns: int | None = None

    @cached_property
    def key(self) -> str:
        return digest(self)


class Rubric(Frozen):
    """The part of a case that grading needs. The agent never sees it."""

    checks: tuple[Check, ...] = ()
    context: str = ""
    """For the judge: the expected output, a reference answer or background."""
    instructions: str = ""
    """For the judge: the suite's own grading instructions."""

    @cached_property
    def key(self) -> str:
        return digest(self)

    @property
    def needs_judge(self) -> bool:
        return any(check.asks_judge for check in self.checks)


class Needs(Frozen):
    """What a case cannot be done without."""

    tools: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    mcp_servers: tuple[str, ...] = ()


class Case(Frozen):
    id: str
    """Unique in its suite."""
    name: str = ""
    file: str
    line: int | None = None
    split: Split = "dev"
    split_stated: bool = False
    """False when `dev` is only the default."""
    split_file: str = ""
    """The split.json that assigns its split, whether or not it exists."""
    tags: tuple[str, ...] = ()
    task: Task
    rubric: Rubric
    should_trigger: bool | None = None
    needs: Needs = Field(default_factory=lambda: Needs())
    good_answers: tuple[str, ...] = ()
    bad_answers: tuple[str, ...] = ()
    ground_truth: JsonValue = None
    why_hard: str = ""
    source: str = ""
    """Where the case came from, such as a transcript, a ticket or a model."""

    @property
    def needs_judge(self) -> bool:
        """Whether the judge grades it or plays its user."""
        return self.rubric.needs_judge or bool(self.task.user)


class Skipped(Frozen):
    """A case that cannot run."""

    id: str
    file: str
    split: Split
    reason: str


class Suite(Frozen):
    cases: tuple[Case, ...] = ()
    """Runnable cases of all splits, each with at least one check."""
    triggers: tuple[Case, ...] = ()
    """Cases in `trigger` mode, each with one `SkillFired` check."""
    ground_truth_cases: tuple[Case, ...] = ()
    """Cases for the skill's own check command alone. No model runs them."""
    skipped: tuple[Skipped, ...] = ()
    problems: tuple[Problem, ...] = ()
    not_understood: tuple[str, ...] = ()
    """Keys and check types that were left out, for the report."""
    question: str = ""
    """What the suite is meant to find out, if it says."""
    files: frozenset[str] = frozenset()
    """Its eval, fixture and grader files in the repository: never part of the skill."""

    @property
    def counted(self) -> list[Case | Skipped]:
        """Every case that is not a trigger case, whether or not a model can run it."""
        return [*self.cases, *self.ground_truth_cases, *self.skipped]

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.level == "error"]
