"""Builds the parts of a plan for one skill: its comparisons, or the reason it is not run."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from skilleval_action.changes import changed_skills
from skilleval_action.changes.edit import Edit
from skilleval_action.changes.visible import copy_of, for_comparing
from skilleval_action.core.content import digest
from skilleval_action.core.problem import Problem
from skilleval_action.core.tree import Tree
from skilleval_action.gate.types import Question
from skilleval_action.pipeline import agent_setup, trigger_cases
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.pipeline.types import Comparison, NotRun, Part, Plan
from skilleval_action.report.schema import Split
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites.types import Case

log = logging.getLogger(__name__)

NO_EVALS = "It has no evals. Start a suite with `skilleval new {path}`."
NO_CASES = "It has no {splits} cases."


@dataclass(frozen=True)
class SkillPlanner:
    """Holds what one skill's comparisons have in common."""

    head: LoadedSkill
    files_tree: Tree
    """Where the agent's files and the neighbouring skills come from."""
    base: Skill | None = None
    notes: tuple[str, ...] = ()
    removed_cases: int = 0
    edit: Edit | None = None

    def skipped(self, why: str, problems: Sequence[Problem] = ()) -> NotRun:
        version = self.head.version
        return NotRun(
            version.name, version.path, "skipped", why, tuple(problems), self.removed_cases
        )

    def unmeasured(self, why: str = "", problems: Sequence[Problem] = ()) -> NotRun:
        version = self.head.version
        base = self.base and for_comparing(copy_of(self.base)).files
        key = digest(version.content, version.evals, base)
        return replace(self.skipped(why, problems), verdict="unmeasured", key=key)

    def comparisons(
        self, split: Split, question: Question, cases: Sequence[Case], problems: Sequence[Problem]
    ) -> Iterator[Comparison]:
        """Yield a comparison for each agent that loads the skill, unless there are no cases."""
        head, base = self.head.skill, self.base
        if not cases:
            return
        if all(case.task.mode == "trigger" for case in cases):
            names = {head.name, (base or head).name}
            cases = trigger_cases.with_neighbours(cases, self.files_tree, head.path, names)
        yield from self.for_each_agent(split, question, cases, problems)

    def for_each_agent(
        self, split: Split, question: Question, cases: Sequence[Case], problems: Sequence[Problem]
    ) -> Iterator[Comparison]:
        head, base, settings = self.head.skill, self.base, self.head.settings
        for agent in (agent for agent in settings.agent if head.header.loads_in(agent.kind)):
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
                not_understood=self.head.suite.not_understood,
                benchmark_question=self.head.suite.question,
                edit=self.edit,
                diff=changed_skills.diff(base, head) if base else "",
            )


def gather(parts: Iterable[Part]) -> Plan:
    """Make a plan of its parts."""
    found = list(parts)
    comparisons = tuple(part for part in found if isinstance(part, Comparison))
    not_run = tuple(part for part in found if isinstance(part, NotRun))
    for one in comparisons:
        log.debug("planned %s: question %r, %d cases", one.label, one.question, len(one.cases))
    for skill in not_run:
        log.debug("%s is not run: %s", skill.path, skill.why or "its files have errors")
    can_be_red = sum(comparison.question != "lift" for comparison in comparisons)
    return Plan(comparisons=comparisons, not_run=not_run, shared_by=max(1, can_be_red))
