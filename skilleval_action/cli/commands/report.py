from pathlib import Path
from typing import Annotated, Literal

import typer

from skilleval_action.cli import options
from skilleval_action.cli.options import option
from skilleval_action.core.errors import Exit

Format = Literal["text", "md", "html", "junit", "json"]


def command(
    path: Annotated[
        Path, typer.Argument(metavar="[PATH]", help="A report.json, or the folder that holds it.")
    ] = options.DEFAULT_OUT,
    output_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="What to print.")
    ] = "text",
    out: Annotated[
        Path | None, option("DIR", "Also write all of the report's files to this folder.")
    ] = None,
) -> Exit:
    """Show a stored report again, or print it in another format. Exits with 0 whatever it says."""
    from skilleval_action.report import html, junit, markdown, output_folder, terminal

    report = output_folder.read(path)
    if out:
        output_folder.write(report, out)
    if output_format == "text":
        terminal.show(report)
        return Exit.PASS
    render = {
        "md": markdown.render,
        "html": html.render,
        "junit": junit.render,
        "json": output_folder.as_json,
    }[output_format]
    typer.echo(render(report).encode(errors="replace"), nl=False)
    return Exit.PASS
