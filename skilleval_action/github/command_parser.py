"""Reads a comment as an /eval command."""

import re
from typing import Literal, cast

from skilleval_action.core.content import Frozen
from skilleval_action.report.schema import Split

HELP = """\
| Comment | What it does |
|---|---|
| `/eval` | Measures what the check still needs |
| `/eval all` | Runs every case of a large suite, from now on in this pull request |
| `/eval holdout` | Runs the holdout cases, and shows only totals |
| `/eval adversarial` | Runs the adversarial cases |
| `/eval triggers` | Checks that the skill fires when it should, and only then |
| `/eval budget 25` | Sets the cap on each run of this pull request, in US dollars |
| `/eval accept <reason>` | Accepts the drops shown, and waives what could not be measured |
| `/eval help` | Shows this |

Add skill names to run only those, and a commit's SHA to run exactly that commit: \
`/eval holdout my-skill <SHA>`. A fork's pull request needs the full SHA. \
Commands are for people with write permission, and go on the comment's first line."""
NO_REASON = "Say why: `/eval accept <reason>`. The reason is kept with the result."
NO_AMOUNT = "Give the cap in US dollars, from 0 to 10000, as in `/eval budget 25`."
TWO_COMMITS = "Name one commit only."
ALL_TAKES_NO_SKILL = "`/eval all` covers every changed skill. Only a commit's SHA may follow it."
NOT_A_COMMAND = "That is not a command that I know."

MAX_BUDGET = 10_000
MAX_REASON = 300
SPLITS = ("dev", "holdout", "adversarial", "triggers")
_HEX = re.compile(r"[0-9a-f]{7,40}", re.IGNORECASE)
# Letters alone, as in "defaced", are far more likely a skill's name.
_SHA = re.compile(r"(?=.*[0-9]|.{40})" + _HEX.pattern, re.IGNORECASE)
_AMOUNT = re.compile(r"\$?([0-9]+(?:\.[0-9]+)?)(?:\$|usd)?", re.IGNORECASE)


class BadCommand(Exception):
    """A command that cannot be carried out. The text is Markdown, and is the bot's reply."""


class SlashCommand(Frozen):
    verb: Literal["run", "budget", "accept"] = "run"
    split: Split | None = None
    """None is every split that the pull request requires."""
    all_cases: bool = False
    skills: tuple[str, ...] = ()
    sha: str | None = None
    usd: float | None = None
    reason: str = ""


def with_help(problem: str) -> BadCommand:
    return BadCommand(f"{problem}\n\n{HELP}")


def is_command(body: str) -> bool:
    """Whether a comment starts with /eval. A quote or a code block is never a command."""
    return re.match(r"/evals?(?![\w/-])", body, re.IGNORECASE) is not None


def parse(body: str) -> SlashCommand:
    line, _, below = body.partition("\n")
    start, *words = line.split()
    verb = words[0].lower().rstrip(":") if words else ""
    if start.lower() != "/eval":
        raise with_help(NOT_A_COMMAND)
    if verb == "help":
        raise BadCommand(HELP)
    if verb == "accept":
        return _accept(words[1:], below)
    words = [word.strip("`") for word in " ".join(words).replace(",", " , ").split()]
    if verb == "budget":
        amount = _AMOUNT.fullmatch(words[1]) if words[1:] else None
        rest = [word for word in words[2:] if word.lower() != "usd"]
        if not amount or float(amount[1]) > MAX_BUDGET or not all(map(_SHA.fullmatch, rest)):
            raise BadCommand(NO_AMOUNT)
        return SlashCommand(verb="budget", usd=float(amount[1]), sha=_one_commit(rest))
    if verb == "all":
        if not all(map(_HEX.fullmatch, words[1:])):
            raise BadCommand(ALL_TAKES_NO_SKILL)
        return SlashCommand(all_cases=True, sha=_one_commit(words))
    split = cast(Split, words.pop(0).lower().rstrip(":")) if verb in SPLITS else None
    skills = tuple(word for word in words if word != "," and not _SHA.fullmatch(word))
    return SlashCommand(split=split, skills=skills, sha=_one_commit(words))


def for_head(command: SlashCommand, head: str) -> SlashCommand:
    """Take a supposed skill name for a SHA, if the head commit's starts with it."""
    short = [w for w in command.skills if _HEX.fullmatch(w) and head.startswith(w.lower())]
    if command.sha or not short:
        return command
    skills = tuple(name for name in command.skills if name not in short)
    return command.model_copy(update={"skills": skills, "sha": short[0].lower()})


def format_command(command: SlashCommand) -> str:
    """Write a run or budget command as the comment that would give it."""
    cases = "all" if command.all_cases else command.split
    verb = cases if command.usd is None else f"budget {command.usd:g}"
    return " ".join(filter(None, ("/eval", verb, *command.skills, command.sha)))


def _one_commit(words: list[str]) -> str | None:
    commits = {word.lower() for word in words if _SHA.fullmatch(word)}
    if len(commits) > 1:
        raise BadCommand(TWO_COMMITS)
    return commits.pop() if commits else None


def _accept(words: list[str], below: str) -> SlashCommand:
    # Only a full SHA is taken for one: a reason may start with a number.
    sha = _one_commit([word for word in (w.strip("`") for w in words[:1]) if len(word) == 40])
    reason = " ".join(words[1:] if sha else words) or " ".join(below.split())
    if not reason:
        raise BadCommand(NO_REASON)
    return SlashCommand(verb="accept", sha=sha, reason=reason[:MAX_REASON])
