"""OpenAI's Codex CLI."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from skilleval_action.agents import cli_agent, install, tool_names
from skilleval_action.agents.cli_agent import CliAgent, Event, InstalledSkill, Program
from skilleval_action.agents.proxy import credentials, protocols
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.outcome import Fault, Reason
from skilleval_action.skills.frontmatter import Frontmatter

PACKAGES = {"@openai/codex": "0.177.4"}
TOOLS = {
    "read": ("view_image",),
    "write": ("apply_patch",),
    "shell": ("exec_command",),
    "web": ("web_search",),
}
FEATURES_OFF = (
    *("apps", "hooks", "image_generation", "plugins", "remote_plugin", "daemon_auto_start"),
    *("skill_mcp_dependency_install", "shell_snapshot", "api_key_model_discovery"),
    *("enable_request_compression", "unbounded_connection_retries"),
)
HELPER_FEATURES = ("multi_agent", "multi_agent_v2", "goals", "sleep_tool")
COMMON_VARIABLES = ("PATH", "HOME", "USER", "SHELL", "PWD", "TMPDIR", "TEMP", "TMP", "LANG", "TERM")
SUBSCRIPTION_URL = "https://chatgpt.com/backend-api/codex"
KEY_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY")


class Codex(CliAgent):
    kind = "codex"
    sees_images = True
    default_model = "gpt-6.2-sol"
    thinking_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")
    packages = PACKAGES
    secret_name = "OPENAI_API_KEY"
    needs_description = True
    own_tool_names = TOOLS
    loads_skills_with = "shell"

    @classmethod
    def url(cls, model: str, environ: Mapping[str, str]) -> str:
        return credentials.base_url(environ, "OPENAI_BASE_URL", credentials.OPENAI_URL)

    @classmethod
    def endpoint(cls, model: str, environ: Mapping[str, str]) -> Endpoint:
        login = credentials.user_folder(environ, "CODEX_HOME", ".codex") / "auth.json"
        chosen, key = credentials.may_use_login(environ), credentials.first(environ, *KEY_VARIABLES)
        if key := key or (credentials.stored(login, "OPENAI_API_KEY") if chosen else ""):
            return Endpoint(cls.url(model, environ), credentials.bearer(key))
        if chosen and (token := credentials.stored(login, "tokens", "access_token")):
            url = credentials.base_url(environ, "OPENAI_BASE_URL", SUBSCRIPTION_URL)
            account = credentials.stored(login, "tokens", "account_id") or ""
            return Endpoint(url, credentials.bearer(token) | {"chatgpt-account-id": account})
        raise credentials.no_key("codex", " or ".join(KEY_VARIABLES), "codex login")

    @classmethod
    def key_variable(cls, model: str, key: str) -> str:
        return "OPENAI_API_KEY"

    @classmethod
    def judge_for(cls, model: str) -> str:
        return cls.default_model if model == "gpt-6-luna" else "gpt-6-luna"

    @classmethod
    def finds_description(cls, header: Frontmatter) -> bool:
        plain = header.starts_file and header.closes_alone and not header.has_byte_order_mark
        return plain and bool(header.description_with_quotes)

    @classmethod
    def usable(cls, granted: tuple[str, ...], *, confined: bool) -> tuple[str, ...]:
        # It reads files only through its shell.
        readable = "shell" in tool_names.kinds(granted)
        kinds = ("write", "shell", "web", *(("read",) if readable else ()))
        return tuple(name for name in granted if confined and tool_names.kind(name) in kinds)

    @classmethod
    def forced_name(cls, name: str) -> str:
        # It takes `$path` or `$shell` for a variable.
        return f"{name}-skill" if name.upper() in COMMON_VARIABLES else super().forced_name(name)

    @classmethod
    def program(cls, environ: Mapping[str, str]) -> Program:
        """The native program, without the launcher that npm puts before it, which needs Node."""
        found = install.program(cls.kind, environ)
        if found.suffix == ".js":
            package = found.parent.parent
            places = (package / "node_modules" / "@openai", package.parent)
            natives = (p for place in places for p in place.glob("codex-*/vendor/*/bin/codex"))
            found = next(natives, found)
        whole = (found.parent.parent / "codex-package.json").exists()
        return Program((found,), {cls.kind: found.parent.parent if whole else found})

    def files(self) -> dict[Path, str | Path]:
        launch = self.launch
        return {
            launch.config / "config.toml": tomli_w.dumps(self._config()),
            launch.config / "system.md": launch.system,
            launch.config / "skills": launch.skills,
        }

    def _config(self) -> dict[str, Any]:
        launch, kinds = self.launch, self.launch.kinds
        provider = {
            "name": "relay",
            "base_url": launch.proxy_url,
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": 0,
            "stream_idle_timeout_ms": cli_agent.REQUEST_TIMEOUT_MS,
        }
        strays = [{"path": str(path), "enabled": False} for path in launch.stray_skills]
        features = {"shell_tool": "shell" in kinds, "view_image": "read" in kinds}
        writes = kinds & {"write", "shell"} and not launch.read_only
        config: dict[str, Any] = {
            "model": launch.model,
            "model_provider": "relay",
            "model_providers": {"relay": provider},
            "approval_policy": "never",
            # Tools are given only inside our own sandbox.
            "sandbox_mode": "danger-full-access" if writes else "read-only",
            "web_search": "live" if "web" in kinds else "disabled",
            # A login shell would reset PATH, and lose the stubs and granted programs.
            "allow_login_shell": False,
            "shell_environment_policy": {"inherit": "all", "ignore_default_excludes": True},
            "project_doc_max_bytes": 0,
            "projects": {str(launch.workspace): {"trust_level": "untrusted"}},
            "analytics": {"enabled": False},
            "skills": {"bundled": {"enabled": False}, "config": strays},
            "features": dict.fromkeys(FEATURES_OFF, False) | features,
            "mcp_servers": {name: self._server(name) for name in launch.mcp_servers},
        }
        if not kinds:
            config["features"] |= dict.fromkeys(HELPER_FEATURES, False)
            config["agents"] = {"enabled": False}
        if launch.thinking:
            config["model_reasoning_effort"] = launch.thinking
        if launch.system and launch.judging:
            config["model_instructions_file"] = str(launch.config / "system.md")
        elif launch.system:
            config["developer_instructions"] = launch.system
        return config

    def _server(self, name: str) -> dict[str, Any]:
        server = self.launch.mcp_servers[name]
        common = {"required": True, "default_tools_approval_mode": "approve"}
        if only := self.launch.mcp_tools.get(name):
            common["enabled_tools"] = only
        if server.url:
            return common | {"url": server.url}
        program, *arguments = server.command
        passed = list(self.launch.variables)
        return common | {"command": program, "args": arguments, "env_vars": passed}

    def environ(self) -> dict[str, str]:
        return {"CODEX_HOME": str(self.launch.config)}

    def arguments(self, *, resume: bool) -> list[str]:
        turn = ["resume", "--last"] if resume else []
        images = [f"--image={name}" for name in self.launch.images]
        return ["exec", *images, "--json", "--skip-git-repo-check", *turn, "-"]

    def invocation(self, skill: InstalledSkill) -> str:
        return f"${skill.declared_name}"

    def skill_marker(self, skill: InstalledSkill) -> str:
        return f"<path>{skill.folder}/" if self.launch.forced else f"/{skill.folder.name}/SKILL.md)"

    def has_started(self, server: str, request: protocols.ModelRequest) -> bool:
        return True  # its servers are `required`, so it would not have got this far

    def read(self, event: Event) -> None:
        if event["type"] in ("turn.completed", "turn.failed"):
            self.finished = True
            if error := event.get("error"):
                self.fault = Fault(Reason.UNKNOWN, error["message"])
        elif event["type"] in ("item.started", "item.completed"):
            self._read_item(event["item"], done=event["type"] == "item.completed")

    def _read_item(self, item: Event, *, done: bool) -> None:
        # Each turn numbers its items from 0.
        call_id = f"{sum(step.kind == 'user' for step in self.steps)}:{item['id']}"
        if item["type"] == "agent_message" and done:
            self.add_message(item["text"])
        elif call := _call(item):
            if call_id not in self.calls:
                self.add_tool_call(call_id, *call)
            self.add_tool_result(call_id, _output(item))
            self.amend(call_id, denied=item.get("status") == "declined")


def _call(item: Event) -> tuple[str, object, str | None] | None:
    match item["type"]:
        case "command_execution":
            command = _unwrapped(item["command"])
            return "exec_command", {"cmd": command}, command
        case "file_change":
            return "apply_patch", {"changes": item["changes"]}, None
        case "mcp_tool_call":
            name = f"{tool_names.MCP_PREFIX}{item['server']}__{item['tool']}"
            return name, item["arguments"], None
        case "web_search":
            return "web_search", {"query": item["query"]}, None
    return None


def _output(item: Event) -> str:
    """What a command printed, or what an MCP tool or a search returned."""
    result = item.get("result") or {}
    text = item.get("aggregated_output") or cli_agent.text_of(result.get("content"))
    data = result.get("structured_content") or item.get("results") or item.get("error")
    return "\n".join(filter(None, (text, data and json.dumps(data, ensure_ascii=False))))


def _unwrapped(command: str) -> str:
    """Strip the shell from a command: `/usr/bin/bash -c ls` gives `ls`."""
    try:
        _, option, inner = shlex.split(command)
    except ValueError:
        return command
    return inner if option in ("-c", "-lc") else command
