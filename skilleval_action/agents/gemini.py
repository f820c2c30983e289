"""Google's Gemini CLI."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilleval_action.agents import cli_agent, install, providers
from skilleval_action.agents.cli_agent import CliAgent, Event, InstalledSkill, LaunchConfig
from skilleval_action.agents.proxy import credentials, protocols
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Fault, Reason
from skilleval_action.skills.frontmatter import Frontmatter

PACKAGES = {"@google/gemini-cli": "0.72.0", "node": install.NODE_VERSION}
ALIASES = {
    "pro": "gemini-3.1-pro-preview",
    "flash": "gemini-3.8-flash",
    "flash-lite": "gemini-3.5-flash-lite",
}
TOOLS = {
    "read": ("read_file", "list_directory", "glob", "grep_search"),
    "write": ("write_file", "replace"),
    "shell": ("run_shell_command", "list_background_processes", "read_background_output"),
    "web": ("web_fetch", "google_web_search"),
}
SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {
        "enableAutoUpdate": False,
        "maxAttempts": 1,
        "plan": {"enabled": False},
        "topicUpdateNarration": False,
    },
    "advanced": {"ignoreLocalEnv": True},
    "experimental": {"enableAgents": False, "directWebFetch": True},
    "hooksConfig": {"enabled": False},
    "model": {"disableLoopDetection": True},  # it asks another model, and `max_turns` ends a loop
    "skills": {"disabled": ["skill-creator", "antigravity-support"]},
}
EXTENSION = {"name": "skills", "version": "1.0.0"}
KEY_VARIABLE = "GEMINI_API_KEY"

SEVERAL_MODELS = "model: {model!r} does not name one model. Use pro, flash, flash-lite or an ID."


class Gemini(CliAgent):
    kind = "gemini"
    default_model = ALIASES["flash"]
    thinking_levels = ("minimal", "low", "medium", "high")
    model_aliases = ALIASES
    packages = PACKAGES
    install_scripts = ("node",)
    secret_name = KEY_VARIABLE
    needs_description = True
    own_tool_names = TOOLS
    skill_tool = "activate_skill"
    # It runs tools only in a folder that it trusts, and then takes that folder's settings.
    hidden_at_start = (".gemini", ".agents", "GEMINI.md")

    def __init__(self, launch: LaunchConfig) -> None:
        super().__init__(launch)
        self._pieces: list[str] = []
        self._outputs: dict[str, str] = {}

    @classmethod
    def url(cls, model: str, environ: Mapping[str, str]) -> str:
        return credentials.base_url(environ, "GOOGLE_GEMINI_BASE_URL", credentials.GOOGLE_URL)

    @classmethod
    def endpoint(cls, model: str, environ: Mapping[str, str]) -> Endpoint:
        if not (key := credentials.first(environ, KEY_VARIABLE)):
            raise InputError(providers.NO_KEY.format(agent=cls.kind, variable=KEY_VARIABLE))
        headers = providers.key_headers("google", key)
        return Endpoint(cls.url(model, environ), headers, provider_url=credentials.GOOGLE_URL)

    @classmethod
    def key_variable(cls, model: str, key: str) -> str:
        return KEY_VARIABLE

    @classmethod
    def judge_for(cls, model: str) -> str:
        return ALIASES["flash" if "flash-lite" in model.lower() else "flash-lite"]

    @classmethod
    def exact_model(cls, model: str, environ: Mapping[str, str]) -> str:
        if model.lower().startswith("auto"):
            raise InputError(SEVERAL_MODELS.format(model=model))
        return ALIASES.get(model.lower(), model)

    @classmethod
    def finds_description(cls, header: Frontmatter) -> bool:
        # Where the YAML is invalid, it reads the lines one by one.
        stated = re.search(r"(?m)^[ \t]*description:", header.block)
        return header.starts_file and header.closes_alone and bool(stated)

    def files(self) -> dict[Path, str]:
        launch, folder = self.launch, self.launch.config / ".gemini"
        # An extension is the one way to have it list skills where they lie, and their links work.
        plugin, extension = launch.skills.parent, folder / "extensions" / EXTENSION["name"]
        link = {"type": "link", "source": str(plugin)}
        return {
            folder / "settings.json": json.dumps(self._settings()),
            folder / ("system.md" if launch.judging else "GEMINI.md"): launch.system,
            extension / ".gemini-extension-install.json": json.dumps(link),
            plugin / "gemini-extension.json": json.dumps(EXTENSION),
        }

    def _settings(self) -> dict[str, Any]:
        launch = self.launch
        context = {
            # Its file tools reach only the folders that are listed.
            "includeDirectories": [] if launch.judging else [str(launch.library)],
            "includeDirectoryTree": not launch.judging,
            # Or `@word` in a skill would bring in any file with that word in its name.
            "fileFiltering": {"enableRecursiveFileSearch": False},
        }
        served = [f"{self.mcp_prefix(server)}*" for server in launch.mcp_servers]
        settings: dict[str, Any] = SETTINGS | {
            "context": context,
            "tools": {"core": self.tool_list() + served},
            "mcpServers": {name: self._server(name) for name in launch.mcp_servers},
            "mcp": {"allowed": list(launch.mcp_servers)},
        }
        if launch.thinking:
            level = {"thinkingConfig": {"thinkingLevel": launch.thinking.upper()}}
            config = {"generateContentConfig": level}
            override = {"match": {"model": launch.model}, "modelConfig": config}
            settings["modelConfigs"] = {"customOverrides": [override]}
        return settings

    def _server(self, name: str) -> dict[str, Any]:
        entry = cli_agent.mcp_entry(self.launch.mcp_servers[name])
        # It keeps from a server every variable that looks secret and is not named here.
        entry["env"] = {variable: f"${{{variable}:-}}" for variable in self.launch.variables}
        if only := self.launch.mcp_tools.get(name):
            entry["includeTools"] = only
        return entry

    def environ(self) -> dict[str, str]:
        launch = self.launch
        variables = {
            "GEMINI_CLI_HOME": str(launch.config),
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_API_HEADERS_TIMEOUT_MS": str(cli_agent.REQUEST_TIMEOUT_MS),
            "GOOGLE_GEMINI_BASE_URL": launch.proxy_url,
            KEY_VARIABLE: credentials.PLACEHOLDER_KEY,
        }
        if launch.judging:
            variables["GEMINI_SYSTEM_MD"] = str(launch.config / ".gemini" / "system.md")
        return variables

    def arguments(self, *, resume: bool) -> list[str]:
        arguments = [f"--model={self.launch.model}", "--output-format=stream-json"]
        return [*arguments, "--approval-mode=yolo", *(["--resume=latest"] if resume else [])]

    def listed_name(self, skill: InstalledSkill) -> str:
        return re.sub(r'[:\\/<>*?"|]', "-", skill.declared_name)

    def skill_marker(self, skill: InstalledSkill) -> str:
        return f"<location>{skill.folder}/"

    def mcp_prefix(self, server: str) -> str:
        return f"mcp_{server}_"

    def is_tested_model(self, requested: str) -> bool:
        return self.launch.model in (requested, requested.removesuffix("-customtools"))

    def read_request(self, request: protocols.ModelRequest) -> None:
        """Keep the tools' outputs. An event has only what a terminal shows: of a file, nothing."""
        for part in request.body["contents"][-1]["parts"]:
            if (result := part.get("functionResponse")) and "output" in result["response"]:
                output = str(result["response"]["output"])
                self._outputs[f"{result['name']}__{result['id']}"] = output

    def read(self, event: Event) -> None:
        for call_id in self.calls.keys() & self._outputs.copy():
            if self.steps[self.calls[call_id]].command is None:
                self.amend(call_id, text=self._outputs[call_id])
        if event["type"] == "message" and event["role"] == "assistant":
            self._pieces.append(event["content"])
            return
        self.add_message("".join(self._pieces))
        self._pieces.clear()
        if event["type"] == "tool_use":
            self.add_own_call(event["tool_id"], event["tool_name"], event["parameters"])
        elif event["type"] == "tool_result":
            output = event.get("output") or event.get("error", {}).get("message")
            self.add_tool_result(event["tool_id"], output or "")
        elif event["type"] == "result":
            self.finished = True
            if error := event.get("error"):
                self.fault = Fault(Reason.UNKNOWN, error["message"])
