"""Applies a maintainer's /eval command to the run's plan."""

from collections.abc import Sequence

from skilleval_action.github import command_parser
from skilleval_action.github.command_parser import BadCommand, SlashCommand
from skilleval_action.github.pr_state import GrantedBudget
from skilleval_action.github.records import blocks, has_errors
from skilleval_action.github.required_comparisons import Part
from skilleval_action.github.types import MaintainerRequest, RunPlan
from skilleval_action.report import escaping, rich_text
from skilleval_action.report.schema import Acceptance, SkillReport

REQUESTED = "`{by}` asked for it, and the pull request's own job has yet to measure it."
NOT_CHANGED = (
    "{name} is not a command, nor a changed skill with something to run. Changed: {names}."
)
NEEDS_FULL_SHA = (
    "This pull request's author can push at any moment, so name the commit that you have read, "
    "in full. It is now at `{head}`:\n\n{command}"
)
NO_SKILLS = "This pull request changes no skill, so there is nothing to measure."
NO_CASES = "No changed skill has {split} cases."
SPLIT_ADVICE = " `skilleval split SKILL` sets some aside."
NOTHING_BLOCKS = "There is nothing to accept: nothing blocks this pull request as it is now."
NOT_SEEN = (
    "Nothing was accepted: what blocks this pull request now had not been shown when you wrote. "
    "Say it again once you have read the result. To waive what has not been measured, name the "
    "commit: `/eval accept {head} <reason>`."
)


def covers(command: SlashCommand, part: Part) -> bool:
    """Whether a command names a part's skill and split, or leaves them open."""
    named = {name.lower().rstrip("/") for name in command.skills}
    ours = not named or bool(named & {part.name.lower(), part.path.lower()})
    return ours and command.split in (None, part.split)


def apply_command(plan: RunPlan, request: MaintainerRequest, parts: Sequence[Part]) -> RunPlan:
    command = request.command
    if command.verb == "accept":
        return plan.replace(decided=_accept_rows(plan, request))
    _check_names(command, parts)
    fork = plan.pull and plan.pull.fork
    if fork and command.sha != plan.head and (command.sha or command.verb == "run"):
        exact = command_parser.format_command(command.model_copy(update={"sha": plan.head}))
        raise BadCommand(NEEDS_FULL_SHA.format(head=plan.head, command=escaping.fence(exact)))
    asked = [row for row in plan.rows if row.key and covers(command, row)]
    plan = plan.replace(known=plan.known.with_asked(row.key for row in asked))
    if command.usd is not None:
        budget = GrantedBudget(usd=command.usd, by=request.by, at=request.at)
        return plan.replace(budget=budget)
    if command.split and not asked and not any(map(has_errors, plan.rows)):
        advice = SPLIT_ADVICE if command.split == "holdout" else ""
        raise BadCommand(NO_CASES.format(split=command.split) + advice)
    if not plan.delegates_to_check:
        return plan
    why = {"why": REQUESTED.format(by=request.by)}
    return plan.replace(decided=tuple(row.model_copy(update=why) for row in asked))


def accept_release(plan: RunPlan, by: str, reason: str) -> RunPlan:
    """Accept what blocks a release. Only people with write permission can give this input."""
    acceptance = Acceptance(by=by, reason=reason[: command_parser.MAX_REASON])
    recorded = (plan.known.recorded_row(row) for row in plan.rows if plan.known.get(row.key))
    accepted = (row.model_copy(update={"accepted": acceptance}) for row in recorded if blocks(row))
    return plan.replace(decided=tuple(accepted))


def _check_names(command: SlashCommand, parts: Sequence[Part]) -> None:
    for name in command.skills:
        one = SlashCommand(skills=(name,))
        if not any(covers(one, part) for part in parts):
            names = rich_text.names(sorted({part.name for part in parts}) or ["none"])
            problem = rich_text.fill(NOT_CHANGED, name=rich_text.names([name]), names=names)
            raise command_parser.with_help(escaping.inline(problem))
    if not parts:
        raise BadCommand(NO_SKILLS)


def _accept_rows(plan: RunPlan, request: MaintainerRequest) -> tuple[SkillReport, ...]:
    """Accept the blocking rows that had been shown, since a push can follow the comment."""

    def seen(row: SkillReport) -> bool:
        record = plan.known.get(row.key)
        shown = record is not None and record.since <= request.at
        # A red that has no record follows from the files alone, which a fork's run cannot record.
        by_commit = row.verdict == "unmeasured" or record is None
        return shown or (request.command.sha is not None and by_commit)

    blocking = [row for row in map(plan.known.recorded_row, plan.rows) if blocks(row)]
    acceptance = Acceptance(by=request.by, reason=request.command.reason)
    accepted = tuple(r.model_copy(update={"accepted": acceptance}) for r in blocking if seen(r))
    if not accepted:
        raise BadCommand(NOT_SEEN.format(head=plan.head) if blocking else NOTHING_BLOCKS)
    return accepted
