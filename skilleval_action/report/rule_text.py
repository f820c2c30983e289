"""Probed rules and changed lines in words, the same in every view."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from skilleval_action.core.text import count
from skilleval_action.report import rich_text
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import Count, Lines, RuleOutcome, RuleReport


class Outcome(NamedTuple):
    template: str
    tone: str
    icon: str = ""


# In the order in which rules are shown.
OUTCOMES: dict[RuleOutcome, Outcome] = {
    "lost": Outcome("**no longer followed**", "bad", "❌"),
    "dropped": Outcome("**no longer done**: meant?", "warn", "⚠️"),
    "not_followed": Outcome("**not followed**", "warn", "⚠️"),
    "gained": Outcome("now followed", "good"),
    "no_effect": Outcome("already done without it", "plain"),
    "unclear": Outcome("unclear", "plain"),
    "kept": Outcome("still followed", "plain"),
}
NOT_NEEDED = "still done without it"
CHANGED: tuple[RuleOutcome, ...] = ("lost", "dropped", "gained")
TO_LOOK_AT: tuple[RuleOutcome, ...] = ("lost", "dropped", "not_followed")

METHOD = (
    "Each rule was tried with a model-written prompt (a probe). "
    "The counts are sessions that followed the rule."
)
UNTESTED = "No probe tested {places}."
LOST = "The skill still asks for {rule} ({place}), but the agent stopped doing it: {counts}."
BLOCKING_DROP = "The edit removes {rule} ({place}), and the agent stopped doing it: {counts}."
MOST_PLACES = 6
MAX_PATH = 120


class Entry(NamedTuple):
    """One rule, ready to show."""

    row: Row
    rule: RuleReport

    @property
    def text(self) -> Line:
        return rich_text.prose(self.rule.rule.strip().rstrip(".") or "?", rich_text.MAX_QUOTE)

    @property
    def place(self) -> Line:
        return place(self.row, self.rule)

    @property
    def counts(self) -> Line:
        """Such as `0/2 → 2/2`, or head's alone where base did not need to run."""
        before, after = self.rule.before, self.rule.after
        return fill(" → ".join(map(_share, [before, after] if before.sessions else [after])))

    @property
    def outcome(self) -> Outcome:
        found = OUTCOMES[self.rule.outcome]
        if self.rule.outcome == "no_effect" and self.rule.asked_by == "base":
            return found._replace(template=NOT_NEEDED)
        return found

    @property
    def result(self) -> Line:
        return fill(self.outcome.template)

    @property
    def has_broken_case(self) -> bool:
        return self.rule.case in self.row.skill.regressed_cases

    @property
    def blocks(self) -> bool:
        """Whether it is a reason for its row's red."""
        outcome, skill = self.rule.outcome, self.row.skill
        is_cause = outcome == "lost" or (outcome == "dropped" and "rule_dropped" in skill.causes)
        return is_cause and skill.verdict == "regressed"


def entries(rows: Sequence[Row]) -> list[Entry]:
    """The rules of these rows, with what wants a look first."""
    order = list(OUTCOMES)
    found = [Entry(row, rule) for row in rows for rule in row.skill.rules]
    return sorted(found, key=lambda entry: order.index(entry.rule.outcome))


def number_of(outcomes: Sequence[RuleOutcome], rows: Iterable[Row]) -> int:
    """Count the rules with one of these outcomes, once each however many agents ran them."""
    rules = ((row.skill.path, rule) for row in rows for rule in row.skill.rules)
    return len({(path, rule.rule) for path, rule in rules if rule.outcome in outcomes})


def place(row: Row, lines: Lines) -> Line:
    """Such as `SKILL.md:41–43`, or `deleted SKILL.md:77`."""
    return fill("deleted {at}" if lines.side == "base" else "{at}", at=_file_and_line(row, lines))


def undoing(row: Row) -> Line:
    """Such as `Undoing SKILL.md:41–43`, for the row's blamed hunks."""
    hunks = row.skill.blame
    only_deletions = all(hunk.side == "base" for hunk in hunks)
    named = [
        fill(
            "the deletion of **{at}**"
            if hunk.side == "base" and not only_deletions
            else "**{at}**",
            at=_file_and_line(row, hunk),
        )
        for hunk in hunks
    ]
    template = "Restoring the deleted {places}" if only_deletions else "Undoing {places}"
    return fill(template, places=rich_text.listing(named, MOST_PLACES))


def _file_and_line(row: Row, lines: Lines) -> str:
    several = lines.end_line and lines.end_line > lines.line
    numbers = f"{lines.line}–{lines.end_line}" if several else str(lines.line)
    file = lines.file.removeprefix(f"{row.skill.path}/")
    return f"{rich_text.clip(file, MAX_PATH)}:{numbers}"


def sentences(row: Row) -> Iterator[Line]:
    """A sentence for each rule that makes the row red, unless its case is told as broken."""
    for entry in entries([row]):
        if entry.blocks and not entry.has_broken_case:
            before, after = entry.rule.before, entry.rule.after
            yield fill(
                LOST if entry.rule.outcome == "lost" else BLOCKING_DROP,
                rule=rich_text.quoted(entry.rule.rule),
                place=entry.place,
                counts=f"{before.met} of {count(before.sessions, 'session')} before, "
                f"{after.met} of {after.sessions} now",
            )


def gaps(row: Row) -> Iterator[Line]:
    """What the probes left out: probes that could not run, and changed lines."""
    yield rich_text.sentence(row.skill.probes_note)
    # A case has tested the lines that are blamed.
    blamed = {(lines.file, lines.line) for lines in row.skill.blame}
    untested = [lines for lines in row.skill.untested if (lines.file, lines.line) not in blamed]
    if places := [place(row, lines) for lines in untested]:
        yield fill(UNTESTED, places=rich_text.listing(places, MOST_PLACES))


def _share(counted: Count) -> str:
    return f"{counted.met}/{counted.sessions}" if counted.sessions else "–"
