"""The verdict in words: the heading, and the findings that explain it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from skilleval_action.core.text import count
from skilleval_action.report import broken_cases, rich_text
from skilleval_action.report.number_format import percent
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row, State
from skilleval_action.report.schema import ARMS, Cause, Report, SkillReport

ACT = "action needed"
NO_ACT = "no action needed"
NOT_REQUIRED = "this does not block the check"
NOTHING_CHANGED = "No skill changed"
NOTHING_RAN = "No skill to measure"
UNEXPLAINED = {"fail": "Quality dropped", "error": "Could not measure"}
TITLES = {
    State.REGRESSED: "{names} got worse",
    State.BROKEN: "Could not measure {names}, because of errors in the files",
    State.UNMEASURED: "Could not measure {names}",
    State.WAIVED: "Could not measure {names}, and that was waived",
    State.ACCEPTED: "{names} got worse, and that was accepted",
    State.IMPROVED: "{names} improved",
    State.NEW: "Measured {names} for the first time",
    State.NO_DROP: "No drop found in {names}",
    State.EVALS_ONLY: "Only the evals of {names} changed",
    State.MEASURED: "Results for {names}",
    State.SKIPPED: "Skipped {names}",
}
CAUSE_TITLES: dict[Cause, str] = {
    "lift": "{names} did worse than no skill",
    "min_pass_rate": "{names} fell short of the minimum pass rate",
    "min_lift": "{names} fell short of the minimum lift",
    "unmended": "{names} is not shown to be mended",
    "cases_removed": "{names} lost most of its evals",
    "needless": "{names} may be needless now",
    "cost": "{names} got more expensive",
    "tokens": "{names} used more tokens",
    "time": "{names} got slower",
}
MORE_FAULTS = "Its sessions end without an answer more often than before."
SUITE_FELL = "The pass rate fell from {base} to {head}, beyond run-to-run noise."
SUITE_ROSE = "The pass rate rose from {base} to {head}, beyond run-to-run noise."
VERDICT_ONLY = "Only the verdict is shown, to keep the holdout cases unseen."
ACCEPTED = "Accepted by `{by}`: “{reason}”."
WAIVED = "Waived by `{by}`: “{reason}”. This is not a pass."
HELPS = "With the skill the pass rate is {head}, against {none} without it."
FIRED = "The skill fired in {wanted} of the sessions that call for it, and {unwanted} of the rest."
UNCLEAR = "That difference is within noise."
SKIPPED = "Skipped."
PROBLEM = "`{place}`: {message}"

_UNSTATED: tuple[Cause, ...] = ("suite",)
_BLOCKING = {"fail": (State.REGRESSED,), "error": (State.BROKEN, State.UNMEASURED)}
_UNMEASURED = _BLOCKING["error"]
_PASSED = (State.IMPROVED, State.NEW, State.NO_DROP, State.EVALS_ONLY)


class Heading(NamedTuple):
    state: State
    title: Line
    action: str
    """Whether anyone must act. Empty for a benchmark that went well."""

    @property
    def line(self) -> Line:
        return rich_text.join(": ", [self.title, fill(self.action)])


def heading(report: Report, rows: Sequence[Row]) -> Heading:
    """The verdict, what the change took out of the check's sight, and whether anyone must act."""
    found = _verdict(report, rows)
    removed = sum({row.skill.path: row.skill.removed_cases for row in rows}.values())
    asides = [
        f"{count(removed, 'case')} removed" if removed else "",
        f"{count(len(report.unchecked), 'agent file')} not checked" if report.unchecked else "",
    ]
    if aside := ", ".join(filter(None, asides)):
        return found._replace(title=fill("{title} ({aside})", title=found.title, aside=aside))
    return found


def _verdict(report: Report, rows: Sequence[Row]) -> Heading:
    if report.verdict != "pass":
        return _blocked(report, rows)
    action = NO_ACT if report.command == "check" else ""
    if not rows:
        return Heading(State.SKIPPED, fill(NOTHING_CHANGED if action else NOTHING_RAN), action)
    state = rows[0].state
    if state is State.REGRESSED or state in _UNMEASURED:
        action = NOT_REQUIRED
    named = [row for row in rows if row.state is state]
    passed = [row for row in rows if row.state in _PASSED]
    if state is State.NEW and any(row.state is State.NO_DROP for row in passed):
        state, named = State.NO_DROP, passed
    return Heading(state, fill(TITLES[state], names=_names(named)), action)


def _blocked(report: Report, rows: Sequence[Row]) -> Heading:
    states = _BLOCKING[report.verdict]
    named = [row for row in rows if row.state in states]
    if not named:
        return Heading(states[-1], fill(UNEXPLAINED[report.verdict]), ACT)
    state = named[-1].state
    templates = {
        CAUSE_TITLES.get(cause) for row in named for cause in row.skill.causes or _UNSTATED
    }
    template = (templates.pop() if len(templates) == 1 else None) or TITLES[state]
    title = fill(template, names=_names(named))
    if state is State.REGRESSED and (lost := [row for row in rows if row.state in _UNMEASURED]):
        title = fill("{title}, and {names} could not be measured", title=title, names=_names(lost))
    return Heading(state, title, ACT)


def _names(rows: Sequence[Row]) -> Line:
    names = list(dict.fromkeys(row.name for row in rows))
    return rich_text.names(names) if len(names) <= 2 else fill(count(len(names), "skill"))


def findings(rows: Sequence[Row]) -> list[Line]:
    """What a reader must know, worst first. Rows with the same finding share it."""
    found = {
        row: list(explain(row, len(rows) == 1)) for row in rows if not _is_only_a_note(row, rows)
    }
    troubled = [row for row in rows if row.state.tone in ("bad", "warn")]
    if [row for row in found if found[row]] == troubled and not any(r.variant for r in troubled):
        rows = troubled
    return by_row(rows, lambda row: found.get(row, ()))


def notes(report: Report, rows: Sequence[Row]) -> list[Line]:
    shared = [rich_text.sentence(note) for note in dict.fromkeys(report.notes) if note.strip()]
    skipped = by_row(rows, lambda row: [_skipped(row)] if _is_only_a_note(row, rows) else ())
    return shared + by_row(rows, lambda row: map(rich_text.sentence, row.skill.notes)) + skipped


def _is_only_a_note(row: Row, rows: Sequence[Row]) -> bool:
    """Whether the row is a skipped skill in a report that has more to say."""
    return row.state is State.SKIPPED and rows[0].state is not State.SKIPPED


def _skipped(row: Row) -> Line:
    return rich_text.join(" ", [fill(SKIPPED), rich_text.sentence(row.skill.why)])


def by_row(rows: Sequence[Row], find: Callable[[Row], Iterable[Line]]) -> list[Line]:
    """Each line once, after the skills that it is about, unless the heading has named the skill."""
    labels: dict[Line, dict[Line, None]] = defaultdict(dict)
    for row in rows:
        for line in filter(None, find(row)):
            labels[line][row.label] = None
    return [
        line if len(rows) == 1 else rich_text.join(": ", [rich_text.listing(list(about)), line])
        for line, about in labels.items()
    ]


def explain(row: Row, alone: bool = True) -> Iterator[Line]:
    """Explain a row's verdict. Unless it is `alone`, leave out what the table says."""
    skill = row.skill
    yield from broken_cases.sentences(row)
    if skill.why.strip():
        yield rich_text.sentence(skill.why)
    if {"suite", "faults", "lift"} & {*skill.causes} or (alone and not skill.why.strip()):
        yield from _movement(skill)
    if verdict_only(row):
        yield fill(VERDICT_ONLY)
    if skill.accepted and row.state in (State.ACCEPTED, State.WAIVED):
        template = WAIVED if row.state is State.WAIVED else ACCEPTED
        reason = rich_text.prose(skill.accepted.reason.rstrip(". "))
        yield fill(template, by=skill.accepted.by, reason=reason)
    yield from problems(row, "error")


def _movement(skill: SkillReport) -> Iterator[Line]:
    routing, rates = skill.routing, {arm: percent(skill.arm(arm).pass_rate) for arm in ARMS}
    if skill.change and "suite" in skill.causes and not skill.breaks:
        yield fill(SUITE_FELL, **rates)
    elif skill.change and skill.verdict == "improved":
        yield fill(SUITE_ROSE, **rates)
    elif skill.lift and not skill.change:
        unclear = skill.lift.low <= 0 <= skill.lift.high
        yield fill(f"{HELPS} {UNCLEAR}" if unclear else HELPS, **rates)
    elif routing and not skill.change and routing.recall and routing.false_trigger_rate:
        wanted, unwanted = routing.recall.value, routing.false_trigger_rate.value
        yield fill(FIRED, wanted=percent(wanted), unwanted=percent(unwanted))
    if "faults" in skill.causes and not any(broke.by_faults for broke in skill.breaks):
        yield fill(MORE_FAULTS)


def verdict_only(row: Row) -> bool:
    """Whether the row is a holdout result with too few cases to show any figure."""
    skill = row.skill
    measured = skill.verdict not in ("skipped", "unmeasured")
    return skill.split == "holdout" and measured and skill.arm("head").pass_rate is None


def problems(row: Row, level: str) -> Iterator[Line]:
    for problem in row.skill.problems:
        if problem.level == level:
            place = f"{problem.file}:{problem.line}" if problem.line else problem.file
            yield fill(PROBLEM, place=place, message=rich_text.sentence(problem.message))
