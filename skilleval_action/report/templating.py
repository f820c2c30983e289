"""The Jinja environment that the comment and the page share."""

import os
from pathlib import Path
from typing import Any

import jinja2

from skilleval_action import __version__
from skilleval_action.core.text import count
from skilleval_action.report import diagnostics, number_format, rich_text


def environment(**options: Any) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("skilleval_action.report"),
        bytecode_cache=_compiled_templates(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    made.globals.update(fill=rich_text.fill, count=count)
    made.filters.update(
        percent=number_format.percent,
        prose=rich_text.prose,
        quoted=rich_text.quoted,
        reason=diagnostics.reason_text,
    )
    return made


def _compiled_templates() -> jinja2.BytecodeCache | None:
    """A cache beside Python's bytecode: compiling takes a third of a check with nothing to run."""
    folder = Path(__file__).with_name("__pycache__")
    pattern = f"%s.{__version__}-{jinja2.__version__}.jinja"
    return (
        jinja2.FileSystemBytecodeCache(str(folder), pattern) if os.access(folder, os.W_OK) else None
    )
