"""Plans one changed skill: what it is compared with, and on which cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from skilleval_action.agents import registry
from skilleval_action.changes import risk
from skilleval_action.changes.changed_skills import SkillChange
from skilleval_action.changes.skill_version import SkillVersion
from skilleval_action.core.content import digest
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import Settings
from skilleval_action.core.text import count
from skilleval_action.core.tree import Tree
from skilleval_action.gate.types import Question
from skilleval_action.pipeline import (
    existing_faults,
    free_checks,
    loaded_skill,
    open_regressions,
    plan_probes,
    sibling_queries,
    trigger_cases,
    trust,
)
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.pipeline.skill_planner import NO_CASES, NO_EVALS, SkillPlanner
from skilleval_action.pipeline.types import Comparison, NotRun, Origins, Part, Scope
from skilleval_action.skills import catalog
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites import discovery, skill_suites
from skilleval_action.suites.types import Case, Suite

MISSPELT = f"agents look for {catalog.MAIN_FILE}, in that letter case. Rename it."
DELETED = "The skill was deleted."
LEFT_OUT = "It is left out: skilleval.toml has `enabled = false` for it."
INVISIBLE = "No agent can see this change, so nothing needs to run."
FORK_EVALS_ONLY = "Only its evals changed, and a fork's evals do not run before they are merged."
FORK_COMMAND_AGENT = (
    "A `command` agent is not confined, so it does not run a fork's skill unless the base branch "
    "sets `command_agent = true` under `[forks]`."
)
BASE_UNREADABLE = "The earlier version does not load, so the skill counts as new."
BASE_SUITE_UNREADABLE = (
    "None of the earlier suite's cases can run, so this pull request's cases are used."
)
HIDDEN_BROKEN = "Its cases in the holdout folder have a problem. Validate them in private."
RENAMED = "Compared with `{path}`, which it replaces."
MODEL_NOT_TESTED = (
    "The change of `model` in its frontmatter was not tested: every session runs on the tested "
    "model. `skilleval check --base-model A --model B` compares two models."
)
OWN_PROMPTS = "No trigger case asks it to fire, so routing is compared on the suite's own prompts."
MOST_REMOVED = (
    "This change {does} {removed} of {total}, so later changes would go unchecked. "
    "That takes a maintainer's `/eval accept <reason>`."
)
HOLDOUT_RENAMED = (
    "a holdout case has a new id, which is in no holdout list, so it would run as a dev case. "
    "Change the id in split.json or `holdout_evals` too."
)
NOTHING_RUNS = "None of its cases can run, here or on the base branch."
CANNOT_RUN = "{some} of {cases} could not run. `skilleval validate` says why."


def select(
    change: SkillChange, base: Tree, head: Tree, settings: Settings, scope: Scope
) -> list[Part]:
    """The comparisons that one changed skill needs, and what is known without running."""
    if change.head is None:
        assert change.base
        own = settings.for_skill(change.base.path)
        return [replace(_deleted(change.base, head), advisory=own.advisory)]
    name, path = change.head.name, change.head.path
    own = settings.across_rename((change.base or change.head).path, path).for_skill(path)
    if not own.enabled:
        return [NotRun(name, path, "skipped", LEFT_OUT)]
    if not (change.is_visible or change.evals_differ):
        return [NotRun(name, path, "skipped", INVISIBLE)]
    trusted = existing_faults.gradable_part(_trusted_suite(change, settings, scope))
    planner = _planner(change, base, head, settings, scope)
    before = [*trusted.cases, *trusted.triggers]
    kept = _suite_after_merge(change.head, head, settings)
    after = [*kept.cases, *kept.triggers]
    planner = replace(planner, removed_cases=trust.removed(before, after))
    parts = _parts(change, planner, trusted, base, settings, scope)
    broken = any(isinstance(part, NotRun) and part.verdict == "unmeasured" for part in parts)
    if not broken and (emptied := _mostly_removed(planner, before, after)):
        parts = [p for p in parts if isinstance(p, Comparison) or p.verdict != "skipped"]
        parts.append(emptied)
    parts = plan_probes.add(parts, planner, change.edit, scope)
    parts = _with_cases_left_out(parts, planner.head.suite, scope)
    if scope.fork:
        parts = [trust.without_own_code(p) if isinstance(p, Comparison) else p for p in parts]
    return [
        replace(part, regression=open_regressions.find(scope.regressions, part))
        if isinstance(part, Comparison)
        else replace(part, advisory=own.advisory)
        for part in parts
    ]


def emptied_by_settings(head: Tree, settings: Settings, changed: set[str]) -> Iterator[NotRun]:
    """Yield a red row for each unchanged skill whose cases head's settings mostly leave out."""
    proposed = trust.read_settings(head)
    for path in sorted(set(catalog.find(head)) - changed):
        own = settings.for_skill(path)
        if own.enabled and own.suite != proposed.for_skill(path).suite:
            skill = loaded_skill.load(head, path, settings, {})
            suites = skill.suite, _suite_in(head, path, proposed)
            before, after = ([*suite.cases, *suite.triggers] for suite in suites)
            planner = SkillPlanner(skill, head, removed_cases=trust.removed(before, after))
            if row := _mostly_removed(planner, before, after):
                yield replace(row, advisory=own.advisory)


def _parts(
    change: SkillChange,
    planner: SkillPlanner,
    trusted: Suite,
    base: Tree,
    settings: Settings,
    scope: Scope,
) -> list[Part]:
    version = planner.head.version
    has_evals = version.has_evals or trusted.cases or trusted.triggers or scope.holdout_tree
    problems = _problems(change, planner, base, scope) if has_evals else [*version.broken_by_edit]
    problems += [
        Problem(level="error", file=case.file, message=HOLDOUT_RENAMED)
        for case in trust.renamed_out_of_holdout(trusted.cases, version.suite.cases)[:1]
    ]
    hidden = Suite()
    if not _has_error(problems):
        hidden = _hidden_suite(version.path, planner.head.tree, settings, scope)
        problems += hidden.errors
    if _has_error(problems):
        return [planner.unmeasured(problems=problems)]
    evals_only = not change.is_visible
    if scope.fork and evals_only:
        return [planner.skipped(FORK_EVALS_ONLY)]
    question: Question = "lift" if evals_only else "change" if planner.base else "new"
    if evals_only:
        planner = replace(planner, base=None)
    parts: list[Part] = []
    if version.skill and (has_evals or not scope.fork):
        cases = _Cases(planner, question, trusted, scope)
        parts += cases.comparisons(hidden, problems)
        parts += cases.routing_comparisons(scope.trusted_tree or base, settings)
    agents = planner.head.settings.agent
    confined = all(registry.get(agent.kind).confined for agent in agents)
    if parts and scope.fork and not (confined or settings.forks.command_agent):
        return [planner.unmeasured(FORK_COMMAND_AGENT)]
    if not has_evals:
        warnings = [problem for problem in version.suite.problems if problem.level == "warning"]
        return [*parts, planner.skipped(NO_EVALS.format(path=version.path), warnings)]
    return parts or [planner.skipped(_why_nothing_runs(planner.head, scope), problems)]


def _with_cases_left_out(parts: list[Part], suite: Suite, scope: Scope) -> list[Part]:
    """Say on the skill's first comparison how many of its cases cannot run."""
    comparisons = [part for part in parts if isinstance(part, Comparison)]
    running = {case.id for comparison in comparisons for case in comparison.cases}
    left_out = [c for c in suite.skipped if c.split in scope.splits and c.id not in running]
    if not (left_out and comparisons):
        return parts
    total = sum(case.split in scope.splits for case in suite.counted)
    note = CANNOT_RUN.format(some=f"{len(left_out):,}", cases=count(total, "case"))
    first = comparisons[0]
    return [replace(first, notes=(*first.notes, note)) if p is first else p for p in parts]


def _why_nothing_runs(head: LoadedSkill, scope: Scope) -> str:
    loads = head.version.skill and head.skill.loads(head.settings)
    if head.suite.errors or head.suite.skipped or not loads:
        return NOTHING_RUNS
    return NO_CASES.format(splits=" or ".join(scope.splits))


def _has_error(problems: Sequence[Problem]) -> bool:
    return any(problem.level == "error" for problem in problems)


def _problems(
    change: SkillChange, planner: SkillPlanner, base: Tree, scope: Scope
) -> list[Problem]:
    """Head's problems, of which only those that the change made are errors."""
    problems = planner.head.problems(execute=not scope.fork)
    if change.base is None or not _has_error(problems):
        return problems
    of_base = replace(planner.head, version=change.base, tree=base).problems(execute=not scope.fork)
    return existing_faults.downgraded(problems, of_base, [change.base.path, planner.head.path])


def _suite_after_merge(version: SkillVersion, head: Tree, settings: Settings) -> Suite:
    """Head's suite under head's own settings, which may leave out more or look elsewhere."""
    proposed = trust.read_settings(head)
    same = proposed.for_skill(version.path).suite == settings.for_skill(version.path).suite
    return version.suite if same else _suite_in(head, version.path, proposed)


def _mostly_removed(
    planner: SkillPlanner, before: Sequence[Case], after: Sequence[Case]
) -> NotRun | None:
    """Return a red row if most of the suite is gone, or most of the dev cases have left dev."""
    does = "removes"
    if 2 * planner.removed_cases <= len(before):
        before, after = ([c for c in cases if c.split == "dev"] for cases in (before, after))
        does = "takes out of the dev split"
    if 2 * (removed := trust.removed(before, after)) <= len(before):
        return None
    why = MOST_REMOVED.format(does=does, removed=count(removed, "case"), total=len(before))
    tasks = [sorted(case.task.key for case in cases) for cases in (before, after)]
    return replace(
        planner.skipped(why),
        verdict="regressed",
        causes=("cases_removed",),
        removed_cases=removed,
        key=digest("cases_removed", planner.head.path, tasks),
    )


def _deleted(old: SkillVersion, head: Tree) -> NotRun:
    main = catalog.main_file(old.path).lower()
    problems = [
        Problem(level="error", file=path, message=MISSPELT)
        for path in head.under(old.path)
        if path.lower() == main
    ]
    if problems:
        return SkillPlanner(LoadedSkill(old, head, Settings(), {}), head).unmeasured(
            problems=problems
        )
    return NotRun(name=old.name, path=old.path, verdict="skipped", why=DELETED)


def _planner(
    change: SkillChange, base: Tree, head: Tree, settings: Settings, scope: Scope
) -> SkillPlanner:
    old, new = change.base, change.head
    assert new
    # Renaming a skill is no way out of the settings made for it.
    own = settings.across_rename((old or new).path, new.path).for_skill(new.path)
    loads = old is not None and old.skill is not None and old.skill.loads(own)
    notes = []
    if old and not loads:
        notes.append(BASE_UNREADABLE)
    elif old and old.path != new.path:
        notes.append(RENAMED.format(path=old.path))
    if len({str(v.skill.header.fields.get("model")) for v in (old, new) if v and v.skill}) > 1:
        notes.append(MODEL_NOT_TESTED)
    return SkillPlanner(
        head=LoadedSkill(new, head, trust.for_fork(own) if scope.fork else own, scope.environ),
        files_tree=scope.files_tree
        or trust.files_tree(scope.trusted_tree or base, head, scope.fork),
        base=old.skill if old and loads else None,
        notes=tuple(notes),
        edit=change.edit,
    )


def _trusted_suite(change: SkillChange, settings: Settings, scope: Scope) -> Suite:
    if scope.trusted_tree is None:
        return change.base.suite if change.base else Suite()
    paths = [version.path for version in (change.head, change.base) if version]
    suites = (_suite_in(scope.trusted_tree, path, settings) for path in paths)
    trusted = next((suite for suite in suites if suite.files), Suite())
    ids = scope.rewritten.get(change.latest.path)
    if not (ids and change.base) or scope.fork:  # A fork's cases may hold code.
        return trusted
    return trust.with_accepted(trusted, change.base.suite, change.latest.suite, ids)


def _hidden_suite(path: str, head: Tree, settings: Settings, scope: Scope) -> Suite:
    if scope.holdout_tree is None or "holdout" not in scope.splits:
        return Suite()
    suite = _suite_in(scope.holdout_tree, path, settings)
    cases = [c.model_copy(update={"split": "holdout", "id": f"hidden/{c.id}"}) for c in suite.cases]
    suite = suite.model_copy(update={"cases": tuple(cases)})
    problems = free_checks.problems(head, path, suite, settings, {}, execute=False)
    if _has_error(problems):
        # Even a problem's file or cause could tell of a case.
        return Suite(problems=(Problem(level="error", file=path, message=HIDDEN_BROKEN),))
    return Suite(cases=suite.cases)


def _suite_in(tree: Tree, path: str, settings: Settings) -> Suite:
    """The suite for `path`, in a tree that may hold only evals and no SKILL.md."""
    found = skill_suites.eval_files(tree, settings)
    if path not in found:
        found = discovery.find_evals(tree, sorted({path, *found}), settings)
    return skill_suites.load(tree, path, settings, files) if (files := found[path]) else Suite()


@dataclass(frozen=True)
class _Cases:
    """Chooses the cases of one skill's comparisons, from base's suite and head's."""

    planner: SkillPlanner
    question: Question
    trusted: Suite
    scope: Scope

    @cached_property
    def _own(self) -> Suite:
        return existing_faults.gradable_part(self.planner.head.suite)

    @cached_property
    def _ordinary(self) -> tuple[list[Case], Origins]:
        return self._chosen(self.trusted.cases, self._own.cases)

    def _chosen(self, before: Sequence[Case], after: Sequence[Case]) -> tuple[list[Case], Origins]:
        if self.question == "lift":
            after, before = trust.with_base_splits(after, before), ()
        if self.scope.fork:
            return list(before or trust.declarative(after)), {}
        return trust.gating_cases(before, after)

    def comparisons(self, hidden: Suite, problems: Sequence[Problem]) -> Iterator[Comparison]:
        """Yield a comparison for each split and agent."""
        planner, (cases, origins) = self.planner, self._ordinary
        if self.trusted.files and not (self.trusted.cases or self.trusted.triggers):
            planner = replace(planner, notes=(*planner.notes, BASE_SUITE_UNREADABLE))
        for split in self.scope.splits:
            of_split = [case for case in (*cases, *hidden.cases) if case.split == split]
            for comparison in planner.comparisons(split, self.question, of_split, problems):
                touched = trust.touched(cases, self.trusted.cases, self._own.cases)
                yield replace(comparison, origins=origins, touched=touched)

    def routing_comparisons(self, base_tree: Tree, settings: Settings) -> Iterator[Comparison]:
        """Compare whether the skill fires when it should, if the change could alter that."""
        planner, splits = replace(self.planner, notes=()), self.scope.splits
        head, base = planner.head.version.skill, planner.base
        assert head
        if not any(trigger_cases.can_fire(skill.header) for skill in (head, base) if skill):
            return
        rerouted = self.question == "new" or (
            base is not None and _routing_fields(base) != _routing_fields(head)
        )
        gated = rerouted and "dev" in splits
        if not (gated or "triggers" in splits):
            return
        triggers, origins = self._chosen(self.trusted.triggers, self._own.triggers)
        ordinary, changed = self._ordinary
        # A prompt is borrowed to show that it still fires the skill, which takes one of base's.
        earlier = [c for c in ordinary if changed.get(c.id) not in ("added", "edited")]
        own = [c for c in trigger_cases.cases(triggers, earlier or ordinary) if c.split == "dev"]
        others = (
            sibling_queries.queries(head, base, own, base_tree, planner.head.tree, settings)
            if gated
            else []
        )
        if base is None:  # Before a new skill, none of its siblings' queries went to it.
            for comparison in planner.comparisons("triggers", "change", others, ()):
                yield replace(comparison, small_look=True)
            own, others = own if "triggers" in splits else [], []
        if own and trigger_cases.lacks_positives(triggers):
            planner = replace(planner, notes=(OWN_PROMPTS,))
            origins = {**changed, **origins}
        question: Question = "change" if base else "lift"
        touched = trust.touched(triggers, self.trusted.triggers, self._own.triggers)
        # Borrowed queries only guard, unless the description is what the change is about.
        is_guard = not (triggers or (planner.edit and risk.changes_only_description(planner.edit)))
        for comparison in planner.comparisons("triggers", question, [*own, *others], ()):
            yield replace(comparison, origins=origins, touched=touched, small_look=is_guard)


def _routing_fields(skill: Skill) -> object:
    """What an agent goes by when it picks a skill."""
    stated = map(skill.header.fields.get, risk.ROUTING_KEYS)
    return skill.name, skill.header.name, skill.description, *stated
