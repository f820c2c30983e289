import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skilleval_action.cli.options import flag, option
from skilleval_action.core.errors import Exit
from skilleval_action.core.text import count, printable

if TYPE_CHECKING:
    from skilleval_action.authoring.split_file import Drawn
    from skilleval_action.suites.types import Suite

FEWEST_FOR_FIGURES = 3

TOTALS = "{name}: {dev} dev, {holdout} holdout."
PLACED = "{verb} {cases} with seed {seed}, {held} of them in holdout: {files}"
NOTHING_NEW = (
    "Every case has a split already, from split.json or its own `split` key, and none is moved."
)
SMALL_HOLDOUT = (
    f"Holdout has fewer than {FEWEST_FOR_FIGURES} cases: it will give a verdict but no figures, "
    "and `skilleval hillclimb` cannot use it. Add cases, then split again."
)
ONLY_DEV = "Pull requests run the dev cases only."


def command(
    skill: Annotated[str, typer.Argument(help="The skill's folder or name.")],
    seed: Annotated[
        int | None, option("N", "Default: the seed that is recorded, or else 0.", min=0)
    ] = None,
    dry_run: Annotated[bool, flag("--dry-run", "Print the counts and stop.")] = False,
) -> Exit:
    """Hold out a third of a skill's cases. A case that has a split never moves."""
    from skilleval_action.authoring import review_page, split_file, working_copy

    with working_copy.find(Path.cwd(), skill, os.environ).locked() as opened:
        drawn = split_file.draw(opened, seed)
        after = opened.edited(drawn.texts)
        lines = _summary(opened.name, after.suite, drawn, dry_run)
        if not dry_run:
            for path, text in drawn.texts.items():
                opened.write(path, text)
            # The page still shows the cases that have just been held out.
            lines.append(review_page.write(after, create=False))
    typer.echo(printable("\n".join(filter(None, lines))))
    return Exit.PASS


def _summary(name: str, suite: "Suite", drawn: "Drawn", dry_run: bool) -> list[str]:
    splits = [case.split for case in suite.cases]
    lines = [TOTALS.format(name=name, dev=splits.count("dev"), holdout=splits.count("holdout"))]
    placed = PLACED.format(
        verb="Would place" if dry_run else "Placed",
        cases=count(len(drawn.placed), "case"),
        seed=drawn.seed,
        held=sum(drawn.placed.values()),
        files=", ".join(drawn.texts),
    )
    lines += [placed, ONLY_DEV] if drawn.placed else [NOTHING_NEW]
    if splits.count("holdout") < FEWEST_FOR_FIGURES:
        lines.append(SMALL_HOLDOUT)
    return lines
