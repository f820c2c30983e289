"""Gives each arm of a comparison its packages, and installs them before any session."""

from dataclasses import replace

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.packages import installation
from skilleval_action.packages.base import CannotInstall
from skilleval_action.pipeline.types import Comparison
from skilleval_action.suites.types import Task
from skilleval_action.workspace import workspace

BASE_GETS_HEADS = "The earlier version ran with this version's packages. {error}"


def agent_without_skill(agent: AgentConfig, head: SkillCopy) -> AgentConfig:
    """Return the agent of the `none` arm, which has head's packages, so that lift is the text's."""
    if not head.packages:
        return agent
    packages = (*agent.grants.packages, *head.packages)
    return replace(agent, grants=agent.grants.model_copy(update={"packages": packages}))


def installed(comparison: Comparison, agent: AgentConfig) -> Comparison:
    """Install both versions' packages, and return the comparison to run. Raises CannotInstall.

    Where only base's cannot be installed, base gets head's, or no change could mend them.
    """

    def install(skill: SkillCopy) -> None:
        tasks = [case.task for case in comparison.cases] or [Task(prompt="a probe")]
        for packages in {workspace.packages_for(task, skill, agent.grants) for task in tasks}:
            installation.install(packages, agent.grants, agent.environ)

    install(comparison.head)
    if base := comparison.base:
        try:
            install(base)
        except CannotInstall as error:
            return replace(
                comparison,
                base=base.model_copy(update={"packages": comparison.head.packages}),
                notes=(*comparison.notes, BASE_GETS_HEADS.format(error=error)),
            )
    return comparison
