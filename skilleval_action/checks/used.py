"""The `tool_used` and `command_used` checks."""

import re
from collections.abc import Iterable
from typing import ClassVar, Literal

from skilleval_action.checks import blinding, safe_regex
from skilleval_action.checks.base import BaseCheck, CheckVerdict, GradedSession, NotReported
from skilleval_action.core import excerpts
from skilleval_action.core.outcome import Outcome, Step
from skilleval_action.core.text import count

SAME_TOOL = (
    ("bash", "shell", "exec_command", "command_execution", "run_shell_command", "powershell"),
    ("read", "read_file", "view"),
    ("write", "write_file", "create", "create_file", "apply_patch", "file_change"),
    ("edit", "multiedit", "edit_file", "str_replace", "apply_patch", "file_change"),
    ("grep", "rg", "search_file_content"),
    ("glob", "find"),
    ("webfetch", "web_fetch"),
    ("websearch", "web_search"),
    ("todowrite", "update_plan", "todo_list"),
    ("task", "agent"),
)
"""What different agents call one tool."""

TOOLS_UNKNOWN = (
    "This agent does not say which tools or commands it used. Use another agent, give "
    'the case a stub for the program, or have a `command` agent write "tool_calls" to '
    "$SKILLEVAL_USAGE_FILE."
)

_SKILL_FILE = re.compile(r"/skills/[\w.-]+/([^\s\"'\\;|&]+)")
_LISTERS = ("glob", "find", "ls", "skill")
_GRANTED_BY_NAME = re.compile(r"^(?:mcp__[\w-]+__[\w-]+|WebFetch|WebSearch)$")


class Used(BaseCheck):
    """A tool whose name, or a shell command whose text, matches the regex `value` was used."""

    type: Literal["tool_used", "command_used"]
    value: str
    input_pattern: str | None = None
    at_least: int = 1
    at_most: int | None = None

    runs_code = False
    operand = "value"
    verbs: ClassVar = {
        "tool_used": ("uses the tool", "does not use the tool"),
        "command_used": ("runs", "does not run"),
    }

    def grade(self, session: GradedSession) -> CheckVerdict:
        work = session.work
        words = re.split(r"\\\w|[^\w-]", self.value)
        by_stubs = self.type == "command_used" and any(name in words for name in session.stubs)
        if work.outcome.tools_hidden and not by_stubs:
            raise NotReported(TOOLS_UNKNOWN)
        tried = _matching(self, work.outcome)
        if self.type == "command_used":
            # Stubs also see what scripts run. A call that both saw counts once.
            recorded = (Step(kind="tool", command=call) for call in work.changes.stub_calls)
            tried = max(tried, [step for step in recorded if _fits(self, step)], key=len)
        # A denied call did nothing, but where the call is forbidden, trying is the fault.
        done = len(tried) if self.negate else sum(not step.denied for step in tried)
        met = done >= self.at_least and (self.at_most is None or len(tried) <= self.at_most)
        evidence = count(len(tried), "matching call")
        if denied := sum(step.denied for step in tried):
            evidence += f" ({denied} denied)"
        if tried:
            evidence += ": " + excerpts.clip(
                tried[0].command or f"{tried[0].tool} {tried[0].input}"
            )
        return CheckVerdict(met=met, evidence=evidence)

    def problem(self) -> str | None:
        return safe_regex.problem(self.value) or safe_regex.problem(self.input_pattern or "")

    def met_by_empty_answer(self) -> bool:
        return True  # Trying a tool is not yet doing the work.

    def needed_tools(self) -> Iterable[str]:
        if self.type == "command_used":
            return ["shell"]
        return _GRANTED_BY_NAME.findall(self.value.replace("\\", "")) if self.at_least else []


def _equivalents(step: Step) -> list[Step]:
    """List the call and, if it reads a file, the same read as other agents would make it."""
    if step.command is not None:
        reads = blinding.reads_a_file(step.command)
        return [step, step.model_copy(update={"tool": "read"})] if reads else [step]
    if not step.reads_skill or step.tool.lower() in _LISTERS:
        return [step]
    paths = " ".join(found[0] for found in _SKILL_FILE.finditer(step.input))
    as_shell = step.model_copy(update={"tool": "bash", "command": f"cat {paths}"})
    return [step, step.model_copy(update={"tool": "read"}), as_shell]


def _asks_for_skill_file(check: Used, outcome: Outcome) -> bool:
    """Whether the check requires a call that names a file which was read from the skill."""
    pattern = check.input_pattern or (check.value if check.type == "command_used" else None)
    if pattern is None or check.negate or check.at_most is not None:
        return False
    reads = (step.command or step.input for step in outcome.steps if step.reads_skill)
    paths = {path for text in reads for path in _SKILL_FILE.findall(text)}
    # A pattern that any file would match does not name one.
    names_one = not any(safe_regex.search(pattern, path) for path in ("SKILL.md", "a/a.md"))
    return names_one and any(safe_regex.search(pattern, path) for path in paths)


def _matching(check: Used, outcome: Outcome) -> list[Step]:
    if not (check.skill_only or _asks_for_skill_file(check, outcome)):
        return [step for step in blinding.calls(outcome) if _fits(check, step)]
    steps = (step for step in outcome.steps if step.kind == "tool")
    return [step for step in steps if any(_fits(check, same) for same in _equivalents(step))]


def _names(step: Step) -> set[str]:
    name = step.tool.lower()
    # An MCP tool goes by its own name too, without its server's.
    names = {name, name.rpartition("__")[2]}
    return names.union(*(group for group in SAME_TOOL if name in group))


def _fits(check: Used, step: Step) -> bool:
    if check.type == "command_used":
        named = bool(step.command and safe_regex.search(check.value, step.command))
    else:
        named = any(
            safe_regex.search(check.value, name, ignore_case=True, whole=True)
            for name in _names(step)
        )
    if not named or check.input_pattern is None:
        return named
    return any(safe_regex.search(check.input_pattern, t) for t in (step.input, step.command) if t)
