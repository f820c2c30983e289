"""Lists the comparisons that a target requires, the same in every stage and on every runner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

from skilleval_action.core import git, settings
from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import MemoryTree, Tree
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.context import Context
from skilleval_action.github.types import AcceptedEdit, Baseline, Target
from skilleval_action.pipeline import plan, plan_benchmark, trust
from skilleval_action.pipeline.types import Comparison, NotRun, Plan, Scope
from skilleval_action.report.schema import SkillReport, Split
from skilleval_action.skills import catalog

NO_HOLDOUT_FOLDER = (
    "The `holdout-path` input names {path!r}, which is missing or empty. "
    "Check it out in a step before this action."
)
FIRST_RELEASE = "No earlier release is known to have passed, so the skill counts as new."
ACCEPTED_VERSION = "the accepted version"
ACCEPTED_LEFT_OUT = "The cases whose drop was accepted are left out of the whole suite's run."
NO_HOLDOUT = (
    "It has no holdout cases, so the release is gated on its dev cases. "
    "`skilleval split {path}` sets some aside."
)

Part = Comparison | NotRun | SkillReport
"""What a row is made from: work to do, a verdict that needs none, or a recorded result."""


@dataclass(frozen=True)
class AgainstEarlier(Comparison):
    """A comparison with another version than base's."""

    against: str = ""
    since: str | None = None
    """That version's commit, if it is one of the base branch."""

    @classmethod
    def of(cls, comparison: Comparison, against: str, since: str | None = None) -> Self:
        stated = {field.name: getattr(comparison, field.name) for field in fields(comparison)}
        return cls(**stated, against=against, since=since)


class Planner:
    """Plans a target. Replace `target` as more becomes known of it, but not its commits."""

    def __init__(self, context: Context, checkout: Checkout, target: Target) -> None:
        self._context, self._checkout, self.target = context, checkout, target
        self.unchecked: tuple[str, ...] = ()
        """The changed agent files that no skill uses, once the changes have been planned."""
        self.notes: tuple[str, ...] = ()
        """What else there is to say of the changes, such as the names of those files."""
        self.base = checkout.at(checkout.fetch_commit(target.base))
        merge = target.merge and checkout.fetch_commit(target.merge)
        self.head = checkout.at(merge or checkout.merge(target.base, target.head))
        defaults = context.defaults()
        self.settings = trust.trusted_settings(self.base, self.head, target.fork, defaults)

    def required(self) -> list[Part]:
        target = self.target
        eroded = [one for passed in target.passed for one in self._changes_since_passed(passed)]
        if target.benchmark is not None:
            scope = Scope(skills=target.benchmark, environ=self._context.environ)
            return [*eroded, *_parts(plan_benchmark.plan_run(self.head, self.settings, scope))]
        released: list[Part] = []
        for baseline in target.baselines:
            compared = () if baseline.commit else [part.path for part in released if part.key]
            released += self._changes_since(baseline, {*baseline.without, *compared})
        return distinct([*released, *eroded, *self.unaccepted_changes()])

    def at(self, head: str, base: str, *, all_cases: bool) -> "Planner":
        """Return the planner of another pair of commits, with nothing accepted."""
        target = self.target.replace(
            head=head, base=base, merge=None, accepted={}, all_cases=all_cases
        )
        return Planner(self._context, self._checkout, target)

    def unaccepted_changes(self) -> list[Part]:
        """Plan the dev cases: against base or, where a drop was accepted, against that version."""
        accepted, parts = self.target.accepted, self.changes("dev")
        parts = [left for part in parts if (left := _not_accepted(part, accepted.get(part.path)))]
        pooled = {one.path for part in parts for one in _members(part)}
        if pooled & accepted.keys():
            parts = [part for part in parts if not _members(part)]
            parts += self._since(None, pooled - accepted.keys())
        for commit in dict.fromkeys(edit.commit for edit in accepted.values()):
            later = self._since(commit, {p for p in accepted if accepted[p].commit == commit})
            parts += (AgainstEarlier.of(one, ACCEPTED_VERSION) for one in later)
        return [_retested(part, self.target.passed_earlier) for part in parts]

    def _since(self, commit: str | None, paths: set[str]) -> list[Comparison]:
        """Plan some skills against one of the pull request's commits, or else against base."""
        if not paths:
            return []
        scope, old = replace(self._scope(("dev",)), skills=tuple(sorted(paths))), self.base
        if commit:
            rewritten = {path: edit.rewritten for path, edit in self.target.accepted.items()}
            scope = replace(scope, trusted_tree=self.base, rewritten=rewritten)
            old = self._checkout.at(self._checkout.merge(self.target.base, commit))
        scope = self._with_setup(scope, old, self.head)
        found = plan.plan_check(old, self.head, self.settings, scope)
        return [one for one in found.comparisons if one.members or one.path in paths]

    def optional(self) -> list[Part]:
        """Plan the extra splits. A release requires holdout and adversarial already."""
        target = self.target
        splits = [s for s in target.extra_splits if s == "triggers" or not target.baselines]
        parts = self.changes(*splits) if splits else []
        return [part for part in parts if isinstance(part, Comparison) or part.verdict != "skipped"]

    def changes(self, *splits: Split) -> list[Part]:
        scope = self._with_setup(self._scope(splits), self.base, self.head)
        found = plan.plan_check(self.base, self.head, self.settings, scope)
        if "dev" in splits:
            self.unchecked, self.notes = found.unchecked, found.notes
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

    def _with_setup(self, scope: Scope, old: Tree, new: Tree) -> Scope:
        setup = trust.setup_change(self.base, old, new, self._context.defaults())
        return replace(scope, setup=setup)

    def _scope(self, splits: Sequence[Split]) -> Scope:
        hidden = self._holdout_tree if "holdout" in splits else None
        return Scope(
            splits=tuple(splits),
            fork=self.target.fork,
            holdout_tree=hidden,
            regressions=self.target.regressions,
            all_cases=self.target.all_cases,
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
        scope = replace(scope, skills=baseline.paths, trusted_tree=self.base, probes=False)
        scope = self._with_setup(scope, self.base, self.head)
        found = plan.plan_check(earlier, self.head, self.settings, scope)
        elsewhere = {*elsewhere, settings.FILE_NAME}  # The set-up is compared with base's alone.
        yield from (row for row in found.not_run if row.path not in elsewhere)
        held_out = {one.path for one in found.comparisons if one.private}
        for one in found.comparisons:
            replaced_by_holdout = one.split in ("dev", "triggers") and one.path in held_out
            if one.question == "lift" or one.path in elsewhere or replaced_by_holdout:
                continue
            notes = [*one.notes] if commit else [*one.notes, FIRST_RELEASE]
            notes += [NO_HOLDOUT.format(path=one.path)] if one.split == "dev" else []
            yield AgainstEarlier.of(replace(one, notes=tuple(notes)), baseline.name, commit)

    def _changes_since_passed(self, passed: Baseline) -> Iterator[Comparison]:
        """Plan the whole dev suite of the skills that changed since they last passed it."""
        assert passed.commit
        present = set(catalog.find(self.head))
        # A skill that is gone may have been renamed to one that has no version of its own yet.
        noted = {path for other in self.target.passed for path in other.paths}
        renamed = present - noted if {*passed.paths} - present else set()
        skills = (*passed.paths, *renamed)
        scope = replace(self._scope(("dev",)), skills=skills, trusted_tree=self.base, probes=False)
        earlier = self._checkout.at(self._checkout.fetch_commit(passed.commit))
        scope = self._with_setup(scope, self.base, self.head)
        for one in plan.plan_check(earlier, self.head, self.settings, scope).comparisons:
            if one.question == "change" and one.split == "dev" and not one.members:
                yield AgainstEarlier.of(one, passed.name, passed.commit)


def _not_accepted(part: Part, edit: AcceptedEdit | None) -> Part | None:
    """Return what is left to compare with base: the cases that an accepted sample did not break."""
    if not (edit and isinstance(part, Comparison)):
        return part
    cases = tuple(case for case in part.cases if case.id not in edit.broken)
    if not (edit.is_of_sample and part.all_cases and cases):
        return None
    notes = (*part.notes, ACCEPTED_LEFT_OUT) if cases != part.cases else part.notes
    return replace(part, cases=cases, probes=None, notes=notes)


def _retested(part: Part, passed_earlier: Sequence[str]) -> Part:
    """Give a version a new key if its recorded pass may not have run what is now broken."""
    if not (isinstance(part, Comparison) and part.regression and part.key in passed_earlier):
        return part
    is_partial = part.sample_size is not None or part.regression.rules
    return replace(part, is_retest=True) if is_partial else part


def _parts(found: Plan) -> list[Part]:
    return [*found.comparisons, *found.not_run]


def _members(part: Part) -> Sequence[Comparison]:
    return part.members if isinstance(part, Comparison) else ()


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
    # Probes alone block only once they have shown a rule to be lost.
    required = part.cases or (part.regression and part.regression.rules)
    return SkillReport(
        name=part.name,
        path=part.path,
        split=part.split,
        key=part.key,
        verdict="unmeasured" if required else "skipped",
        why=why,
        against=part.against if isinstance(part, AgainstEarlier) else "",
        advisory=part.settings.advisory,
        notes=part.notes,
        problems=part.problems,
        case_count=len(part.cases),
    )
