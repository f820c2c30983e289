"""Hides from graders whatever would tell them whether a session had the skill."""

import re

from skilleval_action.core.outcome import Outcome, Step

_READER = re.compile(r"\s*(?:awk|bat|cat|grep|head|less|more|nl|rg|sed|tail)\b")
_NO_WORK = re.compile(r"\s*(?:(?:cd|do|done|echo|fi|find|for|ls|printf|pwd|then|tree|wc)\b|$)")
_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
# Where a session's skills are installed, in the sandbox or outside it.
_SKILL_FOLDER = re.compile(
    r"(?<![\w./-])(?:\.\.(?=/library/)|/session|(?:/[\w.-]+){0,9}/skilleval-\w+)"
    r"(?!/workspace/)(?:/[\w.-]+){0,5}?/skills/[\w.-]+"
)


def reads_a_file(command: str) -> bool:
    return any(map(_READER.match, _SEPARATOR.split(command)))


def _besides_reading(step: Step) -> Step | None:
    """Drop the reading from a command: `cat SKILL.md && git push` becomes `git push`."""
    if step.command is None or "<<" in step.command:
        return None
    rest = " && ".join(
        part.strip()
        for part in _SEPARATOR.split(step.command)
        if not (_READER.match(part) or _NO_WORK.match(part) or "SKILL.md" in part)
    )
    return Step(kind="tool", tool=step.tool, command=rest, denied=step.denied) if rest else None


def calls(outcome: Outcome) -> list[Step]:
    """List a session's tool calls, without those that read the skill."""
    steps = (step for step in outcome.steps if step.kind == "tool")
    return list(filter(None, (_besides_reading(s) if s.reads_skill else s for s in steps)))


def hide_skill_path(text: str) -> str:
    """Replace the installed skill's folder with `.`."""
    return _SKILL_FOLDER.sub(".", text) if "/skills/" in text else text
