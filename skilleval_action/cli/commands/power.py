import typer

from skilleval_action.cli import options
from skilleval_action.errors import Exit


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

    from skilleval_action.cli import running
    from skilleval_action.pipeline import benchmark, forecast, outlook
    from skilleval_action.pipeline.evaluate import Evaluation
    from skilleval_action.pipeline.model import Scope
    from skilleval_action.text import printable

    tree, paths = running.chosen_skills(skills, every_skill=not skills)
    settings = running.load_settings(tree, agent=agent, model=model, judge_model=judge_model)
    scope = Scope(running.splits("dev", holdout=include_holdout), paths)
    plan = benchmark.plan_run(tree, settings, scope)
    evaluation = Evaluation.for_estimates(plan, settings, running.cache_folder(cache, no_cache))
    outlooks = list(map(outlook.of, evaluation.contests, evaluation.estimate().forecasts))
    if as_json:
        typer.echo(json.dumps({"skills": [each.model_dump() for each in outlooks]}, indent=2))
    elif outlooks:
        typer.echo(printable("\n\n".join("\n".join(outlook.lines(each)) for each in outlooks)))
    for line in forecast.excuses(plan):
        typer.echo(printable(line), err=True)
    return Exit.BAD_INPUT if plan.is_broken or not outlooks else Exit.PASS
