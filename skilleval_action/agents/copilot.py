"""GitHub's Copilot CLI, with a model provider's key."""

import json
import os
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path

from skilleval_action.agents import cli_agent, conversation, install, providers
from skilleval_action.agents.cli_agent import Event, InstalledSkill, Program
from skilleval_action.agents.proxy import credentials
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Fault, Reason
from skilleval_action.skills.frontmatter import Frontmatter

PACKAGES = {"@github/copilot": "1.0.102"}
TOOLS = {
    "read": ("view", "glob", "grep", "rg"),
    "write": ("create", "edit", "apply_patch"),
    "shell": ("bash", "read_bash", "stop_bash", "list_bash"),
}
SETTINGS = {
    "disableAllHooks": True,
    "disabledSkills": ["customize-cloud-agent", "discover-resources", "github-pr-media"],
    "memory": False,
}
SESSION_ID = "00000000-0000-4000-8000-000000000001"
"""Starts a session or resumes it. It is in the system prompt, so a new one would miss the cache."""
OPTIONS = (
    *("--output-format=json", "--allow-all-tools", "--no-ask-user", "--no-auto-update"),
    *("--disable-builtin-mcps", f"--session-id={SESSION_ID}"),
)
DISCOVERY_OFF = ("--no-custom-instructions",)
INSTRUCTIONS = "instructions"
"""The custom agent that holds the system prompt and instructions."""
NO_RESPONSE = "No response was returned"
UNPACK_SECONDS = 120

NOT_UNPACKED = "{program} could not unpack itself into {folder}: {error}"

_unpacking = threading.Lock()


def _unpacked(program: Path, version: str) -> Path:
    """Have the program unpack its 235 MB once, which it would otherwise do in each session."""
    import platformdirs

    in_package = "node_modules" in program.parts and os.access(program.parent, os.W_OK)
    folder = program.parent if in_package else platformdirs.user_cache_path("skilleval") / "copilot"
    receipts = f"pkg/*/{version}/.extraction-complete"
    with _unpacking:
        try:
            if not any(folder.glob(receipts)):
                variables = {"COPILOT_PKG_CACHE_HOME": str(folder), "COPILOT_SEA_EXTRACT_ONLY": "1"}
                subprocess.run(
                    [program, "--no-auto-update"],
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    check=True,
                    timeout=UNPACK_SECONDS,
                )
            return next(folder.glob(receipts)).parent
        except (OSError, subprocess.SubprocessError, StopIteration) as error:
            text = NOT_UNPACKED.format(program=program, folder=folder, error=error)
            raise InputError(text) from None


class Copilot(providers.ProviderAgent):
    kind = "copilot"
    thinking_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    packages = PACKAGES
    providers = ("anthropic", "openai")
    needs_description = True
    own_tool_names = TOOLS
    skill_tool = "skill"
    hidden_at_start = (".github", ".agents", ".claude")  # it lists their skills, trusted or not

    @classmethod
    def finds_description(cls, header: Frontmatter) -> bool:
        described = header.description or "description" not in header.fields  # then by its text
        return header.starts_file and header.closes_alone and bool(described) and not header.error

    @classmethod
    def program(cls, environ: Mapping[str, str]) -> Program:
        """The native program, without the launcher that npm puts before it, which needs Node."""
        found = install.program(cls.kind, environ)
        if found.suffix == ".js":
            found = install.beside(found, "@github/copilot-*/copilot") or found
        unpacked = _unpacked(found, install.version(cls.kind, environ))
        return Program((found,), {cls.kind: found, "unpacked": unpacked})

    def files(self) -> dict[Path, str]:
        launch = self.launch
        header = f"---\nname: {INSTRUCTIONS}\ndescription: Follows the instructions.\n---\n"
        servers = cli_agent.mcp_config(launch.mcp_servers, tools=["*"])
        return {
            launch.config / "settings.json": json.dumps(SETTINGS),
            launch.config / "mcp-config.json": servers,
            launch.config / "agents" / f"{INSTRUCTIONS}.agent.md": header + launch.system,
        }

    def environ(self) -> dict[str, str]:
        launch = self.launch
        provider, model = providers.split(launch.model)
        return {
            "COPILOT_HOME": str(launch.config),
            "COPILOT_CLI_DIST_DIR": str(launch.agent_files["unpacked"]),
            "COPILOT_SKILLS_DIRS": str(launch.skills),
            "COPILOT_OFFLINE": "true",
            "COPILOT_MODEL": model,
            "COPILOT_PROVIDER_TYPE": provider,
            "COPILOT_PROVIDER_BASE_URL": launch.proxy_url,
            "COPILOT_PROVIDER_API_KEY": credentials.PLACEHOLDER_KEY,
            **({"COPILOT_PROVIDER_WIRE_API": "responses"} if provider == "openai" else {}),
        }

    def arguments(self, *, resume: bool) -> list[str]:
        launch, names = self.launch, self.tool_list()
        for server in launch.mcp_servers:
            only = launch.mcp_tools.get(server, ())
            names += [self.mcp_prefix(server) + name for name in only] or [server]
        # An empty list would mean all tools.
        arguments = [*OPTIONS, *DISCOVERY_OFF, f"--available-tools={','.join(names) or 'none'}"]
        # Without a shell, it must not be able to write itself settings for the next turn.
        arguments += ["--allow-all" if "shell" in launch.kinds else f"--add-dir={launch.library}"]
        if launch.system:
            arguments += [f"--agent={INSTRUCTIONS}"]
        if launch.thinking:
            arguments += [f"--reasoning-effort={launch.thinking}"]
        return arguments

    def listed_name(self, skill: InstalledSkill) -> str:
        return "-".join(skill.declared_name.split())

    def skill_marker(self, skill: InstalledSkill) -> str:
        return f"<name>{self.listed_name(skill)}</name>" if skill.offered else str(skill.folder)

    def mcp_prefix(self, server: str) -> str:
        return f"{server}-"

    def read(self, event: Event) -> None:
        data = event.get("data", {})
        if event["type"] == "assistant.message":
            self.add_message(data["content"])
        elif event["type"] == "tool.execution_start":
            self.add_own_call(data["toolCallId"], data["toolName"], data["arguments"])
        elif event["type"] == "tool.execution_complete":
            output = data["result"]["content"] if "result" in data else data["error"]["message"]
            self.add_tool_result(data["toolCallId"], output)
        elif event["type"] == "session.error":
            empty = data["message"].startswith(NO_RESPONSE)
            self.fault = conversation.EMPTY if empty else Fault(Reason.UNKNOWN, data["message"])
        elif event["type"] == "result":
            self.finished = True
