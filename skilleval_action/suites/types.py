"""The one case model that every format is read into."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from skilleval_action.core.content import File, Frozen, digest

Split = Literal["dev", "holdout", "adversarial"]
Mode = Literal["forced", "installed", "trigger"]
"""`installed` leaves it to the agent to use the skill; `trigger` asks only whether it does."""


class BaseCheck(Frozen):
    text: str
    """What the check asks, as reports show it."""
    weight: float = 1
    hard: bool = False
    """Missing it makes the session's score 0."""
    negate: bool = False
    skill_only: bool = False
    """It asks about the skill's own files or loading, so it is left out of the lift."""


class Claim(BaseCheck):
    """A yes or no question for the judge: `text`."""

    type: Literal["claim"] = "claim"


class TextMatch(BaseCheck):
    type: Literal["equals", "contains", "regex"]
    value: str
    ignore_case: bool = False
    path: str | None = None
    """A workspace file or glob to look in, instead of the answer."""


class Label(BaseCheck):
    """The answer picks `value` out of `labels`."""

    type: Literal["label"] = "label"
    value: str
    labels: tuple[str, ...]


class JsonMatch(BaseCheck):
    type: Literal["json_subset", "json_schema"]
    value: JsonValue
    path: str | None = None


class FileExists(BaseCheck):
    type: Literal["file_exists"] = "file_exists"
    path: str
    """A path or glob."""


class CommandPasses(BaseCheck):
    """A shell command exits with 0 in the workspace that the session left."""

    type: Literal["command"] = "command"
    command: str
    files: Mapping[str, File] = {}
    """The check's own files, which the agent never sees."""


class Used(BaseCheck):
    """A tool whose name, or a shell command whose text, matches the regex `value` was used."""

    type: Literal["tool_used", "command_used"]
    value: str
    input_pattern: str | None = None
    at_least: int = 1
    at_most: int | None = None


class SkillFired(BaseCheck):
    type: Literal["skill_fired"] = "skill_fired"


class CustomGrader(BaseCheck):
    """A program that returns a score: by our JSON contract, or as grader.mjs or skillgrade do."""

    type: Literal["grader"] = "grader"
    protocol: Literal["json", "mjs", "skillgrade"] = "json"
    command: str
    """A shell command; for `mjs`, the module's path among `files`."""
    files: Mapping[str, File] = {}
    case: JsonValue = None
    """The case as its author wrote it, for the grader to read."""

    @property
    def asks_judge(self) -> bool:
        return self.protocol == "mjs" and isinstance(self.case, dict) and "claims" in self.case


class Findings(BaseCheck):
    """One check on a JSON report of findings (`expected_json`)."""

    type: Literal["findings"] = "findings"
    asks: Literal["parseable", "verdict", "expected", "forbidden", "only"]
    verdict: str | None = None
    rules: tuple[str, ...] = ()
    """One rule, or for `only` all that are allowed. `*` is any rule."""
    target: str | None = None
    severity: str | None = None


class ProseHeuristic(BaseCheck):
    """`text`, matched against the answer by its words, with no judge."""

    type: Literal["prose_heuristic"] = "prose_heuristic"


Check = Annotated[
    Claim
    | TextMatch
    | Label
    | JsonMatch
    | FileExists
    | CommandPasses
    | Used
    | SkillFired
    | CustomGrader
    | Findings
    | ProseHeuristic,
    Field(discriminator="type"),
]


class Commit(Frozen):
    message: str
    files: Mapping[str, File] = {}


class GitWorkspace(Frozen):
    """The workspace is a repository, and a local bare repository is its `origin`."""

    branch: str = "main"
    history: tuple[Commit, ...] = ()
    fixtures: Literal["committed", "staged", "untracked"] = "committed"


class Stub(Frozen):
    """A stand-in program on PATH that records its calls."""

    stdout: str = ""
    exit_code: int = 0
    program: File | None = None
    """Run with the call's arguments, instead of printing `stdout`."""


class Task(Frozen):
    """All of a case that the agent meets. It is the same in every arm."""

    prompt: str
    """Complete, with preamble and context, and without any invocation of the skill."""
    prior_turns: tuple[str, ...] = ()
    mode: Mode = "forced"
    fixtures: Mapping[str, File] = {}
    """By path in the workspace."""
    skill_fixtures: Mapping[str, str] = {}
    """Workspace path to a path inside the arm's own copy of the skill."""
    setup_commands: tuple[str, ...] = ()
    git: GitWorkspace | None = None
    stubs: Mapping[str, Stub] = {}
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
    """All of a case that grading needs. The agent never meets it."""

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
        return any(
            isinstance(check, Claim) or (isinstance(check, CustomGrader) and check.asks_judge)
            for check in self.checks
        )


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


class Problem(Frozen):
    level: Literal["error", "warning"]
    file: str
    message: str
    line: int | None = None
    case: str | None = Field(default=None, exclude=True)
    """The id of the one case that has it. The suite's other cases can still run.

    It is never written out, since a holdout case's id may be made from its name.
    """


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
