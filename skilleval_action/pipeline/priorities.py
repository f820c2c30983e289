"""Shares a pull request's sessions among its skills: the riskiest edits come first and get most."""

import logging
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from skilleval_action.changes import risk
from skilleval_action.changes.edit import Edit
from skilleval_action.core.text import count
from skilleval_action.pipeline import open_regressions, plan_probes
from skilleval_action.pipeline.types import Comparison, Part, Scope
from skilleval_action.runner.store import Store

FEWEST_CASES = 2
SMALL_LOOK = 3
"""An edit that a session is less likely to meet starts with a third of the cases."""
MECHANICAL = 4
"""An edit that so many skills have alike."""
LIFT_CASES = 4
PROBED_EDITS = 3
NOT_PROBED = f"Only the {PROBED_EDITS} riskiest distinct edits of a change get probes."
MAX_FILES_NAMED = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SkillEdit:
    edit: Edit
    risk: float
    signature: str

    @property
    def group(self) -> tuple[str, bool]:
        """Equal for copies of one edit. A skill that only uses an edited file is no copy of it."""
        return self.signature, all(map(risk.is_shared, self.edit.hunks))


def assign(parts: Sequence[Part], scope: Scope) -> list[Part]:
    """Order the comparisons, riskiest first, and give each its size and its reason to run."""
    comparisons = [part for part in parts if isinstance(part, Comparison)]
    edits = {one.path: _weighed(one) for one in comparisons}
    alike = Counter(found.group for found in edits.values())
    comparisons.sort(
        key=lambda one: (
            one.regression is None,
            one.question == "lift",
            one.base is None,
            -edits[one.path].risk / alike[edits[one.path].group],
        )
    )
    with_cases = list(dict.fromkeys(one.path for one in comparisons if one.cases))
    probed = _probed_skills(comparisons, edits)
    sized: list[Part] = []
    for one in comparisons:
        found = edits[one.path]
        copies = alike[found.group] if one.base else 1
        reason = _reason(one, found.edit, copies)
        log.debug("%s runs because %s; its risk is %.1f", one.label, reason, found.risk)
        # The riskiest edit gets a full look unless it is mechanical. The others share one more.
        is_riskiest = with_cases[:1] == [one.path] and copies < MECHANICAL
        sharing = 1 if is_riskiest else max(1, len(with_cases) - 1)
        planned = replace(_sampled(one, sharing, scope), reason=reason)
        is_probed = one.path in probed or _has_lost_rule(one, scope)
        sized.append(planned if is_probed else plan_probes.without(planned, NOT_PROBED))
    return [*sized, *(part for part in parts if not isinstance(part, Comparison))]


def _probed_skills(comparisons: Sequence[Comparison], edits: Mapping[str, _SkillEdit]) -> set[str]:
    """Select the skills with the riskiest edits, one for each. Shared files come last."""
    paths = list(dict.fromkeys(one.path for one in comparisons if one.probes))
    paths.sort(key=lambda path: all(map(risk.is_shared, edits[path].edit.hunks)))
    distinct: dict[str, str] = {}
    for path in paths:
        distinct.setdefault(edits[path].signature, path)
    return set(paths if len(paths) <= PROBED_EDITS else list(distinct.values())[:PROBED_EDITS])


def _has_lost_rule(comparison: Comparison, scope: Scope) -> bool:
    """Whether an earlier push or local check lost a rule, which only probes can show mended."""
    regression = comparison.regression
    if scope.branch:
        regression = open_regressions.load(Store(scope.cache), scope.branch, comparison)
    return bool(regression and regression.rules)


def _weighed(comparison: Comparison) -> _SkillEdit:
    edit = comparison.edit
    assert edit is not None
    return _SkillEdit(edit, risk.score(edit), risk.signature(edit))


def _sample_size(comparison: Comparison, skills: int) -> int | None:
    """How many cases to start with, where so many skills share `gate.cases`. None is all."""
    most, edit = comparison.settings.gate.cases, comparison.edit
    assert edit is not None
    if most == "all" or comparison.split not in ("dev", "triggers") or comparison.question == "new":
        return None
    if comparison.base and comparison.split == "dev" and risk.is_rewrite(edit):
        return None
    indirect = [risk.is_shared(hunk) or risk.is_description(hunk) for hunk in edit.hunks]
    if indirect and all(indirect) and not comparison.is_routing:
        most //= SMALL_LOOK
    return max(FEWEST_CASES, most // skills)


def _sampled(comparison: Comparison, skills: int, scope: Scope) -> Comparison:
    if not comparison.cases or (size := _sample_size(comparison, skills)) is None:
        return comparison
    is_sample = size < len(comparison.earlier_cases)
    asked_by_name = comparison.split == "triggers" and "triggers" in scope.splits
    if scope.all_cases or asked_by_name:
        return replace(comparison, all_cases=is_sample)
    lift = None if comparison.evals_only else 0 if is_sample and skills > 1 else LIFT_CASES
    # Among many skills, a suite that is new as a whole gets no more than any other.
    is_new_suite = len(comparison.touched) == len(comparison.cases) and not comparison.origins
    return replace(
        comparison,
        sample_size=size if is_sample else None,
        lift_cases=lift,
        touched=frozenset() if is_new_suite and skills > 1 else comparison.touched,
    )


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
