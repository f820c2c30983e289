import os
from enum import StrEnum
from typing import Annotated

import typer

from skilleval_action.errors import Exit


class Stage(StrEnum):
    PLAN = "plan"
    RUN = "run"
    REPORT = "report"
    PUBLISH = "publish"


def command(
    stage: Annotated[
        Stage | None, typer.Argument(help="One stage of the run. Default: all, in turn.")
    ] = None,
) -> Exit:
    """Do what the current GitHub event calls for. This is what the action runs."""
    from skilleval_action.github import stages
    from skilleval_action.github.context import Context

    context = Context(os.environ)
    return max(stages.STAGES[name](context) for name in ([stage] if stage else Stage))
