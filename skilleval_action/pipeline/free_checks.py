"""Every check that is free, made before anything is paid for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.core.work import CannotGrade
from skilleval_action.grading import grade, safe_regex
from skilleval_action.grading.types import CheckVerdict
from skilleval_action.pipeline import ground_truth
from skilleval_action.runner import session
from skilleval_action.suites import raw_cases, validation
from skilleval_action.suites.types import (
    Case,
    Check,
    Claim,
    JsonMatch,
    Problem,
    Suite,
    TextMatch,
    Used,
)

UNUSABLE = "check {number} cannot be used. {cause}"
UNUSABLE_CAUSE = "Its regex or JSON Schema is not valid."
GOOD_FAILS = "known-good answer {answer} fails check {number}{text}. Mend the check or the answer."
BAD_PASSES = "known-bad answer {answer} passes every check. Add one that it fails."
EMPTY_PASSES = "an empty answer passes every check. Add one that asks for something."
NEEDS = "{cases} cannot be measured without {needs}. Grant that in skilleval.toml."


def _unusable(check: Check) -> str | None:
    if isinstance(check, TextMatch) and check.type == "regex":
        return safe_regex.problem(check.value)
    if isinstance(check, Used):
        return safe_regex.problem(check.value) or safe_regex.problem(check.input_pattern or "")
    if isinstance(check, JsonMatch) and check.type == "json_schema":
        from skilleval_action.grading import safe_json_schema

        return safe_json_schema.problem(check.value)
    return None


def _passes(checks: Sequence[Check], verdicts: Sequence[CheckVerdict]) -> bool:
    return all(v.met for c, v in zip(checks, verdicts, strict=True) if c.weight or c.hard)


def _answers(case: Case) -> Iterator[Problem]:
    """Known answers, against the checks that an answer alone decides."""
    checks = case.rubric.checks
    for index, answer in enumerate(case.good_answers, 1):
        met = [verdict.met for verdict in grade.answer(case.task, case.rubric, answer)]
        if False in met:
            at = met.index(False)
            text = "" if case.split == "holdout" else f" ({checks[at].text[:200]})"
            message = GOOD_FAILS.format(answer=index, number=at + 1, text=text)
            yield validation.about(case, message, error=True)
    for index, answer in enumerate(case.bad_answers, 1):
        if _passes(checks, grade.answer(case.task, case.rubric, answer)):
            yield validation.about(case, BAD_PASSES.format(answer=index), error=True)
    if not any(map(_wants_text, checks)) and _passes(
        checks, grade.answer(case.task, case.rubric, "")
    ):
        yield validation.about(case, EMPTY_PASSES)


def _wants_text(check: Check) -> bool:
    """Spares most cases a grading."""
    return isinstance(check, Claim) or (check.type == "contains" and not check.negate)


def of_graders(case: Case) -> list[Problem]:
    def unusable(number: int, cause: str) -> Problem:
        cause = UNUSABLE_CAUSE if case.split == "holdout" else cause
        return validation.about(case, UNUSABLE.format(number=number, cause=cause), error=True)

    for number, check in enumerate(case.rubric.checks, 1):
        if cause := _unusable(check):
            return [unusable(number, cause)]
    try:
        return list(_answers(case))
    except CannotGrade as error:
        cause = UNUSABLE_CAUSE if case.split == "holdout" else str(error)
        return [validation.about(case, cause, error=True)]


def _needs(suite: Suite, settings: Settings) -> Iterator[Problem]:
    if all(agent.kind == "command" for agent in settings.agent):
        return  # It brings its own tools.
    lacking: dict[tuple[str, ...], list[Case]] = defaultdict(list)
    for case in suite.cases:
        if case.needs.model_fields_set and (
            missing := session.missing_needs(settings.grants, case)
        ):
            lacking[tuple(missing)].append(case)
    for needs, cases in lacking.items():
        named = ", ".join(dict.fromkeys(raw_cases.label(case.id, case.split) for case in cases))
        message = NEEDS.format(cases=named, needs=", ".join(needs))
        yield Problem(level="warning", file=cases[0].file, line=cases[0].line, message=message)


def problems(
    tree: Tree,
    skill_path: str,
    suite: Suite,
    settings: Settings,
    environ: Mapping[str, str],
    *,
    execute: bool = True,
) -> list[Problem]:
    """All of them, the suite's own included. Without `execute`, no repository code is run."""
    settings = settings.for_skill(skill_path)
    found = validation.problems(tree, skill_path, suite, settings)
    for case in suite.cases:
        found += of_graders(case)
    found += _needs(suite, settings)
    found += ground_truth.problems(tree, skill_path, suite, settings, environ, execute=execute)
    return found
