"""The verdict in words: the heading, and the findings that explain it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from skilleval_action.core.text import count
from skilleval_action.report import broken_cases, intended_changes, rich_text, rule_text
from skilleval_action.report.number_format import percent
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row, State
from skilleval_action.report.schema import ARMS, Cause, Delta, Report

ACT = "action needed"
NO_ACT = "no action needed"
NOT_REQUIRED = "this does not block the check"
ADVISORY = "advisory, so this does not block"
CONFIRM = "a maintainer must confirm"
LOOK = "worth a look, but not blocking"
INTENDED = "The expected behaviour of {names} changed"
CHANGED = "{behaviours} changed in {names}"
ALSO_CHANGED = "{title}, and {behaviours} changed"
WAS_ACCEPTED = "{title}, and that was accepted"
ALL_UNCLEAR = "The probes of {names} gave no clear result"
NOTHING_CHANGED = "No skill changed"
NOTHING_RAN = "No skill to measure"
UNEXPLAINED = {"fail": "Quality dropped", "error": "Could not measure"}
TITLES = {
    State.REGRESSED: "{names} got worse",
    State.BROKEN: "Could not measure {names}, because of errors in the files",
    State.UNMEASURED: "Could not measure {names}",
    State.WAIVED: "Could not measure {names}, and that was waived",
    State.ACCEPTED: "{names} got worse",
    State.IMPROVED: "{names} improved",
    State.NEW: "Measured {names} for the first time",
    State.NO_DROP: "No drop found in {names}",
    State.PROBED: "Probes found no change in what {names} does",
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
SUITE_FELL = "The pass rate fell from {base} to {head}, beyond run-to-run noise."
SUITE_ROSE = "The pass rate rose from {base} to {head}, beyond run-to-run noise."
VERDICT_ONLY = "Only the verdict is shown, to keep the holdout cases unseen."
ACCEPTED = "Accepted by `{by}`: “{reason}”."
WAIVED = "Waived by `{by}`: “{reason}”. This is not a pass."
HELPS = "With the skill the pass rate is {head}, against {none} without it."
HELPS_ON_SOME = "On {cases} that also ran without the skill, it scored {head} against {none}."
FIRED = "The skill fired in {wanted} of the sessions that call for it, and {unwanted} of the rest."
UNCLEAR = "That difference is within noise."
REMOVES = "This change removes {cases}, so later changes get less of a check."
SKIPPED = "Skipped."
SAMPLED = "The cases nearest to the edit ran, so a lone break elsewhere would be missed."
SETUP_SAMPLED = "A sample of the skills' cases ran, so a lone break elsewhere would be missed."
SMALL_LOOK = (
    "A small look runs the earlier version only where this one misses a check. It finds a broken "
    "case, but can miss a general drop."
)
RUN_THE_REST = "To run the rest, comment `/eval all` or pass `--all-cases`."
PROBLEM = "`{place}`: {message}"

_UNSTATED: tuple[Cause, ...] = ("suite",)
_BLOCKING = {"fail": (State.REGRESSED,), "error": (State.BROKEN, State.UNMEASURED)}
_UNMEASURED = _BLOCKING["error"]
_PASSED = (State.IMPROVED, State.NEW, State.NO_DROP, State.PROBED, State.EVALS_ONLY)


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
        named = [row for row in rows if row.state is state]
        return Heading(state, _trouble(named), ADVISORY if rows[0].skill.advisory else NOT_REQUIRED)
    named = [row for row in rows if row.state is state]
    if state is State.ACCEPTED:
        return Heading(state, fill(WAS_ACCEPTED, title=_trouble(named)), action)
    passed = [row for row in rows if row.state in _PASSED]
    seems_harmful = any(row.seems_harmful for row in passed)
    if state is State.NEW and any(r.state is State.NO_DROP for r in passed) and not seems_harmful:
        state, named = State.NO_DROP, passed
    title = fill(TITLES[state], names=_names(named))
    if state in _PASSED:
        title = _with_probes(title, state, passed)
    if action and (seems_harmful or rule_text.number_of(rule_text.TO_LOOK_AT, passed)):
        action = LOOK
    return Heading(state, title, action)


def _with_probes(title: Line, state: State, passed: Sequence[Row]) -> Line:
    """Add to a green title what the probes showed."""
    changed = [row for row in passed if rule_text.number_of(rule_text.CHANGED, [row])]
    behaviours = count(rule_text.number_of(rule_text.CHANGED, changed), "behaviour")
    if changed and (state is State.PROBED or any(row.only_probed for row in changed)):
        return fill(CHANGED, behaviours=behaviours, names=_names(changed))
    if changed:
        return fill(ALSO_CHANGED, title=title, behaviours=behaviours)
    outcomes = {rule.outcome for row in passed for rule in row.skill.rules}
    if state is State.PROBED and outcomes == {"unclear"}:
        return fill(ALL_UNCLEAR, names=_names(passed))
    return title


def _blocked(report: Report, rows: Sequence[Row]) -> Heading:
    states = _BLOCKING[report.verdict]
    rows = [row for row in rows if row.skill.blocks]
    named = [row for row in rows if row.state in states]
    if not named:
        return Heading(states[-1], fill(UNEXPLAINED[report.verdict]), ACT)
    state, title = named[-1].state, _trouble(named)
    if state is State.REGRESSED and (lost := [row for row in rows if row.state in _UNMEASURED]):
        title = fill("{title}, and {names} could not be measured", title=title, names=_names(lost))
    return Heading(state, title, CONFIRM if all(map(intended_changes.explains_red, rows)) else ACT)


def _trouble(rows: Sequence[Row]) -> Line:
    """The title for rows that are red, accepted or unmeasured: their cause, if they share one."""
    templates = {CAUSE_TITLES.get(cause) for row in rows for cause in row.skill.causes or _UNSTATED}
    if all(map(intended_changes.explains_red, rows)):
        templates = {INTENDED}
    template = (templates.pop() if len(templates) == 1 else None) or TITLES[rows[-1].state]
    return fill(template, names=_names(rows))


def is_green_check(report: Report, rows: Sequence[Row]) -> bool:
    """Whether a check found nothing wrong, so that advice on the suite would only be noise."""
    untroubled = all(row.state.tone in ("good", "plain") for row in rows)
    return report.command == "check" and report.verdict == "pass" and untroubled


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
    return shared + by_row(rows, _own_notes) + skipped + _not_run(rows)


def _not_run(rows: Sequence[Row]) -> list[Line]:
    """Say what samples and small looks left out, and how to run it."""
    samples = [row.is_setup for row in rows if row.sample]
    said = [SETUP_SAMPLED if all(samples) else SAMPLED] if samples else []
    said += [SMALL_LOOK] if any(row.skill.small_look for row in rows) else []
    return [fill(" ".join([*said, RUN_THE_REST]))] if said else []


def _own_notes(row: Row) -> Iterator[Line]:
    yield from map(rich_text.sentence, row.skill.notes)
    if row.skill.verdict != "regressed":
        yield broken_cases.unconfirmed(row)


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
    said = [*broken_cases.sentences(row), *rule_text.sentences(row)]
    if row.state is State.ACCEPTED and "cases_removed" in skill.causes:  # `why` asks for an accept.
        said.append(fill(REMOVES, cases=count(skill.removed_cases, "case")))
    elif skill.why.strip() and row.state is not State.PROBED:
        said.append(rich_text.sentence(skill.why))
    has_fallen = {"suite", "faults", "lift"} & {*skill.causes} or row.seems_harmful
    if has_fallen or (alone and not skill.why.strip()):
        said += _movement(row)
    if skill.verdict == "regressed":
        blame = Line() if intended_changes.explains_red(row) else broken_cases.blame(row)
        said = [*said, blame] if said[1:] else [rich_text.join(" ", [*said, blame])]
        said += [broken_cases.unconfirmed(row), *intended_changes.sentences(row)]
    yield from filter(None, said)
    if verdict_only(row):
        yield fill(VERDICT_ONLY)
    if skill.accepted and row.state in (State.ACCEPTED, State.WAIVED):
        template = WAIVED if row.state is State.WAIVED else ACCEPTED
        reason = rich_text.prose(skill.accepted.reason.rstrip(". "))
        yield fill(template, by=skill.accepted.by, reason=reason)
    yield from problems(row, "error")


def _movement(row: Row) -> Iterator[Line]:
    skill = row.skill
    routing, rates = skill.routing, {arm: percent(skill.arm(arm).pass_rate) for arm in ARMS}
    if skill.change and "suite" in skill.causes and not skill.breaks:
        yield rich_text.join(" ", [fill(SUITE_FELL, **rates), broken_cases.fell_most(row)])
    elif skill.change and skill.verdict == "improved":
        yield fill(SUITE_ROSE, **rates)
    elif skill.lift and not skill.change:
        yield _helps(row, skill.lift)
    elif routing and not skill.change and routing.recall and routing.false_trigger_rate:
        wanted, unwanted = routing.recall.value, routing.false_trigger_rate.value
        yield fill(FIRED, wanted=percent(wanted), unwanted=percent(unwanted))
    if "faults" in skill.causes and not any(broke.by_faults for broke in skill.breaks):
        yield broken_cases.more_faults(row)


def _helps(row: Row, lift: Delta) -> Line:
    """Give the pass rates with and without the skill, of the same cases."""
    skill = row.skill
    head, none = (skill.arm(arm).pass_rate for arm in ("head", "none"))
    paired = sum("none" in case.arms for case in skill.cases)
    template = HELPS
    if none is not None and paired < len(skill.cases):
        template, head = HELPS_ON_SOME, none + lift.delta
    said = fill(template, head=percent(head), none=percent(none), cases=count(paired, "case"))
    more = broken_cases.fell_most(row) if row.seems_harmful or "lift" in skill.causes else Line()
    return rich_text.join(" ", [said, more or fill(UNCLEAR * (lift.low <= 0 <= lift.high))])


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
