import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from skilleval_action.cli import options
from skilleval_action.cli.options import flag, option
from skilleval_action.core.errors import Exit, InputError

OWN_SETTINGS = "Kept {path}, as it is yours."
OPTIONS_UNUSED = (
    "{path} exists, and init never rewrites it. Set the agent, model, judge or cap there."
)
RAISE_CAP = " Its max_cost of {cap:g} would not cover that confirmation: {proposed:g} would."


def command(
    action: Annotated[
        str | None, option("OWNER/REPO@REF", "Where the workflows get the action from.")
    ] = None,
    agent: options.Agent = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    max_cost: Annotated[
        float | None, option("USD", "The cap on a run. Default: enough to confirm a drop.")
    ] = None,
    secret: Annotated[str | None, option("NAME", "The secret that holds the model key.")] = None,
    shards: Annotated[
        int | None, option("N", "Spread a check over up to N runners.", min=1, max=256)
    ] = None,
    baseline: Annotated[
        bool, flag("--baseline", "Also measure the default branch, twice a week.")
    ] = False,
    keyless: Annotated[
        bool, flag("--keyless", "Reach Anthropic with GitHub's OIDC token, and store no key.")
    ] = False,
    force: Annotated[bool, flag("--force", "Replace workflows that differ.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Write nothing.")] = False,
) -> Exit:
    """Set up a repository: write the workflows and skilleval.toml, and list what is left to do."""
    from skilleval_action.cli import spending
    from skilleval_action.core.git import Repository
    from skilleval_action.core.settings import FILE_NAME
    from skilleval_action.core.text import printable
    from skilleval_action.init import file_writer, repository_scan, workflows

    repository = Repository(Path.cwd())
    root, tree = repository.root, repository.working_tree()
    has_settings = (root / FILE_NAME).exists() or (root / FILE_NAME).is_symlink()
    if has_settings and (agent or model or judge_model or max_cost is not None):
        raise InputError(OPTIONS_UNUSED.format(path=FILE_NAME))
    settings = spending.load_settings(
        tree, agent=agent, model=model, judge_model=judge_model, max_cost=max_cost
    )
    defaults = workflows.Choices(
        secret=file_writer.secret_for(settings.agent[0]),
        branch=file_writer.default_branch(repository),
        tags=settings.release.tags,
    )
    earlier = file_writer.earlier_choices(tree, defaults)
    choices = replace(
        earlier,
        action=action or earlier.action,
        secret=secret or earlier.secret,
        shards=shards or earlier.shards,
        baseline=baseline or earlier.baseline,
        keyless=keyless or earlier.keyless,
    )
    found = repository_scan.scan(tree, settings, spending.cache_folder(None), os.environ)
    typer.echo(printable("\n".join(found.lines)) + "\n")

    def may_replace(name: str) -> bool:
        asks = sys.stdin.isatty() and not dry_run
        return force or (asks and typer.confirm(f"{name} differs. Replace it?"))

    for line in file_writer.write_workflows(root, earlier, choices, may_replace, dry_run):
        typer.echo(line)
    if has_settings:
        advice = RAISE_CAP.format(cap=settings.max_cost, proposed=found.cap)
        too_low = settings.max_cost < found.needed_usd
        typer.echo(OWN_SETTINGS.format(path=FILE_NAME) + advice * too_low)
    else:
        text = repository_scan.settings_file(settings, found.cap if max_cost is None else max_cost)
        typer.echo(file_writer.write(root, FILE_NAME, text, dry_run))
    typer.echo("\nLeft to do:")
    for number, step in enumerate(file_writer.left_to_do(tree, choices), 1):
        typer.echo(printable(f"  {number}. {step}"))
    return Exit.PASS
