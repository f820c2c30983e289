"""The lines of a pull request that the report has something to say about."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from skilleval_action.report import rich_text, rows, rule_text
from skilleval_action.report.rich_text import fill
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import Lines, Report

Level = Literal["error", "warning"]

TITLES = {
    "lost": "Rule no longer followed",
    "dropped": "No longer done: is that meant?",
    "not_followed": "Rule not followed",
}
RULE = "{label}: {rule}. Sessions that did so, on a model-written probe: {counts}."
BLAMED = "This change made the skill worse"
BLAME = "{undoing} mends {broken} in {label}."


class Annotation(NamedTuple):
    level: Level
    """`error` only for what blocks the check."""
    lines: Lines
    title: str
    message: str
    """One line of plain text, not escaped for any format."""


def of(report: Report) -> list[Annotation]:
    """List the blamed hunks and the lost, dropped and not-followed rules, errors first."""
    found = [each for row in rows.of(report) for each in (*_blamed(row), *_rules(row))]
    return sorted(found, key=lambda annotation: annotation.level != "error")


def _blamed(row: Row) -> Iterator[Annotation]:
    skill = row.skill
    broken = [fill("case {id}", id=row.case_name(case)) for case in skill.regressed_cases]
    broken += [rich_text.quoted(rule.rule) for rule in skill.rules if rule.outcome == "lost"]
    message = fill(
        BLAME,
        label=row.label,
        undoing=rule_text.undoing(row),
        broken=rich_text.listing(broken) or "the drop",
    )
    for hunk in skill.blame:
        yield Annotation("error" if skill.blocks else "warning", hunk, BLAMED, str(message))


def _rules(row: Row) -> Iterator[Annotation]:
    for entry in rule_text.entries([row]):
        if title := TITLES.get(entry.rule.outcome):
            message = fill(RULE, label=row.label, rule=entry.text, counts=entry.counts)
            level: Level = "error" if entry.blocks and row.skill.blocks else "warning"
            yield Annotation(level, entry.rule, title, str(message))
