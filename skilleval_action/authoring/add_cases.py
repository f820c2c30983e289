"""Adds to a suite, and tells the user where it stands."""

from collections import Counter
from collections.abc import Sequence

import typer

from skilleval_action.authoring import interview, review_page, suite_editor
from skilleval_action.authoring.new_cases import Entry, NewCase
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.core.text import count, printable

DONE = {
    (True, False): "Added {amounts} to {file}.",
    (True, True): "Would add {amounts} to {file}.",
    (False, False): "Started {file}. It has no cases, so it measures nothing yet.",
    (False, True): "Would start {file}, with no cases.",
}
"""By whether there is anything to add, and whether it is a dry run."""
TOTALS = "{name} has {amounts}."
HOW_TO_ADD = """\
Add cases in any of these ways:
  skilleval new {path}            (in a terminal: it asks for them)
  skilleval new {path} --prompt "A request" --claim "What a good answer does"
  skilleval new {path} --draft    (a model drafts them)"""
LEFT_OUT = "Left out: {reasons}."
UNREVIEWED = "A model wrote the new ones. Read each, then keep, change or delete it."
UNSPLIT = "New cases run as dev. `skilleval split {path}` holds out its share of them."


def say(*lines: str, err: bool = False) -> None:
    for line in filter(None, lines):
        typer.echo(printable(line), err=err)


def say_left_out(by_reason: Counter[str]) -> None:
    reasons = ", ".join(f"{number} {why}" for why, number in by_reason.items() if number)
    say(reasons and LEFT_OUT.format(reasons=reasons))


def amounts(cases: int, triggers: int) -> str:
    queries = f"{triggers:,} trigger {'query' if triggers == 1 else 'queries'}"
    parts = [count(cases, "case")] * bool(cases or not triggers) + [queries] * bool(triggers)
    return " and ".join(parts)


def store(working: WorkingCopy, entries: Sequence[Entry], *, dry_run: bool = False) -> WorkingCopy:
    """Add the entries to the suite, and return the working copy as it is afterwards."""
    with working.locked() as current:
        file, text = suite_editor.plan_edit(current, entries)
        if not dry_run:
            current.write(file, text)
    cases = sum(isinstance(entry, NewCase) for entry in entries)
    added = amounts(cases, len(entries) - cases)
    say(DONE[bool(entries), dry_run].format(amounts=added, file=file))
    return current.edited({file: text})


def start(working: WorkingCopy, *, dry_run: bool = False) -> WorkingCopy:
    """Create a suite if there is none. It has no example case, so no check can pass on it."""
    return working if working.eval_files else store(working, [], dry_run=dry_run)


def ask(working: WorkingCopy) -> WorkingCopy:
    def save(entry: Entry) -> None:
        nonlocal working
        working = store(working, [entry])

    suite_editor.plan_edit(working, [])
    try:
        interview.run(working, save)
    except typer.Abort:
        typer.echo()
    return start(working)


def summarize(working: WorkingCopy) -> None:
    cases, triggers = working.suite.cases, working.suite.triggers
    if not cases and not triggers:
        say(review_page.write(working, create=False), HOW_TO_ADD.format(path=working.path))
        return
    totals = TOTALS.format(name=working.name, amounts=amounts(len(cases), len(triggers)))
    say(f"{totals} {review_page.TOO_FEW}" if len(cases) < review_page.ENOUGH_CASES else totals)
    if any(case.split == "holdout" for case in cases) and not all(c.split_stated for c in cases):
        say(UNSPLIT.format(path=working.path))
    say(review_page.write(working))
