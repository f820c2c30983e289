"""Plans fixed repeats of skills as they are, changed or not: `run` and `triggers`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilleval_action.changes import changed_skills
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import trigger_cases
from skilleval_action.pipeline.loaded_skill import NO_CASES, NO_EVALS, LoadedSkill, gather
from skilleval_action.pipeline.types import Comparison, Plan, Scope
from skilleval_action.report.schema import SkillReport, Split
from skilleval_action.skills import catalog
from skilleval_action.suites import discovery
from skilleval_action.suites.types import Case

DEFAULT_REPEATS = 3
NO_SKILLS = "No skill here has evals. Start a suite with `skilleval new SKILL`."
UNKNOWN_IDS = "--ids: no case {ids} to run. A holdout case also needs --include-holdout."
OWN_PROMPTS = "No trigger case asks it to fire, so routing is measured on the suite's own prompts."


def plan_run(
    tree: Tree,
    settings: Settings,
    scope: Scope,
    repeats: int = DEFAULT_REPEATS,
    ids: Sequence[str] = (),
) -> Plan:
    """With no `scope.skills`, every skill that has evals. The split "triggers" runs those."""
    paths = catalog.find(tree)
    eval_files = discovery.find_evals(tree, paths, settings)
    named = set(scope.skills)
    by_name = named - set(paths)
    parts: list[Comparison | SkillReport] = []
    for path in paths:
        chosen = path in named or (by_name and catalog.name_of(tree, path) in by_name)
        if chosen if named else eval_files.get(path):
            version = changed_skills.read(tree, path, eval_files.get(path, ()), settings)
            subject = LoadedSkill(version, tree, tree, settings.for_skill(path))
            parts += _plan_skill(subject, scope.splits, ids)
    plan = gather(replace(p, repeats=repeats) if isinstance(p, Comparison) else p for p in parts)
    if not parts:
        raise InputError(NO_SKILLS)
    _check_ids(plan, ids)
    return replace(plan, command="triggers" if "triggers" in scope.splits else "run")


def _plan_skill(
    subject: LoadedSkill, splits: Sequence[Split], ids: Sequence[str]
) -> Iterator[Comparison | SkillReport]:
    version = subject.version
    if not version.has_evals:
        yield subject.row(NO_EVALS.format(path=version.path))
        return
    problems = subject.problems()
    if any(problem.level == "error" for problem in problems):
        yield subject.unmeasured(problems=problems)
        return
    cases: Sequence[Case] = version.suite.cases
    if "triggers" in splits:
        if trigger_cases.lacks_positives(version.suite.triggers):
            subject = replace(subject, notes=(OWN_PROMPTS,))
        cases = trigger_cases.cases(version.suite.triggers, cases)
    comparisons = [
        comparison
        for split in splits
        for comparison in subject.comparisons(split, "new", _pick(cases, split, ids), problems)
    ]
    yield from comparisons
    if not comparisons:
        yield subject.row(NO_CASES.format(splits=" or ".join(splits)))


def _pick(cases: Sequence[Case], split: Split, ids: Sequence[str]) -> list[Case]:
    """Naming an adversarial case is a request for it."""
    wanted = {"holdout"} if split == "holdout" else {"dev" if split == "triggers" else split}
    if ids and "dev" in wanted:
        wanted.add("adversarial")
    return [case for case in cases if case.split in wanted and (not ids or case.id in ids)]


def _check_ids(plan: Plan, ids: Sequence[str]) -> None:
    found = {case.id for comparison in plan.comparisons for case in comparison.cases}
    broken = any(row.verdict == "unmeasured" for row in plan.rows)
    if (unknown := [name for name in ids if name not in found]) and not broken:
        raise InputError(UNKNOWN_IDS.format(ids=", ".join(unknown)))
