import os

from skilleval_action.cli import options
from skilleval_action.core.errors import Exit


def command(
    skills: options.Skills = None,
    every_skill: options.All = False,
    ids: options.Ids = None,
    runs: options.Runs = 3,
    include_holdout: options.IncludeHoldout = False,
    include_adversarial: options.IncludeAdversarial = False,
    agent: options.Agent = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    jobs: options.Jobs = None,
    max_cost: options.MaxCost = None,
    out: options.Out = options.DEFAULT_OUT,
    cache: options.Cache = None,
    no_cache: options.NoCache = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> Exit:
    """Benchmark skills against no skill, at fixed repeats."""
    from skilleval_action.cli import spending
    from skilleval_action.pipeline import plan_benchmark
    from skilleval_action.pipeline.types import Scope

    tree, paths = spending.chosen_skills(skills, every_skill)
    settings = spending.load_settings(
        tree, agent=agent, model=model, judge_model=judge_model, jobs=jobs, max_cost=max_cost
    )
    splits = spending.splits("dev", holdout=include_holdout, adversarial=include_adversarial)
    scope = Scope(splits, paths, environ=os.environ)
    plan = plan_benchmark.plan_run(tree, settings, scope, runs, spending.listed(ids))
    folder = spending.cache_folder(cache, no_cache)
    return spending.evaluate(plan, settings, cache=folder, out=out, dry_run=dry_run, yes=yes)
