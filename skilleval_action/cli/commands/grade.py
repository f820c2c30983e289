import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from skilleval_action.cli import options
from skilleval_action.cli.options import flag, option
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.text import printable

if TYPE_CHECKING:
    from skilleval_action.core.tree import Tree
    from skilleval_action.regrade.regrade_run import Regrade
    from skilleval_action.regrade.types import RegradeReport

QUESTION = "Your verdict (agree, good, bad, the numbers graded wrongly, skip or quit)"
OVER_CAP = "That is over the cap, so nothing was run. Raise --max-cost, or pick cases with --ids."
NOT_TEXT = "--verdicts: {file} is not UTF-8 text. Save it as UTF-8."


def command(
    skills: options.Skills = None,
    every_skill: options.All = False,
    ids: options.Ids = None,
    twice: Annotated[bool, flag("--twice", "Grade again, and list the claims that flip.")] = False,
    pairwise: Annotated[
        bool, flag("--pairwise", "Have the judge pick the better of two, blind.")
    ] = False,
    against: Annotated[
        Literal["base", "none"] | None,
        typer.Option(
            case_sensitive=False, help="What --pairwise compares. Default: base if stored."
        ),
    ] = None,
    review: Annotated[bool, flag("--review", "Show some verdicts, and ask for your own.")] = False,
    verdict: Annotated[
        list[str] | None, option("ID=agree", "Record yours: agree, good, bad, or 2,3 as wrong.")
    ] = None,
    verdicts: Annotated[Path | None, option("FILE", "Record verdicts, one ID=... a line.")] = None,
    known: Annotated[
        bool, flag("--known", "Grade the known-good and known-bad answers too.")
    ] = False,
    stronger: Annotated[
        str | None, option("ID", "Check that this model's stored sessions score higher.")
    ] = None,
    base: Annotated[
        str | None, option("REF", "Base is the merge base with this. Default: main.")
    ] = None,
    as_json: options.Json = False,
    agent: options.Agent = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    jobs: options.Jobs = None,
    max_cost: options.MaxCost = None,
    cache: options.Cache = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> Exit:
    """Regrade stored sessions against the present suite, and check the grader. Runs no agent."""
    from skilleval_action.cli import spending
    from skilleval_action.regrade import human_review, stored_sessions, terminal_output
    from skilleval_action.regrade.analysis import Questions
    from skilleval_action.regrade.regrade_run import Regrade
    from skilleval_action.runner.pool import Pool
    from skilleval_action.runner.store import Store

    said = human_review.entries([*_lines(verdicts), *(verdict or ())])
    tree, paths = spending.chosen_skills(skills, every_skill)
    settings = spending.load_settings(
        tree, agent=agent, model=model, judge_model=judge_model, jobs=jobs, max_cost=max_cost
    )
    root, earlier = _root_and_base(base)
    folder = spending.cache_folder(cache)
    targets, broken = stored_sessions.targets(
        tree, earlier, paths, settings, spending.listed(ids), os.environ
    )
    for problem in broken:
        typer.echo(printable(problem), err=True)
    regrade = Regrade(
        targets,
        Questions(twice, pairwise or bool(against), against, stronger, known, review),
        Pool(Store(folder), max_cost=settings.max_cost, jobs=settings.jobs),
        root,
    )
    queue, cap = regrade.queue, settings.max_cost
    calls = queue.estimate()
    estimate = [terminal_output.estimate(len(queue.pending), calls, cap)]
    if dry_run:
        estimate += regrade.missing
    else:
        regrade.record(said)

    def run() -> Exit:
        with spending.progress_bar(len(queue.pending)) as progress:
            queue.run(progress)
        result = regrade.result()
        if review and not as_json and not result.failures and sys.stdin.isatty():
            result = _ask_for_verdicts(regrade, result)
        typer.echo(result.as_json() if as_json else printable(terminal_output.render(result)))
        return Exit.BAD_INPUT if broken else result.exit_status

    work = spending.PaidWork(
        "\n".join(estimate),
        run,
        spends=bool(calls.count),
        refusal=None if calls.fits(cap) else OVER_CAP,
        models=queue.judges,
        folders={"--cache": folder if queue.pending else None},
        has_bad_input=bool(broken),
    )
    return spending.confirm_and_run(work, dry_run=dry_run, yes=yes)


def _lines(file: Path | None) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig").splitlines() if file else []
    except UnicodeDecodeError:
        raise InputError(NOT_TEXT.format(file=file)) from None


def _root_and_base(ref: str | None) -> tuple[Path, "Tree | None"]:
    from skilleval_action.core import git

    root = Path.cwd()
    try:
        repository = git.Repository(root)
        root = repository.root
        return root, repository.at(repository.merge_base(ref))
    except InputError:
        if ref:
            raise
        return root, None


def _ask_for_verdicts(regrade: "Regrade", result: "RegradeReport") -> "RegradeReport":
    """Ask for a verdict on each answer, recording it at once so that quitting loses none."""
    from skilleval_action.regrade import terminal_output

    answers = [shown for skill in result.skills for shown in skill.review or ()]
    for shown in answers:
        typer.echo(printable(terminal_output.answer(shown)))
        while (said := typer.prompt(QUESTION).strip().lower()) not in ("skip", "quit"):
            try:
                regrade.record({shown.id: said})
                break
            except InputError as error:
                typer.echo(printable(str(error)))
        typer.echo()
        if said == "quit":
            break
    after = regrade.result()
    skills = tuple(skill.model_copy(update={"review": None}) for skill in after.skills)
    return after.model_copy(update={"skills": skills}) if answers else after
