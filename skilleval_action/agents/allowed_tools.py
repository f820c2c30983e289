"""Restricts a session to the tools that its case allows."""

from dataclasses import replace

from skilleval_action.agents import tool_names
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.suites.types import Task

PATTERN = "an agent that can be held to {name}, which only claude can"


def narrowed(config: AgentConfig, task: Task) -> AgentConfig:
    """Return the configuration without the tools and MCP servers that the case leaves out."""
    agent = config.agent
    if task.tools is None or not agent.takes_tools:
        return config
    granted = tool_names.granted(config.grants.tools)
    names = tool_names.narrowed(granted, task.tools)
    # An agent loads a skill, which every case allows, with the tool that it reads files with.
    reads = task.mode != "forced" or "read" in tool_names.kinds(names)
    if reads and (loader := agent.loads_skills_with):
        names += tool_names.narrowed(granted, [loader])
    if agent.skill_tool and agent.skill_tool in task.tools:
        names += (agent.skill_tool,)
    servers = {
        name: server
        for name, server in config.grants.mcp_servers.items()
        if tool_names.of_server(name, task.tools) != ()
    }
    grants = config.grants.model_copy(update={"tools": names, "mcp_servers": servers})
    return replace(config, grants=grants)


def is_read_only(task: Task) -> bool:
    """Whether the case allows no tool that can change a file."""
    return task.tools is not None and not tool_names.kinds(task.tools) & {"write", "shell"}


def missing(config: AgentConfig, task: Task) -> list[str]:
    """List the tool patterns in a narrowed configuration that the agent cannot enforce."""
    if task.tools is None or not config.agent.takes_tools or config.agent.tool_patterns:
        return []
    names = config.grants.tools or ()
    whole = tool_names.kinds(name for name in names if name == tool_names.bare(name))
    patterns = (name for name in names if name != tool_names.bare(name))
    return [PATTERN.format(name=name) for name in patterns if tool_names.kind(name) not in whole]
