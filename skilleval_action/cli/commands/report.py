from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skilleval_action.cli import options
from skilleval_action.core.errors import Exit


class Format(StrEnum):
    TEXT = "text"
    MD = "md"
    HTML = "html"
    JUNIT = "junit"
    JSON = "json"


def command(
    path: Annotated[
        Path, typer.Argument(metavar="[PATH]", help="A report.json, or the folder that holds it.")
    ] = options.DEFAULT_OUT,
    output_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="What to print.")
    ] = Format.TEXT,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write all of the report's files to this folder."),
    ] = None,
) -> Exit:
    """Show a stored report again, or print it in another format. Exits with 0 whatever it says."""
    from skilleval_action.report import html, junit, markdown, output_folder, terminal

    report = output_folder.read(path)
    if out:
        output_folder.write(report, out)
    if output_format is Format.TEXT:
        terminal.show(report)
        return Exit.PASS
    render = {
        Format.MD: markdown.render,
        Format.HTML: html.render,
        Format.JUNIT: junit.render,
        Format.JSON: output_folder.as_json,
    }[output_format]
    typer.echo(render(report).encode(errors="replace"), nl=False)
    return Exit.PASS
