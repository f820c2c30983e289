"""Comparisons under way whose arms have different set-ups."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.gate.types import SessionRequest
from skilleval_action.packages.base import CannotInstall
from skilleval_action.pipeline import arm_packages, unrunnable_cases
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.plan_agents import Agents
from skilleval_action.pipeline.types import Comparison
from skilleval_action.pipeline.unrunnable_cases import MOST_NAMED, Obstacles
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.types import Job

OWN_JUDGE = "The new model is also the judge, which may favour its own answers."


@dataclass
class _Skill:
    planned: Comparison
    base: AgentConfig
    head: AgentConfig
    judge: AgentConfig | None


def _noted(comparison: Comparison, arms: Iterable[_Skill]) -> Comparison:
    if any(one.judge and one.judge.info.model == (one.head.info.model or "") for one in arms):
        return replace(comparison, notes=(*comparison.notes, OWN_JUDGE))
    return comparison


def _skill(planned: Comparison, agents: Agents) -> _Skill:
    judge = agents.judge(planned) if any(case.needs_judge for case in planned.cases) else None
    return _Skill(planned, agents.tested(planned, "base"), agents.tested(planned), judge)


class SkillSetupRun(ComparisonRun):
    """One skill, whose base runs under base's set-up. Its `agent` is head's."""

    def __init__(
        self, comparison: Comparison, agents: Agents, cache: SessionCache, shared_by: int
    ) -> None:
        one = _skill(comparison, agents)
        self._base_agent = one.base
        super().__init__(_noted(comparison, [one]), one.head, one.judge, cache, shared_by)

    @property
    def tested(self) -> list[AgentConfig]:
        return [self._base_agent, self.agent]

    def job(self, request: SessionRequest, repeat: str) -> Job:
        job = super().job(request, repeat)
        return replace(job, agent=self._base_agent) if request.arm == "base" else job

    def _identity(self) -> str:
        return digest(super()._identity(), self._base_agent.info.key)


class SetupRun(ComparisonRun):
    """Many skills, each case with its own skill, grants and judge. Its `agent` is head's."""

    def __init__(
        self, comparison: Comparison, agents: Agents, cache: SessionCache, shared_by: int
    ) -> None:
        self._members = [_skill(one, agents) for one in comparison.members]
        self._by_case = {case.id: one for one in self._members for case in one.planned.cases}
        judge = next((one.judge for one in self._members if one.judge), None)
        comparison = _noted(comparison, self._members)
        super().__init__(comparison, self._members[0].head, judge, cache, shared_by)

    @property
    def tested(self) -> list[AgentConfig]:
        return [agent for one in self._members for agent in (one.base, one.head)]

    @property
    def judges(self) -> list[AgentConfig]:
        return [one.judge for one in self._members if one.judge]

    def job(self, request: SessionRequest, repeat: str) -> Job:
        case = self.comparison.cases[request.case]
        one = self._by_case[case.id]
        agent = one.base if request.arm == "base" else one.head
        judge = one.judge if case.needs_judge else None
        return Job(agent, judge, None if request.arm == "none" else one.planned.head, case, repeat)

    def install_packages(self) -> None:
        before = [one.planned.head for one in self._members]
        try:
            for one in self._members:
                one.planned = arm_packages.installed(one.planned, one.base)
        except CannotInstall as error:
            self.obstacles = Obstacles(str(error), blocks=True)
        if self.obstacles.blocks or before != [one.planned.head for one in self._members]:
            notes = [f"{m.planned.name}: {note}" for m in self._members for note in m.planned.notes]
            self.comparison = replace(self.comparison, notes=(*self.comparison.notes, *notes))
            self.start()
            self.replay()

    def _find_obstacles(self) -> Obstacles:
        found = {m.planned.name: unrunnable_cases.find(m.planned, m.base) for m in self._members}
        said = [f"`{name}`: {one.sentence}" for name, one in found.items() if one.sentence]
        sentence = " ".join(said[:MOST_NAMED])
        return Obstacles(sentence, all(one.blocks for one in found.values()), sentence)

    def _identity(self) -> str:
        return digest(
            [(m.base.info.key, m.head.info.key, m.planned.head.key) for m in self._members]
        )
