"""One skill, and the comparisons or the excuse that it becomes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from skilleval_action.changes import changed_skills
from skilleval_action.changes.changed_skills import SkillVersion
from skilleval_action.core.content import digest
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.gate.types import Question
from skilleval_action.pipeline import agent_setup, free_checks, trigger_cases
from skilleval_action.pipeline.types import Comparison, Plan
from skilleval_action.report.schema import SkillReport, Split
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites.types import Case, Problem

NO_EVALS = "It has no evals. Start a suite with `skilleval new {path}`."
NO_CASES = "It has no {splits} cases."


def copy_of(skill: Skill) -> SkillCopy:
    """The skill as an agent gets it."""
    return SkillCopy(
        name=skill.name,
        files=skill.files,
        path_in_plugin=skill.path_in_plugin,
        workspace_files=skill.workspace_files,
    )


@dataclass(frozen=True)
class LoadedSkill:
    """One skill, and all that its comparisons have in common."""

    version: SkillVersion
    tree: Tree
    files_tree: Tree
    settings: Settings
    base: Skill | None = None
    notes: tuple[str, ...] = ()
    removed_cases: int = 0

    def row(self, why: str, problems: Sequence[Problem] = ()) -> SkillReport:
        return SkillReport(
            name=self.version.name,
            path=self.version.path,
            verdict="skipped",
            why=why,
            problems=tuple(problems),
            removed_cases=self.removed_cases,
        )

    def unmeasured(self, why: str = "", problems: Sequence[Problem] = ()) -> SkillReport:
        key = digest(self.version.content, self.version.evals, self.base and self.base.files)
        return self.row(why).model_copy(
            update={"verdict": "unmeasured", "problems": tuple(problems), "key": key}
        )

    def problems(self, *, execute: bool = True) -> list[Problem]:
        version = self.version
        if version.skill is None:
            return version.suite.errors
        return free_checks.problems(
            self.tree, version.path, version.suite, self.settings, os.environ, execute=execute
        )

    def comparisons(
        self, split: Split, question: Question, cases: Sequence[Case], problems: Sequence[Problem]
    ) -> Iterator[Comparison]:
        """One for each agent."""
        head, base, settings = self.version.skill, self.base, self.settings
        assert head
        if cases and all(case.task.mode == "trigger" for case in cases):
            names = {head.name, base.name if base else head.name}
            cases = trigger_cases.with_neighbours(cases, self.files_tree, head.path, names)
        agents = [agent for agent in settings.agent if head.header.loads_in(agent.kind)]
        for agent in agents if cases else ():
            yield Comparison(
                name=head.name,
                path=head.path,
                split=split,
                question=question,
                head=copy_of(head),
                base=copy_of(base) if base else None,
                cases=tuple(cases),
                settings=settings,
                agent=agent,
                agent_files=agent_setup.named_files(agent, settings.grants, self.files_tree),
                judge_files=agent_setup.judge_files(settings, agent, self.files_tree),
                base_path=base.path if base else "",
                notes=self.notes,
                removed_cases=self.removed_cases,
                problems=tuple(problems),
                not_understood=self.version.suite.not_understood,
                benchmark_question=self.version.suite.question,
                diff=changed_skills.diff(base, head) if base else "",
            )


def gather(parts: Iterable[Comparison | SkillReport]) -> Plan:
    found = list(parts)
    comparisons = tuple(part for part in found if isinstance(part, Comparison))
    can_be_red = sum(comparison.question != "lift" for comparison in comparisons)
    return Plan(
        comparisons=comparisons,
        rows=tuple(part for part in found if isinstance(part, SkillReport)),
        shared_by=max(1, can_be_red),
    )
