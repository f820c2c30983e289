"""Lays out a session's skills on disk, the way a Claude plugin holds them."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.core.content import write_files
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.suites.types import Task

FOLDER = "library"
PLUGIN_COPY = "plugin-root"
MAIN_FILE = "SKILL.md"
_PLUGIN_SETTINGS = (
    *(".claude-plugin", "hooks/hooks.json", "monitors", "settings.json", ".mcp.json", ".lsp.json"),
)
"""Two levels above a skill, these would configure the agent, or make it run commands."""


@dataclass(frozen=True)
class SkillLayout:
    root: Path
    skills: Path
    """Holds a folder for each skill."""
    skill: Path | None
    others: tuple[Path, ...]
    plugin_root: Path | None = None
    """What CLAUDE_PLUGIN_ROOT stands for, if the skill uses it."""

    @property
    def writable(self) -> list[Path]:
        """The folders in which a skill's scripts may write."""
        return [folder for folder in (self.skills, self.root / PLUGIN_COPY) if folder.is_dir()]


def lay_out(
    folder: Path, skill: SkillCopy | None, task: Task, called: Callable[[str], str] = str
) -> SkillLayout:
    """Write the session's skills, with a file such as `../../docs/a.md` where links expect it.

    `called` gives the agent's name for the skill in a folder.
    """
    folders = _folders([*task.other_skills, *([skill.name] if skill else [])], called)
    copies = {folders[name]: files for name, files in task.other_skills.items()}
    others = list(copies)
    own = skill and folders[skill.name]
    if skill and own:
        copies[own] = skill.files
    levels_up = _levels_up(path for files in copies.values() for path in files)
    plugin = Path(FOLDER, *["up"] * (levels_up - 2))
    placed = {
        posixpath.normpath(f"{plugin}/skills/{name}/{path}"): file
        for name, files in copies.items()
        for path, file in files.items()
    }
    barred = tuple(f"{plugin}/{name}/" for name in _PLUGIN_SETTINGS)
    skills = folder / plugin / "skills"
    skills.mkdir(parents=True)
    kept = {p: f for p, f in placed.items() if not f"{p}/".startswith(barred)}
    write_files(kept, folder)
    rest = tuple(skills / name for name in others if name != own)
    plugin_root = None
    if skill and skill.path_in_plugin:
        fits = skill.path_in_plugin == f"skills/{own}" and kept.keys() == placed.keys()
        plugin_root = skills.parent if fits else _copy_plugin(folder / FOLDER, skill)
    return SkillLayout(folder / FOLDER, skills, skills / own if own else None, rest, plugin_root)


def _copy_plugin(library: Path, skill: SkillCopy) -> Path:
    """Write the skill's files once more, as they lie in its own plugin, and give that root."""
    files = {posixpath.normpath(f"{skill.path_in_plugin}/{p}"): f for p, f in skill.files.items()}
    root = posixpath.join(PLUGIN_COPY, *["up"] * _levels_up(files))
    write_files({posixpath.normpath(f"{root}/{p}"): f for p, f in files.items()}, library)
    return library / root


def _levels_up(paths: Iterable[str]) -> int:
    """The most folders that any of the paths goes up."""
    return max((posixpath.normpath(path).split("/").count("..") for path in paths), default=0)


def _folders(names: Iterable[str], called: Callable[[str], str]) -> dict[str, str]:
    """A folder for each skill, numbered where the agent would take two of them for one."""
    folders, taken = {}, set()
    for name in dict.fromkeys(names):
        numbered = (f"{_folder_name(name)}-{number}" for number in itertools.count(2))
        options = itertools.chain([_folder_name(name)], numbered)
        folders[name] = next(option for option in options if called(option) not in taken)
        taken.add(called(folders[name]))
    return folders


def _folder_name(name: str) -> str:
    """One word that is safe as a path, and that can be typed as a command."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:100] or "skill"
