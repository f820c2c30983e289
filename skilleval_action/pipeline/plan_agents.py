"""Sets up the agents, judges and writers of a plan, each of them once."""

from collections.abc import Callable, Mapping

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.gate.types import Arm
from skilleval_action.pipeline import agent_setup
from skilleval_action.pipeline.types import ArmSetup, Comparison, ProbePlan
from skilleval_action.runner import session


class Agents:
    """Each method raises InputError for settings that cannot work."""

    def __init__(self, environ: Mapping[str, str], *, pinned: bool) -> None:
        self._environ, self._pinned = environ, pinned
        self._known: dict[str, AgentConfig] = {}

    def tested(self, comparison: Comparison, arm: Arm = "head") -> AgentConfig:
        if not comparison.setups:
            return self._trusted(comparison)
        base, head = comparison.setups
        return self._prepared(base if arm == "base" else head, comparison)

    def judge(self, comparison: Comparison) -> AgentConfig:
        settings, files = comparison.settings, comparison.judge_files
        agent = self._trusted(comparison)
        return self._once(
            digest(agent.info.key, settings.judge, files),
            lambda: agent_setup.judge_with(
                settings, agent, files, self._environ, pinned=self._pinned
            ),
        )

    def writer(self, probes: ProbePlan) -> AgentConfig:
        given = probes.writer, probes.writer_files
        return self._once(
            digest(*given),
            lambda: agent_setup.writer_with(*given, self._environ, pinned=self._pinned),
        )

    def _trusted(self, comparison: Comparison) -> AgentConfig:
        return self._prepared(ArmSetup(comparison.agent, comparison.agent_files), comparison)

    def _prepared(self, setup: ArmSetup, comparison: Comparison) -> AgentConfig:
        given = setup.agent, comparison.settings.grants, setup.files
        return self._once(
            digest(*given), lambda: session.prepare(*given, self._environ, pinned=self._pinned)
        )

    def _once(self, key: str, set_up: Callable[[], AgentConfig]) -> AgentConfig:
        if key not in self._known:
            self._known[key] = set_up()
        return self._known[key]
