"""hillclimb.json, and its two views: a log of the rounds and a page that loads nothing."""

from pathlib import Path

import jinja2

from skilleval_action.hillclimb import chart, measures, wording
from skilleval_action.hillclimb.model import Climb
from skilleval_action.report import escaping, files, lines, page, templating

RECORD, LOG, PAGE = "hillclimb.json", "hillclimb.md", "hillclimb.html"


def _render(name: str, climb: Climb, *, autoescape: bool) -> str:
    environment = templating.environment(autoescape=autoescape)
    environment.loader = jinja2.PackageLoader("skilleval_action.hillclimb")
    environment.filters.update(
        diff_lines=page.diff_lines,
        fence=escaping.fence,
        inline=lambda text: escaping.inline(lines.prose(text)),
    )
    return environment.get_template(f"{name}.jinja").render(
        climb=climb, goal=climb.aim.goal, chart=chart.of(climb), wording=wording, measures=measures
    )


def write(climb: Climb, folder: Path) -> None:
    files.replace(
        folder / RECORD, climb.model_dump_json(indent=2, exclude={"pending", "sums"}) + "\n"
    )
    files.replace(folder / LOG, _render(LOG, climb, autoescape=False))
    files.replace(folder / PAGE, _render(PAGE, climb, autoescape=True))
