import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from skilleval_action.agents import registry
from skilleval_action.cli import options
from skilleval_action.cli.options import flag, option
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.text import printable

if TYPE_CHECKING:
    from skilleval_action.core.settings import ModelSettings
    from skilleval_action.hillclimb.preparation import Setup
    from skilleval_action.hillclimb.types import Allowed

PARTS = "skill, system-prompt, instructions, tools, model or harness"
SMALLEST_FRACTION = 0.001
NOT_A_FRACTION = (
    f"{{option}}: give a fraction from {SMALLEST_FRACTION} to under 1, such as 0.1 for 10 points "
    "or 10%."
)
UNKNOWN_PART = f"--edit: {{part!r}} cannot be edited. Choose from {PARTS}."
NEEDS_MODEL_PART = "--try-models and --try-thinking need `model` in --edit."
MODEL_IS_FIXED = (
    "--model would override every model that is tried. Put the starting model in skilleval.toml."
)
BAD_COMMAND = "--proposer-command: {cause}."
WRITTEN = "Report: {path}"


def command(
    skill: Annotated[str, typer.Argument(metavar="SKILL", help="The skill, by folder or name.")],
    goal: Annotated[
        Literal["quality", "cost", "latency", "length"],
        typer.Option(case_sensitive=False, help="Raise quality, or cut another at equal quality."),
    ] = "quality",
    min_gain: Annotated[
        float, option("X", "The smallest gain worth having: 0.1 is 10 points, or 10%.")
    ] = 0.1,
    margin: Annotated[
        float, option("X", "For the other goals: the pass rate that may be lost.")
    ] = 0.1,
    edit: Annotated[
        str, option("PARTS", f"What a patch may change, with commas: {PARTS}.")
    ] = "skill",
    try_models: Annotated[
        str | None, option("A,B", "For `--edit model`: models to choose from.")
    ] = None,
    try_thinking: Annotated[str | None, option("A,B", "The same for thinking levels.")] = None,
    rounds: Annotated[int, option("N", "The most patches to try.", min=1, max=100)] = 5,
    runs: Annotated[int, option("N", "The most repeats of a case.", min=3, max=1000)] = 8,
    proposer: Annotated[
        str | None, option("KIND", "Who writes the patches. Default: the tested agent.")
    ] = None,
    proposer_model: Annotated[str | None, option("ID", "The proposer's model.")] = None,
    proposer_command: Annotated[
        str | None, option("CMD", "A program as proposer: request on stdin, JSON out.")
    ] = None,
    proposer_env: Annotated[str | None, option("A,B", "Variables to pass to the proposer.")] = None,
    restart: Annotated[
        bool, flag("--restart", "Begin a new climb instead of going on with one.")
    ] = False,
    agent: options.Agent = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    jobs: options.Jobs = None,
    max_cost: options.MaxCost = None,
    out: options.Out = options.DEFAULT_OUT,
    cache: options.Cache = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> Exit:
    """Improve a skill against its suite, one measured patch at a time.

    A patch is kept only if train and holdout both improve beyond noise. Kept patches are commits
    on a branch of their own: your files are never changed. The same command goes on with a climb
    that was stopped.
    """
    from skilleval_action.core import settings
    from skilleval_action.hillclimb import preparation
    from skilleval_action.hillclimb.keep_rule import Objective

    for name, value in (("--min-gain", min_gain), ("--margin", margin)):
        if not SMALLEST_FRACTION <= value < 1:
            raise InputError(NOT_A_FRACTION.format(option=name))
    if model and try_models:
        raise InputError(MODEL_IS_FIXED)
    request = preparation.ClimbOptions(
        skill=skill,
        aim=Objective(goal=goal, min_gain=min_gain, margin=margin, runs=runs),
        allowed=_allowed(edit, try_models, try_thinking),
        rounds=rounds,
        options=settings.from_options(
            agent=agent, model=model, judge_model=judge_model, jobs=jobs, max_cost=max_cost
        ),
        proposer=_proposer(proposer, proposer_model, proposer_command, proposer_env),
        restart=restart,
    )
    return _climb(preparation.prepare(request, os.environ), cache, out, dry_run=dry_run, yes=yes)


def _allowed(edit: str, models: str | None, thinking: str | None) -> "Allowed":
    from skilleval_action.cli.spending import listed
    from skilleval_action.hillclimb.types import Allowed, Part

    parts = sorted({part.lower().replace("_", "-") for part in listed(edit)}) or [""]
    for part in parts:
        if part not in get_args(Part):
            raise InputError(UNKNOWN_PART.format(part=part))
    if (models or thinking) and "model" not in parts:
        raise InputError(NEEDS_MODEL_PART)
    return Allowed.model_validate(
        {"parts": parts, "models": listed(models), "thinking": listed(thinking)}
    )


def _proposer(
    kind: str | None, model: str | None, program: str | None, env: str | None
) -> "ModelSettings":
    from skilleval_action.cli.spending import listed
    from skilleval_action.core import settings

    try:
        argv = shlex.split(program or "")
    except ValueError as error:
        raise InputError(BAD_COMMAND.format(cause=str(error).lower())) from None
    given = {
        "kind": registry.COMMAND if argv else kind,
        "model": model,
        "command": argv,
        "env": listed(env),
    }
    stated = {key: value for key, value in given.items() if value}
    return settings.validated({"agent": stated}, "--proposer").agent[0]


def _say(text: str) -> None:
    typer.echo(printable(text))


def _climb(setup: "Setup", cache: Path | None, out: Path, *, dry_run: bool, yes: bool) -> Exit:
    from skilleval_action.cli import spending
    from skilleval_action.hillclimb import climb_estimate, climb_loop, messages, output_files

    folder = spending.cache_folder(cache)
    assert folder
    pool = climb_loop.pool(setup, folder)
    estimate, refusal, most = climb_estimate.describe(setup, pool)

    def run() -> Exit:
        climb = climb_loop.run(setup, pool, out, _say, spending.progress_bar)
        _say(messages.ending(climb))
        _say(WRITTEN.format(path=out / output_files.PAGE))
        return climb.exit_status

    work = spending.PaidWork(
        f"{estimate}\n{refusal}" if refusal and dry_run else estimate,
        run,
        spends=bool(most.count),
        refusal=refusal,
        models=(setup.baseline.agent, setup.judge, setup.proposer) if most.count else (),
        folders={"--out": out, "--cache": folder},
        on_stdout=True,
    )
    return spending.confirm_and_run(work, dry_run=dry_run, yes=yes)
