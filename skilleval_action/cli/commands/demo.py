import os

import typer

from skilleval_action.cli import options
from skilleval_action.core.errors import Exit

INTRODUCTION = (
    "Two pull requests edit a skill, and the real gate judges each with a small model that runs "
    "on this machine.\nThe first run downloads the model (700 MB). Its answers vary, as any do."
)
OUTCOMES = {Exit.PASS: "green", Exit.DROPPED: "red"}
CLOSING = "\nThis check is {outcome}. Its full report: {page}"


def command(model: options.Model = None, out: options.Out = options.DEFAULT_OUT) -> Exit:
    """Watch the gate on a harmless and a harmful pull request. Needs no key.

    Exits with 0 when the first is green and the second red.
    """
    from dataclasses import replace

    from skilleval_action.cli import spending
    from skilleval_action.core.text import printable
    from skilleval_action.demo import repository as bundled
    from skilleval_action.pipeline import plan
    from skilleval_action.pipeline.evaluate import Evaluation
    from skilleval_action.report import markdown, output_folder
    from skilleval_action.sandbox import temp_folders

    spending.require_writable("--out", out)
    typer.echo(INTRODUCTION)
    status = Exit.PASS
    with temp_folders.folder() as folder:
        repository = bundled.create(folder / "repository")
        base = repository.at("main")
        settings = spending.load_settings(base, model=model)
        for pull in bundled.PULL_REQUESTS:
            planned = plan.plan_check(base, repository.at(pull.branch), settings)
            planned = replace(
                planned, base=repository.commit("main"), head=repository.commit(pull.branch)
            )
            evaluation = Evaluation(planned, settings, cache=folder / "cache", environ=os.environ)
            typer.secho(f"\n== {pull.title} ==\n", bold=True)
            typer.echo(planned.comparisons[0].diff + "\n")
            with spending.progress_bar(evaluation.estimate().likely.count) as progress:
                report = evaluation.run(progress)
            output_folder.write(report, out / pull.branch)
            typer.echo(printable(markdown.render(report)))
            if report.exit_status not in OUTCOMES:
                return report.exit_status
            page, outcome = out / pull.branch / output_folder.PAGE, OUTCOMES[report.exit_status]
            typer.secho(CLOSING.format(outcome=outcome, page=page), bold=True)
            if report.exit_status != pull.expected:
                status = Exit.DROPPED
    return status
