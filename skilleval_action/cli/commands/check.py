import os
from pathlib import Path
from typing import Annotated

import typer

from skilleval_action.cli import options
from skilleval_action.cli.options import flag, option
from skilleval_action.core.errors import Exit, InputError

ONE_MODEL = "--base-model takes one model."
SAME_MODEL = "--base-model names the model that is tested. Name the other one with --model."


def command(
    skills: Annotated[
        list[str] | None,
        typer.Argument(metavar="SKILL...", help="Only these, by folder or name. Default: all."),
    ] = None,
    base: Annotated[
        str | None, option("REF", "Compare with the merge base with this. Default: main.")
    ] = None,
    all_cases: Annotated[
        bool, flag("--all-cases", "Run every case, not only those nearest to the edit.")
    ] = False,
    include_holdout: options.IncludeHoldout = False,
    include_adversarial: options.IncludeAdversarial = False,
    agent: options.Agent = None,
    model: options.Model = None,
    base_model: Annotated[
        str | None, option("ID", "Compare the tested model with this one, across the skills.")
    ] = None,
    judge_model: options.JudgeModel = None,
    jobs: options.Jobs = None,
    max_cost: options.MaxCost = None,
    out: options.Out = options.DEFAULT_OUT,
    cache: options.Cache = None,
    no_cache: options.NoCache = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> Exit:
    """Gate the skills and the set-up that have changed, uncommitted edits included."""
    from dataclasses import replace

    from skilleval_action.cli import spending
    from skilleval_action.core import git
    from skilleval_action.core.settings import from_options
    from skilleval_action.pipeline import plan, trust
    from skilleval_action.skills import catalog

    repository = git.Repository(Path.cwd())
    merge_base, tree = repository.merge_base(base), repository.working_tree()
    before = repository.at(merge_base)
    own = spending.load_settings(
        tree, agent=agent, model=model, judge_model=judge_model, jobs=jobs, max_cost=max_cost
    )
    settings = trust.local_settings(before, tree, own)
    splits = spending.splits("dev", holdout=include_holdout, adversarial=include_adversarial)
    paths = tuple(catalog.locate(tree, repository.root, argument) for argument in skills or ())
    if base_model is not None and ("," in base_model or not base_model.strip()):
        raise InputError(ONE_MODEL)
    given = from_options(agent=agent, model=model, judge_model=judge_model)
    setup = trust.local_setup_change(before, tree, given, base_model)
    if base_model and not setup:
        raise InputError(SAME_MODEL)
    scope = plan.Scope(
        splits, paths, all_cases=all_cases, files_tree=tree, environ=os.environ, setup=setup
    )
    branch = f"{repository.root} {repository.git('branch', '--show-current').strip()}"
    cache = spending.cache_folder(cache, no_cache)
    planned = plan.plan_check(before, tree, settings, replace(scope, branch=branch, cache=cache))
    if planned.comparisons:
        notes = (*planned.notes, *trust.differences(settings, own))
        planned = replace(planned, notes=notes, branch=branch)
    return spending.evaluate(
        replace(planned, base=merge_base),
        settings,
        cache=cache,
        out=out,
        dry_run=dry_run,
        yes=yes,
    )
