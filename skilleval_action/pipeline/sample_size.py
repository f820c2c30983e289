"""Sets how many cases a comparison starts with, and on how many of them each arm runs."""

from dataclasses import replace

from skilleval_action.changes import risk
from skilleval_action.changes.edit import Edit
from skilleval_action.pipeline.types import Comparison, Scope
from skilleval_action.skills.references import MAIN_FILE

FEWEST_CASES = 2
SMALL_LOOK = 3
"""A comparison that gets a third of `gate.cases`, or less, is a small look."""
LIFT_CASES = 3


def applied(comparison: Comparison, shares: int, scope: Scope, *, is_riskiest: bool) -> Comparison:
    """Give a comparison one of so many equal shares of `gate.cases`, or less for a slight edit."""
    most, edit = comparison.settings.gate.cases, comparison.edit
    assert edit is not None
    if most == "all" or not comparison.cases or _runs_whole(comparison, edit):
        return replace(comparison, small_look=False)
    if comparison.question == "new":
        is_large = len(comparison.cases) > most
        if scope.all_cases:
            return replace(comparison, all_cases=is_large)
        return replace(comparison, lift_cases=most if is_large else None)
    is_alone = shares == 1
    is_aside = not (is_riskiest or (is_alone and len(comparison.cases) <= most))
    if _is_slight(comparison, edit, is_aside=is_aside):
        shares *= SMALL_LOOK
    elif comparison.small_look and comparison.base:
        shares = max(shares, 2)
    size = max(FEWEST_CASES, most // shares)
    is_sample = size < len(comparison.earlier_cases)
    is_small = comparison.small_look or shares >= SMALL_LOOK
    if scope.all_cases or (comparison.split == "triggers" and "triggers" in scope.splits):
        return replace(comparison, all_cases=is_sample or is_small, small_look=False)
    # Among many skills, a suite that is new as a whole gets no more than any other.
    is_new_suite = len(comparison.touched) == len(comparison.cases) and not comparison.origins
    has_lift = not is_small and (is_alone or not is_sample or comparison.evals_only)
    return replace(
        comparison,
        sample_size=size if is_sample else None,
        lift_cases=_lift_cases(comparison) if has_lift else 0,
        small_look=is_small and comparison.question == "change",
        touched=frozenset() if is_new_suite and not is_alone else comparison.touched,
    )


def _runs_whole(comparison: Comparison, edit: Edit) -> bool:
    if comparison.split == "dev":
        return bool(comparison.base) and risk.is_rewrite(edit)
    return comparison.split != "triggers"


def _is_slight(comparison: Comparison, edit: Edit, *, is_aside: bool) -> bool:
    """Whether it leaves alone what the skill tells every session, so that a case may not meet it.

    Beside a riskier edit (`is_aside`), that goes for the skill's own other files too.
    """
    if comparison.is_routing or comparison.evals_only:
        return False
    return (
        all(risk.is_shared(hunk) or (is_aside and hunk.file != MAIN_FILE) for hunk in edit.hunks)
        or risk.changes_only_description(edit)
        or risk.changes_only_layout(edit)
    )


def _lift_cases(comparison: Comparison) -> int | None:
    """A few, or all where those would leave out just one."""
    return None if comparison.evals_only or len(comparison.cases) <= LIFT_CASES + 1 else LIFT_CASES
