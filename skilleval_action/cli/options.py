"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from skilleval_action.agents import registry

DEFAULT_OUT = Path("skilleval-report")


def option(metavar: str, help_text: str, **limits: Any) -> Any:
    """Declare an option that takes a value, with an optional `min` and `max`."""
    return typer.Option(metavar=metavar, help=help_text, **limits)


def flag(name: str, help_text: str) -> Any:
    """Declare an option that takes no value and has no --no- form."""
    return typer.Option(name, help=help_text)


Agent = Annotated[str | None, option("KIND", f"{registry.listed()}.")]
Model = Annotated[str | None, option("ID", "The model to test; several, with commas.")]
JudgeModel = Annotated[str | None, option("ID", "The model that judges prose claims.")]
Jobs = Annotated[int | None, option("N", "Sessions at once.")]
MaxCost = Annotated[float | None, option("USD", "The cap on this run. Default: 10.")]
Out = Annotated[Path, option("DIR", "Where to write the report.")]
Cache = Annotated[
    Path | None, option("DIR", "Where sessions are stored. Default: your cache folder.")
]
NoCache = Annotated[bool, flag("--no-cache", "Reuse and store no sessions.")]
DryRun = Annotated[bool, flag("--dry-run", "Print the estimate and stop.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Spend without asking first.")]
IncludeHoldout = Annotated[
    bool, flag("--include-holdout", "Run holdout cases too, showing only aggregates.")
]
Json = Annotated[bool, flag("--json", "Print JSON.")]
IncludeAdversarial = Annotated[bool, flag("--include-adversarial", "Run adversarial cases too.")]
Skills = Annotated[
    list[str] | None, typer.Argument(metavar="SKILL...", help="Skills, by folder or name.")
]
All = Annotated[bool, flag("--all", "Every skill that has evals.")]
Ids = Annotated[str | None, option("1,2,7", "Only these cases.")]
Runs = Annotated[int, option("N", "Repeats of each case.", min=1, max=1000)]
