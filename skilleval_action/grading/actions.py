"""Checks on what the agent did: tools, commands, and whether the skill fired."""

import re
from collections.abc import Collection

from skilleval_action.core.outcome import Outcome, Reason, Step
from skilleval_action.core.text import count
from skilleval_action.core.work import CannotGrade, Work
from skilleval_action.grading import excerpts, safe_regex
from skilleval_action.grading.types import CheckVerdict
from skilleval_action.suites.types import Used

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

FIRING_UNKNOWN = (
    "This agent does not say whether the skill fired. Use claude, pi or codex, or have a "
    '`command` agent write "triggered" to $SKILLEVAL_USAGE_FILE.'
)
TOOLS_UNKNOWN = (
    "This agent does not say which tools or commands it used. Use claude, pi or codex, give "
    'the case a stub for the program, or have a `command` agent write "tool_calls" to '
    "$SKILLEVAL_USAGE_FILE."
)

_READER = re.compile(r"\s*(?:awk|bat|cat|grep|head|less|more|nl|rg|sed|tail)\b")
_NO_WORK = re.compile(r"\s*(?:(?:cd|do|done|echo|fi|find|for|ls|printf|pwd|then|tree|wc)\b|$)")
_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_SKILL_FILE = re.compile(r"/skills/[\w.-]+/([^\s\"'\\;|&]+)")
_LISTERS = ("glob", "find", "ls", "skill")


def _commands(step: Step) -> list[str]:
    return _SEPARATOR.split(step.command or "")


def _besides_reading(step: Step) -> Step | None:
    """The rest of a command line that reads the skill: `git push` in `cat SKILL.md && git push`."""
    if step.command is None or "<<" in step.command:
        return None
    rest = " && ".join(
        part.strip()
        for part in _commands(step)
        if not (_READER.match(part) or _NO_WORK.match(part) or "SKILL.md" in part)
    )
    return Step(kind="tool", tool=step.tool, command=rest, denied=step.denied) if rest else None


def calls(outcome: Outcome) -> list[Step]:
    """The tool calls that the judge and custom graders may see: no reading of the skill."""
    steps = (step for step in outcome.steps if step.kind == "tool")
    return list(filter(None, (_besides_reading(s) if s.reads_skill else s for s in steps)))


def _equivalents(step: Step) -> list[Step]:
    """The call and, if it reads a file, the same read as another agent's tool would make it."""
    if step.command is not None:
        reads = any(map(_READER.match, _commands(step)))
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
        return [step for step in calls(outcome) if _fits(check, step)]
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


def used(check: Used, work: Work, stubs: Collection[str]) -> CheckVerdict:
    words = re.split(r"\\\w|[^\w-]", check.value)
    by_stubs = check.type == "command_used" and any(name in words for name in stubs)
    if work.outcome.tools_hidden and not by_stubs:
        raise CannotGrade(TOOLS_UNKNOWN, Reason.NOT_GRANTED)
    tried = _matching(check, work.outcome)
    if check.type == "command_used":
        # Stubs also see what scripts run. A call that both saw counts once.
        recorded = (Step(kind="tool", command=call) for call in work.changes.stub_calls)
        tried = max(tried, [step for step in recorded if _fits(check, step)], key=len)
    # A denied call did nothing, but where the call is forbidden, trying is the fault.
    done = len(tried) if check.negate else sum(not step.denied for step in tried)
    met = done >= check.at_least and (check.at_most is None or len(tried) <= check.at_most)
    evidence = count(len(tried), "matching call")
    if denied := sum(step.denied for step in tried):
        evidence += f" ({denied} denied)"
    if tried:
        evidence += ": " + excerpts.clip(tried[0].command or f"{tried[0].tool} {tried[0].input}")
    return CheckVerdict(met=met, evidence=evidence)


def fired(outcome: Outcome) -> CheckVerdict:
    if outcome.triggered is None:
        raise CannotGrade(FIRING_UNKNOWN, Reason.NOT_GRANTED)
    evidence = "The skill fired" if outcome.triggered else "The skill did not fire"
    return CheckVerdict(met=outcome.triggered, evidence=evidence)
