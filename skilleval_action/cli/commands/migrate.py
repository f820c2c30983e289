from pathlib import Path
from typing import Annotated

import typer

from skilleval_action.cli.options import flag
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.text import printable

NATIVE_ALREADY = "{skill}: already in the native format."
NO_SUITES = "No skill here has evals."
IN_THE_WAY = "{path} is a symlink, or is not among the skill's eval files. Nothing was migrated."
WROTE = "Wrote {path}."
REPLACED = "It replaces {files}. Delete what no other skill or tool reads."
NOT_WRITTEN = "Nothing was written."

Skills = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SKILL]...", help="Folders or names. Default: every skill with evals."),
]
DryRun = Annotated[bool, flag("--dry-run", "Show the diff and stop.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Write without asking first.")]


def command(arguments: Skills = None, dry_run: DryRun = False, yes: Yes = False) -> Exit:
    """Rewrite a skill's suite as one native evals/evals.json.

    Shows the diff first. The new file is read back, and is written only if every case is the same.
    """
    from skilleval_action.cli import spending
    from skilleval_action.core import atomic_files, git
    from skilleval_action.skills import catalog
    from skilleval_action.suites import migration, skill_suites

    root, tree = git.open_folder(Path.cwd())
    settings = spending.load_settings(tree)
    evals = skill_suites.eval_files(tree, settings)
    named = [catalog.locate(tree, root, argument) for argument in arguments or ()]
    if not (chosen := dict.fromkeys(named or [skill for skill in evals if evals[skill]])):
        raise InputError(NO_SUITES)
    planned = []
    for skill in chosen:
        if (plan := migration.plan(tree, skill, evals[skill], settings)) is None:
            typer.echo(printable(NATIVE_ALREADY.format(skill=skill)))
            continue
        file = root.resolve() / plan.path
        if file.resolve() != file or (file.exists() and plan.path not in evals[skill]):
            raise InputError(IN_THE_WAY.format(path=plan.path))
        planned.append(plan)
    for plan in planned:
        typer.echo(printable(plan.diff))
    if dry_run or not planned or not spending.agreed(yes):
        typer.echo(NOT_WRITTEN)
        return Exit.PASS
    for plan in planned:
        (root / plan.path).parent.mkdir(exist_ok=True)
        atomic_files.write(root / plan.path, plan.text)
        replaced = f" {REPLACED.format(files=', '.join(plan.replaces))}" if plan.replaces else ""
        typer.echo(printable(WROTE.format(path=plan.path) + replaced))
    return Exit.PASS
