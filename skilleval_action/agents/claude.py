"""Claude Code."""

import base64
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from skilleval_action.agents import cli_agent, skill_md_edits, tool_names
from skilleval_action.agents.cli_agent import CliAgent, Event, InstalledSkill
from skilleval_action.agents.proxy import cloud_credentials, credentials, federation, protocols
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Fault, PluginFailure, Reason
from skilleval_action.skills.frontmatter import Frontmatter
from skilleval_action.skills.plugin_files import MANIFEST

PACKAGES = {"@anthropic-ai/claude-code": "2.1.358"}
ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
TOOLS = {
    "read": ("Read", "Glob", "Grep"),
    "write": ("Write", "Edit"),
    "shell": ("Bash",),
    "web": ("WebFetch", "WebSearch"),
}
SETTINGS = {
    "disableAllHooks": True,
    "disableSkillShellExecution": True,
    "disableBundledSkills": True,
    "enabledPlugins": {"cc-plugin-plugin-authoring@builtin": False},
    "skipWebFetchPreflight": True,
}
SWITCHES = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_DISABLE_AUTO_MEMORY"),
    *("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "CLAUDE_CODE_NO_MODEL_FALLBACK"),
)
TIMEOUTS = (
    *("API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS"),
)
PASSED = (
    *(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL" for alias in ALIASES),
    *("ANTHROPIC_BETAS", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "DISABLE_PROMPT_CACHING"),
    *("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "MAX_THINKING_TOKENS"),
)
PASSED_FOR_CLOUD = {
    "BEDROCK": ("AWS_REGION",),
    "VERTEX": ("CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"),
}
CONTINUE_AFTER_LIMIT = "Output token limit hit"
"""The start of Claude Code's message that tells the model to continue a cut-off answer."""
HOOK_BLOCKS = 2
"""The exit code by which a hook refuses an action. Shells give it for a broken script too."""
BROKEN_SCRIPT = re.compile(r"No such file|(can't|cannot) open|syntax error", re.IGNORECASE)
KEY_VARIABLES = "ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN or CLAUDE_CODE_OAUTH_TOKEN"

SEVERAL_MODELS = "model: {model!r} does not name one model. Use sonnet, opus, haiku or a full ID."
DENIED = "{tool} was denied, although {why}."


def _cloud(environ: Mapping[str, str]) -> str | None:
    chosen = (c for c in PASSED_FOR_CLOUD if credentials.is_on(environ, f"CLAUDE_CODE_USE_{c}"))
    return next(chosen, None)


def _login(environ: Mapping[str, str]) -> str | None:
    if not credentials.may_use_login(environ):
        return None
    keys = ("claudeAiOauth", "accessToken")
    folder = credentials.user_folder(environ, "CLAUDE_CONFIG_DIR", ".claude")
    token = credentials.stored(folder / ".credentials.json", *keys)
    if sys.platform == "darwin" and not token:
        argv = ["security", "find-generic-password", "-s", "Claude Code-credentials", "-w"]
        token = credentials.inside(subprocess.run(argv, capture_output=True).stdout, *keys)
    return token and str(token)


def _credentials(url: str, environ: Mapping[str, str]) -> Endpoint:
    cloud = _cloud(environ)
    token = credentials.first(environ, "ANTHROPIC_AUTH_TOKEN")
    if cloud and credentials.is_on(environ, f"CLAUDE_CODE_SKIP_{cloud}_AUTH"):
        return Endpoint(url, credentials.bearer(token) if token else {})
    if cloud:
        sign_in = cloud_credentials.bedrock if cloud == "BEDROCK" else cloud_credentials.vertex
        return sign_in(environ)
    key = credentials.first(environ, "ANTHROPIC_API_KEY")
    if token:
        return Endpoint(url, credentials.bearer(token) | ({"x-api-key": key} if key else {}))
    if key and not key.startswith(credentials.OAUTH_PREFIX):
        return Endpoint(url, {"x-api-key": key})
    if login := key or credentials.first(environ, "CLAUDE_CODE_OAUTH_TOKEN") or _login(environ):
        return Endpoint(url, credentials.bearer(login), oauth=True)
    if federation.is_chosen(environ):
        return federation.endpoint(url, environ)
    raise credentials.no_key("claude", KEY_VARIABLES, "claude auth login")


def _image_block(name: str, data: bytes) -> Event:
    source = {
        "media_type": f"image/{name.rpartition('.')[2]}",
        "data": base64.b64encode(data).decode(),
    }
    return {"type": "image", "source": {"type": "base64", **source}}


class Claude(CliAgent):
    kind = "claude"
    sees_images = True
    default_model = ALIASES["sonnet"]
    thinking_levels = ("off", "low", "medium", "high", "xhigh", "max")
    model_aliases = ALIASES
    packages = PACKAGES
    install_scripts = tuple(PACKAGES)
    secret_name = "ANTHROPIC_API_KEY"
    tool_patterns = True
    loads_plugins = True
    skill_tool = "Skill"
    revision = 1

    _message_id: str | None = None
    _was_cut_off = False

    @classmethod
    def url(cls, model: str, environ: Mapping[str, str]) -> str:
        if _cloud(environ) == "BEDROCK":
            return cloud_credentials.bedrock_url(environ)
        if _cloud(environ):
            return cloud_credentials.vertex_url(environ)
        return credentials.base_url(environ, "ANTHROPIC_BASE_URL", credentials.ANTHROPIC_URL)

    @classmethod
    def endpoint(cls, model: str, environ: Mapping[str, str]) -> Endpoint:
        found = _credentials(cls.url(model, environ), environ)
        lines = environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines()
        pairs = (line.split(":", 1) for line in lines if ":" in line)
        custom = {name.strip().lower(): value.strip() for name, value in pairs}
        return replace(found, headers={**found.headers, **custom})

    @classmethod
    def key_variable(cls, model: str, key: str) -> str:
        oauth = key.strip().startswith(credentials.OAUTH_PREFIX)
        return "CLAUDE_CODE_OAUTH_TOKEN" if oauth else "ANTHROPIC_API_KEY"

    @classmethod
    def judge_for(cls, model: str) -> str:
        return "sonnet" if "haiku" in model.lower() else "haiku"

    @classmethod
    def exact_model(cls, model: str, environ: Mapping[str, str]) -> str:
        alias, bracket, window = model.lower().partition("[")
        if alias in ("default", "best", "opusplan"):
            raise InputError(SEVERAL_MODELS.format(model=model))
        if _cloud(environ):  # each cloud has its own IDs, which claude finds from an alias
            alias = next((short for short, full in ALIASES.items() if full == alias), alias)
        if alias not in ALIASES:
            return model
        override = credentials.first(environ, f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")
        return (override or (alias if _cloud(environ) else ALIASES[alias])) + bracket + window

    @classmethod
    def skill_name(cls, folder: str) -> str:
        return re.sub(r"[^A-Za-z0-9_-]", "-", folder)

    @classmethod
    def settings(cls, model: str, environ: Mapping[str, str]) -> dict[str, str]:
        names = (*PASSED, *PASSED_FOR_CLOUD.get(_cloud(environ) or "", ()))
        return {name: environ[name] for name in names if environ.get(name)}

    @classmethod
    def finds_description(cls, header: Frontmatter) -> bool:
        return header.has_usable_description

    @classmethod
    def edit_skill(cls, data: bytes, *, forced: bool) -> bytes:
        data = skill_md_edits.without_model(data)
        return data if forced else skill_md_edits.with_description(data)

    @classmethod
    def usable(cls, granted: tuple[str, ...], *, confined: bool) -> tuple[str, ...]:
        unsafe = () if confined else ("shell", "web")
        return tuple(name for name in granted if tool_names.kind(name) not in unsafe)

    def files(self) -> dict[Path, str]:
        launch = self.launch
        granted = {name: cli_agent.mcp_entry(one) for name, one in launch.mcp_servers.items()}
        servers = {"mcpServers": {**launch.plugin.servers, **granted}}
        return {
            launch.config / "system.md": launch.system,
            launch.config / "servers.json": json.dumps(servers),
            # Every skill comes in a plugin: the one way that works with all other settings off.
            launch.skills.parent / MANIFEST: json.dumps(launch.plugin.manifest),
        }

    def environ(self) -> dict[str, str]:
        launch = self.launch
        variables = {
            **self.settings(launch.model, launch.environ),
            **dict.fromkeys(SWITCHES, "1"),
            **dict.fromkeys(TIMEOUTS, str(cli_agent.REQUEST_TIMEOUT_MS)),
            "CLAUDE_CONFIG_DIR": str(launch.config),
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_SUBAGENT_MODEL": launch.model,
            "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1",
        }
        if not launch.oauth:  # this header changes with the prompt, which spoils the prompt cache
            variables["CLAUDE_CODE_ATTRIBUTION_HEADER"] = "0"
        if launch.judging:
            variables["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
            # Writing to the cache costs extra, and no later request starts with this whole prompt.
            variables["DISABLE_PROMPT_CACHING"] = "1"
        if launch.thinking == "off":
            variables["MAX_THINKING_TOKENS"] = "0"
        if cloud := _cloud(launch.environ):
            switches = (f"CLAUDE_CODE_USE_{cloud}", f"CLAUDE_CODE_SKIP_{cloud}_AUTH")
            url = {f"ANTHROPIC_{cloud}_BASE_URL": launch.proxy_url}
            return variables | dict.fromkeys(switches, "1") | url
        key = "CLAUDE_CODE_OAUTH_TOKEN" if launch.oauth else "ANTHROPIC_API_KEY"
        return variables | {
            "ANTHROPIC_BASE_URL": launch.proxy_url,
            key: credentials.PLACEHOLDER_KEY,
        }

    def arguments(self, *, resume: bool) -> list[str]:
        launch = self.launch
        arguments = ["--print", "--output-format=stream-json", "--verbose"]
        arguments += [f"--model={launch.model}"]
        arguments += ["--setting-sources=", f"--settings={json.dumps(self._settings())}"]
        arguments += ["--strict-mcp-config", f"--mcp-config={launch.config / 'servers.json'}"]
        if launch.system:
            option = "--system-prompt-file" if launch.judging else "--append-system-prompt-file"
            arguments += [f"{option}={launch.config / 'system.md'}"]
        if launch.thinking and launch.thinking != "off":
            arguments += [f"--effort={launch.thinking}"]
        if not launch.judging:
            arguments += [f"--plugin-dir={launch.skills.parent}"]
        if launch.plugin.runs_commands:
            arguments += ["--include-hook-events"]
        return arguments + self._permissions() + (["--continue"] if resume else [])

    def _settings(self) -> dict[str, object]:
        if not self.launch.plugin.runs_commands:
            return dict(SETTINGS)
        # Without a shell, an inline command would end the session before it starts.
        no_shell = "shell" not in self.launch.kinds
        return SETTINGS | {"disableAllHooks": False, "disableSkillShellExecution": no_shell}

    def _rules(self) -> list[str]:
        """The granted tools in Claude's own words, patterns such as `Bash(git *)` included."""
        launch = self.launch
        rules = ["Skill"] if launch.tools or not (launch.forced or launch.judging) else []
        for name in self.launch.tools:
            kind = tool_names.kind(name)
            rules += TOOLS[kind] if kind and not tool_names.is_claudes(name) else [name]
        if launch.plugin.offers_agents:
            rules.append("Agent")
        return list(dict.fromkeys(rules))

    def _permissions(self) -> list[str]:
        launch, rules = self.launch, self._rules()
        names = dict.fromkeys(
            tool_names.bare(r) for r in rules if not r.startswith(tool_names.MCP_PREFIX)
        )
        arguments = [f"--tools={','.join(names)}"]
        if launch.confined and not launch.mcp_tools and all(r == tool_names.bare(r) for r in rules):
            return [*arguments, "--permission-mode=bypassPermissions"]
        for server in launch.mcp_servers:
            endings = [f"__{name}" for name in launch.mcp_tools.get(server, ())] or [""]
            rules += [tool_names.MCP_PREFIX + server + ending for ending in endings]
        rules += launch.plugin.tool_prefixes
        arguments += ["--permission-mode=dontAsk", f"--allowedTools={','.join(rules)}"]
        arguments += [f"--add-dir={launch.library}"]
        return arguments if launch.confined else [*arguments, "--restricted"]

    def invocation(self, skill: InstalledSkill) -> str:
        # The short form would lose to a built-in command of the same name, such as /init.
        return f"/{self.launch.plugin.name}:{self.skill_name(skill.folder.name)}"

    def turn(self, prompt: str, forced: InstalledSkill | None) -> tuple[list[str], str]:
        if self.launch.judging and not self.launch.images:
            return super().turn(prompt, forced)
        texts = [super().turn(prompt, forced)[1]]
        if forced and not forced.takes_arguments:
            # Words after the command would replace `$3` in the skill. A block before it does not.
            texts = [prompt, self.invocation(forced)]
        # With or without the skill, since the format of the input changes how a tool is described.
        blocks = [_image_block(name, file.data) for name, file in self.launch.images.items()]
        blocks += [{"type": "text", "text": text} for text in texts]
        event = {"type": "user", "message": {"role": "user", "content": blocks}}
        return ["--input-format=stream-json"], json.dumps(event) + "\n"

    def skill_marker(self, skill: InstalledSkill) -> str:
        if self.launch.forced:
            return f"Base directory for this skill: {skill.folder}"
        return f"- {self.launch.plugin.name}:{self.skill_name(skill.folder.name)}"

    def is_tested_model(self, requested: str) -> bool:
        wanted, requested = self.launch.model.lower().partition("[")[0], requested.lower()
        return wanted in requested if wanted in ALIASES else wanted == requested

    def has_started(self, server: str, request: protocols.ModelRequest) -> bool:
        if "ToolSearch" not in self.launch.tools:  # with it, the tools are named in a message
            # The skill's own text may name them too.
            request = replace(request, body={"tools": request.body.get("tools")})
        return super().has_started(server, request)

    def read(self, event: Event) -> None:
        if event["type"] == "result":
            self._read_result(event)
        elif event["type"] == "system" and event.get("subtype") == "init":
            self.finished = False  # a background command that ends starts another turn
            self._read_servers(event.get("mcp_servers", ()))
        elif event["type"] == "system" and event.get("subtype") == "hook_response":
            self._read_hook(event)
        elif event["type"] in ("assistant", "user") and not event.get("error"):
            content = event["message"]["content"]
            for block in content if isinstance(content, list) else ():
                self._read_block(event, block)

    def _read_servers(self, servers: Iterable[Event]) -> None:
        for server in (one for one in servers if one["name"] in self.launch.plugin.servers):
            if server["status"] in ("failed", "needs-auth"):
                name = server["name"].removeprefix(f"plugin:{self.launch.plugin.name}:")
                self._note(PluginFailure(kind="server", name=name))

    def _read_hook(self, response: Event) -> None:
        said = str(response.get("stderr") or response.get("output") or "").strip()
        refuses = response.get("exit_code") == HOOK_BLOCKS and not BROKEN_SCRIPT.search(said)
        if response["outcome"] == "error" and not refuses:
            self._note(PluginFailure(kind="hook", name=response["hook_event"], detail=said))

    def _note(self, failure: PluginFailure) -> None:
        if all(
            (one.kind, one.name) != (failure.kind, failure.name) for one in self.plugin_failures
        ):
            self.plugin_failures.append(failure)

    def _read_block(self, event: Event, block: Event) -> None:
        from_subagent = event.get("parent_tool_use_id")
        if block["type"] == "tool_use":
            given = block["input"]
            command = str(given.get("command")) if block["name"] == "Bash" else None
            self.add_tool_call(block["id"], block["name"], given, command)
            if block["name"] == "Skill" and self._is_the_skill(str(given.get("skill"))):
                self.amend(block["id"], reads_skill=True)
                self.fired = True
        elif block["type"] == "tool_result":
            self.add_tool_result(block["tool_use_id"], cli_agent.text_of(block.get("content")))
        elif block["type"] == "text" and event["type"] == "assistant" and not from_subagent:
            same = event["message"].get("id") == self._message_id
            self.add_message(block["text"], continues=same or self._was_cut_off)
            self._message_id, self._was_cut_off = event["message"].get("id"), False
        elif block["type"] == "text" and not from_subagent:
            self._was_cut_off = block["text"].startswith(CONTINUE_AFTER_LIMIT)

    def _is_the_skill(self, name: str) -> bool:
        skill = self.launch.skill
        short = name.strip().removeprefix("/").removeprefix(f"{self.launch.plugin.name}:")
        return bool(skill and short in (self.skill_name(skill.folder.name), skill.declared_name))

    def _read_result(self, result: Event) -> None:
        self.finished = True
        models = result.get("modelUsage", {}).values()
        if models and all(model.get("costBasis") == "list" for model in models):
            self.cost_usd = result["total_cost_usd"]
        if result.get("is_error"):
            text = result.get("result") or " ".join(result.get("errors", ()))
            too_long = result.get("terminal_reason") in ("prompt_too_long", "blocking_limit")
            self.fault = Fault(Reason.PROMPT_TOO_LONG if too_long else Reason.UNKNOWN, text)
        for denial in result.get("permission_denials", ()):
            self._read_denial(denial)

    def _read_denial(self, denial: Event) -> None:
        step, tool = self.amend(denial["tool_use_id"], denied=True), denial["tool_name"]
        given = denial["tool_input"]
        target = self.launch.workspace / (given.get("file_path") or given.get("path") or ".")
        inside = ".." not in target.parts and target.is_relative_to(self.launch.workspace)
        if step and step.reads_skill and tool != "Bash":
            why = "the skill cannot be read without it"
        elif tool in self._rules() and inside:
            why = "it is granted"
        else:
            return
        self.fault = self.fault or Fault(Reason.DENIED, DENIED.format(tool=tool, why=why))
