"""Shares a pull request's sessions among its skills: the riskiest edits come first and get most."""

import logging
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from skilleval_action.changes import risk
from skilleval_action.changes.edit import Edit, Hunk
from skilleval_action.core.text import count
from skilleval_action.core.tree import inside
from skilleval_action.gate.tuning import MANY
from skilleval_action.pipeline import open_regressions, plan_probes, sample_size
from skilleval_action.pipeline.types import Comparison, NotRun, Part, Scope
from skilleval_action.runner.store import Store
from skilleval_action.skills import frontmatter
from skilleval_action.skills.references import MAIN_FILE

PROBED_EDITS = 3
NOT_PROBED = f"Only the {PROBED_EDITS} riskiest distinct edits of a change get probes."
PROBED_ELSEWHERE = "The same edit gets probes in `{name}`."
PROBED_AT_HOME = "The edit gets probes in the skill that it was made in."
ONLY_DESCRIPTION = "Only its description changed, which probes do not test."
ONLY_LAYOUT = "Only its layout changed, which probes do not test."
PATHS_TESTED = 3
SAME_PATHS = f"Its new `paths` was not tested: {PATHS_TESTED} other skills get the same, and are."
MAX_FILES_NAMED = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SkillEdit:
    edit: Edit
    risk: float
    signature: str
    why_no_probes: str

    @property
    def group(self) -> tuple[str, bool]:
        """Equal for copies of one edit. A skill that only uses an edited file is no copy of it."""
        return self.signature, self.is_shared

    @property
    def is_shared(self) -> bool:
        return all(map(risk.is_shared, self.edit.hunks))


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
    own_shares = 1 if sum(not edits[path].is_shared for path in with_cases) < MANY else 2
    probed = _probed_skills(comparisons, edits)
    probed_in = {edits[c.path].signature: c.name for c in comparisons[::-1] if c.path in probed}
    sized: list[Part] = []
    repeats = _repeated_paths(comparisons, scope)
    for one in comparisons:
        if one.is_routing and one.path in repeats:
            sized.append(NotRun(one.name, one.path, "skipped", SAME_PATHS, split=one.split))
            continue
        found = edits[one.path]
        copies = alike[found.group] if one.base else 1
        reason = _reason(one, found, copies)
        log.debug("%s runs because %s; its risk is %.1f", one.label, reason, found.risk)
        # The riskiest edit gets a sample of its own unless it is mechanical. The others share one.
        is_riskiest = with_cases[:1] == [one.path] and copies < MANY
        shares = own_shares if is_riskiest else max(1, len(with_cases) - 1)
        planned = sample_size.applied(one, shares, scope, is_riskiest=is_riskiest)
        planned = replace(planned, reason=reason)
        is_probed = one.path in probed or _has_lost_rule(one, scope)
        name = probed_in.get(found.signature)
        why = found.why_no_probes or (PROBED_ELSEWHERE.format(name=name) if name else NOT_PROBED)
        if why == NOT_PROBED and _lies_in(sorted(probed), one.path, found.edit):
            why = PROBED_AT_HOME
        sized.append(planned if is_probed else plan_probes.without(planned, why))
    return [*sized, *(part for part in parts if not isinstance(part, Comparison))]


def _repeated_paths(comparisons: Sequence[Comparison], scope: Scope) -> set[str]:
    """Select the skills that get the same `paths` as a few before them, and no other new routing.

    The agent's own code acts on that key, so it acts alike in every skill.
    """
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    for one in () if scope.all_cases or "triggers" in scope.splits else comparisons:
        is_plain = one.is_routing and not (one.regression or one.touched)
        if is_plain and one.edit and risk.reroutes_only_by_paths(one.edit):
            paths = frontmatter.read(one.edit.head[MAIN_FILE].text).fields.get("paths")
            alike[repr(paths)][one.path] = None
    return {path for paths in alike.values() for path in list(paths)[PATHS_TESTED:]}


def _probed_skills(comparisons: Sequence[Comparison], edits: Mapping[str, _SkillEdit]) -> set[str]:
    """Select the skills with the riskiest edits, one for each. Shared files come last."""
    paths = list(dict.fromkeys(one.path for one in comparisons if one.probes))
    paths = [path for path in paths if not edits[path].why_no_probes]
    # A skill's own probes test its edit better than those of a skill that uses it.
    own = [path for path in paths if not edits[path].is_shared]
    paths = own + [p for p in paths if p not in own and not _lies_in(own, p, edits[p].edit)]
    distinct: dict[str, str] = {}
    for path in paths:
        distinct.setdefault(edits[path].signature, path)
    # A few copies of an edit each get probes, but a shared file's edit is probed once.
    few = {path for path in paths if path in distinct.values() or not edits[path].is_shared}
    return few if len(few) <= PROBED_EDITS else set(list(distinct.values())[:PROBED_EDITS])


def _lies_in(skills: Sequence[str], path: str, edit: Edit) -> bool:
    """Whether every changed file of the skill at `path` is in the folder of one of `skills`."""
    files = {posixpath.normpath(f"{path}/{hunk.file}") for hunk in edit.hunks}
    return bool(files) and all(any(inside(file, skill) for skill in skills) for file in files)


def _has_lost_rule(comparison: Comparison, scope: Scope) -> bool:
    """Whether an earlier push or local check lost a rule, which only probes can show mended."""
    regression = comparison.regression
    if scope.branch:
        regression = open_regressions.load(Store(scope.cache), scope.branch, comparison)
    return bool(regression and regression.rules)


def _weighed(comparison: Comparison) -> _SkillEdit:
    edit = comparison.edit
    assert edit is not None
    return _SkillEdit(edit, risk.score(edit), risk.signature(edit), _why_no_probes(edit))


def _why_no_probes(edit: Edit) -> str:
    if risk.changes_only_description(edit) and not any(map(risk.is_shared, edit.hunks)):
        return ONLY_DESCRIPTION
    return ONLY_LAYOUT if risk.changes_only_layout(edit) else ""


def _reason(comparison: Comparison, found: _SkillEdit, copies: int) -> str:
    edit = found.edit
    if comparison.base is None:
        return "it is new" if edit else "its evals changed"
    if not edit:
        is_renamed = comparison.base.name != comparison.head.name
        return "it was renamed" if is_renamed else "its plugin changed"
    if comparison.is_routing and comparison.cases:
        is_paths = risk.reroutes_only_by_paths(edit)
        return "its `paths` changed" if is_paths else "its name or description changed"
    if risk.is_rewrite(edit):
        return "it was largely rewritten"
    used = ", which it uses" if found.is_shared else ""
    others = f", as in {count(copies - 1, 'other skill')}" if copies > 1 and not used else ""
    return (", and " if used else " and ").join(_changes(edit, comparison.path, used)) + others


def _changes(edit: Edit, skill: str, used: str) -> Iterator[str]:
    """Say which lines and modes changed, and which files joined or left the skill."""
    relinked = [hunk for hunk in edit.hunks if hunk.relinked]
    modes = list(filter(edit.changes_mode, edit.hunks))
    if lines := tuple(h for h in edit.hunks if not (h.relinked or edit.changes_mode(h))):
        size = replace(edit, hunks=lines).size
        yield f"{count(size, 'line')} changed in {_named(lines, skill)}{used}"
    if modes:
        yield f"the mode of {_named(modes, skill)} changed"
    if joined := [hunk for hunk in relinked if hunk.file in edit.head]:
        yield f"it now uses {_named(joined, skill)}"
    if left := [hunk for hunk in relinked if hunk.file in edit.base]:
        yield f"it no longer uses {_named(left, skill)}"


def _named(hunks: Sequence[Hunk], skill: str) -> str:
    files = dict.fromkeys(
        posixpath.normpath(f"{skill}/{hunk.file}") if risk.is_shared(hunk) else hunk.file
        for hunk in hunks
    )
    return ", ".join(files) if len(files) <= MAX_FILES_NAMED else count(len(files), "file")
