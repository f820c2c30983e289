"""Plans a changed skill's probes: beside its dev cases or, if it has none, by themselves."""

from collections.abc import Sequence
from dataclasses import replace

from skilleval_action.agents import registry
from skilleval_action.changes.edit import Edit
from skilleval_action.core.settings import Grants
from skilleval_action.gate.types import Question
from skilleval_action.pipeline import agent_setup
from skilleval_action.pipeline.skill_planner import SkillPlanner
from skilleval_action.pipeline.types import Comparison, NotRun, Part, ProbePlan, Scope


def add(parts: Sequence[Part], planner: SkillPlanner, edit: Edit, scope: Scope) -> list[Part]:
    """Give one skill's parts their probes, for each agent that has a writer."""
    wanted = planner.head.settings.probes.enabled and scope.probes and "dev" in scope.splits
    not_run = [part for part in parts if isinstance(part, NotRun)]
    is_broken = planner.head.version.skill is None or any(r.verdict != "skipped" for r in not_run)
    if not (wanted and edit) or is_broken:
        return list(parts)
    edit = edit if planner.base else replace(edit, base={})
    if any(map(_is_dev, parts)):
        return [_probed(p, planner, edit) if isinstance(p, Comparison) else p for p in parts]
    settings = planner.head.settings
    confined = all(registry.get(agent.kind).confined for agent in settings.agent)
    if scope.fork and not (confined or settings.forks.command_agent):
        return list(parts)
    question: Question = "change" if planner.base else "new"
    why, problems = (not_run[0].why, not_run[0].problems) if not_run else ("", ())
    alone = [
        _probed(comparison, planner, edit, why)
        for comparison in planner.for_each_agent("dev", question, (), problems)
    ]
    alone = [comparison for comparison in alone if comparison.probes]
    return [*alone, *(part for part in parts if not (alone and isinstance(part, NotRun)))]


def without(comparison: Comparison, why: str) -> Part:
    """Take a comparison's probes away and say why."""
    if not comparison.probes:
        return comparison
    if comparison.cases:
        return replace(comparison, probes=None, notes=(*comparison.notes, why))
    why = f"{why} {comparison.probes.why_no_cases}".strip()
    return NotRun(comparison.name, comparison.path, "skipped", why, comparison.problems)


def _is_dev(part: Part) -> bool:
    return isinstance(part, Comparison) and part.split == "dev"


def _probed(comparison: Comparison, planner: SkillPlanner, edit: Edit, why: str = "") -> Comparison:
    writer = agent_setup.writer_settings(comparison.settings, comparison.agent)
    if writer is None or not _is_dev(comparison):
        return comparison
    files = agent_setup.named_files(writer, Grants(), planner.files_tree)
    return replace(comparison, probes=ProbePlan(edit, writer, files, why))
