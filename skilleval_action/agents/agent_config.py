"""An agent's settings, before and after they are checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skilleval_action.agents import registry
from skilleval_action.core.content import Files
from skilleval_action.core.outcome import AgentInfo
from skilleval_action.core.settings import Grants, ModelSettings

if TYPE_CHECKING:
    from skilleval_action.agents.base import Agent


@dataclass(frozen=True)
class AgentRequest:
    """What the user asks of an agent."""

    settings: ModelSettings
    grants: Grants
    files: Files
    """Files of the repository that the settings name, by their path there."""
    environ: Mapping[str, str] = field(repr=False)
    pinned: bool = False
    """Describe the pinned version, installed or not. For estimates."""


@dataclass(frozen=True)
class AgentConfig:
    """An agent that is checked and ready to run. `configure.prepare` makes one."""

    settings: ModelSettings
    grants: Grants
    files: Files
    info: AgentInfo
    environ: Mapping[str, str] = field(repr=False)

    @property
    def agent(self) -> "type[Agent]":
        return registry.get(self.settings.kind)
