"""Tells a fork's author what passed for free, and gives a maintainer the command for the rest."""

from skilleval_action.github.records import has_errors, is_waiting
from skilleval_action.report import escaping, rich_text
from skilleval_action.report.rich_text import fill
from skilleval_action.report.schema import Report

WAITING = "It waits for a maintainer."
WAITS = "### ⏳ {names}: the free checks passed, and a maintainer starts the rest"
OPTIONAL = "### ✅ {names}: the free checks passed, and no action is needed"
PASSED = "This pull request adds no error to the skill's files or evals."
NEXT = (
    "**If you opened this pull request**, there is nothing to do. Measuring the change takes the "
    "repository's model key, which its own run does not get. {outlook} A new edit to a skill "
    "needs a new command."
)
OUTLOOKS = {True: "The check stays red until then.", False: "The check does not wait for that."}
COMMAND = "**Maintainers:** read commit `{short}`, and then comment this to measure it:"


def render(report: Report, head: str, usual: str) -> str:
    """Return the comment on a fork's commit. `usual` is the report in Markdown."""
    waiting = [row for row in report.skills if is_waiting(row) and not has_errors(row)]
    if not waiting:
        return usual
    command = [COMMAND.format(short=head[:7]), escaping.fence(f"/eval {head}")]
    if any(row not in waiting or row.why != WAITING for row in report.skills if row.key):
        return "\n\n".join([usual, *command])
    blocked = report.verdict != "pass"
    names = escaping.inline(rich_text.names(dict.fromkeys(row.name for row in waiting)))
    notes = (rich_text.sentence(note) for note in report.notes if f"/eval {head}" not in note)
    return "\n\n".join(
        [
            (WAITS if blocked else OPTIONAL).format(names=names),
            escaping.inline(fill(PASSED)),
            NEXT.format(outlook=OUTLOOKS[blocked]),
            *command,
            *(f"> {escaping.inline(note)}" for note in notes),
        ]
    )
