"""Finds the problems of a skill and its suite that take no paid session to find."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from skilleval_action.agents import registry
from skilleval_action.checks.base import CheckVerdict
from skilleval_action.checks.registry import Check
from skilleval_action.core.errors import InputError
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.core.work import CannotGrade
from skilleval_action.grading import grade
from skilleval_action.pipeline import ground_truth
from skilleval_action.runner import session
from skilleval_action.skills import contents
from skilleval_action.suites import raw_cases, validation
from skilleval_action.suites.types import Case, Suite

UNUSABLE = "check {number} cannot be used. {cause}"
UNUSABLE_CAUSE = "Its regex or JSON Schema is not valid."
GOOD_FAILS = "known-good answer {answer} fails check {number}{text}. Mend the check or the answer."
BAD_PASSES = "known-bad answer {answer} passes every check. Add one that it fails."
EMPTY_PASSES = "an empty answer passes every check. Add one that asks for something."
WITHHELD = (
    "it refers to {path}, which sessions do not get: it lies among evals, results or the "
    "repository's own files. If the skill reads it, move it."
)
NEEDS = "{cases} cannot be measured without {needs}. Grant that in skilleval.toml."


def _passes(checks: Sequence[Check], verdicts: Sequence[CheckVerdict]) -> bool:
    return all(v.met for c, v in zip(checks, verdicts, strict=True) if c.weight or c.hard)


def _answers(case: Case) -> Iterator[Problem]:
    """Try the known answers and an empty one on the checks that an answer alone decides."""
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
    may_pass = not any(check.requires_text for check in checks)
    if may_pass and _passes(checks, grade.answer(case.task, case.rubric, "")):
        yield validation.about(case, EMPTY_PASSES)


def of_graders(case: Case) -> list[Problem]:
    for number, check in enumerate(case.rubric.checks, 1):
        if cause := check.problem():
            cause = UNUSABLE_CAUSE if case.split == "holdout" else cause
            return [validation.about(case, UNUSABLE.format(number=number, cause=cause), error=True)]
    try:
        return list(_answers(case))
    except CannotGrade as error:
        cause = UNUSABLE_CAUSE if case.split == "holdout" else str(error)
        return [validation.about(case, cause, error=True)]


def _needs(suite: Suite, settings: Settings) -> Iterator[Problem]:
    if all(registry.get(agent.kind).brings_own_tools for agent in settings.agent):
        return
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


def _withheld(tree: Tree, skill: str, suite: Suite, settings: Settings) -> Iterator[Problem]:
    with suppress(InputError):  # It is among the skill's other problems.
        found = contents.find(tree, skill, settings, suite.files)
        for path, file in sorted(found.withheld.items()):
            # A bare name that any project has means the user's project.
            is_common = path.startswith(".github/") or "/" not in path
            if not is_common or f"../{path}" in tree.file(file).text:
                yield Problem(level="warning", file=file, message=WITHHELD.format(path=path))


def problems(
    tree: Tree,
    skill_path: str,
    suite: Suite,
    settings: Settings,
    environ: Mapping[str, str],
    *,
    execute: bool = True,
) -> list[Problem]:
    """List every problem, the suite's own included. Without `execute`, no repository code runs."""
    settings = settings.for_skill(skill_path)
    found = validation.problems(tree, skill_path, suite, settings)
    for case in suite.cases:
        found += of_graders(case)
    found += _needs(suite, settings)
    found += _withheld(tree, skill_path, suite, settings) if suite.files else ()
    found += ground_truth.problems(tree, skill_path, suite, settings, environ, execute=execute)
    return found
