"""Lists the comparisons that a target requires, the same in every stage and on every runner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

from skilleval_action.core import git, settings
from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import MemoryTree, Tree
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.context import Context
from skilleval_action.github.types import Baseline, Target
from skilleval_action.pipeline import plan, plan_benchmark, trust
from skilleval_action.pipeline.types import Comparison, NotRun, Plan, Scope
from skilleval_action.report.schema import SkillReport, Split

NO_HOLDOUT_FOLDER = (
    "The `holdout-path` input names {path!r}, which is missing or empty. "
    "Check it out in a step before this action."
)
FIRST_RELEASE = "No earlier release is known to have passed, so the skill counts as new."
NO_HOLDOUT = (
    "It has no holdout cases, so the release is gated on its dev cases. "
    "`skilleval split {path}` sets some aside."
)

Part = Comparison | NotRun | SkillReport
"""What a row is made from: work to do, a verdict that needs none, or a recorded result."""


@dataclass(frozen=True)
class _ReleaseComparison(Comparison):
    against: str = ""


class Planner:
    def __init__(self, context: Context, checkout: Checkout, target: Target) -> None:
        self._context, self._checkout, self._fork = context, checkout, target.fork
        self._regressions = target.regressions
        self.unchecked: tuple[str, ...] = ()
        """The changed agent files that no skill uses, once the changes have been planned."""
        self.base = checkout.at(checkout.fetch_commit(target.base))
        merge = target.merge and checkout.fetch_commit(target.merge)
        self.head = checkout.at(merge or checkout.merge(target.base, target.head))
        self.settings = trust.trusted_settings(self.base, self.head, self._fork, context.defaults())

    def required(self, target: Target) -> list[Part]:
        if target.benchmark is not None:
            scope = Scope(skills=target.benchmark, environ=self._context.environ)
            return _parts(plan_benchmark.plan_run(self.head, self.settings, scope))
        released: list[Part] = []
        for baseline in target.baselines:
            compared = () if baseline.commit else [part.path for part in released if part.key]
            released += self._changes_since(baseline, {*baseline.without, *compared})
        return distinct([*released, *self.changes("dev")])

    def optional(self, target: Target) -> list[Part]:
        """Plan the extra splits. A release requires holdout and adversarial already."""
        splits = [s for s in target.extra_splits if s == "triggers" or not target.baselines]
        parts = self.changes(*splits) if splits else []
        return [part for part in parts if isinstance(part, Comparison) or part.verdict != "skipped"]

    def changes(self, *splits: Split) -> list[Part]:
        found = plan.plan_check(self.base, self.head, self.settings, self._scope(splits))
        self.unchecked = found.unchecked
        return _parts(found)

    def settings_notes(self) -> tuple[str, ...]:
        """Return a note if head edits settings that count only once they are merged."""
        proposed = settings.merged(self._context.defaults(), trust.read_settings(self.head))
        return trust.differences(self.settings, proposed)

    def edited_workflows(self) -> list[str]:
        """List the changed workflows that use skilleval, or did."""
        trees = (self.base, self.head)
        return [
            path
            for path in sorted({path for tree in trees for path in tree.under(".github/workflows")})
            if self.base.entries.get(path) != self.head.entries.get(path)
            and any(path in t.entries and b"skilleval" in t.blob(path).lower() for t in trees)
        ]

    def _scope(self, splits: Sequence[Split]) -> Scope:
        hidden = self._holdout_tree if "holdout" in splits else None
        return Scope(
            splits=tuple(splits),
            fork=self._fork,
            holdout_tree=hidden,
            regressions=self._regressions,
            environ=self._context.environ,
        )

    @cached_property
    def _holdout_tree(self) -> Tree | None:
        if not (path := self._context.input("holdout-path")):
            return None
        tree = git.folder_tree(self._context.workspace / path)
        if not tree.entries:
            raise InputError(NO_HOLDOUT_FOLDER.format(path=path))
        return tree

    def _changes_since(self, baseline: Baseline, elsewhere: set[str]) -> Iterator[Part]:
        """Plan the skills that changed since a release, under the suites trusted today."""
        commit = baseline.commit and self._checkout.fetch_commit(baseline.commit)
        earlier = self._checkout.at(commit) if commit else MemoryTree({})
        scope = self._scope(("holdout", "adversarial", "dev"))
        scope = replace(scope, skills=baseline.paths, trusted_tree=self.base)
        found = plan.plan_check(earlier, self.head, self.settings, scope)
        yield from (row for row in found.not_run if row.path not in elsewhere)
        held_out = {one.path for one in found.comparisons if one.private}
        for one in found.comparisons:
            replaced_by_holdout = one.split in ("dev", "triggers") and one.path in held_out
            if one.question == "lift" or one.path in elsewhere or replaced_by_holdout:
                continue
            notes = [*one.notes] if commit else [*one.notes, FIRST_RELEASE]
            notes += [NO_HOLDOUT.format(path=one.path)] if one.split == "dev" else []
            stated = {field.name: getattr(one, field.name) for field in fields(one)}
            yield replace(_ReleaseComparison(**stated), notes=tuple(notes), against=baseline.name)


def _parts(found: Plan) -> list[Part]:
    return [*found.comparisons, *found.not_run]


def distinct(parts: Sequence[Part]) -> list[Part]:
    """Keep the first of equal parts, and drop the skipped row of a skill that is measured."""
    measured = {part.path for part in parts if part.key}
    first: dict[tuple[str, str], Part] = {}
    for part in parts:
        if part.key or part.path not in measured:
            first.setdefault((part.path, part.key), part)
    return list(first.values())


def as_row(part: Part, why: str) -> SkillReport:
    """Build the row that stands for a comparison until it is measured."""
    if isinstance(part, SkillReport):
        return part
    if isinstance(part, NotRun):
        return part.as_row()
    return SkillReport(
        name=part.name,
        path=part.path,
        split=part.split,
        key=part.key,
        verdict="unmeasured",
        why=why,
        against=part.against if isinstance(part, _ReleaseComparison) else "",
        notes=part.notes,
        problems=part.problems,
        case_count=len(part.cases),
    )
