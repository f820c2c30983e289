"""Writes to GitHub Actions: the log, annotations, step outputs and the step summary."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from skilleval_action.core.text import printable
from skilleval_action.github.context import Context

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def print_line(text: str) -> None:
    print(printable(text), flush=True)


def annotate(
    level: Literal["error", "warning"],
    message: str,
    file: str = "",
    line: int | None = None,
    end_line: int | None = None,
    title: str = "skilleval",
) -> None:
    properties = {"title": title, "file": file, "line": line, "endLine": end_line}
    listed = ",".join(
        f"{name}={printable(str(value)).translate(_IN_PROPERTY)}"
        for name, value in properties.items()
        if value
    )
    print(f"::{level} {listed}::{printable(message).translate(_IN_MESSAGE)}", flush=True)


@contextmanager
def warn_on(kind: type[Exception]) -> Iterator[None]:
    """Turn an exception of this kind into a warning."""
    try:
        yield
    except kind as error:
        annotate("warning", str(error))


def set_outputs(context: Context, **outputs: str) -> None:
    end = secrets.token_hex(16)
    lines = (f"{name.replace('_', '-')}<<{end}\n{text}\n{end}\n" for name, text in outputs.items())
    _append(context, "GITHUB_OUTPUT", "".join(lines))


def write_summary(context: Context, markdown: str) -> None:
    _append(context, "GITHUB_STEP_SUMMARY", markdown + "\n")


def _append(context: Context, variable: str, text: str) -> None:
    with Path(context.variable(variable)).open("a", encoding="utf-8") as file:
        file.write(text)
