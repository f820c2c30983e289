"""Shares a pull request's sessions among its skills: the riskiest edits come first and get most."""

import logging
import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skilleval_action.changes import risk
from skilleval_action.changes.edit import Edit
from skilleval_action.core.text import count
from skilleval_action.pipeline.types import Comparison, Part, Scope

FEWEST_CASES = 2
FULL_LOOKS = 3
"""Up to this many skills each start with `gate.cases`. More skills share that many cases."""
SHARED_FILE_SHARE = 3
"""A skill that is reached only through a shared file starts with a third of the cases."""
LIFT_CASES = 4
MAX_FILES_NAMED = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SkillEdit:
    edit: Edit
    risk: float
    signature: str


def assign(parts: Sequence[Part], scope: Scope) -> list[Part]:
    """Order the comparisons, riskiest first, and give each its size and its reason to run."""
    comparisons = [part for part in parts if isinstance(part, Comparison)]
    edits = {one.path: _weighed(one) for one in comparisons}
    alike = Counter(found.signature for found in edits.values())
    comparisons.sort(
        key=lambda one: (
            one.regression is None,
            one.question == "lift",
            one.base is None,
            -edits[one.path].risk / alike[edits[one.path].signature],
        )
    )
    with_cases = list(dict.fromkeys(one.path for one in comparisons if one.cases))
    sized = []
    for one in comparisons:
        found, size = edits[one.path], None
        copies = alike[found.signature] if one.base else 1
        if one.cases:
            is_riskiest = with_cases[0] == one.path and copies == 1
            size = _sample_size(one, scope, found.edit, 1 if is_riskiest else len(with_cases))
        reason = _reason(one, found.edit, copies)
        log.debug("%s runs because %s; its risk is %.1f", one.label, reason, found.risk)
        sized.append(replace(_sampled(one, size, scope), reason=reason))
    return [*sized, *(part for part in parts if not isinstance(part, Comparison))]


def _weighed(comparison: Comparison) -> _SkillEdit:
    edit = comparison.edit
    assert edit is not None
    return _SkillEdit(edit, risk.score(edit), risk.signature(edit))


def _sample_size(comparison: Comparison, scope: Scope, edit: Edit, skills: int) -> int | None:
    """How many cases to start with, in a pull request of so many skills. None is all."""
    most = comparison.settings.gate.cases
    if most == "all" or comparison.split not in ("dev", "triggers") or comparison.question == "new":
        return None
    if comparison.base and comparison.split == "dev" and risk.is_rewrite(edit):
        return None
    if edit and all(map(risk.is_shared, edit.hunks)):
        most //= SHARED_FILE_SHARE
    return max(FEWEST_CASES, min(most, FULL_LOOKS * most // skills))


def _sampled(comparison: Comparison, size: int | None, scope: Scope) -> Comparison:
    if size is None:
        return comparison
    is_sample = size < len(comparison.earlier_cases)
    asked_by_name = comparison.split == "triggers" and "triggers" in scope.splits
    if scope.all_cases or asked_by_name:
        return replace(comparison, all_cases=is_sample)
    # The lift of a few cases is a guide; that of one or two would be noise.
    lift = None if comparison.evals_only else 0 if is_sample and size < LIFT_CASES else LIFT_CASES
    return replace(comparison, sample_size=size if is_sample else None, lift_cases=lift)


def _reason(comparison: Comparison, edit: Edit, copies: int) -> str:
    if comparison.base is None:
        return "it is new" if edit else "its evals changed"
    if not edit:
        return "it was renamed"
    if comparison.is_routing and comparison.cases:
        return "its name or description changed"
    if risk.is_rewrite(edit):
        return "it was largely rewritten"
    files = [
        posixpath.normpath(f"{comparison.path}/{hunk.file}") if risk.is_shared(hunk) else hunk.file
        for hunk in edit.hunks
    ]
    files = list(dict.fromkeys(files))
    named = ", ".join(files) if len(files) <= MAX_FILES_NAMED else count(len(files), "file")
    used = ", which it uses" if all(map(risk.is_shared, edit.hunks)) else ""
    others = f", as in {count(copies - 1, 'other skill')}" if copies > 1 and not used else ""
    return f"{count(edit.size, 'line')} changed in {named}{used}{others}"
