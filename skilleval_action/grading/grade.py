"""A session's work against a rubric: code first, the judge last."""

from collections.abc import Sequence

from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade, Shell, Work
from skilleval_action.grading import (
    actions,
    binary_files,
    excerpts,
    final_message,
    findings,
    json_values,
    programs,
    prose,
    session_files,
    wording,
)
from skilleval_action.grading.judge import Judge
from skilleval_action.grading.types import AskModel, CheckVerdict, Grade
from skilleval_action.suites.types import (
    Check,
    Claim,
    CommandPasses,
    CustomGrader,
    FileExists,
    Findings,
    JsonMatch,
    Label,
    ProseHeuristic,
    Rubric,
    SkillFired,
    Task,
    TextMatch,
    Used,
)

VERSION = 2
"""Part of a stored grade's key. Raise it when the same work could get another grade."""

NOT_ASKED = CheckVerdict(met=None)
NO_FILE = "No file matches `{path}`"
LEFT_OUT = "Left out of the score. {cause}"
UNKNOWN_TYPE = "This version of skilleval cannot grade a check of type {type!r}."


def reads_only_text(check: Check) -> bool:
    """Whether code decides the check from what the agent said, and nothing else."""
    on_text = isinstance(check, TextMatch | Label | Findings | ProseHeuristic | JsonMatch)
    return on_text and not getattr(check, "path", None)


def _on_text(check: Check, said: Sequence[str]) -> CheckVerdict:
    """`said` is the agent's messages, or the text of one file."""
    match check:
        case TextMatch():
            return wording.match(check, said)
        case Label():
            return wording.label(check, said)
        case Findings():
            return findings.verdict(check, json_values.latest(said))
        case ProseHeuristic():
            return prose.verdict(wording.as_typed(check.text), wording.as_typed("\n\n".join(said)))
        case JsonMatch():
            return _on_json(check, json_values.latest(said))
    raise InputError(UNKNOWN_TYPE.format(type=check.type))


def _on_json(check: JsonMatch, text: str) -> CheckVerdict:
    for value in json_values.values(text):
        if check.type == "json_subset":
            return json_values.subset(check.value, value)
        from skilleval_action.grading import safe_json_schema

        return safe_json_schema.conforms(check.value, value)
    return CheckVerdict(met=False, evidence=json_values.NO_JSON)


def _in_files(
    check: TextMatch | JsonMatch, glob: str, left: session_files.SessionFiles
) -> CheckVerdict:
    """Met when any file that the glob names fits."""
    verdict, unread = None, []
    for path in left.matching(glob):
        if (file := left.read(path)) is None:
            continue
        is_binary = isinstance(check, TextMatch) and binary_files.is_binary(file)
        if is_binary and not binary_files.is_signature(str(check.value), file):
            unread += [] if session_files.is_by_product(path) else [path]
            continue
        found = _on_text(check, [file.text])
        verdict = CheckVerdict(met=found.met, evidence=f"{path}: {found.evidence}")
        if verdict.met:
            return verdict
    if unread:
        raise binary_files.unreadable(check.text, unread)
    # Or else "the file has no TODO" would reward writing no file. A glob may match nothing.
    must_exist = check.negate and not any(sign in glob for sign in "*?")
    return verdict or CheckVerdict(met=must_exist, evidence=NO_FILE.format(path=glob))


def _by_code(
    check: Check, task: Task, work: Work, left: session_files.SessionFiles
) -> CheckVerdict:
    match check:
        case TextMatch(path=str(glob)) | JsonMatch(path=str(glob)):
            return _in_files(check, glob, left)
        case FileExists():
            paths = left.matching(check.path)
            evidence = f"Found {', '.join(paths)}" if paths else NO_FILE.format(path=check.path)
            return CheckVerdict(met=bool(paths), evidence=excerpts.clip(evidence))
        case Used():
            return actions.used(check, work, task.stubs)
        case SkillFired():
            return actions.fired(work.outcome)
    return _on_text(check, final_message.after_prompt(task, work.outcome))


def _as_asked(check: Check, verdict: CheckVerdict) -> CheckVerdict:
    if not check.negate or verdict.met is None:
        return verdict
    score = None if verdict.score is None else 1 - verdict.score
    return CheckVerdict(met=verdict.credit == 0, score=score, evidence=verdict.evidence)


def _missed_hard(checks: Sequence[Check], verdicts: Sequence[CheckVerdict]) -> bool:
    return any(c.hard and v.met is False for c, v in zip(checks, verdicts, strict=True))


def _can_be_left_out(check: Check, checks: Sequence[Check], error: CannotGrade) -> bool:
    """Whether the check is about the skill's own use, which this agent does not report."""
    about_skill = check.skill_only or (isinstance(check, SkillFired) and not check.weight)
    unreported = isinstance(check, Used | SkillFired) and error.reason is Reason.NOT_GRANTED
    others = any(other.weight and not other.skill_only for other in checks)
    return about_skill and unreported and others and not check.hard


def score(checks: Sequence[Check], verdicts: Sequence[CheckVerdict]) -> float:
    """The weighted share of the decided checks that are met, or 0 when a hard one was missed."""
    decided = [(c.weight, v) for c, v in zip(checks, verdicts, strict=True) if v.met is not None]
    if _missed_hard(checks, verdicts) or not decided:
        return 0
    if not any(weight for weight, _ in decided):
        decided = [(1, verdict) for _, verdict in decided]
    return sum(weight * v.credit for weight, v in decided) / sum(weight for weight, _ in decided)


def answer(task: Task, rubric: Rubric, text: str) -> list[CheckVerdict]:
    """The verdicts that an answer alone decides. The rest are None. May raise CannotGrade."""
    return [
        _as_asked(check, _on_text(check, [text])) if reads_only_text(check) else NOT_ASKED
        for check in rubric.checks
    ]


def _all_but_claims(
    task: Task, checks: Sequence[Check], work: Work, shell: Shell, judge: Judge
) -> tuple[list[CheckVerdict], CannotGrade | None]:
    """The verdicts of code and programs, and the first failure to reach one."""
    left = session_files.SessionFiles(task, work.changes, shell)
    verdicts = [NOT_ASKED] * len(checks)
    failure: CannotGrade | None = None

    # Programs come after the other checks, since they may change the workspace.
    coded = [(at, check) for at, check in enumerate(checks) if not isinstance(check, Claim)]
    for at, check in sorted(coded, key=lambda c: isinstance(c[1], CommandPasses | CustomGrader)):
        try:
            if not isinstance(check, CommandPasses | CustomGrader):
                verdict = _by_code(check, task, work, left)
            elif failure or _missed_hard(checks, verdicts):
                break
            elif isinstance(check, CommandPasses):
                verdict = programs.passes(check, task, work, shell)
            else:
                verdict = programs.custom(check, task, work, shell, judge)
            verdicts[at] = _as_asked(check, verdict)
        except CannotGrade as error:
            if _can_be_left_out(check, checks, error):
                verdicts[at] = CheckVerdict(met=None, evidence=LEFT_OUT.format(cause=error))
            else:
                failure = failure or error
    return verdicts, failure


def grade(task: Task, rubric: Rubric, work: Work, *, ask: AskModel | None, shell: Shell) -> Grade:
    checks, judge = rubric.checks, Judge(ask)
    verdicts, failure = _all_but_claims(task, checks, work, shell, judge)

    claims = {at: check for at, check in enumerate(checks) if isinstance(check, Claim)}
    if claims and not failure and not _missed_hard(checks, verdicts):
        try:
            decided = judge.decide([claim.text for claim in claims.values()], task, rubric, work)
            for (at, claim), verdict in zip(claims.items(), decided, strict=True):
                verdicts[at] = _as_asked(claim, verdict)
        except CannotGrade as error:
            failure = error

    billed = Grade(score=None, judge_model=judge.model, usage=judge.usage)
    if failure and not _missed_hard(checks, verdicts):
        return billed.model_copy(update={"reason": failure.reason, "detail": str(failure)})
    return billed.model_copy(update={"score": score(checks, verdicts), "verdicts": tuple(verdicts)})
