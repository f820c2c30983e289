"""What to look at after a drop: a typical answer before and after, and commands to repeat it."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from skilleval_action.agents import registry
from skilleval_action.report import broken_cases, excerpts, rule_text
from skilleval_action.report.falls import by_fall, fall, fallen_checks
from skilleval_action.report.rows import Row, State
from skilleval_action.report.schema import Arm, CaseReport, Report, RuleReport, SessionReport

MAX_COMMANDS = 5
TWO_SETUPS = "Each version ran in its own set-up, so this also compares a change of"
"""Opens the note on a skill that changed together with its set-up."""
_OWN_CASE = re.compile(r" \((edited|added)\)$")


class ExampleAnswers(NamedTuple):
    row: Row
    case: CaseReport
    checks: tuple[int, ...]
    sessions: list[SessionReport]
    """The baseline arm's, then head's."""
    rule: RuleReport | None = None
    """The rule whose probe `case` is, if it is one."""

    def excerpt(self, session: SessionReport, limit: int) -> str:
        """The part of a session's answer that differs from the other's."""
        other = "".join(each.answer for each in self.sessions if each is not session)
        topic = " ".join(self.case.checks[check] for check in self.checks)
        return excerpts.of(session.answer.strip() or session.detail, limit, other, topic)


def of(row: Row) -> list[ExampleAnswers]:
    """Pick an example of each way that cases broke or, if none did, of the largest fall."""
    by_rules_alone = row.skill.causes and {*row.skill.causes} <= {"rule_lost", "rule_dropped"}
    if row.skill.verdict != "regressed" or not row.arms or by_rules_alone:
        return []
    worst_of_each = [broken[0] for broken in broken_cases.by_kind(row).values()]
    fallen = [(row.cases[b.case], b.checks) for b in worst_of_each if b.case in row.cases]
    if not fallen and row.cases:
        worst = by_fall(row)[0]
        fallen = [(worst, fallen_checks(row, worst))] if fall(row, worst) > 0 else []
    found = [ExampleAnswers(row, case, checks, pair(row, case, checks)) for case, checks in fallen]
    return [example for example in found if example.sessions]


def of_rules(rows: Sequence[Row]) -> list[ExampleAnswers]:
    """An answer before and after for each rule that changed, or that is not followed."""
    telling = {*rule_text.CHANGED, *rule_text.TO_LOOK_AT}
    entries = (entry for entry in rule_text.entries(rows) if not entry.has_broken_case)
    found = [_of_rule(*entry) for entry in entries if entry.rule.outcome in telling]
    return [example for example in found if example.sessions]


def _of_rule(row: Row, rule: RuleReport) -> ExampleAnswers:
    case = row.cases.get(rule.case or "") or CaseReport(
        id="", prompt=rule.prompt, checks=rule.claims
    )
    graded = [s for s in rule.sessions or row.sessions.get(case.id, ()) if s.score is not None]
    before, after = ([s for s in graded if (s.arm == "head") is head] for head in (False, True))
    followed = (rule.outcome in ("lost", "dropped"), rule.outcome == "gained")
    shown = [
        (max if best else min)(sessions, key=lambda session: session.score or 0)
        for sessions, best in zip((before, after), followed, strict=True)
        if sessions
    ]
    # Checks on which the two differ come first.
    checks = sorted(range(len(case.checks)), key=lambda at: -len({s.result(at).met for s in shown}))
    return ExampleAnswers(row, case, tuple(checks), shown, rule)


def pair(row: Row, case: CaseReport, checks: Sequence[int]) -> list[SessionReport]:
    """Of each arm, a session that shows the difference, and is otherwise typical."""
    by_faults = any(broke.by_faults and broke.case == case.id for broke in row.skill.breaks)

    def fitness(session: SessionReport) -> tuple[bool, int, float, bool]:
        is_head = session.arm == "head"
        shows = sum(session.result(check).met is (not is_head) for check in checks)
        distance = abs((session.score or 0) - (case.mean(session.arm) or 0))
        ends_as_told = (session.reason is not None) == (by_faults and is_head)
        return ends_as_told, shows, -distance, not session.reused

    arms: tuple[Arm, ...] = (row.baseline, "head")
    by_arm = [[each for each in row.sessions[case.id] if each.arm == arm] for arm in arms]
    return [max(sessions, key=fitness) for sessions in by_arm if sessions]


def commands(report: Report, rows: Sequence[Row]) -> list[str]:
    """Shell lines that run the troubled skills again, then only the broken cases."""
    ran = [row for row in rows if row.state is not State.SKIPPED]
    if any(row.is_setup for row in ran):  # `--model` would give both arms the same one.
        return [
            shlex.join(["skilleval", "check", *(["--base", report.base] if report.base else [])])
        ]
    if not ran:
        return []
    paths = list(dict.fromkeys(_path(row) for row in ran))
    if all(row.state is State.BROKEN for row in ran):
        return [shlex.join(["skilleval", "validate", *paths[:MAX_COMMANDS]])]
    if report.command == "check":
        red = list(dict.fromkeys(_path(row) for row in ran if row.state.tone in ("bad", "warn")))
        targets = red if len(red) <= MAX_COMMANDS else []
        targets += ["--base", report.base] if report.base else []
    else:
        targets = paths if len(paths) <= MAX_COMMANDS else ["--all"]
    holdout = ["--include-holdout"] if any(row.skill.split == "holdout" for row in ran) else []
    has_two_setups = any(note.startswith(TWO_SETUPS) for row in ran for note in row.skill.notes)
    models = [] if has_two_setups else _models(ran)
    found = [["skilleval", report.command, *targets, *holdout, *models]]
    for row in ran:
        if (ids := _broken_ids(row)) and row.skill.split == "dev":
            found.append(
                ["skilleval", "run", _path(row), f"--ids={','.join(ids)}", *_models([row])]
            )
    return list(dict.fromkeys(map(shlex.join, found)))[:MAX_COMMANDS]


def _broken_ids(row: Row) -> list[str]:
    """The broken cases that head's suite has, by their ids there."""
    ids = []
    for name in row.skill.regressed_cases:
        origin = row.cases[name].origin if name in row.cases else "base"
        if origin != "removed":
            ids.append(name if origin == "base" else _OWN_CASE.sub("", name))
    return list(dict.fromkeys(ids))


def keep_command(row: Row) -> str:
    """The shell line that adds the row's telling probes to its suite."""
    return shlex.join(["skilleval", "new", _path(row), "--keep"])


def _path(row: Row) -> str:
    return f"./{row.skill.path}" if row.skill.path.startswith("-") else row.skill.path


def _models(rows: Sequence[Row]) -> list[str]:
    """Options that name the models, since a local run does not see the action's inputs."""
    agents = {(a.kind, a.model) for row in rows if (a := row.skill.agent)}
    judges = {(j.kind, j.model) for row in rows if (j := row.skill.judge)}
    options = []
    if len(agents) == 1 and not registry.get((agent := agents.pop())[0]).needs_command:
        options += ["--agent", agent[0], *(["--model", agent[1]] if agent[1] else [])]
        if len(judges) == 1 and (judge := judges.pop())[0] == agent[0] and judge[1]:
            options += ["--judge-model", judge[1]]
    return options
