"""Names, before anything is spent, the hooks, servers and inline commands that will not run."""

from collections.abc import Iterator

from skilleval_action.agents import plugin_needs
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.outcome import PLUGIN_ROOT, SkillCopy
from skilleval_action.pipeline.types import Comparison
from skilleval_action.skills import plugin_files

NO_COMMANDS = "Its hooks, MCP servers and inline commands do not run, since {why}."
NO_INLINE = "Its inline commands do not run, since {why}."
NO_SERVER = "The plugin's MCP server `{name}` is not started, for want of {things}."
STUBBED = "The plugin's MCP server `{name}` is not started, since every case has stubs for it."
EDITED = "This change edits what does not run, so it cannot be measured."
MOST_NAMED = 4


def find(comparison: Comparison, agent: AgentConfig) -> tuple[str, bool]:
    """Return what to say, and whether the change itself is among what does not run."""
    head, base = comparison.head, comparison.base
    if not (head.commands or (base and base.commands)):
        return "", False
    found = list(_not_run(comparison, agent))
    # Another agent would not run them in real use either.
    blocks = agent.agent.loads_plugins and any(edited for _, edited in found)
    sentences = [sentence for sentence, _ in found[:MOST_NAMED]]
    return " ".join(sentences + [EDITED] * blocks), blocks


def _not_run(comparison: Comparison, agent: AgentConfig) -> Iterator[tuple[str, bool]]:
    head, base = comparison.head, comparison.base or comparison.head
    inline_edited = _inline_commands(head) != _inline_commands(base)
    if why := plugin_needs.why_no_commands(head if head.commands else base, agent):
        yield NO_COMMANDS.format(why=why), inline_edited or edits_hooks_or_servers(comparison)
        return
    if not plugin_needs.has_shell(agent) and (inline_edited or _inline_commands(head)):
        yield NO_INLINE.format(why=plugin_needs.NO_SHELL), inline_edited
    before, after = plugin_needs.servers(base), plugin_needs.servers(head)
    edited = (
        {hunk.file for hunk in comparison.edit.hunks}
        if comparison.base and comparison.edit
        else set()
    )
    code_edited = bool(head.plugin and edited.intersection(head.plugin.server_code))
    by_case = [plugin_needs.stubbed(head, case.task) for case in comparison.cases]
    stubbed = set.intersection(*by_case) if by_case else set()
    lacking = plugin_needs.lacking(head, agent)
    for name, server in after.items():
        is_edited = before.get(name) != server or (PLUGIN_ROOT in str(server) and code_edited)
        if name in stubbed and is_edited:
            yield STUBBED.format(name=name), True
        elif name in lacking and name not in stubbed:
            things = " and ".join(lacking[name][:MOST_NAMED])
            yield NO_SERVER.format(name=name, things=things), is_edited


def _inline_commands(skill: SkillCopy) -> list[str]:
    return plugin_files.inline_commands(skill.files, skill.plugin)


def edits_hooks_or_servers(comparison: Comparison) -> bool:
    if not (comparison.base and comparison.edit):
        return False
    both = comparison.base, comparison.head
    before, after = (plugin_files.own_hooks(skill.files, skill.plugin) for skill in both)
    executed = {key for skill in both if skill.plugin for key in skill.plugin.executed}
    return before != after or any(hunk.file in executed for hunk in comparison.edit.hunks)
