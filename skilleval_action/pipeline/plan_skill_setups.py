"""Plans a skill that changes with its set-up: base's under base's, against head's under head's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilleval_action.changes import changed_skills
from skilleval_action.changes.changed_skills import SkillChange
from skilleval_action.core.settings import FILE_NAME
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import agent_setup, open_regressions, plan_setup, setup_change
from skilleval_action.pipeline.sample_size import FEWEST_CASES
from skilleval_action.pipeline.setup_change import Pair, Setup, SetupChange
from skilleval_action.pipeline.types import Comparison, Part, Scope
from skilleval_action.report.example_answers import TWO_SETUPS


class _InNewSetup(SkillChange):
    """A skill whose evals and set-up changed. Its sessions differ, though its files need not."""

    @property
    def is_visible(self) -> bool:
        return True


def with_changed_evals(
    found: Sequence[SkillChange], change: SetupChange, head: Tree, scope: Scope
) -> list[SkillChange]:
    """Have each skill whose evals and set-up changed compared by itself, on both its suites."""
    changes = {one.latest.path: one for one in found}
    if scope.trusted_tree and change:
        for one in changed_skills.find(scope.trusted_tree, head, change.trusted):
            if one.head and one.evals_differ and _has_new_setup(one, change):
                changes.setdefault(one.head.path, _InNewSetup(one.head, one.head))
    return [
        _InNewSetup(one.base, one.head) if one.evals_differ and _has_new_setup(one, change) else one
        for one in changes.values()
    ]


def _has_new_setup(skill: SkillChange, change: SetupChange) -> bool:
    return any(pair.can_run for pair in change.pairs(skill.latest.path))


def applied(parts: Sequence[Part], change: SetupChange, scope: Scope) -> list[Part]:
    """Give each arm of the skills' comparisons its own set-up."""
    return [_in_setups(p, change, scope) if isinstance(p, Comparison) else p for p in parts]


def _in_setups(planned: Comparison, change: SetupChange, scope: Scope) -> Comparison:
    trusted, before, after = _counterparts(planned, change, scope)
    if trusted is None:  # The command line also runs an agent that the change adds.
        return replace(planned, settings=planned.settings.model_copy(update={"advisory": True}))
    pair = Pair(before or trusted, after or trusted)
    is_same = not any(Pair(trusted, setup).changes for setup in pair)
    is_local_and_new = scope.files_tree and not planned.base
    if is_same or is_local_and_new or any(s.agent.kind != trusted.agent.kind for s in pair):
        return planned
    of_base = change.trusted.across_rename(planned.base_path or planned.path, planned.path)
    of_base = of_base.for_skill(planned.path)
    settings = planned.settings.model_copy(
        update={"grants": of_base.grants, "judge": of_base.judge}
    )
    one = replace(
        planned,
        settings=settings,
        agent=trusted.agent,
        agent_files=agent_setup.named_files(trusted.agent, settings.grants, trusted.tree),
        judge_files=agent_setup.judge_files(settings, trusted.agent, trusted.tree),
    )
    one = plan_setup.with_setups(one, pair if one.base else Pair(pair.after, pair.after))
    if one.has_two_setups and one.cases:
        one = replace(one, notes=(*one.notes, f"{TWO_SETUPS} {' and '.join(pair.changes)}."))
    # An earlier push may have broken its cases in the row of the set-up.
    pooled = open_regressions.find(scope.regressions, replace(one, path=FILE_NAME, base_path=""))
    if pooled and not one.regression and any(c.task.key in pooled.cases for c in one.cases):
        return replace(one, regression=pooled)
    return one


def _counterparts(planned: Comparison, change: SetupChange, scope: Scope) -> Iterator[Setup | None]:
    """Yield what the comparison's agent is in the trusted settings, before the change and after."""
    agents, old_path = planned.settings.agent, planned.base_path or planned.path
    own = [Setup(agent, scope.files_tree or change.trusted_tree) for agent in agents]
    for settings, tree, path in (
        (change.trusted.across_rename(old_path, planned.path), change.trusted_tree, old_path),
        (change.before, change.before_tree, old_path),
        (change.after, change.after_tree, planned.path),
    ):
        others = [Setup(agent, tree) for agent in settings.for_skill(path).agent]
        at = setup_change.matches(own, others).get(agents.index(planned.agent))
        yield others[at or 0] if at is not None or change.has_base_model else None


def resized(parts: Sequence[Part]) -> list[Part]:
    """Size comparisons for their changed set-up, which reaches every case whatever the edit."""
    skills = {p.path for p in parts if isinstance(p, Comparison) and p.has_two_setups and p.cases}

    def sized(one: Comparison) -> Comparison:
        size, most = one.sample_size, one.settings.gate.cases
        if size and most != "all":
            size = max(size, FEWEST_CASES, most // len(skills))
        return replace(
            one,
            sample_size=size if size and size < len(one.earlier_cases) else None,
            small_look=False,
            reason=one.reason if one.edit else plan_setup.REASON,
        )

    return [
        sized(p) if isinstance(p, Comparison) and p.has_two_setups and p.split == "dev" else p
        for p in parts
    ]
