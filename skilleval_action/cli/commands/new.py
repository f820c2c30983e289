import dataclasses
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skilleval_action.cli import options
from skilleval_action.cli.options import flag, option
from skilleval_action.core.errors import Exit, InputError

if TYPE_CHECKING:
    from skilleval_action.authoring.new_cases import Entry
    from skilleval_action.authoring.working_copy import WorkingCopy
    from skilleval_action.cli.spending import PaidWork

DEFAULT_CASES, DEFAULT_TRIGGERS = 20, 10

NO_SKILL = "Name a skill, as in `skilleval new skills/NAME`."
INSTALL_ALONE = "--install-skill takes a folder and no SKILL."
INSTALLED = "Installed {folder}. Ask your agent to build evals for a skill, or to hillclimb one."
NEEDS_PROMPT = "--claim, --file and the other options that describe a case need its --prompt too."
NEEDS_CHECK = (
    "--prompt needs at least one --claim or --contains, which say what a good answer does."
)
ONE_PROMPT = "Give one --prompt at a time."
BLANK = "--prompt, --claim, --contains and trigger queries cannot be empty."
ONE_WAY = "Add by hand, draft with a model or keep probes, one at a time."
ALL_ALONE = "--all goes with --draft, and takes no SKILL and no --transcript."
NEEDS_DRAFT = "--cases, --triggers, --agent and --model are for drafting: add --draft."
NOTHING_TO_DRAFT = "--cases and --triggers are both 0, so there is nothing to draft."


def command(
    skill: Annotated[str | None, typer.Argument(help="The skill's folder or name.")] = None,
    prompt: Annotated[list[str] | None, option("TEXT", "Add a case with this request.")] = None,
    claim: Annotated[
        list[str] | None, option("TEXT", "A fact about a good answer, for the judge.")
    ] = None,
    contains: Annotated[
        list[str] | None, option("TEXT", "Exact text that a good answer has.")
    ] = None,
    file: Annotated[list[Path] | None, option("PATH", "A file that the agent gets.")] = None,
    name: Annotated[str, option("TEXT", "A few words by which reports call the case.")] = "",
    why_hard: Annotated[str, option("TEXT", "What makes the case hard.")] = "",
    source: Annotated[
        str, option("TEXT", "Where it came from: transcript, ticket, hand, model.")
    ] = "hand",
    tag: Annotated[list[str] | None, option("TEXT", "A tag for the case.")] = None,
    should_trigger: Annotated[
        list[str] | None, option("TEXT", "A request that needs the skill.")
    ] = None,
    should_not_trigger: Annotated[
        list[str] | None, option("TEXT", "A request that does not.")
    ] = None,
    draft: Annotated[bool, flag("--draft", "Have a model draft cases for untested rules.")] = False,
    every_skill: Annotated[bool, flag("--all", "With --draft: do so for every skill.")] = False,
    keep: Annotated[
        bool, flag("--keep", "Add the probes that showed a change in the last check.")
    ] = False,
    report: Annotated[
        Path | None, option("PATH", "Keep the probes of this report.json, or its folder.")
    ] = None,
    transcript: Annotated[
        list[Path] | None, option("PATH", "Draft from this log, ticket or folder of them.")
    ] = None,
    cases: Annotated[
        int | None, option("N", f"Cases to draft. Default: {DEFAULT_CASES}.", min=0, max=100)
    ] = None,
    triggers: Annotated[
        int | None, option("N", f"Queries to draft. Default: {DEFAULT_TRIGGERS}.", min=0, max=50)
    ] = None,
    review: Annotated[bool, flag("--review", "Only write the page of inputs again.")] = False,
    install_skill: Annotated[
        Path | None, option("DIR", "Put the eval-hillclimb skill in DIR (.claude/skills).")
    ] = None,
    agent: options.Agent = None,
    model: Annotated[
        str | None, option("ID", "The model that drafts. Default: the agent's.")
    ] = None,
    max_cost: options.MaxCost = None,
    dry_run: Annotated[
        bool, flag("--dry-run", "Say what would be added or spent, and stop.")
    ] = False,
    yes: options.Yes = False,
) -> Exit:
    """Start a skill's suite or add to it, by hand, with a model's drafts or from probes.

    With no options, a terminal is asked for cases. Nothing is ever overwritten.
    """
    from skilleval_action.authoring import add_cases, bundled_skill

    if install_skill and (skill or dry_run):
        raise InputError(INSTALL_ALONE)
    if install_skill:
        add_cases.say(INSTALLED.format(folder=bundled_skill.install(install_skill)))
        return Exit.PASS
    if every_skill and any((skill, transcript, not draft)):
        raise InputError(ALL_ALONE)
    opened = _open(skill, every_skill)
    _require_text(prompt, claim, contains, should_trigger, should_not_trigger)
    entries = _case(
        opened,
        prompt or [],
        file or [],
        claims=claim or (),
        contains=contains or (),
        tags=tag or (),
        name=name,
        why_hard=why_hard,
        source=source,
    )
    entries += _triggers(should_trigger, True, source)
    entries += _triggers(should_not_trigger, False, source)

    drafts, keeps = any((draft, transcript)), any((keep, report))
    if drafts + keeps + bool(entries or review) > 1:
        raise InputError(ONE_WAY)
    if drafts:
        from skilleval_action.cli import spending

        settings = spending.load_settings(opened.tree, agent=agent, model=model, max_cost=max_cost)
        opened = dataclasses.replace(opened, settings=settings)
        work = _drafting(opened, every_skill, transcript or [], cases, triggers)
        return spending.confirm_and_run(work, dry_run=dry_run, yes=yes)
    if (cases, triggers, agent, model) != (None,) * 4:
        raise InputError(NEEDS_DRAFT)
    if keeps:
        from skilleval_action.authoring import keep_probes

        keep_probes.keep(opened, report or options.DEFAULT_OUT, dry_run=dry_run)
    else:
        _by_hand(opened, entries, review=review, ask=not (review or yes), dry_run=dry_run)
    return Exit.PASS


def _open(skill: str | None, every_skill: bool) -> "WorkingCopy":
    from skilleval_action.authoring import working_copy

    if every_skill:
        return working_copy.at_root(Path.cwd(), os.environ)
    if skill is None:
        raise InputError(NO_SKILL)
    opened = working_copy.find(Path.cwd(), skill, os.environ)
    opened.require_readable()
    return opened


def _require_text(*options: list[str] | None) -> None:
    if not all(text.strip() for texts in options for text in texts or ()):
        raise InputError(BLANK)


def _by_hand(
    working: "WorkingCopy", entries: list["Entry"], *, review: bool, ask: bool, dry_run: bool
) -> None:
    from skilleval_action.authoring import add_cases

    if entries:
        working = add_cases.store(working, entries, dry_run=dry_run)
    elif ask and not dry_run and sys.stdin.isatty():
        working = add_cases.ask(working)
    elif not review:
        working = add_cases.start(working, dry_run=dry_run)
    if not dry_run:
        add_cases.summarize(working)


def _triggers(queries: list[str] | None, wanted: bool, source: str) -> list["Entry"]:
    from skilleval_action.authoring.new_cases import NewTrigger

    return [NewTrigger(query=text, should_trigger=wanted, source=source) for text in queries or ()]


def _case(
    working: "WorkingCopy", prompts: list[str], files: list[Path], **fields: Any
) -> list["Entry"]:
    from skilleval_action.authoring import new_cases

    if not prompts:
        if files or any(value for key, value in fields.items() if key != "source"):
            raise InputError(NEEDS_PROMPT)
        return []
    if len(prompts) > 1:
        raise InputError(ONE_PROMPT)
    if not (fields["claims"] or fields["contains"]):
        raise InputError(NEEDS_CHECK)
    fixtures = tuple(new_cases.fixture(working, path) for path in files)
    return [new_cases.NewCase(prompt=prompts[0], files=fixtures, **fields)]


def _drafting(
    working: "WorkingCopy",
    every_skill: bool,
    logs: list[Path],
    cases: int | None,
    triggers: int | None,
) -> "PaidWork":
    from skilleval_action.authoring.drafting import DraftCounts
    from skilleval_action.cli import draft_work

    wanted = DraftCounts(
        cases=DEFAULT_CASES if cases is None else cases,
        triggers=DEFAULT_TRIGGERS if triggers is None else triggers,
    )
    if not any(wanted):
        raise InputError(NOTHING_TO_DRAFT)
    if every_skill:
        return draft_work.for_all(working, wanted)
    return draft_work.for_one(working, logs, wanted)
