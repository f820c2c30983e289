"""What the commands that spend have in common: settings, the estimate, progress and output."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
import typer

from skilleval_action.core import git
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.settings import Settings, commanded, from_options
from skilleval_action.core.text import printable
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import summary, trust
from skilleval_action.pipeline.types import Plan
from skilleval_action.report import output_folder, terminal
from skilleval_action.report.schema import Report, Split
from skilleval_action.skills import catalog

if TYPE_CHECKING:
    from skilleval_action.agents.agent_config import AgentConfig
    from skilleval_action.runner.types import Progress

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
    """Read skilleval.toml, and apply the options that were given."""
    given = from_options(
        agent=agent, model=model, judge_model=judge_model, jobs=jobs, max_cost=max_cost
    )
    return commanded(trust.read_settings(tree), given)


def chosen_skills(
    arguments: Sequence[str] | None, every_skill: bool
) -> tuple[Tree, tuple[str, ...]]:
    """Return the current folder's tree and the named skills' paths, none for --all."""
    if bool(arguments) == every_skill:
        raise InputError(SKILLS_OR_ALL)
    root, tree = git.open_folder(Path.cwd())
    return tree, tuple(catalog.locate(tree, root, argument) for argument in arguments or ())


def splits(first: Split, *, holdout: bool, adversarial: bool = False) -> tuple[Split, ...]:
    wanted: dict[Split, bool] = {first: True, "holdout": holdout, "adversarial": adversarial}
    return tuple(split for split in wanted if wanted[split])


def listed(with_commas: str | None) -> list[str]:
    return [item.strip() for item in (with_commas or "").split(",") if item.strip()]


def cache_folder(cache: Path | None, no_cache: bool = False) -> Path | None:
    return None if no_cache else cache or platformdirs.user_cache_path("skilleval")


def agreed(yes: bool) -> bool:
    """Ask whether to go on, unless --yes was given or there is no terminal."""
    return yes or not _at_a_terminal() or typer.confirm("Go on?", default=True, err=True)


def _at_a_terminal() -> bool:
    return sys.stdin.isatty()


@dataclass(frozen=True)
class PaidWork:
    """What a command is about to do, and what must hold before it starts."""

    estimate: str
    run: Callable[[], Exit]
    spends: bool = True
    """False if the store can answer everything, so that there is nothing to confirm."""
    refusal: str | None = None
    """Why the cap rules the work out, if it does."""
    models: Iterable["AgentConfig | None"] = ()
    """The agents and judges whose keys are needed."""
    folders: Mapping[str, Path | None] = field(default_factory=dict)
    """Where it will write, by option."""
    has_bad_input: bool = False
    on_stdout: bool = False
    """Print the estimate on stdout even when this is no dry run."""


def confirm_and_run(work: PaidWork, *, dry_run: bool, yes: bool) -> Exit:
    """Show the estimate, check the cap, keys and folders, ask, and then run the work."""
    from skilleval_action.runner import batches

    def say(text: str) -> None:
        typer.echo(printable(text), err=not (dry_run or work.on_stdout))

    if dry_run or work.spends or work.on_stdout:
        say(work.estimate)
    if dry_run:
        return Exit.BAD_INPUT if work.has_bad_input else Exit.PASS
    if work.refusal:
        say(work.refusal)
        return Exit.UNMEASURED
    batches.require_keys(work.models)
    for option, folder in work.folders.items():
        if folder:
            require_writable(option, folder)
    if work.spends and not agreed(yes):
        say(DECLINED)
        return Exit.UNMEASURED
    return work.run()


def evaluate(
    plan: Plan, settings: Settings, *, cache: Path | None, out: Path, dry_run: bool, yes: bool
) -> Exit:
    """Carry out the plan of `check`, `run` or `triggers`, and write its report."""
    if not plan.comparisons and not dry_run:
        return _publish(summary.report(plan), out)
    # The gate and the runner load only when there is something to measure.
    from skilleval_action.pipeline import estimate_text
    from skilleval_action.pipeline.evaluate import Evaluation

    evaluation = Evaluation(plan, settings, cache=cache, environ=os.environ)
    if not dry_run:
        evaluation.require_keys()
    estimate = evaluation.estimate()

    def run() -> Exit:
        with progress_bar(estimate.likely.count) as progress:
            report = evaluation.run(progress)
        return _publish(report, out)

    lines = [*evaluation.obstacles, estimate_text.describe(estimate, plan)]
    if not dry_run:
        lines += [] if estimate.affordable else [RAISE_THE_CAP]
    work = PaidWork(
        "\n".join(lines),
        run,
        spends=estimate.spends,
        folders={"--out": out, "--cache": cache if estimate.spends else None},
        has_bad_input=plan.is_broken,
    )
    # Over the cap no session runs, so there is nothing to ask, but a report says why.
    return confirm_and_run(work, dry_run=dry_run, yes=yes or not estimate.affordable)


def _publish(report: Report, out: Path) -> Exit:
    output_folder.write(report, out)
    terminal.show(report)
    if any(row.sessions or row.rules for row in report.skills):
        typer.echo(printable(FULL_REPORT.format(page=out / output_folder.PAGE)), err=True)
    return report.exit_status


def require_writable(option: str, folder: Path) -> None:
    """Check a folder before anything is paid for. One that we create is kept out of git."""
    try:
        output_folder.prepare(folder)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, InputError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is a file"
        message = UNWRITABLE.format(option=option, folder=folder, cause=cause)
        raise InputError(message) from None


@contextmanager
def progress_bar(expected: int) -> Iterator["Progress | None"]:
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
