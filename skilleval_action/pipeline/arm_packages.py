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
RAN_WITHOUT = "Both versions ran without the packages that they declare. {error}"


def agent_without_skill(agent: AgentConfig, head: SkillCopy) -> AgentConfig:
    """Return the agent of the `none` arm, which has head's packages, so that lift is the text's."""
    if not head.packages:
        return agent
    packages = (*agent.grants.packages, *head.packages)
    return replace(agent, grants=agent.grants.model_copy(update={"packages": packages}))


def installed(comparison: Comparison, agent: AgentConfig) -> Comparison:
    """Install both versions' packages, and return the comparison to run. Raises CannotInstall.

    A fault of base's blocks nothing. Where head has mended it, base gets head's packages, and
    where head declares the same, both run without what they declare.
    """

    def install(skill: SkillCopy) -> None:
        tasks = [case.task for case in comparison.cases] or [Task(prompt="a probe")]
        for packages in {workspace.packages_for(task, skill, agent.grants) for task in tasks}:
            installation.install(packages, agent.grants, agent.environ)

    head, base = comparison.head, comparison.base
    try:
        if base:
            install(base)
    except CannotInstall as error:
        assert base
        is_shared = head.packages == base.packages
        update = {"packages": () if is_shared else head.packages}
        note = (RAN_WITHOUT if is_shared else BASE_GETS_HEADS).format(error=error)
        head, base = head.model_copy(update=update), base.model_copy(update=update)
        comparison = replace(comparison, head=head, base=base, notes=(*comparison.notes, note))
    install(head)
    return comparison
