"""Turns the changed skills into comparisons. It is free, and needs no agent."""

from collections.abc import Sequence
from dataclasses import replace

from skilleval_action.changes import changed_files, changed_skills
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import Tree, ancestors
from skilleval_action.pipeline import plugin_checks
from skilleval_action.pipeline.types import Comparison, Part, Plan, Scope
from skilleval_action.skills import agent_files, catalog, plugin

__all__ = ["Scope", "plan_check"]

NOT_CHANGED = "`{name}` is not among the changed skills."
NOT_CHECKED = "Not checked, since no skill uses them: {files}."
NOT_RUN = "Not checked, since no session can run a workflow: {files}."
NOT_FOLLOWED = (
    "Not checked: `{folder}` changed, which {skills} names as a whole. If the skill reads it, "
    "list it in `depends_on`."
)
MAX_NAMED = 12


def plan_check(base: Tree, head: Tree, settings: Settings, scope: Scope | None = None) -> Plan:
    scope = scope or Scope()
    affected = changed_files.find(base, head, settings)
    found = changed_skills.find(base, head, settings, affected)
    parts = _parts(found, base, head, settings, scope) if found or scope.setup else []
    if "dev" in scope.splits and not (scope.skills or scope.trusted_tree):
        parts += _emptied_by_settings(base, head, settings, found)
    comparisons = [part for part in parts if isinstance(part, Comparison)]
    known = {name for change in found for name in change.names}
    known.update(name for c in comparisons for one in c.members for name in (one.name, one.path))
    notes = tuple(NOT_CHANGED.format(name=name) for name in scope.skills if name not in known)
    if settings.skills:
        notes += tuple(
            catalog.unmatched_overrides({*catalog.find(base), *catalog.find(head)}, settings)
        )
    changed = changed_files.changed_paths(base.with_submodules, head.with_submodules)
    counted = changed - catalog.ignored(changed, ".", settings)
    broken = plugin_checks.broken_by_change(base, head, counted)
    faulty = {problem.file for row in broken for problem in row.problems}
    unchecked = unchecked_files(base, head, found)
    is_compared = any(one.has_two_setups and one.cases for one in comparisons)
    compared = scope.setup.instruction_files if scope.setup and is_compared else set()
    workflows = {path for path in counted if _is_workflow(base, head, path)}
    unused = counted.intersection(unchecked) - faulty - compared - workflows
    for note, files in ((NOT_CHECKED, unused), (NOT_RUN, workflows)):
        notes += (note.format(files=_listed(sorted(files))),) if files else ()
    unchecked = sorted(unused | workflows)
    notes += tuple(
        NOT_FOLLOWED.format(folder=folder, skills=_listed(naming))
        for folder, naming in sorted(affected.unfollowed.items())[:MAX_NAMED]
    )
    if not parts:
        return Plan(not_run=tuple(broken), notes=notes, unchecked=tuple(unchecked))
    from skilleval_action.pipeline import skill_planner

    return replace(skill_planner.gather([*parts, *broken]), notes=notes, unchecked=tuple(unchecked))


def _parts(
    found: Sequence[changed_skills.SkillChange],
    base: Tree,
    head: Tree,
    settings: Settings,
    scope: Scope,
) -> list[Part]:
    """Plan each changed skill by itself, and a changed set-up across the other skills."""
    # Most pull requests change no skill, and need not wait for agents and graders to load.
    from skilleval_action.pipeline import plan_setup, plan_skill, plan_skill_setups, priorities

    def of_skills(changes: Sequence[changed_skills.SkillChange]) -> list[Part]:
        wanted = (one for one in changes if not scope.skills or one.names & set(scope.skills))
        return [p for one in wanted for p in plan_skill.select(one, base, head, settings, scope)]

    setup, has_dev = scope.setup, "dev" in scope.splits
    if setup is None or not (setup or setup.from_trusted):
        return priorities.assign(of_skills(found), scope)
    if (rows := plan_setup.obstacle(setup, found, scope)) is not None:
        return [*priorities.assign(of_skills(found), scope), *(rows if has_dev else ())]
    parts = of_skills(plan_skill_setups.with_changed_evals(found, setup, head, scope))
    parts = priorities.assign(plan_skill_setups.applied(parts, setup, scope), scope)
    own = [part for part in parts if isinstance(part, Comparison) and part.split == "dev"]
    pooled = (
        plan_setup.select(setup, scope.trusted_tree or base, head, scope, own) if has_dev else []
    )
    return [*plan_skill_setups.resized(parts), *pooled]


def _emptied_by_settings(
    base: Tree, head: Tree, settings: Settings, found: Sequence[changed_skills.SkillChange]
) -> list[Part]:
    before, after = (
        tree.blob(FILE_NAME) if tree.is_file(FILE_NAME) else b"" for tree in (base, head)
    )
    if before == after or b"suite" not in before + after:
        return []
    from skilleval_action.pipeline import plan_skill

    changed = {one.latest.path for one in found if one.is_visible or one.evals_differ}
    return list(plan_skill.emptied_by_settings(head, settings, changed))


def unchecked_files(
    base: Tree, head: Tree, found: Sequence[changed_skills.SkillChange]
) -> list[str]:
    """The changed plugin parts, agent settings and instruction files that no changed skill has."""
    base, head = base.with_submodules, head.with_submodules
    versions = [version for change in found for version in (change.base, change.head) if version]
    used = {file for version in versions for file in version.suite.files}
    used.update(file for version in versions if version.skill for file in version.skill.sources)
    used.update(one.manifest for v in versions if (one := plugin.of_skill(head, v.path)))
    # An agent reads these by itself, which no session of a skill that merely holds them does.
    at_root = any(version.path == "." for version in versions)
    return sorted(
        path
        for path in changed_files.changed_paths(base, head)
        if (at_root or path not in used) and not _is_test_data(path)
        if any(agent_files.is_agent_file(tree, path) for tree in (base, head))
    )


def _is_workflow(base: Tree, head: Tree, path: str) -> bool:
    trees = (base.with_submodules, head.with_submodules)
    return any(agent_files.is_workflow(tree, path) for tree in trees) and not _is_test_data(path)


def _is_test_data(path: str) -> bool:
    return bool(catalog.TEST_DATA.search(path)) or any(
        folder.rpartition("/")[2] in catalog.EVAL_FOLDERS for folder in ancestors(path)
    )


def _listed(paths: Sequence[str]) -> str:
    named = ", ".join(f"`{path}`" for path in paths[:MAX_NAMED])
    rest = len(paths) - MAX_NAMED
    return f"{named} and {rest} more" if rest > 0 else named
