"""An agent that is set up and ready to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from skilleval_action.core.content import Files
from skilleval_action.core.outcome import AgentInfo
from skilleval_action.core.settings import Grants, ModelSettings


@dataclass(frozen=True)
class AgentConfig:
    """An agent, set up and ready to run. `runner.session.prepare` makes one."""

    settings: ModelSettings
    grants: Grants
    files: Files
    """Files of the repository that the settings name, by their path there."""
    info: AgentInfo
    environ: Mapping[str, str] = field(repr=False)
