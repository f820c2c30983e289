import importlib
import os
from enum import StrEnum
from typing import Annotated

import typer

from skilleval_action.core.errors import Exit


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
    from skilleval_action.github.context import Context

    context = Context(os.environ)
    for name in [stage] if stage else Stage:
        # Each stage is a process of its own in the action, so it imports only what it needs.
        module = importlib.import_module(f"skilleval_action.github.stages.{name}")
        status: Exit = module.perform(context)
    return status
