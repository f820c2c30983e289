"""Holds a session to the tools that its case allows."""

from dataclasses import replace

from skilleval_action.agents import adapters, tools
from skilleval_action.runner.model import AgentConfig
from skilleval_action.suites.model import Task

PATTERN = "an agent that can be held to {name}, which only claude can"


def narrowed(harness: AgentConfig, task: Task) -> AgentConfig:
    """The harness without the tools and MCP servers that the case leaves out."""
    adapter = adapters.BY_KIND.get(harness.settings.kind)
    if task.tools is None or adapter is None:
        return harness
    granted = tools.granted(harness.grants.tools)
    names = tools.narrowed(granted, task.tools)
    # An agent loads a skill, which every case allows, with the tool that it reads files with.
    reads = task.mode != "forced" or "read" in tools.kinds(names)
    if reads and (loader := adapter.loads_skills_with):
        names += tools.narrowed(granted, [loader])
    if adapter.kind == "claude" and "Skill" in task.tools:
        names += ("Skill",)
    servers = {
        name: server
        for name, server in harness.grants.mcp_servers.items()
        if tools.of_server(name, task.tools) != ()
    }
    grants = harness.grants.model_copy(update={"tools": names, "mcp_servers": servers})
    return replace(harness, grants=grants)


def is_read_only(task: Task) -> bool:
    """Whether the case allows no tool that can change a file."""
    return task.tools is not None and not tools.kinds(task.tools) & {"write", "shell"}


def missing(harness: AgentConfig, task: Task) -> list[str]:
    """What keeps the agent of a narrowed harness from being held to its tools."""
    if task.tools is None or harness.settings.kind not in ("pi", "codex"):
        return []
    names = harness.grants.tools or ()
    whole = tools.kinds(name for name in names if name == tools.bare(name))
    patterns = (name for name in names if name != tools.bare(name))
    return [PATTERN.format(name=name) for name in patterns if tools.kind(name) not in whole]
