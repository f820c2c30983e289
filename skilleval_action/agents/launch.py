"""Sets claude, pi or codex in its place: its brief, its settings files and its sandbox."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from skilleval_action.agents import (
    allowed_tools,
    missing_needs,
    skill_layout,
    skill_md_edits,
    tool_names,
)
from skilleval_action.agents.base import Adapter, InstalledSkill, LaunchConfig, Program
from skilleval_action.agents.conversation import SessionSetup
from skilleval_action.core.content import File
from skilleval_action.core.outcome import PLUGIN_ROOT
from skilleval_action.core.settings import McpServer
from skilleval_action.sandbox import bubblewrap
from skilleval_action.skills import frontmatter

RELAY_PORT = 18_417
AGENT_FOLDER = Path("/opt/agent")
AGENT_SETTINGS = (".agents", ".codex")

NOT_PLAIN = "save it as UTF-8 with no byte-order mark, and nothing before the first `---`."


class Launch:
    def __init__(self, stage: SessionSetup, kind: type[Adapter]) -> None:
        self._stage, self._harness = stage, stage.harness
        self._confined = bubblewrap.available()
        self._config = stage.folder / "config"
        self._variables = missing_needs.variables(stage.harness)
        self.socket = stage.folder / "relay" if self._confined else None
        """Where the relay must listen. Without a sandbox it takes a port."""
        self.tools = kind.usable(
            tool_names.granted(stage.harness.grants.tools), confined=self._confined
        )
        if stage.task.no_tools:
            loader = None if stage.task.mode == "forced" else kind.loads_skills_with
            self.tools = tuple(n for n in self.tools if loader and tool_names.kind(n) == loader)
        self._kind, self._is_claude = kind, kind.kind == "claude"
        self.skill_variables: dict[str, str] = {}
        if stage.library.plugin_root:
            self.skill_variables[PLUGIN_ROOT] = str(self._inside(stage.library.plugin_root))

    def brief(self, relay_port: int, relay_path: str, *, oauth: bool) -> LaunchConfig:
        stage, harness = self._stage, self._harness
        servers = {} if stage.task.no_tools else dict(self._servers())
        allowed = {name: tool_names.of_server(name, stage.task.tools) for name in servers}
        return LaunchConfig(
            model=str(harness.info.model),
            thinking=harness.settings.thinking,
            system=stage.system,
            judging=stage.judge_system is not None,
            tools=self.tools,
            mcp_servers=servers,
            mcp_tools={name: only for name, only in allowed.items() if only},
            read_only=allowed_tools.is_read_only(stage.task),
            confined=self._confined,
            workspace=self._inside(stage.contents.workspace),
            config=self._inside(self._config),
            library=self._inside(stage.library.root),
            skills=self._inside(stage.library.skills),
            skill=self._skill(),
            other_skills=tuple(map(self._inside, stage.library.others)),
            stray_skills=tuple(map(self._inside, self._stray_skills())),
            forced=stage.task.mode == "forced",
            relay_url=f"http://127.0.0.1:{RELAY_PORT if self.socket else relay_port}{relay_path}",
            oauth=oauth,
            environ=harness.environ,
            variables=(*self._variables, *bubblewrap.PROXY_VARIABLES),
        )

    @contextlib.contextmanager
    def opened(
        self, program: Program, adapter: Adapter
    ) -> Iterator[tuple[bubblewrap.Bubblewrap, list[str]]]:
        """Gives the place, and the command line that starts the agent there."""
        stage, environ = self._stage, self._harness.environ
        settings = self._write(adapter.files())
        grants = self._harness.grants.model_copy(update={"env": self._variables})
        if self.socket is None:
            box = bubblewrap.unconfined(stage.contents, grants, environ)
            # Agents run git by themselves, and a .git among the fixtures can name commands.
            box = replace(box, environ={**box.environ, "GIT_DIR": os.devnull})
            yield box, list(map(str, program.argv))
            return
        agent = {AGENT_FOLDER / name: path for name, path in program.files.items()}
        # Its settings too, or a model that may only write could grant itself more next turn.
        fixed = (stage.program_folder, stage.library.root, *settings)
        contents = replace(
            stage.contents,
            writable=(*stage.contents.writable, self._config, *stage.library.writable),
            read_only=agent | {self._inside(path): path for path in fixed},
            ports={RELAY_PORT: self.socket},
        )
        with bubblewrap.confined(contents, grants, environ) as box:
            yield box, [_mounted_at(path, agent) for path in program.argv]

    def _inside(self, path: Path) -> Path:
        return self._stage.contents.inside(path) if self._confined else path

    def _servers(self) -> Iterator[tuple[str, McpServer]]:
        folder = self._inside(self._stage.program_folder)
        for name, server in self._harness.grants.mcp_servers.items():
            command = self._stage.with_private_files(server.command, folder)
            if command and command[0] == server.command[0]:  # a granted program is on PATH
                command[0] = Path(command[0]).name
            yield name, server.model_copy(update={"command": tuple(command)})

    def _skill(self) -> InstalledSkill | None:
        """Fit each skill's SKILL.md to the session, and describe the tested one."""
        stage, skill, folder = self._stage, self._stage.skill, self._stage.library.skill
        for each in stage.library.skills.iterdir() if self._is_claude else ():
            _rewrite(each, skill_md_edits.without_model)
            if stage.task.mode != "forced":
                _rewrite(each, skill_md_edits.with_description)
        if not skill or not folder:
            return None
        main = skill.files.get(skill_layout.MAIN_FILE, File(data=b""))
        stated = frontmatter.read(main.text)
        name = stated.name or folder.name
        if stage.task.mode == "forced":
            name = self._kind.forced_name(name)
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
            in_workspace=tuple(skill.workspace_files.keys() - stage.task.fixtures.keys()),
        )

    def _stray_skills(self) -> Iterator[Path]:
        roots = (self._stage.contents.workspace / name for name in AGENT_SETTINGS)
        for root in (root for root in roots if not root.is_symlink()):
            for folder, _, names in os.walk(root):
                if skill_layout.MAIN_FILE in names:
                    yield Path(folder, skill_layout.MAIN_FILE)

    def _write(self, files: Mapping[Path, str | Path]) -> list[Path]:
        written, folder = [], self._stage.folder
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


def _encoding_flaw(data: bytes) -> str:
    plain = data.startswith(b"---") and data.decode(errors="ignore").encode() == data
    return "" if plain else NOT_PLAIN


def _mounted_at(path: Path, mounted: Mapping[Path, Path]) -> str:
    inside, root = next(pair for pair in mounted.items() if path.is_relative_to(pair[1]))
    return str(inside / path.relative_to(root))
