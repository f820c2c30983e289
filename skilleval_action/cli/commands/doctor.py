import os
from pathlib import Path
from typing import Annotated

import typer

from skilleval_action.cli import options
from skilleval_action.cli.options import flag
from skilleval_action.core.errors import Exit

ALL_WELL = "Ready to run."
NOT_TRIED = "Ready to run. No model was asked: `skilleval doctor --live` tries the key too."
TO_MEND = "{problems} to mend."


def command(
    agent: options.Agent = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    live: Annotated[
        bool, flag("--live", "Ask each model for one word, at about a cent each.")
    ] = False,
) -> Exit:
    """Check the agent, its version, the key and the sandbox, and say how to mend each."""
    from skilleval_action.cli import spending
    from skilleval_action.core import git
    from skilleval_action.core.settings import Grants
    from skilleval_action.core.text import count, printable
    from skilleval_action.pipeline import agent_setup
    from skilleval_action.runner import doctor, session

    _, tree = git.open_folder(Path.cwd())
    settings = spending.load_settings(tree, agent=agent, model=model, judge_model=judge_model)
    findings = [doctor.of_sandbox()]
    for own in (settings, *map(settings.for_skill, settings.skills)):
        for chosen in own.agent:
            files = agent_setup.named_files(chosen, own.grants, tree)
            findings += doctor.of_agent("agent", chosen, own.grants, files, os.environ, live)
            judge = agent_setup.judge_settings(own, chosen)
            files = agent_setup.judge_files(own, chosen, tree)
            findings += doctor.of_agent("judge", judge, Grants(tools=()), files, os.environ, live)
            writer = agent_setup.writer_settings(own, chosen) if own.probes.enabled else None
            if writer and own.probes.model_fields_set & {"kind", "model", "command"}:
                files = agent_setup.named_files(writer, Grants(), tree)
                findings += doctor.of_agent(
                    "probes", writer, Grants(tools=()), files, os.environ, live
                )
    for finding in dict.fromkeys(findings):
        typer.echo(printable(f"{finding.level:<8}{finding.subject:<9}{finding.text}"))
    if problems := {finding for finding in findings if finding.level == "error"}:
        typer.echo(TO_MEND.format(problems=count(len(problems), "problem")))
        return Exit.BAD_INPUT
    keyed = any(session.key_variable(chosen, "") for chosen in settings.agent)
    typer.echo(NOT_TRIED if keyed and not live else ALL_WELL)
    return Exit.PASS
