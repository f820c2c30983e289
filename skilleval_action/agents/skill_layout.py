"""Lays out a session's skills on disk, the way a Claude plugin holds them."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.agents import plugin_layout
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
        apart = [self.skill] if self.skill and self.skill.parent != self.skills else []
        return [path for path in (self.skills, self.root / PLUGIN_COPY, *apart) if path.is_dir()]


def lay_out(
    folder: Path,
    skill: SkillCopy | None,
    task: Task,
    called: Callable[[str], str] = str,
    *,
    in_plugin: bool = False,
) -> SkillLayout:
    """Write the session's skills, with a file such as `../../docs/a.md` where links expect it.

    `called` gives the agent's name for the skill in a folder. With `in_plugin`, a skill of a plugin
    lies where it does there.
    """
    folders = _folders([*task.other_skills, *([skill.name] if skill else [])], called)
    copies = {f"skills/{folders[name]}": files for name, files in task.other_skills.items()}
    own = skill and f"skills/{folders[skill.name]}"
    others = [place for place in copies if place != own]
    own_plugin = skill.plugin if skill and in_plugin else None
    if skill and own:
        copies.pop(own, None)
        if own_plugin:
            own_plugin, files = plugin_layout.whole(skill, own_plugin, task)
            used = (posixpath.normpath(f"{own_plugin.folder}/{key}") for key in own_plugin.skills)
            others += used
            copies[own_plugin.folder] = files
            own = own if own_plugin.folder == "." else own_plugin.folder
        copies.setdefault(own, skill.files)
    paths = {f"{place}/{path}": f for place, files in copies.items() for path, f in files.items()}
    plugin = Path(FOLDER, *["up"] * _levels_up(paths))
    placed = {posixpath.normpath(f"{plugin}/{path}"): file for path, file in paths.items()}
    barred = tuple(f"{plugin}/{name}/" for name in _PLUGIN_SETTINGS)
    skills = folder / plugin / "skills"
    skills.mkdir(parents=True)
    kept = {p: f for p, f in placed.items() if not f"{p}/".startswith(barred)}
    write_files(kept, folder)
    rest = tuple(skills.parent / place for place in dict.fromkeys(others) if place != own)
    plugin_root = skills.parent if own_plugin else None
    if skill and skill.path_in_plugin and not own_plugin:
        fits = skill.path_in_plugin == own and kept.keys() == placed.keys()
        plugin_root = skills.parent if fits else _copy_plugin(folder / FOLDER, skill)
    return SkillLayout(
        folder / FOLDER, skills, skills.parent / own if own else None, rest, plugin_root
    )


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
