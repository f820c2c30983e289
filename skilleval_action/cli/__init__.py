"""The `skilleval` command."""

import functools
import gc
import importlib
import inspect
import os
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


def _show_log(context: typer.Context, wanted: bool) -> None:
    # GitHub Actions sets RUNNER_DEBUG when a job is run with debug logging.
    if (wanted or os.environ.get("RUNNER_DEBUG") == "1") and not context.meta.get("verbose"):
        from skilleval_action.cli import verbose

        context.meta["verbose"] = True
        context.with_resource(verbose.debug_log(os.environ))


Verbose = Annotated[
    bool, typer.Option("--verbose", callback=_show_log, help="Say on stderr what is done, and why.")
]


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    verbose: Verbose = False,
) -> None:
    pass


def _wrap(command: Callable[..., Exit]) -> Callable[..., None]:
    """Give a command `--verbose`, and turn its result or its error into an exit status."""

    @functools.wraps(command)
    def wrapper(verbose: bool, **options: object) -> None:
        try:
            status = command(**options)
        except (InputError, OSError) as error:
            typer.echo(printable(f"skilleval: {error}"), err=True)
            status = Exit.BAD_INPUT
        except typer.Abort:
            status = Exit.UNMEASURED
        raise typer.Exit(status)

    own = inspect.signature(command).parameters.values()
    shared = inspect.signature(_root).parameters["verbose"]
    wrapper.__signature__ = inspect.Signature([*own, shared])  # type: ignore[attr-defined]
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
        app.command(found.name.replace("_", "-"))(_wrap(module.command))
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
