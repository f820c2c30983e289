"""Tells the faults that a pull request made from those that base has too."""

import posixpath
from collections.abc import Sequence

from skilleval_action.core.problem import Problem
from skilleval_action.pipeline import free_checks
from skilleval_action.suites.types import Suite

ALSO_IN_BASE = "{message}. The base branch has this fault too, so it does not block."


def gradable_part(suite: Suite) -> Suite:
    """The suite without the cases that their own graders cannot grade."""
    cases = tuple(
        case
        for case in suite.cases
        if all(problem.level != "error" for problem in free_checks.of_graders(case))
    )
    return suite.model_copy(update={"cases": cases})


def downgraded(
    problems: Sequence[Problem], of_base: Sequence[Problem], paths: Sequence[str]
) -> list[Problem]:
    """Turn each error that base has too into a warning. `paths` are the skill's old and new."""

    def identity(problem: Problem) -> object:
        message = problem.message
        for path in sorted(paths, key=len, reverse=True):
            message = message.replace(f"{path}/", "")
        return posixpath.basename(problem.file), problem.case, message

    old = {identity(problem) for problem in of_base if problem.level == "error"}
    return [
        _as_warning(problem) if problem.level == "error" and identity(problem) in old else problem
        for problem in problems
    ]


def _as_warning(problem: Problem) -> Problem:
    message = ALSO_IN_BASE.format(message=problem.message.removesuffix("."))
    return problem.model_copy(update={"level": "warning", "message": message})
