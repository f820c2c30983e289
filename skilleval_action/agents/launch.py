"""Prepares a coding agent's launch: its configuration, its settings files and its sandbox."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from skilleval_action.agents import (
    allowed_tools,
    missing_needs,
    plugin_layout,
    plugin_needs,
    skill_layout,
    skill_md_edits,
    tool_names,
)
from skilleval_action.agents.cli_agent import CliAgent, InstalledSkill, LaunchConfig, Program
from skilleval_action.agents.conversation import SessionSetup
from skilleval_action.agents.tool_stub_server import ToolStubServer
from skilleval_action.core.content import File
from skilleval_action.core.outcome import PLUGIN_ROOT
from skilleval_action.core.settings import McpServer
from skilleval_action.sandbox import egress_proxy, socket_server
from skilleval_action.sandbox import registry as sandboxes
from skilleval_action.sandbox.base import Sandbox
from skilleval_action.skills import frontmatter

PROXY_PORT = 18_417
TOOL_STUB_PORT = 18_427
AGENT_SETTINGS = (".agents", ".codex")

NOT_PLAIN = "save it as UTF-8 with no byte-order mark, and nothing before the first `---`."


class Launcher:
    def __init__(self, setup: SessionSetup, agent: type[CliAgent]) -> None:
        self._setup, self._config = setup, setup.config
        self._backend, self._confined = sandboxes.current(), sandboxes.available()
        self._config_folder = setup.folder / "config"
        self._variables = missing_needs.variables(setup.config)
        self.socket = setup.folder / "relay" if self._backend.OWN_LOOPBACK else None
        """The socket on which the proxy listens. With none, it uses a port of the machine."""
        self._port = PROXY_PORT
        self._stub_ports: dict[int, Path | None] = {}
        self._stub_servers: dict[str, McpServer] = {}
        self.tools = agent.usable(
            tool_names.granted(setup.config.grants.tools), confined=self._confined
        )
        if setup.task.no_tools:
            loader = None if setup.task.mode == "forced" else agent.loads_skills_with
            self.tools = tuple(n for n in self.tools if loader and tool_names.kind(n) == loader)
        self._agent = agent
        self.skill_variables: dict[str, str] = {}
        if setup.library.plugin_root:
            self.skill_variables[PLUGIN_ROOT] = str(self._inside(setup.library.plugin_root))

    def serve_tool_stubs(self, stack: contextlib.ExitStack) -> None:
        """Start the case's stand-in MCP servers, if it has any. Call it before `launch_config`."""
        if stubs := self._setup.task.tool_stubs:
            server = ToolStubServer(stubs)
            socket = self.socket.with_name("tool-stubs") if self.socket else None
            port = stack.enter_context(socket_server.serving(server.serve, socket))
            port = TOOL_STUB_PORT if socket else port
            self._stub_ports, self._stub_servers = {port: socket}, server.servers(port)

    def launch_config(
        self, program: Program, proxy_port: int, proxy_path: str, *, oauth: bool
    ) -> LaunchConfig:
        setup, config = self._setup, self._config
        self._port = PROXY_PORT if self.socket else proxy_port
        held = replace(setup.contents, agent_files=program.files)
        servers = {} if setup.task.no_tools else dict(self._servers()) | self._stub_servers
        allowed = {name: tool_names.of_server(name, setup.task.tools) for name in servers}
        return LaunchConfig(
            model=str(config.info.model),
            thinking=config.settings.thinking,
            system=setup.system,
            judging=setup.judge_system is not None,
            images={} if setup.judge_system is None else setup.task.fixtures,
            tools=self.tools,
            mcp_servers=servers,
            mcp_tools={name: only for name, only in allowed.items() if only},
            read_only=allowed_tools.is_read_only(setup.task),
            confined=self._confined,
            workspace=self._inside(setup.contents.workspace),
            config=self._inside(self._config_folder),
            library=self._inside(setup.library.root),
            skills=self._inside(setup.library.skills),
            skill=self._skill(),
            other_skills=tuple(map(self._inside, setup.library.others)),
            stray_skills=tuple(map(self._inside, self._stray_skills())),
            forced=setup.task.mode == "forced",
            proxy_url=f"http://127.0.0.1:{self._port}{proxy_path}",
            oauth=oauth,
            environ=config.environ,
            variables=(*self._variables, *egress_proxy.PROXY_VARIABLES),
            agent_files={n: self._backend.inside(held, path) for n, path in program.files.items()},
            plugin=plugin_layout.install(setup.skill, config, setup.task, self._plugin_variables()),
        )

    @contextlib.contextmanager
    def opened(self, program: Program, adapter: CliAgent) -> Iterator[tuple[Sandbox, list[str]]]:
        """Open the sandbox, and yield it with the command line that starts the agent in it."""
        setup, environ = self._setup, self._config.environ
        settings = self._write(adapter.files())
        grants = self._config.grants.model_copy(update={"env": self._variables})
        # Its settings are read-only too, or a model could grant itself more for the next turn.
        fixed = (setup.program_folder, setup.library.root, *settings)
        # A folder that is mounted cannot be swapped for a link, which the next turn would follow.
        holders = {
            up for path in settings for up in path.parents if self._config_folder in up.parents
        }
        contents = replace(
            setup.contents,
            writable=(
                *setup.contents.writable,
                self._config_folder,
                *holders,
                *setup.library.writable,
            ),
            read_only=fixed,
            agent_files=program.files,
            ports={self._port: self.socket, **self._stub_ports},
        )
        with self._backend.start(contents, grants, environ) as sandbox:
            if not self._confined:
                # Agents run git by themselves, and a .git among the fixtures can name commands.
                sandbox = replace(sandbox, environ={**sandbox.environ, "GIT_DIR": os.devnull})
            yield sandbox, [str(self._backend.inside(contents, path)) for path in program.argv]

    def _inside(self, path: Path) -> Path:
        return self._backend.inside(self._setup.contents, path)

    def _plugin_variables(self) -> dict[str, str]:
        contents = self._setup.contents
        folders = (self._setup.library.skills.parent, contents.home, contents.workspace)
        return dict(zip(plugin_needs.FOLDERS, map(str, map(self._inside, folders)), strict=True))

    def _servers(self) -> Iterator[tuple[str, McpServer]]:
        folder = self._inside(self._setup.program_folder)
        for name, server in self._config.grants.mcp_servers.items():
            command = self._setup.with_private_files(server.command, folder)
            if command and command[0] == server.command[0]:  # a granted program is on PATH
                command[0] = Path(command[0]).name
            yield name, server.model_copy(update={"command": tuple(command)})

    def _skill(self) -> InstalledSkill | None:
        """Fit each skill's SKILL.md to the session, and describe the tested one."""
        setup, skill, folder = self._setup, self._setup.skill, self._setup.library.skill
        forced = setup.task.mode == "forced"
        for each in {
            *setup.library.skills.iterdir(),
            *setup.library.others,
            *filter(None, [folder]),
        }:
            _rewrite(each, lambda data: self._agent.edit_skill(data, forced=forced))
        if not skill or not folder:
            return None
        if skill.plugin and self._agent.loads_plugins:
            for name in plugin_layout.paths(skill.plugin, skill.plugin.commands):
                if (path := setup.library.skills.parent / name).is_file():
                    path.write_bytes(skill_md_edits.without_model(path.read_bytes()))
        main = skill.files.get(skill_layout.MAIN_FILE, File(data=b""))
        stated = frontmatter.read(main.text)
        name = stated.name or folder.name
        if forced:
            name = self._agent.forced_name(name)
            _rewrite(folder, lambda data: skill_md_edits.forceable(data, stated, name))
        if root := self.skill_variables.get(PLUGIN_ROOT):
            _rewrite(folder, lambda data: skill_md_edits.with_plugin_root(data, root))
        offered = not stated.fields.get("disable-model-invocation") and "paths" not in stated.fields
        return InstalledSkill(
            folder=self._inside(folder),
            declared_name=name,
            offered=offered,
            flaw=stated.error or _encoding_flaw(main.data),
            takes_arguments=skill_md_edits.takes_arguments(stated),
            in_workspace=tuple(skill.workspace_files.keys() - setup.task.fixtures.keys()),
            body=frontmatter.read(_main_text(folder)).body.strip(),
        )

    def _stray_skills(self) -> Iterator[Path]:
        roots = (self._setup.contents.workspace / name for name in AGENT_SETTINGS)
        for root in (root for root in roots if not root.is_symlink()):
            for folder, _, names in os.walk(root):
                if skill_layout.MAIN_FILE in names:
                    yield Path(folder, skill_layout.MAIN_FILE)

    def _write(self, files: Mapping[Path, str | Path]) -> list[Path]:
        written, folder = [], self._setup.folder
        for inside, content in files.items():
            path = folder / inside.relative_to(self._inside(folder))
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_text(content, encoding="utf-8", errors="replace")
                written.append(path)
        return written


def _rewrite(folder: Path, change: Callable[[bytes], bytes]) -> None:
    if (path := folder / skill_layout.MAIN_FILE).is_file():
        path.write_bytes(change(path.read_bytes()))


def _main_text(folder: Path) -> str:
    path = folder / skill_layout.MAIN_FILE
    return File(data=path.read_bytes()).text if path.is_file() else ""


def _encoding_flaw(data: bytes) -> str:
    plain = data.startswith(b"---") and data.decode(errors="ignore").encode() == data
    return "" if plain else NOT_PLAIN
