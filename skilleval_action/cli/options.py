"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from skilleval_action.agents import registry

DEFAULT_OUT = Path("skilleval-report")

Agent = Annotated[str | None, typer.Option(metavar="KIND", help=f"{registry.listed()}.")]
Model = Annotated[
    str | None, typer.Option(metavar="ID", help="The model to test; several, with commas.")
]
JudgeModel = Annotated[
    str | None, typer.Option(metavar="ID", help="The model that judges prose claims.")
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Sessions at once.")]
MaxCost = Annotated[
    float | None, typer.Option(metavar="USD", help="The cap on this run. Default: 10.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report.")]
Cache = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where sessions are stored. Default: your cache folder."),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Reuse and store no sessions.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the estimate and stop.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Spend without asking first.")]
IncludeHoldout = Annotated[
    bool, typer.Option("--include-holdout", help="Run holdout cases too, showing only aggregates.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
IncludeAdversarial = Annotated[
    bool, typer.Option("--include-adversarial", help="Run adversarial cases too.")
]
Skills = Annotated[
    list[str] | None, typer.Argument(metavar="SKILL...", help="Skills, by folder or name.")
]
All = Annotated[bool, typer.Option("--all", help="Every skill that has evals.")]
Ids = Annotated[str | None, typer.Option(metavar="1,2,7", help="Only these cases.")]
Runs = Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Repeats of each case.")]
