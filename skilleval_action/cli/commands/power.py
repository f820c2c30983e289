import os

import typer

from skilleval_action.cli import options
from skilleval_action.core.errors import Exit


def command(
    skills: options.Skills = None,
    include_holdout: options.IncludeHoldout = False,
    agent: options.Agent = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    cache: options.Cache = None,
    no_cache: options.NoCache = False,
    as_json: options.Json = False,
) -> Exit:
    """Show what drop a suite can detect, at what cost, and what a larger one would. Free.

    With no SKILL, every skill that has evals.
    """
    import json

    from skilleval_action.cli import spending
    from skilleval_action.core.text import printable
    from skilleval_action.pipeline import estimate_text, plan_benchmark, power_report
    from skilleval_action.pipeline.evaluate import Evaluation
    from skilleval_action.pipeline.types import Scope

    tree, paths = spending.chosen_skills(skills, every_skill=not skills)
    settings = spending.load_settings(tree, agent=agent, model=model, judge_model=judge_model)
    scope = Scope(spending.splits("dev", holdout=include_holdout), paths, environ=os.environ)
    plan = plan_benchmark.plan_run(tree, settings, scope)
    evaluation = Evaluation.for_estimates(
        plan, settings, spending.cache_folder(cache, no_cache), os.environ
    )
    reports = list(
        map(power_report.of, evaluation.comparison_runs, evaluation.estimate().forecasts)
    )
    if as_json:
        typer.echo(json.dumps({"skills": [each.model_dump() for each in reports]}, indent=2))
    elif reports:
        typer.echo(printable("\n\n".join("\n".join(power_report.lines(each)) for each in reports)))
    for line in estimate_text.skip_reasons(plan):
        typer.echo(printable(line), err=True)
    return Exit.BAD_INPUT if plan.is_broken or not reports else Exit.PASS
