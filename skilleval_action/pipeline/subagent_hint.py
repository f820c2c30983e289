"""Says when a skill asks for subagents and its sessions cannot start any."""

import re

from skilleval_action.agents import tool_names
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.changes.visible import VisibleCopy
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.pipeline.types import Comparison
from skilleval_action.skills.references import MAIN_FILE

HINT = 'The skill asks for subagents, and its sessions have none. Add "Agent" to grants.tools.'

_ASKS = re.compile(
    r"(?<!not )(?<!n't )\b(?<!never )(use|call|spawn|launch|dispatch|delegate)\b[^.\n]{0,40}?"
    r"\b(sub-?agents?\b|(?-i:Agent|Task)\W{0,2} tool\b)|\bsubagent_type\b",
    re.IGNORECASE,
)


def find(comparison: Comparison, agent: AgentConfig) -> str:
    """Return the hint, or nothing. Only claude can be granted the tool."""
    skill = comparison.head
    if comparison.is_routing or not agent.agent.loads_plugins or MAIN_FILE not in skill.files:
        return ""
    granted = set(map(tool_names.bare, tool_names.granted(agent.grants.tools)))
    lacks = granted.isdisjoint(("Agent", "Task")) and _ASKS.search(skill.files[MAIN_FILE].text)
    return HINT if lacks and not _has_agents(skill) else ""


def _has_agents(skill: SkillCopy) -> bool:
    """Whether its plugin has agents, which bring the tool with them."""
    read = skill.other_parts if isinstance(skill, VisibleCopy) else None
    return bool(read and any(part.kind == "agent" for part in read().parts))
