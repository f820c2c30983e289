"""Plans fixed repeats of skills as they are, changed or not: `run` and `triggers`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import loaded_skill, trigger_cases
from skilleval_action.pipeline.skill_planner import NO_CASES, NO_EVALS, SkillPlanner, gather
from skilleval_action.pipeline.types import Comparison, Part, Plan, Scope
from skilleval_action.report.schema import Split
from skilleval_action.skills import catalog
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
    """Plan the skills in `scope`, or all that have evals. The split "triggers" runs routing."""
    paths = _named(tree, set(scope.skills)) if scope.skills else None
    parts = [
        part
        for skill in loaded_skill.load_all(tree, paths, settings, scope.environ)
        for part in _plan_skill(SkillPlanner(skill, tree), scope.splits, ids)
    ]
    plan = gather(replace(p, repeats=repeats) if isinstance(p, Comparison) else p for p in parts)
    if not parts:
        raise InputError(NO_SKILLS)
    _check_ids(plan, ids)
    return replace(plan, command="triggers" if "triggers" in scope.splits else "run")


def _named(tree: Tree, wanted: set[str]) -> list[str]:
    """The paths of the skills that are given by path or by name."""
    paths = catalog.find(tree)
    names = wanted - set(paths)
    return [p for p in paths if p in wanted or (names and catalog.name_of(tree, p) in names)]


def _plan_skill(
    planner: SkillPlanner, splits: Sequence[Split], ids: Sequence[str]
) -> Iterator[Part]:
    version = planner.head.version
    if not version.has_evals:
        yield planner.skipped(NO_EVALS.format(path=version.path))
        return
    problems = planner.head.problems()
    if any(problem.level == "error" for problem in problems):
        yield planner.unmeasured(problems=problems)
        return
    cases: Sequence[Case] = version.suite.cases
    if "triggers" in splits:
        if trigger_cases.lacks_positives(version.suite.triggers):
            planner = replace(planner, notes=(OWN_PROMPTS,))
        cases = trigger_cases.cases(version.suite.triggers, cases)
    comparisons = [
        comparison
        for split in splits
        for comparison in planner.comparisons(split, "new", _pick(cases, split, ids), problems)
    ]
    yield from comparisons
    if not comparisons:
        yield planner.skipped(NO_CASES.format(splits=" or ".join(splits)))


def _pick(cases: Sequence[Case], split: Split, ids: Sequence[str]) -> list[Case]:
    """The cases of a split. An adversarial case counts as dev when `ids` names it."""
    wanted = {"holdout"} if split == "holdout" else {"dev" if split == "triggers" else split}
    if ids and "dev" in wanted:
        wanted.add("adversarial")
    return [case for case in cases if case.split in wanted and (not ids or case.id in ids)]


def _check_ids(plan: Plan, ids: Sequence[str]) -> None:
    found = {case.id for comparison in plan.comparisons for case in comparison.cases}
    broken = any(row.verdict == "unmeasured" for row in plan.not_run)
    if (unknown := [name for name in ids if name not in found]) and not broken:
        raise InputError(UNKNOWN_IDS.format(ids=", ".join(unknown)))
