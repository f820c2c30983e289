"""The page's list of probed rules, each with its changed lines and its answers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skilleval_action.report import page_diff, page_sessions, rule_text
from skilleval_action.report.page_diff import DiffLine
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import RuleReport, SessionReport


class Probe(NamedTuple):
    view: str
    """Its name in a link."""
    entry: rule_text.Entry
    lines: list[DiffLine]
    pair: str
    packed: str


def of(diffs: Mapping[Row, Sequence[DiffLine]]) -> list[Probe]:
    return [
        Probe(
            f"probe-{number}",
            entry,
            page_diff.excerpt(entry.row.skill, diffs[entry.row], entry.rule),
            page_sessions.positions(_typical(entry.rule), entry.rule.sessions),
            page_sessions.of_probe(entry),
        )
        for number, entry in enumerate(rule_text.entries(list(diffs)), 1)
    ]


def _typical(rule: RuleReport) -> list[SessionReport]:
    """Pick a session before and one after that did as most of their side did."""
    before = [session for session in rule.sessions if session.arm != "head"]
    after = [session for session in rule.sessions if session.arm == "head"]
    return [
        _like_most(sessions, 2 * counted.met > counted.sessions)
        for sessions, counted in ((before, rule.before), (after, rule.after))
        if sessions
    ]


def _like_most(sessions: Sequence[SessionReport], followed: bool) -> SessionReport:
    return max(sessions, key=lambda s: (not s.reason, page_sessions.follows_rule(s) == followed))
