"""Finds a repository's skills, and reads one."""

import difflib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skilleval_action.core.content import Files
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Commands, PluginCopy
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import SUBMODULE, SYMLINK, Tree, ancestors, inside, parent, relative
from skilleval_action.skills import agent_files, contents, frontmatter, plugin_files, references
from skilleval_action.skills.plugin import OtherParts

MAIN_FILE = references.MAIN_FILE
EVAL_FOLDERS = contents.EVAL_FOLDERS
MAX_FILES = contents.MAX_FILES
MAX_BYTES = 200_000_000
TEST_DATA = re.compile(
    r"(^|/)(_*tests?_*/(.*/)?[\w-]*(fixture|sample|data|snapshot|mock)s?_*|testdata|__fixtures__"
    r"|fixtures|node_modules|skill-snapshot|iteration-\d+)/"
)
SAMPLE_FOLDER = re.compile(
    r"(^|/)(_*tests?_*|evals?|evaluations|graders|testdata|[\w-]*(fixture|sample)s?_*|examples?"
    r"|inputs?)/"
)
INSTRUCTIONS = re.compile(r"SKILL\.md$|(references?|scripts)(/|$)")
RESOURCES = re.compile(r"(assets|templates?|rules)(/|$)")

NO_SUCH_SKILL = "{argument}: no such skill. Name a folder that has a SKILL.md."
UNMATCHED = "The table [skills.{name}] names no skill, so it has no effect."
BAD_IGNORE = "`ignore` takes patterns as in .gitignore. {error}."
AMBIGUOUS_SKILL = "{argument}: several skills have that name. Give its path: {paths}."
TOO_LARGE = (
    f"{{path}}: the skill is larger than the limit of {MAX_FILES:,} files or {MAX_BYTES:,} bytes."
)


@dataclass(frozen=True)
class Skill:
    path: str
    name: str
    """What users type: its folder's name or, at the root, the name in its frontmatter."""
    header: frontmatter.Frontmatter
    files: Files
    """By path from its folder."""
    sources: frozenset[str]
    """The same files, by their paths in the repository. Those of submodules are left out."""
    path_in_plugin: str | None = None
    """Its folder from its plugin's root, if it uses `${CLAUDE_PLUGIN_ROOT}`."""
    workspace_files: Mapping[str, str] = field(default_factory=dict)
    """What it names from the working folder: that path, and the file's key in `files`."""
    absent_submodules: Mapping[str, str] = field(default_factory=dict)
    """The submodules that it reaches and whose files are not here, each with its commit."""
    unfollowed: Mapping[str, str] = field(default_factory=dict)
    """Each folder that it names but does not take in, and the file that names it."""
    ignored: frozenset[str] = frozenset()
    """Keys of `files` whose changes are no edit: pointers, housekeeping, workflows, `ignore`."""
    plugin: PluginCopy | None = None
    commands: Commands = ""
    other_parts: Callable[[], OtherParts] | None = field(default=None, compare=False, repr=False)
    """Reads the rest of its plugin."""

    @property
    def description(self) -> str:
        return self.header.description or ""

    def loads(self, settings: Settings) -> bool:
        """Whether any of the agents in the settings loads it."""
        return any(self.header.loads_in(agent.kind) for agent in settings.agent)


def main_file(skill: str) -> str:
    return posixpath.normpath(f"{skill}/{MAIN_FILE}")


def find(tree: Tree) -> list[str]:
    """List every skill's folder. A SKILL.md that is test data or a sample is no skill."""
    ending = f"/{MAIN_FILE}"
    folders = {parent(path) for path in tree.entries if path.endswith(ending) or path == MAIN_FILE}
    found = {f for f in folders if not _is_sample(tree, f, folders) and not _is_alias(tree, f)}
    found -= _links_to_twin(tree, found)
    in_evals = {f"{owner}/{name}" for owner in found for name in EVAL_FOLDERS}
    return sorted(folder for folder in found if in_evals.isdisjoint(ancestors(folder)))


def _is_sample(tree: Tree, folder: str, folders: Collection[str]) -> bool:
    """Whether a folder's SKILL.md is test data. `folders` are all that have a SKILL.md."""
    if not (above := list(ancestors(folder))):
        return False
    if TEST_DATA.search(f"{above[0]}/") or above[0].endswith("-workspace"):
        return True
    if any(posixpath.basename(f) in EVAL_FOLDERS for f in above):
        # A group of skills may be about evals, as in skills/evals/write-a-judge.
        return not re.search(r"(^|/)(skills|plugins)/(evals|evaluations)(/skills)?$", above[0])
    if (outer := next((f for f in above if f in folders), None)) is None:
        return False
    between = f"{above[0]}/".removeprefix(f"{outer}/")
    if SAMPLE_FOLDER.search(between) or re.match(r"(assets|templates?)/", between):
        return True
    return not f"/{between}".endswith("/skills/") and _is_plain_document(tree, folder)


def _is_alias(tree: Tree, folder: str) -> bool:
    """Whether a folder such as .claude/skills/x only links to another SKILL.md, or to nothing."""
    main = f"{folder}/{MAIN_FILE}"
    is_installed = re.search(r"(^|/)\.\w", folder)
    if not is_installed or tree.entries[main].mode != SYMLINK or tree.under(folder) != [main]:
        return False
    return (tree.with_submodules.resolve(main) or MAIN_FILE).rpartition("/")[2] == MAIN_FILE


def _links_to_twin(tree: Tree, skills: Collection[str]) -> set[str]:
    """Where the root and a folder share a SKILL.md by a link, select the one that adds nothing."""
    if "." not in skills:
        return set()
    links = (skill for skill in skills if tree.entries[main_file(skill)].mode == SYMLINK)
    targets = {skill: tree.resolve(main_file(skill)) or "" for skill in links}
    return {
        skill
        for skill, real in targets.items()
        if (home := parent(real)) in skills and real == main_file(home) and "." in (skill, home)
        if not _has_own_files(tree, skill, home)
    }


def _has_own_files(tree: Tree, skill: str, twin: str) -> bool:
    """Whether a skill's folder has files for the agent, or evals, that its twin lacks."""
    own = (path for path in tree.under(skill) if tree.entries[path].mode != SYMLINK)
    if skill != ".":
        return any(own)
    named = {w.strip("./") for w in re.findall(r"[\w./-]+", tree.file(MAIN_FILE).text)}
    used = (path for path in own if path in named or path.startswith("references/"))
    return any(
        tree.resolve(f"{twin}/{path}") is None
        and not (inside(path, twin) or contents.ABOUT_THE_REPOSITORY.fullmatch(path))
        for path in used
    )


def _is_plain_document(tree: Tree, folder: str) -> bool:
    """Whether a folder's SKILL.md has neither frontmatter nor evals."""
    if any(tree.under(f"{folder}/{name}") for name in EVAL_FOLDERS):
        return False
    try:
        return frontmatter.read(tree.file(main_file(folder)).text).error == frontmatter.MISSING
    except InputError:
        return False


def is_instruction(tree: Tree, skill: str, path: str) -> bool:
    """Whether a file in a skill's folder tells the agent what to do, and is not a case's input."""
    name = path.removeprefix(f"{skill}/")
    if path == skill or INSTRUCTIONS.match(name):
        return True
    if SAMPLE_FOLDER.search(name):
        return False
    main = f"{skill}/{MAIN_FILE}"
    is_text = name.endswith((*references.PROSE, *references.SCRIPTS)) and tree.is_file(main)
    return bool(RESOURCES.match(name)) or (is_text and name in tree.file(main).text)


def locate(tree: Tree, root: Path, argument: str) -> str:
    """Find the skill that a command-line argument names: by folder, by SKILL.md or by name."""
    known = find(tree)
    for start in (Path.cwd(), root):
        path = tree.resolve(os.path.relpath((start / argument).resolve(), root.resolve()))
        if path and posixpath.basename(path) == MAIN_FILE:
            path = parent(path)
        if path in known:
            return path
    named = [path for path in known if name_of(tree, path) == argument]
    if len(named) > 1:
        raise InputError(AMBIGUOUS_SKILL.format(argument=argument, paths=", ".join(named)))
    if not named:
        raise InputError(NO_SUCH_SKILL.format(argument=argument))
    return named[0]


def unmatched_overrides(known: Collection[str], settings: Settings) -> list[str]:
    """Write a message for each [skills.NAME] table that names none of these skills."""
    names = {*known, *map(posixpath.basename, known)}
    messages = []
    for name in (name for name in settings.skills if name not in names):
        hints = (f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, names, 1))
        messages.append(UNMATCHED.format(name=name) + "".join(hints))
    return messages


def name_of(tree: Tree, path: str) -> str:
    if path != ".":
        return posixpath.basename(path)
    stated = frontmatter.read(tree.file(MAIN_FILE).text).name or ""
    return re.sub(r"[^\w-]+", "-", stated)[:64].strip("-") or "skill"


def load(
    tree: Tree,
    path: str,
    settings: Settings,
    exclude: Collection[str] = (),
    fixtures: Collection[str] = (),
) -> Skill:
    """Read a skill. `exclude` and `fixtures` are as for `contents.find`."""
    whole = tree.with_submodules
    main = tree.file(main_file(path))
    found = contents.find(tree, path, settings, exclude, fixtures)
    files, absent, size = {}, {}, 0
    for seen_at, real in found.files.items():
        if whole.entries[real].mode == SUBMODULE:
            absent[real] = whole.entries[real].oid
            continue
        file = files[relative(path, seen_at)] = whole.file(real)
        size += len(file.data)
        if size > MAX_BYTES or len(found.files) > MAX_FILES:
            raise InputError(TOO_LARGE.format(path=path))
    for key in found.plugin.executed if found.plugin else ():
        if key in files and key.startswith("../") and key.endswith(plugin_files.MANIFEST):
            files[key] = plugin_files.hooks_and_servers(files[key])
    keys = {place: relative(path, seen_at) for place, seen_at in sorted(found.from_root.items())}
    no_edit = found.see_also | found.housekeeping | ignored(found.files, path, settings)
    no_edit.update(name for name in found.files if agent_files.is_workflow(whole, name))
    return Skill(
        path=path,
        name=name_of(tree, path),
        header=frontmatter.read(main.text),
        files=files,
        sources=frozenset(real for real in found.files.values() if real in tree.entries),
        path_in_plugin=found.plugin_root and relative(found.plugin_root, path),
        workspace_files={place: key for place, key in keys.items() if key in files},
        absent_submodules=absent,
        unfollowed=found.unfollowed,
        plugin=found.plugin,
        commands="allowed" if plugin_files.runs_anything(files, found.plugin) else "",
        ignored=frozenset(relative(path, seen_at) for seen_at in no_edit),
    )


def ignored(paths: Collection[str], skill: str, settings: Settings) -> set[str]:
    """Select the paths that `ignore` matches, from the repository's root or the skill's folder."""
    if not (patterns := settings.for_skill(skill).ignore):
        return set()
    import pathspec

    try:
        matches = pathspec.GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error) as error:
        raise InputError(BAD_IGNORE.format(error=error)) from None
    found = {path for path in paths if matches(path) or matches(path.removeprefix(f"{skill}/"))}
    return found - {main_file(skill)}
