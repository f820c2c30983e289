"""A git repository in which one tool runs, with a clean environment and a made-up key."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.side_by_side import scenarios, scripted_model
from tests.support.model_server import KEY

ROOT = Path(__file__).parents[2]
AGENTS = ROOT / ".tools" / "node_modules" / ".bin"
PEERS = ROOT / ".tools" / "peers"
SKILL_FOLDER = f"skills/{scripted_model.SKILL}"
GIT = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
QUIET = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}


class Checkout:
    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, folder / "repository"
        self._environ: dict[str, str] = {}

    def create(self, files: dict[str, object]) -> None:
        for name in ("repository", "home", "bin"):
            (self.folder / name).mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.commit(files | edition("main", "same"))

    def copy(self, name: str) -> "Checkout":
        """With whatever the tool has stored so far."""
        return Checkout(shutil.copytree(self.folder, self.folder.with_name(name), symlinks=True))

    def git(self, *arguments: str) -> None:
        subprocess.run([*GIT, *arguments], cwd=self.root, check=True)

    def commit(self, files: dict[str, object]) -> None:
        """What is not text is written as JSON, which is YAML too."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        self.git("add", *files)
        self.git("commit", "-q", "-m", "Change")

    def connect(self, url: str, *, launcher: bool) -> None:
        """A launcher is for tools that keep the server's address from the agent."""
        variables = QUIET | {"ANTHROPIC_BASE_URL": url}
        if launcher:
            assigned = [f"{name}={value}" for name, value in variables.items()]
            line = shlex.join(["exec", "env", *assigned, str(AGENTS / "claude")])
            (self.folder / "bin/claude").write_text(f'#!/bin/sh\n{line} "$@"\n')
            (self.folder / "bin/claude").chmod(0o755)
        self._environ = variables | {
            "ANTHROPIC_API_KEY": KEY,
            "HOME": str(self.folder / "home"),
            "PATH": f"{self.folder / 'bin'}:{AGENTS}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONPYCACHEPREFIX": str(Path(tempfile.gettempdir(), "bytecode")),
        }

    def run(self, *command: object, statuses: tuple[int, ...] = (0,)) -> tuple[int, str]:
        """The exit status and the output. Any other status ends the benchmark."""
        ended = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if ended.returncode not in statuses:
            sys.exit(f"{ended.args} exited {ended.returncode}:\n{ended.stdout}{ended.stderr}")
        return ended.returncode, ended.stdout


def edition(name: str, quality: scenarios.Quality) -> dict[str, object]:
    text = scripted_model.SKILL_MD.format(name=scripted_model.SKILL, edition=name, quality=quality)
    added = "" if name == "main" else f"{scripted_model.ADDED_RULE}\n"
    return {f"{SKILL_FOLDER}/SKILL.md": text + added}
