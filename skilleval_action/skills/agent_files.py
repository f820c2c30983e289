"""Files that steer an agent and are not skills: plugin parts, settings and instruction files."""

import posixpath
import re

from skilleval_action.core.tree import Tree, ancestors, join
from skilleval_action.skills import plugin_code, script_text
from skilleval_action.skills.plugin import file_at

INSTRUCTION_FILES = frozenset(
    {
        *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"),
        *(".cursorrules", ".windsurfrules", ".clinerules", "copilot-instructions.md"),
        *(".mcp.json", ".lsp.json", "gemini-extension.json", "opencode.json"),
    }
)
_ANYWHERE = re.compile(
    r"(^|/)\.[\w]+-plugin/"
    r"|(^|/)\.(claude|codex|agents|pi|cursor|gemini|opencode|windsurf|clinerules)/(?!skills/)"
    r"|^\.github/(agents|instructions|prompts|chatmodes|hooks|plugin)/"
    r"|\.(agent|instructions|prompt)\.md$|(^|/)hooks/hooks\.json$|^\.vscode/mcp\.json$"
)
_IN_A_PLUGIN = re.compile(
    r"(agents|commands|rules|output-styles)/.*\.(md|mdc|toml)$|(hooks|monitors|bin)/"
    r"|workflows/.*\.js$"
    r"|(settings|mcp|plugin|hooks)\.json$"
)
_MANIFEST_FOLDERS = (".claude-plugin", ".codex-plugin", ".cursor-plugin")


def is_agent_file(tree: Tree, path: str) -> bool:
    """Whether an agent reads or runs this file by itself, with no skill asking it to."""
    if posixpath.basename(path) in INSTRUCTION_FILES or _ANYWHERE.search(path):
        return True
    return plugin_code.could_run(tree, path) or any(
        _IN_A_PLUGIN.match(path.removeprefix(f"{folder}/")) and _is_plugin(tree, folder)
        for folder in ancestors(path)
    )


def is_workflow(tree: Tree, path: str) -> bool:
    """Whether it is a script for Claude Code's Workflow tool, which no session has."""
    if not (path.endswith(".js") and "/workflows/" in f"/{path}"):
        return False
    return script_text.without_comments(file_at(tree, path).text).startswith("export const meta")


def _is_plugin(tree: Tree, folder: str) -> bool:
    """Whether a folder has a plugin manifest or a skills/ folder, or lies in plugins/."""
    marks = (join(folder, name) for name in (*_MANIFEST_FOLDERS, "skills"))
    return folder.split("/")[-2:-1] == ["plugins"] or any(m and tree.under(m) for m in marks)
