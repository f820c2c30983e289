"""The Jinja environment that the comment and the page share."""

from typing import Any

import jinja2

from skilleval_action.report import diagnostics, figures, lines
from skilleval_action.text import count


def environment(**options: Any) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("skilleval_action.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    made.globals.update(fill=lines.fill, count=count)
    made.filters.update(
        percent=figures.percent,
        prose=lines.prose,
        quoted=lines.quoted,
        reason=diagnostics.reason_text,
    )
    return made
