"""The pi coding agent."""

import json
import re
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilleval_action.agents import cli_agent, install, providers, tool_names
from skilleval_action.agents.cli_agent import Event, InstalledSkill
from skilleval_action.agents.providers import PROVIDERS, SUBSCRIPTION
from skilleval_action.agents.proxy import credentials, federation
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Fault, Reason
from skilleval_action.skills.frontmatter import Frontmatter

PACKAGES = {"@earendil-works/pi-coding-agent": "1.11.0", "node": install.NODE_VERSION}
SEARCH_TOOLS = ("grep", "find")
"""Given only by name: they need ripgrep and fd, which pi cannot download in the sandbox."""
TOOLS = {"read": ("read", "ls"), "write": ("edit", "write"), "shell": ("bash",)}
OWN_TOOL_NAMES = TOOLS | {"read": (*TOOLS["read"], *SEARCH_TOOLS)}
SETTINGS = {
    "retry": {"enabled": False, "provider": {"timeoutMs": cli_agent.REQUEST_TIMEOUT_MS}},
    "httpIdleTimeoutMs": 0,
    "cacheWarming": "off",
    "transport": "sse",
}
DISCOVERY_OFF = (
    *("--no-skills", "--no-context-files", "--no-extensions", "--no-prompt-templates"),
    *("--no-themes", "--no-approve", "--offline"),
)

NO_CACHE = """export default (pi) => pi.on("before_provider_request", ({ payload }) => JSON.parse(
  JSON.stringify(payload, (key, value) => (key === "cache_control" ? undefined : value))));
"""
"""An extension for judges: the prompt cache costs extra to write, and they never read it."""

NO_KEY = (
    "No key for pi's provider {provider}. Set {variable}, or set "
    f"{credentials.LOGIN_VARIABLE}=1 to use an API key that pi's `/login` stored."
)
UNKNOWN_PROVIDER = (
    "model: write {model!r} as PROVIDER/MODEL, with a provider from your ~/.pi/agent/models.json "
    f"or one of: {', '.join(PROVIDERS)}."
)


def _users_file(environ: Mapping[str, str], name: str, *keys: str) -> dict[str, Any]:
    folder = credentials.user_folder(environ, "PI_CODING_AGENT_DIR", ".pi/agent")
    value = credentials.stored(folder / name, *keys)
    return value if isinstance(value, dict) else {}


def _custom(model: str, environ: Mapping[str, str]) -> dict[str, Any]:
    return _users_file(environ, "models.json", "providers", providers.split(model)[0])


def _expanded(value: object, environ: Mapping[str, str]) -> str:
    """Expand `$NAME` in a value. A `!command` or an unset variable gives an empty string."""
    try:
        text = string.Template(str(value or "")).substitute(environ)
    except (KeyError, ValueError):
        return ""
    return "" if text.startswith("!") else text.strip()


class Pi(providers.ProviderAgent):
    kind = "pi"
    sees_images = True
    thinking_levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    packages = PACKAGES
    install_scripts = ("node",)
    needs_description = True
    own_tool_names = OWN_TOOL_NAMES
    loads_skills_with = "read"

    @classmethod
    def url(cls, model: str, environ: Mapping[str, str]) -> str:
        provider = providers.split(model)[0]
        if custom := _custom(model, environ).get("baseUrl"):
            return credentials.checked_url(str(custom), f"baseUrl of {provider} in models.json")
        if provider not in PROVIDERS:
            raise InputError(UNKNOWN_PROVIDER.format(model=model))
        return super().url(model, environ)

    @classmethod
    def endpoint(cls, model: str, environ: Mapping[str, str]) -> Endpoint:
        provider, url, custom = (
            providers.split(model)[0],
            cls.url(model, environ),
            _custom(model, environ),
        )
        is_anthropic = provider == "anthropic"
        token = credentials.first(environ, "ANTHROPIC_AUTH_TOKEN") if is_anthropic else ""
        if token and not token.startswith(credentials.OAUTH_PREFIX):
            return Endpoint(url, credentials.bearer(token))
        may_use_login = credentials.may_use_login(environ)
        login = _users_file(environ, "auth.json", provider) if may_use_login else {}
        variable = cls.key_variable(model, "")
        stored = (_expanded(value, environ) for value in (custom.get("apiKey"), login.get("key")))
        if not (key := credentials.first(environ, variable) or next(filter(None, stored), token)):
            if is_anthropic and federation.is_chosen(environ):
                return federation.endpoint(url, environ)
            raise InputError(NO_KEY.format(provider=provider, variable=variable))
        if key.startswith(credentials.OAUTH_PREFIX):
            raise InputError(SUBSCRIPTION.format(agent=cls.kind, variable=variable))
        if is_anthropic or custom.get("api") == "anthropic-messages":
            headers = {"x-api-key": key}
        elif provider == "google" or custom.get("api") == "google-generative-ai":
            headers = {"x-goog-api-key": key}
        else:
            headers = credentials.bearer(key)
        headers |= {n.lower(): _expanded(v, environ) for n, v in custom.get("headers", {}).items()}
        provider_url = PROVIDERS[provider][0] if provider in PROVIDERS else ""
        return Endpoint(url, headers, provider_url=provider_url)

    @classmethod
    def settings(cls, model: str, environ: Mapping[str, str]) -> dict[str, Any]:
        def public(table: Mapping[str, Any]) -> dict[str, Any]:
            return {k: v for k, v in table.items() if k not in ("baseUrl", "apiKey", "headers")}

        custom = public(_custom(model, environ))
        if "models" in custom:
            custom["models"] = [public(entry) for entry in custom["models"]]
        if "modelOverrides" in custom:
            custom["modelOverrides"] = {k: public(v) for k, v in custom["modelOverrides"].items()}
        return custom

    @classmethod
    def finds_description(cls, header: Frontmatter) -> bool:
        return header.has_usable_description and not header.error

    def files(self) -> dict[Path, str]:
        launch = self.launch
        provider = self.settings(launch.model, launch.environ)
        provider |= {"baseUrl": launch.proxy_url, "apiKey": credentials.PLACEHOLDER_KEY}
        models = {"providers": {providers.split(launch.model)[0]: provider}}
        return {
            launch.config / "system.md": launch.system,
            launch.config / "models.json": json.dumps(models),
            launch.config / "settings.json": json.dumps(SETTINGS),
            launch.config / "no-cache.mjs": NO_CACHE,
            launch.config / "mcp.json": cli_agent.mcp_config(launch.mcp_servers, exposure="direct"),
        }

    def environ(self) -> dict[str, str]:
        return {"PI_CODING_AGENT_DIR": str(self.launch.config)}

    def arguments(self, *, resume: bool) -> list[str]:
        launch = self.launch
        arguments = [
            "--print",
            "--mode",
            "json",
            "--model",
            "/".join(providers.split(launch.model)),
        ]
        arguments += [*DISCOVERY_OFF, "--skill", str(launch.skills)]
        # With a shell it gets the four tools that its users have by default.
        unneeded = ("ls",) if "shell" in launch.kinds else ()
        names = [n for k in TOOLS if k in launch.kinds for n in TOOLS[k] if n not in unneeded]
        names += [name for name in SEARCH_TOOLS if name in launch.tools]
        if launch.mcp_servers:
            arguments += ["--extension", "builtin:mcp"]
            names += self._mcp_patterns()
        if launch.judging:
            arguments += ["--extension", str(launch.config / "no-cache.mjs")]
            arguments += [f"@{name}" for name in launch.images]
        arguments += ["--tools", ",".join(names)] if names else ["--no-tools"]
        if launch.system:
            option = "--system-prompt" if launch.judging else "--append-system-prompt"
            arguments += [option, str(launch.config / "system.md")]
        if launch.thinking:
            arguments += ["--thinking", launch.thinking]
        return arguments + (["--continue"] if resume else [])

    def _mcp_patterns(self) -> list[str]:
        if not (only := self.launch.mcp_tools):
            return [f"{tool_names.MCP_PREFIX}*"]
        names = (f"{s}__{name}" for s in self.launch.mcp_servers for name in only.get(s, ("*",)))
        return [tool_names.MCP_PREFIX + re.sub(r"[^\w*]", "_", name) for name in names]

    def invocation(self, skill: InstalledSkill) -> str:
        return f"/skill:{skill.declared_name}"

    def skill_marker(self, skill: InstalledSkill) -> str:
        return f'location="{skill.folder}/' if self.launch.forced else f"<location>{skill.folder}/"

    def read(self, event: Event) -> None:
        if event["type"] == "agent_end":
            self.finished = True
        elif event["type"] == "tool_execution_end":
            self.add_tool_result(event["toolCallId"], cli_agent.text_of(event["result"]["content"]))
        elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
            self._read_message(event["message"])

    def _read_message(self, message: Event) -> None:
        continues = False
        for block in message["content"]:
            if block["type"] == "text":
                # With OpenAI's API each block is a message of its own, and is signed.
                self.add_message(
                    block["text"], continues=continues and "textSignature" not in block
                )
                continues = True
            elif block["type"] == "toolCall":
                given = block["arguments"]
                command = str(given.get("command")) if block["name"] == "bash" else None
                self.add_tool_call(block["id"], block["name"], given, command)
        # For a model that it does not know, pi quotes another model's price.
        own = self.settings(self.launch.model, self.launch.environ).get("models", ())
        priced = any(entry["id"] == message["model"] and "cost" in entry for entry in own)
        if priced:
            cost = message["usage"]["cost"]["total"]
            self.cost_usd = (self.cost_usd or 0) + cost
        failed = message["stopReason"] in ("error", "aborted")
        self.fault = Fault(Reason.UNKNOWN, message.get("errorMessage", "")) if failed else None
