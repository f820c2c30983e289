"""What the commands that spend have in common: settings, the estimate, progress and output."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import typer

from skilleval_action.core import git
from skilleval_action.core import settings as settings_file
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.settings import Settings
from skilleval_action.core.text import printable
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import summary, trust
from skilleval_action.pipeline.types import Plan, Progress
from skilleval_action.report import output_folder, terminal
from skilleval_action.report.schema import Report, Split
from skilleval_action.skills import catalog

SKILLS_OR_ALL = "Name one or more skills, or pass --all, but not both."
FULL_REPORT = "Full report: {page}"
RAISE_THE_CAP = "Raise the cap with `--max-cost`, or `max_cost` in skilleval.toml."
DECLINED = "Nothing was run."
UNWRITABLE = "{option}: cannot write to {folder}: {cause}."


def load_settings(
    tree: Tree,
    *,
    agent: str | None = None,
    model: str | None = None,
    judge_model: str | None = None,
    jobs: int | None = None,
    max_cost: float | None = None,
) -> Settings:
    """skilleval.toml, under the options that were given."""
    given = settings_file.from_options(
        agent=agent, model=model, judge_model=judge_model, jobs=jobs, max_cost=max_cost
    )
    return settings_file.commanded(trust.read_settings(tree), given)


def chosen_skills(
    arguments: Sequence[str] | None, every_skill: bool
) -> tuple[Tree, tuple[str, ...]]:
    """The tree that the current folder is in, and the skills' paths: none stands for all."""
    if bool(arguments) == every_skill:
        raise InputError(SKILLS_OR_ALL)
    root, tree = git.open_folder(Path.cwd())
    return tree, tuple(catalog.locate(tree, root, argument) for argument in arguments or ())


def splits(first: Split, *, holdout: bool, adversarial: bool = False) -> tuple[Split, ...]:
    wanted: dict[Split, bool] = {first: True, "holdout": holdout, "adversarial": adversarial}
    return tuple(split for split in wanted if wanted[split])


def listed(with_commas: str | None) -> list[str]:
    return [item.strip() for item in (with_commas or "").split(",") if item.strip()]


def cache_folder(cache: Path | None, no_cache: bool) -> Path | None:
    return None if no_cache else cache or platformdirs.user_cache_path("skilleval")


def agreed(yes: bool) -> bool:
    """Only a terminal is asked."""
    return yes or not _at_a_terminal() or typer.confirm("Go on?", default=True, err=True)


def _at_a_terminal() -> bool:
    return sys.stdin.isatty()


def evaluate(
    plan: Plan, settings: Settings, *, cache: Path | None, out: Path, dry_run: bool, yes: bool
) -> Exit:
    if not plan.comparisons and not dry_run:
        return _publish(summary.report(plan), out)
    # The gate and the runner load only when there is something to measure.
    from skilleval_action.pipeline import estimate_text
    from skilleval_action.pipeline.evaluate import Evaluation

    evaluation = Evaluation(plan, settings, cache=cache)
    estimate = evaluation.estimate()
    described = printable(
        "\n".join([*evaluation.obstacles, estimate_text.describe(estimate, plan)])
    )
    if dry_run:
        typer.echo(described)
        return Exit.BAD_INPUT if plan.is_broken else Exit.PASS
    evaluation.require_keys()
    require_writable("--out", out)
    if estimate.spends:
        if cache:
            require_writable("--cache", cache)
        typer.echo(described, err=True)
        if not estimate.affordable:
            typer.echo(RAISE_THE_CAP, err=True)
        elif not agreed(yes):
            typer.echo(DECLINED, err=True)
            return Exit.UNMEASURED
    with progress_bar(estimate.likely.sessions) as progress:
        report = evaluation.run(progress)
    return _publish(report, out)


def _publish(report: Report, out: Path) -> Exit:
    output_folder.write(report, out)
    terminal.show(report)
    if any(row.sessions for row in report.skills):
        typer.echo(printable(FULL_REPORT.format(page=out / output_folder.PAGE)), err=True)
    return report.exit_status


def require_writable(option: str, folder: Path) -> None:
    """Find out before paying, not after. A folder of ours keeps itself out of git."""
    try:
        output_folder.prepare(folder)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, InputError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is a file"
        message = UNWRITABLE.format(option=option, folder=folder, cause=cause)
        raise InputError(message) from None


@contextmanager
def progress_bar(expected: int) -> Iterator[Progress | None]:
    if not expected or not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = ("Sessions", progress.BarColumn(), progress.MofNCompleteColumn())
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=expected)
        yield lambda done, asked: bar.update(task, completed=done, total=max(asked, expected))
