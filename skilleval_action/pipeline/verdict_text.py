"""Says in sentences why a comparison is red or unmeasured, and which cases it left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import GateSettings
from skilleval_action.core.text import count
from skilleval_action.gate.types import Cause, Decision
from skilleval_action.pipeline import missing_dependencies, unanswered_questions
from skilleval_action.pipeline.gate_inputs import shape_of
from skilleval_action.report.schema import SessionReport
from skilleval_action.suites.types import Case

MAX_DETAIL = 300
CAUSES: dict[Cause, str] = {
    "unmended": "An earlier push made it worse, and this one is not shown to have mended that.",
    "min_pass_rate": "The pass rate is below the floor of {gate.min_pass_rate:.0%}.",
    "min_lift": "The lift over no skill is below the floor of {gate.min_lift:.0%}.",
    "cost": "A session's cost grew by more than the limit of {gate.max_cost_growth:.0%}.",
    "tokens": "A session's tokens grew by more than the limit of {gate.max_token_growth:.0%}.",
    "time": "A session's time grew by more than the limit of {gate.max_time_growth:.0%}.",
}
HALTS = {
    Reason.BAD_KEY: "The provider refused the key. Check it with `skilleval doctor --live`.",
    Reason.NO_CREDIT: "The provider's account has no credit left.",
    Reason.UNKNOWN_MODEL: "The provider does not know the model. Check `model` and the judge's.",
    Reason.DISK_FULL: "The disk is full or cannot be written.",
    Reason.CANCELLED: "The run was cancelled. Run it again to go on from here.",
    Reason.JUDGE_FAILED: "The judge cannot be used.",
}
OUTAGE = "The model could not be reached ({reason}). Run it again to go on from here."
HOLDOUT_CASE = "A holdout case got worse."
OUT_OF_MONEY = "The cost cap of ${cap:.2f} was reached."
OUT_OF_SESSIONS = "The limit of {limit} (`max_sessions`) was reached."
LOOKS_REAL = "A drop looks real but is not confirmed."
TO_CONFIRM = "Confirming it would take about {sessions}{cost}, and finding its cause more."
TO_FINISH = "Finishing would take about {sessions}{cost}, or several times that if a drop shows."
CANNOT_AFFORD = (
    "Nothing was spent: a first run would cost about ${cost:.2f}, and the cap is ${cap:.2f}."
)
INVALID = "Too few valid sessions: {invalid} of {total} were invalid, most of them by {reason}."
NO_ARM_PASSES = (
    "In {cases} of {total}, no session did better than an empty answer, with or without the skill."
)
NO_ARM_FINISHES = "In {cases} of {total}, no session could do the work, with or without the skill."
MAY_LACK = "The cases may need a program, package, host or server that is missing here."
NEVER_MET = "No session met {check}."
NOT_MEASURED = "Not measured: {cases}. {cause}"
ALWAYS_FAILS = "No session of either version could be graded ({reason}). {detail}"
NEVER_BETTER = "No session did better than an empty answer."
STILL_COUNTED = "The pass rates include those sessions."
MOST_CASES_NAMED = 6


@dataclass(frozen=True)
class Evidence:
    """All that these sentences draw on. Holdout's has no cases, and nothing to quote."""

    decision: Decision
    gate: GateSettings
    case_count: int
    cap: float
    cost_to_finish: float | None
    halt_reason: Reason | None
    """What stopped the whole run, if anything did."""
    halt_detail: str = ""
    cases: Sequence[Case] = ()
    sessions: Sequence[SessionReport] = ()


def why(evidence: Evidence) -> str:
    """The row's `why`. A named broken case and a pass need none."""
    decision = evidence.decision
    if decision.verdict == "unmeasured":
        return _obstacle(evidence)
    causes = decision.causes if decision.verdict == "regressed" else ()
    sentences = [CAUSES[cause].format(gate=evidence.gate) for cause in causes if cause in CAUSES]
    if "case" in causes and not evidence.cases:
        sentences.append(HOLDOUT_CASE)
    if causes and evidence.cases:
        broken = {evidence.cases[one.case].id for one in decision.broken}
        own = [session for session in evidence.sessions if not broken or session.case in broken]
        sentences.append(unanswered_questions.sentence(own))
    return " ".join(filter(None, sentences))


def _obstacle(evidence: Evidence) -> str:
    decision, sessions = evidence.decision, evidence.sessions
    if decision.obstacle == "no_arm_passes":
        return _nothing_passes(evidence)
    if decision.obstacle == "invalid_sessions":
        return _invalid(sessions)
    if decision.obstacle == "session_limit":
        limit = count(evidence.gate.max_sessions or len(sessions), "session")
        sentences = [OUT_OF_SESSIONS.format(limit=limit)]
    elif reason := evidence.halt_reason:
        cause = HALTS.get(reason) or OUTAGE.format(reason=words(reason))
        said = quoted(evidence.halt_detail)
        return " ".join(filter(None, (cause, said, LOOKS_REAL * decision.suspicious)))
    else:
        sentences = [OUT_OF_MONEY.format(cap=evidence.cap)]
    fresh = [session for session in sessions if not session.reused]
    if fresh and all(session.reason for session in fresh):
        sentences.append(_invalid(fresh))
    if decision.suspicious:
        sentences.append(LOOKS_REAL)
    if more := decision.sessions_to_finish:
        price = f" and ${evidence.cost_to_finish:.2f}" if evidence.cost_to_finish else ""
        template = TO_CONFIRM if decision.suspicious else TO_FINISH
        sentences.append(template.format(sessions=count(more, "more session"), cost=price))
    return " ".join(sentences)


def _nothing_passes(evidence: Evidence) -> str:
    decision = evidence.decision
    lost = sorted({*decision.unmet, *decision.failing})
    lacked = missing_dependencies.advice(evidence.sessions)
    template = NO_ARM_FINISHES if lacked or not evidence.cases else NO_ARM_PASSES
    sentence = template.format(cases=count(len(lost), "case"), total=evidence.case_count)
    if not (evidence.cases and decision.unmet):
        return f"{sentence} {MAY_LACK}"
    case = evidence.cases[decision.unmet[0]]
    checks = zip(case.rubric.checks, shape_of(case).met_by_empty, strict=True)
    check = next((check for check, free in checks if not free), case.rubric.checks[0])
    never = NEVER_MET.format(check=quoted(check.text))
    return f"{sentence} {lacked or f'{never} {MAY_LACK}'}"


def unmeasured_cases(evidence: Evidence) -> Iterator[str]:
    """Yield a note for each kind of case that was not measured, and for what head lacked."""
    decision = evidence.decision
    for kind in filter(None, (decision.failing, decision.unmet)):
        if not evidence.cases:
            yield NOT_MEASURED.format(cases=count(len(kind), "holdout case"), cause="").strip()
            continue
        ids = [evidence.cases[case].id for case in kind]
        own = [session for session in evidence.sessions if session.case in ids]
        cause = f"{missing_dependencies.advice(own) or NEVER_BETTER} {STILL_COUNTED}"
        if kind is decision.failing:
            last = next(session for session in reversed(own) if session.reason)
            cause = ALWAYS_FAILS.format(
                reason=words(last.reason or Reason.UNKNOWN), detail=quoted(last.detail)
            )
        named = ", ".join(f"case {quoted(name)}" for name in ids[:MOST_CASES_NAMED])
        more = f" and {len(ids) - MOST_CASES_NAMED} more" if len(ids) > MOST_CASES_NAMED else ""
        yield NOT_MEASURED.format(cases=named + more, cause=cause).strip()
    failed = (one for one in evidence.sessions if one.arm == "head" and one.score != 1)
    if not decision.unmet and (lacked := missing_dependencies.advice(failed)):
        yield lacked


def _invalid(sessions: Sequence[SessionReport]) -> str:
    reasons = Counter(session.reason for session in sessions if session.reason)
    commonest = max(reasons, key=reasons.__getitem__, default=Reason.UNKNOWN)
    sentence = INVALID.format(invalid=reasons.total(), total=len(sessions), reason=words(commonest))
    detail = next((s.detail for s in sessions if s.reason == commonest and s.detail), "")
    return f"{sentence} {quoted(detail)}".strip()


def words(reason: Reason) -> str:
    return reason.replace("_", " ")


def quoted(detail: str) -> str:
    text = " ".join(detail.replace("`", "'").split())[:MAX_DETAIL]
    return f"`{text}`" if text else ""
