"""Turns the changed skills into comparisons. It is free, and needs no agent."""

from dataclasses import replace

from skilleval_action.pipeline.model import Comparison, Plan, Scope
from skilleval_action.pipeline.trust import trusted_settings
from skilleval_action.settings import Settings
from skilleval_action.suites import changes, skills
from skilleval_action.suites.tree import Tree

__all__ = ["Comparison", "Plan", "Scope", "plan_check", "trusted_settings"]

NOT_CHANGED = "`{name}` is not among the changed skills."


def plan_check(base: Tree, head: Tree, settings: Settings, scope: Scope | None = None) -> Plan:
    scope = scope or Scope()
    found = changes.find(base, head, settings)
    known = {name for change in found for name in change.names}
    notes = tuple(NOT_CHANGED.format(name=name) for name in scope.skills if name not in known)
    if settings.skills:
        notes += tuple(
            skills.unmatched_overrides({*skills.find(base), *skills.find(head)}, settings)
        )
    wanted = [change for change in found if not scope.skills or change.names & set(scope.skills)]
    if not wanted:
        return Plan(notes=notes)
    # Most pull requests change no skill, and need not wait for agents and graders to load.
    from skilleval_action.pipeline import selection, subject

    parts = (selection.select(change, base, head, settings, scope) for change in wanted)
    return replace(subject.gather(part for of_skill in parts for part in of_skill), notes=notes)
