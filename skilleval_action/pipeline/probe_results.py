"""Adds what the probes showed to a comparison's row of the report."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import islice

from skilleval_action.core.outcome import Outcome, Reason
from skilleval_action.core.text import count
from skilleval_action.pipeline import (
    missing_dependencies,
    open_regressions,
    results,
    unanswered_questions,
    verdict_text,
)
from skilleval_action.pipeline.probe_run import ProbedRule, ProbeRun
from skilleval_action.pipeline.types import Comparison
from skilleval_action.probes import untested
from skilleval_action.probes.quotations import Place
from skilleval_action.report.schema import Cause, Count, Lines, RuleReport, SkillReport
from skilleval_action.runner.types import JobResult

MAX_UNTESTED = 100
MISSING = "Probes are missing: {cause}"
UNFINISHED = "Probes are missing or unfinished for {rules}: {cause}"
NO_MONEY = "the cost cap left no money for them."
UNREADABLE = "the model that writes them did not reply with the JSON that was asked for."
WRITER_FAILED = "the model that writes them failed ({reason}). {detail}"
NOT_GRADED = "their sessions gave no result ({reason}). {detail}"
NO_RULES = "The model that writes probes found no rule to test in this edit."
LEFT_OUT = "Left out: {rules}."
NOT_RETESTED = "An earlier push lost a rule, and its probe could not be run again."


def add_to(row: SkillReport, run: ProbeRun, halted: Outcome | None) -> SkillReport:
    comparison = run.comparison
    shown = [rule for rule in run.rules if any(r.score is not None for _, r in rule.sessions)]
    lines = islice(untested.find(run.plan.edit, [rule.probe for rule in shown]), MAX_UNTESTED)
    costs = [run.writer_usage.cost_usd, *(one.paid.cost_usd for one in run.results.values())]
    rules = tuple(_report(rule, comparison) for rule in shown)
    missed = (s for r in rules if r.outcome in ("not_followed", "unclear") for s in r.sessions)
    lost = [s for r in rules if r.outcome == "lost" for s in r.sessions]
    asked = unanswered_questions.sentence(lost)
    notes = (*_notes(run, halted), missing_dependencies.advice(missed), asked)
    update: dict[str, object] = {
        "rules": rules,
        "probes_note": " ".join(filter(None, notes)),
        "untested": tuple(lines_of(place, side, comparison) for side, place in lines),
        **results.costs([row.cost_usd, row.known_cost_usd, *costs]),
    }
    if shown and run.agent:
        done = run.results.values()
        models = (one.attempts[-1].outcome.model for one in done if one.grade)
        judges = (one.grade.judge_model for one in done if one.grade)
        update["agent"] = row.agent or results.model_report(run.agent, models)
        update["judge"] = row.judge or (run.judge and results.model_report(run.judge, judges))
    if not comparison.cases:
        passed = {"verdict": "no_drop" if comparison.base else "new"}
        update |= passed if shown else {"why": run.plan.why_no_cases}
    return _with_verdict(row.model_copy(update=update), run)


def _with_verdict(row: SkillReport, run: ProbeRun) -> SkillReport:
    """Make the row red for a lost rule, and unmeasured while an earlier one is not retested."""
    lost = [rule.probe.written for rule in run.lost()]
    untried = [rule.probe.written for rule in run.rules if not rule.test.settled]
    untried = untried if run.rules or run.reply else list(run.lost_before)
    update: dict[str, object] = {}
    if lost:
        causes: list[Cause] = ["rule_lost" if rule.after else "rule_dropped" for rule in lost]
        update = {"verdict": "regressed", "causes": tuple(dict.fromkeys((*row.causes, *causes)))}
        if row.verdict == "unmeasured":
            update |= {"why": "", "notes": (*row.notes, row.why)}
    elif untried and row.verdict not in ("regressed", "unmeasured"):
        update = {"verdict": "unmeasured", "why": NOT_RETESTED}
    if lost or (untried and row.verdict == "regressed"):
        update["regression"] = open_regressions.with_rules(row, run.comparison, [*lost, *untried])
    return row.model_copy(update=update)


def _notes(run: ProbeRun, halted: Outcome | None) -> Iterator[str]:
    if missing := _why_missing(run, halted):
        yield MISSING.format(cause=missing)
    elif not (run.rules or run.left_out):
        yield NO_RULES
    if cut := [rule for rule in run.rules if rule.test.outcome == "unclear" and _failure(rule)]:
        cause = _cause(_failure(cut[0]) or Outcome(), halted, NOT_GRADED)
        if cause != missing:
            yield UNFINISHED.format(rules=count(len(cut), "rule"), cause=cause)
    if run.left_out:
        kinds = (f"{count(number, 'rule')} {why}" for why, number in run.left_out.items())
        yield LEFT_OUT.format(rules="; ".join(kinds))


def _why_missing(run: ProbeRun, halted: Outcome | None) -> str:
    if failed := run.failed_reply:
        return _cause(failed, halted, WRITER_FAILED) if failed.reason else UNREADABLE
    return run.obstacle or (NO_MONEY if run.needs_writer or run.batch else "")


def _failure(rule: ProbedRule) -> Outcome | None:
    """Why the last of a rule's sessions that has no grade has none."""
    failed = [result for _, result in rule.sessions if result.score is None]
    return _reason(failed[-1]) if failed else None


def _reason(result: JobResult) -> Outcome:
    if result.stopped or not result.attempts:
        return Outcome(reason=result.stopped)
    last = result.grade or result.attempts[-1].outcome
    return Outcome(reason=last.reason, detail=last.detail)


def _cause(failure: Outcome, halted: Outcome | None, template: str) -> str:
    if halted and failure.reason in (Reason.CANCELLED, halted.reason):
        failure = halted
    if failure.reason is Reason.BUDGET:
        return NO_MONEY
    reason = verdict_text.words(failure.reason or Reason.UNKNOWN)
    return template.format(reason=reason, detail=verdict_text.quoted(failure.detail)).strip()


def lines_of(place: Place, side: untested.Side, comparison: Comparison) -> Lines:
    folder = comparison.base_path if side == "base" else comparison.path
    first, last = place.lines[0], place.lines[-1]
    file = posixpath.normpath(f"{folder}/{place.file}")
    return Lines(file=file, line=first, end_line=last if last > first else None, side=side)


def _count(met: Sequence[bool]) -> Count:
    return Count(met=sum(met), sessions=len(met))


def _report(rule: ProbedRule, comparison: Comparison) -> RuleReport:
    probe, written = rule.probe, rule.probe.written
    in_head = probe.after or probe.still_at
    place = in_head or probe.before
    assert place
    sessions = (
        session.model_copy(update={"checks": tuple(map(session.result, probe.checks))})
        for arm, result in rule.sessions
        for session in results.attempts(arm, result)
    )
    return RuleReport(
        **dict(lines_of(place, "head" if in_head else "base", comparison)),
        rule=written.rule,
        outcome=rule.test.outcome,
        asked_by=written.asked_by,
        quotation=written.after or written.before,
        before=_count(rule.test.met["base"]),
        after=_count(rule.test.met["head"]),
        case=written.case or None,
        prompt=probe.case.task.prompt,
        files={} if written.case else written.files,
        claims=tuple(probe.case.rubric.checks[at].text for at in probe.checks),
        sessions=tuple(sessions),
    )
