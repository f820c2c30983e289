"""OpenCode."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilleval_action.agents import install, providers
from skilleval_action.agents.cli_agent import Event, InstalledSkill, Program
from skilleval_action.agents.proxy import credentials
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Fault, Reason
from skilleval_action.skills.frontmatter import Frontmatter

PACKAGES = {"opencode-ai": "1.19.5", "@vscode/ripgrep": "1.18.0"}
TOOLS = {
    "read": ("read", "glob", "grep"),
    "write": ("edit", "write", "apply_patch"),
    "shell": ("bash",),
    "web": ("webfetch",),
}
SETTINGS = {"share": "disabled", "snapshot": False, "formatter": False, "lsp": False}
SWITCHES = (
    *("OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_AUTOUPDATE"),
    *("OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_LSP_DOWNLOAD"),
)
DISCOVERY_OFF = (
    *("OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_EXTERNAL_SKILLS"),
    *("OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_PURE"),
)
BUILT_IN_SKILL = "customize-opencode"

NO_RIPGREP = "opencode needs ripgrep to load a skill. Install it, so that `rg` is on PATH."


class OpenCode(providers.ProviderAgent):
    kind = "opencode"
    thinking_levels = ("low", "medium", "high", "xhigh", "max")
    packages = PACKAGES
    install_scripts = ("opencode-ai",)
    providers = ("anthropic", "openai", "google")
    needs_description = True
    own_tool_names = TOOLS
    skill_tool = "skill"

    @classmethod
    def finds_description(cls, header: Frontmatter) -> bool:
        with_tabs = "\n\t" in header.block and header.description
        return header.starts_file and bool(header.description_with_quotes or with_tabs)

    @classmethod
    def program(cls, environ: Mapping[str, str]) -> Program:
        """The native program, and the ripgrep that it would otherwise download."""
        found = install.program(cls.kind, environ)
        beside = install.beside(found, "@vscode/ripgrep-*/bin/rg")
        if not (ripgrep := beside or shutil.which("rg", path=environ.get("PATH"))):
            raise InputError(NO_RIPGREP)
        return Program((found,), {cls.kind: found, "rg": Path(ripgrep).resolve()})

    def files(self) -> dict[Path, str | Path]:
        launch = self.launch
        return {
            launch.config / "opencode.json": json.dumps(self._settings()),
            launch.config / "system.md": launch.system,
            launch.config / "cache/opencode/bin/rg": launch.agent_files["rg"],
            # With these there, it does not try to download its package for plugins.
            launch.config / "opencode/node_modules": "",
            launch.config / "opencode/package-lock.json": json.dumps(
                {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
            ),
        }

    def _settings(self) -> dict[str, Any]:
        launch = self.launch
        provider, model = providers.split(launch.model)
        options = {
            "baseURL": launch.proxy_url + ("/v1" if provider == "anthropic" else ""),
            "apiKey": credentials.PLACEHOLDER_KEY,
            "headerTimeout": False,
        }
        system = str(launch.config / "system.md")
        settings: dict[str, Any] = SETTINGS | {
            "model": f"{provider}/{model}",
            "enabled_providers": [provider],
            # Listed, since it refuses a model that is newer than its own catalogue.
            "provider": {provider: {"options": options, "models": {model: self._model()}}},
            "skills": {"paths": [str(launch.skills)]},
            "mcp": {name: self._server(name) for name in launch.mcp_servers},
            "permission": self._permissions(),
        }
        if launch.judging:
            return settings | {"agent": {"build": {"prompt": f"{{file:{system}}}"}}}
        return settings | {"instructions": [system]}

    def _model(self) -> dict[str, Any]:
        if not (level := self.launch.thinking):
            return {}
        options = {
            "anthropic": {"thinking": {"type": "adaptive"}, "effort": level},
            "openai": {"reasoningEffort": level},
            "google": {"thinkingConfig": {"thinkingLevel": level}},
        }
        return {"options": options[providers.split(self.launch.model)[0]]}

    def _permissions(self) -> dict[str, Any]:
        """The last rule that matches wins, and a tool that is denied is not offered."""
        allowed = [*self.tool_list(), "doom_loop"]
        for server in self.launch.mcp_servers:
            names = self.launch.mcp_tools.get(server, ("*",))
            allowed += [self.mcp_prefix(server) + name for name in names]
        rules: dict[str, Any] = {"*": "deny"} | dict.fromkeys(allowed, "allow")
        # Without a shell, it must not be able to write itself settings for the next turn.
        reachable = "*" if "shell" in self.launch.kinds else f"{self.launch.library}/*"
        rules["external_directory"] = {"*": "deny", reachable: "allow"}
        if "skill" in rules:
            rules["skill"] = {"*": "allow", BUILT_IN_SKILL: "deny"}
        return rules

    def _server(self, name: str) -> dict[str, Any]:
        if (server := self.launch.mcp_servers[name]).url:
            return {"type": "remote", "url": server.url, "oauth": False}
        return {"type": "local", "command": server.command}

    def environ(self) -> dict[str, str]:
        config = self.launch.config
        return dict.fromkeys((*SWITCHES, *DISCOVERY_OFF), "1") | {
            "OPENCODE_CONFIG": str(config / "opencode.json"),
            "XDG_CONFIG_HOME": str(config),
            "XDG_CACHE_HOME": str(config / "cache"),
        }

    def arguments(self, *, resume: bool) -> list[str]:
        # Without a title, it asks another model for one.
        return ["run", "--format=json", "--title=session", *(["--continue"] if resume else [])]

    def skill_marker(self, skill: InstalledSkill) -> str:
        return f"<location>{skill.folder}/"

    def mcp_prefix(self, server: str) -> str:
        return re.sub(r"[^\w-]", "_", server) + "_"

    def read(self, event: Event) -> None:
        part = event.get("part", {})
        if event["type"] == "text":
            self.add_message(part["text"])
        elif event["type"] == "tool_use":
            state = part["state"]
            self.add_own_call(part["callID"], part["tool"], state["input"])
            self.add_tool_result(part["callID"], state.get("output") or state.get("error", ""))
        elif event["type"] in ("step_start", "step_finish"):
            self.finished = part.get("reason", "tool-calls") != "tool-calls"
        elif event["type"] == "error":
            error = event["error"]
            self.finished = True
            self.fault = Fault(Reason.UNKNOWN, error.get("data", {}).get("message", error["name"]))
