"""The `skilleval` command."""

import functools
import gc
import importlib
import pkgutil
import sys
import traceback
from collections.abc import Callable
from typing import Annotated

import typer

from skilleval_action import __version__
from skilleval_action.cli import commands
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.text import printable

HELP = "Check whether a change made an Agent Skill worse, beyond run-to-run noise."
EXIT_HELP = "Exit status: 0 pass, 1 quality dropped, 2 bad input or settings, 3 could not measure."


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"skilleval {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def _with_exit_status(command: Callable[..., Exit]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**options: object) -> None:
        try:
            status = command(**options)
        except (InputError, OSError) as error:
            typer.echo(printable(f"skilleval: {error}"), err=True)
            status = Exit.BAD_INPUT
        except typer.Abort:
            status = Exit.UNMEASURED
        raise typer.Exit(status)

    return wrapper


def build() -> typer.Typer:
    app = typer.Typer(
        name="skilleval",
        help=HELP,
        epilog=EXIT_HELP,
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        app.command(found.name.replace("_", "-"))(_with_exit_status(module.command))
    return app


def main() -> None:
    # Start-up makes many objects and no garbage.
    gc.set_threshold(300_000)
    try:
        build()(prog_name="skilleval")
    except Exception:
        # Python's own status for a crash is 1, which here would read as "quality dropped".
        traceback.print_exc()
        sys.exit(Exit.UNMEASURED)
    finally:
        gc.freeze()  # or leaving would search all of them for garbage
