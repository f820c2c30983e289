"""Turns a finished comparison into a row of the report, with nothing hidden yet."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from statistics import fmean

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.checks.base import BaseCheck, CheckVerdict
from skilleval_action.checks.binary_files import is_binary
from skilleval_action.core.content import File
from skilleval_action.core.work import Work
from skilleval_action.gate.types import Arm, BrokenCase, Decision
from skilleval_action.grading.types import Grade
from skilleval_action.pipeline import answer_ids, open_regressions
from skilleval_action.pipeline.comparison_run import ComparisonRun, Observation
from skilleval_action.pipeline.cost_estimate import total
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import (
    ARMS,
    ArmSummary,
    Break,
    CaseArm,
    CaseReport,
    CheckResult,
    Delta,
    ModelReport,
    Routing,
    RowVerdict,
    SessionCounts,
    SessionReport,
    SkillReport,
)
from skilleval_action.runner import large_sessions
from skilleval_action.runner.types import JobResult
from skilleval_action.stats import trigger_rates
from skilleval_action.stats.intervals import Interval

MAX_FILES_SHOWN = 20
CUT = "\n[cut: {size:,} bytes in all]"


def _break(broken: BrokenCase, case: str, sessions: Sequence[SessionReport]) -> Break:
    reasons = Counter(s.reason for s in sessions if s.reason and (s.case, s.arm) == (case, "head"))
    reason = reasons.most_common(1)[0][0] if reasons and broken.by_faults else None
    return Break(**(asdict(broken) | {"case": case, "reason": reason}))


def build(run: ComparisonRun, decision: Decision, sessions: Sequence[SessionReport]) -> SkillReport:
    comparison, cases = run.comparison, run.comparison.cases
    results = [seen.result for seen in run.observations]
    judge_models = (result.grade.judge_model for result in results if result.grade)
    breaks = tuple(_break(one, cases[one.case].id, sessions) for one in decision.broken)
    taken_up = {session.case for session in sessions if session.arm == "head"}
    is_sample = comparison.sample_size is not None and taken_up
    shown = [case for case in _cases(run, sessions) if case.id in taken_up or not is_sample]
    of_agent = (s for s in sessions if s.arm == "head" or not comparison.has_two_setups)
    measured = dict(
        agent=model_report(run.agent, (s.model for s in of_agent if not s.reason)),
        judge=run.judge and model_report(run.judge, judge_models),
        causes=decision.causes,
        regression=open_regressions.after(decision, comparison, run.gate_input.earlier_drops),
        arms={
            arm: arm_summary([s for s in sessions if s.arm == arm], decision.pass_rates.get(arm))
            for arm in ARMS
        },
        change=_delta(decision.change),
        lift=_delta(decision.lift),
        regressed_cases=tuple(broken.case for broken in breaks),
        breaks=breaks,
        unconfirmed_cases=tuple(cases[fallen.case].id for fallen in decision.suspected),
        detectable_drop=decision.detectable_drop,
        small_look=decision.small_look,
        case_count=len(shown),
        suite_cases=len(cases) if len(shown) < len(cases) else 0,
        **costs([seen.result.paid.cost_usd for seen in (*run.discarded, *run.observations)]),
        routing=_routing(run.observations) if comparison.is_routing else None,
        cases=tuple(shown),
        sessions=tuple(sessions),
    )
    return SkillReport(**dict(blank(comparison, decision.verdict)) | measured)


def blank(comparison: Comparison, verdict: RowVerdict) -> SkillReport:
    """A row with all that is known of a comparison before it runs."""
    base = comparison.head if comparison.evals_only else comparison.base
    return SkillReport(
        name=comparison.name,
        path=comparison.path,
        verdict=verdict,
        split=comparison.split,
        key=comparison.key,
        head_hash=comparison.head.key,
        base_hash=base.key if base else None,
        removed_cases=comparison.removed_cases,
        question=comparison.benchmark_question,
        notes=comparison.notes,
        problems=comparison.problems,
        not_understood=comparison.not_understood,
        advisory=comparison.settings.advisory,
        diff=comparison.diff,
    )


def costs(parts: Sequence[float | None]) -> dict[str, float | None]:
    """A row's fields for the sum of these costs, of which some may be unknown."""
    known = sum(filter(None, parts)) if None in parts else 0
    return {"cost_usd": total(parts), "known_cost_usd": known}


def session_counts(runs: Sequence[ComparisonRun], others: Sequence[JobResult]) -> SessionCounts:
    current = [seen.result for run in runs for seen in _used(run)]
    counted = {(result.job.group, result.job.repeat) for result in current}
    current += (r for r in others if not r.reused or (r.job.group, r.job.repeat) not in counted)
    discarded = [seen.result for run in runs for seen in run.discarded]
    return SessionCounts(
        run=sum(len(result.attempts) - result.reused for result in (*current, *discarded)),
        cached=sum(result.reused for result in current),
        invalid=sum(len(result.attempts) - (result.score is not None) for result in current),
    )


def sessions(run: ComparisonRun) -> list[SessionReport]:
    return [report for seen in _used(run) for report in attempts(seen.arm, seen.result)]


def _used(run: ComparisonRun) -> list[Observation]:
    """Leave out the stored sessions of the cases that a sample did not take up."""
    if run.comparison.sample_size is None:
        return run.observations
    taken_up = {seen.case for seen in run.observations if seen.arm == "head"}
    return [seen for seen in run.observations if seen.case in taken_up or not seen.result.reused]


def _delta(interval: Interval | None) -> Delta | None:
    return Delta(**asdict(interval)) if interval else None


def model_report(config: AgentConfig, answered: Iterable[str | None]) -> ModelReport:
    info = config.info
    model = ", ".join(sorted(set(filter(None, answered)))) or info.model
    return ModelReport(kind=info.kind, version=info.version, model=model, thinking=info.thinking)


def attempts(arm: Arm, result: JobResult) -> Iterator[SessionReport]:
    for index, work in enumerate(result.attempts):
        outcome = work.outcome
        grade = (None if outcome.reason else result.grade) or Grade(score=None)
        files = _files(work)
        is_graded = grade.score is not None
        key = answer_ids.session_key(result.job, work) if is_graded else ""
        yield SessionReport(
            case=result.job.case.id,
            arm=arm,
            repeat=result.job.repeat,
            reused=index < result.reused,
            score=grade.score,
            checks=tuple(map(_check_result, result.job.case.rubric.checks, grade.verdicts)),
            reason=outcome.reason or grade.reason,
            detail=outcome.detail or grade.detail,
            answer=outcome.answer,
            steps=outcome.steps,
            files=files,
            binary_files={
                name: base64.b64encode(file.data).decode()
                for name, file in _kept_as_bytes(work).items()
                if name in files
            },
            triggered=outcome.triggered,
            model=outcome.model,
            usage=outcome.usage,
            seconds=outcome.seconds,
            answer_id=key and answer_ids.of(key, result.job, grade),
        )


def _check_result(check: BaseCheck, verdict: CheckVerdict) -> CheckResult:
    return CheckResult(
        met=verdict.met,
        evidence=verdict.evidence,
        weight=check.weight,
        hard=check.hard,
        credit=verdict.score,
    )


def _files(work: Work) -> dict[str, str]:
    written = [item for item in work.changes.written.items() if not item[0].startswith(".git/")]
    shown = {}
    for name, file in sorted(written)[:MAX_FILES_SHOWN]:
        text = "" if is_binary(file) or b"\0" in file.data else file.text
        size = large_sessions.file_size(work, name)
        whole = text == file.text and size == len(file.data)
        shown[name] = text if whole else text + CUT.format(size=size)
    return shown


def _kept_as_bytes(work: Work) -> dict[str, File]:
    """Add to the binary files those that their text would not give back, as one with a BOM."""
    return large_sessions.kept_binary_files(work) | {
        name: file
        for name, file in work.changes.written.items()
        if not is_binary(file)
        and (file.text.encode() != file.data or b"\0" in file.data)
        and len(file.data) == large_sessions.file_size(work, name)
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def arm_summary(sessions: Sequence[SessionReport], pass_rate: float | None) -> ArmSummary:
    valid = [session for session in sessions if not session.reason]
    return ArmSummary(
        pass_rate=pass_rate,
        sessions=len(sessions),
        invalid=len(sessions) - len(valid),
        invalid_by_reason=Counter(session.reason for session in sessions if session.reason),
        denials=sum(step.denied for session in sessions for step in session.steps),
        mean_cost_usd=_mean(session.usage.cost_usd for session in valid),
        mean_tokens=_mean(session.usage.tokens for session in valid),
        mean_seconds=_mean(session.seconds for session in valid),
    )


def _cases(run: ComparisonRun, sessions: Sequence[SessionReport]) -> Iterator[CaseReport]:
    by_case: dict[str, dict[Arm, list[SessionReport]]] = defaultdict(lambda: defaultdict(list))
    for session in sessions:
        by_case[session.case][session.arm].append(session)
    for case in run.comparison.cases:
        yield CaseReport(
            id=case.id,
            name=case.name,
            prompt=case.task.prompt,
            checks=tuple(check.text for check in case.rubric.checks),
            arms={arm: case_arm(of_arm) for arm, of_arm in by_case[case.id].items()},
            origin=run.comparison.origins.get(case.id, "base"),
        )


def case_arm(sessions: Sequence[SessionReport]) -> CaseArm:
    valid = [session for session in sessions if session.score is not None]
    by_check = zip(*(session.checks for session in valid), strict=True)
    return CaseArm(
        scores=tuple(session.score or 0 for session in valid),
        check_rates=tuple(_mean(result.met for result in results) for results in by_check),
        invalid=len(sessions) - len(valid),
    )


def _routing(observations: Sequence[Observation]) -> Routing:
    wanted_and_right = Counter(
        (seen.result.job.case.should_trigger is not False, seen.result.score == 1)
        for seen in observations
        if seen.arm == "head" and seen.result.score is not None
    )
    rates = trigger_rates.rates(
        wanted_and_right[True, True],
        wanted_and_right[False, False],
        wanted_and_right[True, False],
        wanted_and_right[False, True],
    )
    return Routing.model_validate(rates, from_attributes=True)
