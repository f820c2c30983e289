"""The stored sessions that belong to a skill's present suite."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.changes import changed_skills
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.settings import AgentSettings, Settings
from skilleval_action.core.tree import Tree
from skilleval_action.core.work import Work
from skilleval_action.pipeline import agent_setup, plan_benchmark
from skilleval_action.pipeline.loaded_skill import copy_of
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.types import Job
from skilleval_action.skills import catalog
from skilleval_action.suites import discovery
from skilleval_action.suites.types import Case

BROKEN = "{file}: {message} `skilleval validate {path}` lists every problem."
NO_CASES = "{path} has no cases to grade, holdout aside. Start a suite with `skilleval new {path}`."
UNKNOWN_IDS = "--ids: no case {ids} to grade. Holdout cases are never stored."


@dataclass(frozen=True, eq=False)
class StoredAnswer:
    """One answer to grade."""

    arm: str
    job: Job
    work: Work

    @property
    def case(self) -> Case:
        return self.job.case

    @cached_property
    def key(self) -> str:
        return digest(self.job.group, self.job.repeat, self.work)


@dataclass(frozen=True, eq=False)
class RegradeTarget:
    """One skill with one agent."""

    path: str
    head: SkillCopy
    base: SkillCopy | None
    cases: Sequence[Case]
    tree: Tree
    settings: Settings
    chosen: AgentSettings

    @cached_property
    def agent(self) -> AgentConfig:
        return agent_setup.agent(self.settings, self.chosen, self.tree, os.environ)

    @cached_property
    def judge(self) -> AgentConfig:
        return agent_setup.judge(self.settings, self.agent, self.tree, os.environ)

    def job(self, case: Case, skill: SkillCopy | None, repeat: str) -> Job:
        return Job(self.agent, self.judge if case.rubric.needs_judge else None, skill, case, repeat)

    def items(self, memory: SessionCache) -> list[StoredAnswer]:
        arms = {"head": self.head, **({"base": self.base} if self.base else {}), "none": None}
        return [
            item
            for case in self.cases
            for arm, skill in arms.items()
            for item in _answered(arm, self.job(case, skill, ""), memory)
        ]

    def items_by(self, model: str, memory: SessionCache) -> list[StoredAnswer]:
        """Head's sessions with another model, to be graded by the same judge."""
        chosen = self.chosen.model_copy(update={"model": model})
        other = agent_setup.agent(self.settings, chosen, self.tree, os.environ)
        jobs = [replace(self.job(case, self.head, ""), agent=other) for case in self.cases]
        if any(job.judge and job.judge.info.model == other.info.model for job in jobs):
            raise InputError(agent_setup.OWN_JUDGE.format(model=model))
        return [item for job in jobs for item in _answered("stronger", job, memory)]


def _answered(arm: str, sample: Job, memory: SessionCache) -> Iterator[StoredAnswer]:
    for repeat in memory.store.repeats(sample.group):
        job = replace(sample, repeat=repeat)
        session = memory.session(job)
        if session and (work := session.attempts[-1]).outcome.reason is None:
            yield StoredAnswer(arm, job, work)


def targets(
    tree: Tree, base: Tree | None, paths: Sequence[str], settings: Settings, ids: Sequence[str]
) -> tuple[list[RegradeTarget], list[str]]:
    """Those that can be graded, and why the rest cannot. With no paths, all that have evals."""
    eval_files = discovery.find_evals(tree, catalog.find(tree), settings)
    changed = changed_skills.find(base, tree, settings) if base else []
    earlier = {c.head.path: c.base.skill for c in changed if c.head and c.base}
    found, broken = [], []
    for path in dict.fromkeys(paths or (path for path, files in eval_files.items() if files)):
        version = changed_skills.read(tree, path, eval_files.get(path, ()), settings)
        if errors := version.suite.errors:
            broken.append(BROKEN.format(file=errors[0].file, message=errors[0].message, path=path))
            continue
        assert version.skill
        visible = [case for case in version.suite.cases if case.split != "holdout"]
        if paths and not visible:
            raise InputError(NO_CASES.format(path=path))
        head, old, own = copy_of(version.skill), earlier.get(path), settings.for_skill(path)
        before = copy_of(old) if old and copy_of(old).key != head.key else None
        if cases := [case for case in visible if not ids or case.id in ids]:
            found += [
                RegradeTarget(path, head, before, cases, tree, own, agent) for agent in own.agent
            ]
    unknown = sorted(set(ids) - {case.id for target in found for case in target.cases})
    if not found or (unknown and not broken):
        lack = UNKNOWN_IDS.format(ids=", ".join(unknown)) if unknown else plan_benchmark.NO_SKILLS
        raise InputError("\n".join(broken) or lack)
    return found, broken
