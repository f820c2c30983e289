"""`--verbose`: shows this package's debug log on stderr."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import typer

from skilleval_action.core.redaction import Redactor
from skilleval_action.core.text import printable

PACKAGE = "skilleval_action"


class _Handler(logging.Handler):
    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__()
        self._redactor = Redactor(environ, granted=())

    def emit(self, record: logging.LogRecord) -> None:
        # One line for each record, so that quoted text cannot pass for a line of ours.
        message = "\\n".join(self._redactor.text(record.getMessage()).splitlines())
        source = record.name.removeprefix(f"{PACKAGE}.")
        typer.echo(printable(f"[{source}] {message}"), err=True)


@contextmanager
def debug_log(environ: Mapping[str, str]) -> Iterator[None]:
    """Show our own loggers only: those of libraries may print request headers and bodies."""
    logger, handler = logging.getLogger(PACKAGE), _Handler(environ)
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True
