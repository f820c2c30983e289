"""Takes cases and trigger queries from a person at a terminal."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import typer

from skilleval_action.authoring import new_cases
from skilleval_action.authoring.new_cases import Entry, Fixture, NewCase, NewTrigger
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.core.errors import InputError
from skilleval_action.core.text import printable

INTRODUCTION = (
    "Write five to ten requests that people really make of {name}, with what a good answer does.\n"
    "An empty answer moves on. Each case is saved as you finish it, so Ctrl-C is safe."
)
PROMPT = "\nThe user's request. End it with an empty line; leave it empty when you are done."
FILE = "A file that the agent gets"
CHECKS = 'What must be true of a good answer, one fact a line. Put exact text in "quotes".'
NO_CHECKS = "A case needs a check, so this one was not saved."
WHY_HARD = "What makes it hard, if anything"
TRIGGERS = {
    True: "\nRequests that should make an agent pick this skill, one a line.",
    False: "\nNear misses, which should not.",
}


def run(working: WorkingCopy, save: Callable[[Entry], None]) -> None:
    typer.echo(printable(INTRODUCTION.format(name=working.name)))
    while prompt := "\n".join(_lines(PROMPT)):
        files = _files(working)
        checks = [line.strip() for line in _lines(CHECKS)]
        if not checks:
            typer.echo(NO_CHECKS)
            continue
        exact = [check for check in checks if _is_quotation(check)]
        case = NewCase(
            prompt=prompt,
            files=tuple(files),
            claims=tuple(check for check in checks if check not in exact),
            contains=tuple(check[1:-1] for check in exact),
            why_hard=_ask(WHY_HARD + ": ").strip(),
        )
        _try(partial(save, case))
    for wanted, title in TRIGGERS.items():
        typer.echo(title)
        while query := _ask("> ").strip():
            _try(partial(save, NewTrigger(query=query, should_trigger=wanted)))


def _is_quotation(text: str) -> bool:
    return len(text) > 2 and text[0] == text[-1] == '"' and '"' not in text[1:-1]


def _ask(label: str) -> str:
    return str(typer.prompt(label, default="", show_default=False, prompt_suffix=""))


def _lines(title: str) -> list[str]:
    typer.echo(title)
    return list(iter(lambda: _ask("> ").rstrip(), ""))


def _files(working: WorkingCopy) -> list[Fixture]:
    files: list[Fixture] = []
    while name := _ask(FILE + ": ").strip():
        _try(lambda: files.append(new_cases.fixture(working, Path(name).expanduser())))
    return files


def _try(step: Callable[[], None]) -> None:
    try:
        step()
    except InputError as error:
        typer.echo(printable(str(error)), err=True)
