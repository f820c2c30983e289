"""hillclimb.json, and its two views: a log of the rounds and a page that loads nothing."""

from pathlib import Path

import jinja2

from skilleval_action.core import atomic_files
from skilleval_action.hillclimb import answer_pages, goal_metrics, messages, rounds_chart
from skilleval_action.hillclimb.types import Climb
from skilleval_action.report import escaping, page_diff, rich_text, templating

RECORD, LOG, PAGE = "hillclimb.json", "hillclimb.md", "hillclimb.html"


def _render(name: str, climb: Climb, folder: Path, *, autoescape: bool) -> str:
    environment = templating.environment(autoescape=autoescape)
    environment.loader = jinja2.PackageLoader("skilleval_action.hillclimb")
    environment.filters.update(
        diff_lines=lambda diff: page_diff.shortened(list(page_diff.parse(diff))),
        fence=escaping.fence,
        inline=lambda text: escaping.inline(rich_text.prose(text)),
    )
    return environment.get_template(f"{name}.jinja").render(
        climb=climb,
        goal=climb.aim.goal,
        chart=rounds_chart.of(climb),
        round_links=answer_pages.round_links(climb, folder),
        failure_links=answer_pages.failure_links(climb, folder),
        messages=messages,
        goal_metrics=goal_metrics,
    )


def write(climb: Climb, folder: Path) -> None:
    atomic_files.write(
        folder / RECORD, climb.model_dump_json(indent=2, exclude={"pending", "sums"}) + "\n"
    )
    atomic_files.write(folder / LOG, _render(LOG, climb, folder, autoescape=False))
    atomic_files.write(folder / PAGE, _render(PAGE, climb, folder, autoescape=True))
