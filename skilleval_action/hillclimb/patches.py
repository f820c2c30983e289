"""Applies a proposed patch, or refuses one that goes beyond the editable files."""

import codecs
import posixpath
import re

import tomlkit

from skilleval_action.core.content import File
from skilleval_action.core.settings import FILE_NAME
from skilleval_action.core.tree import ancestors, inside, join
from skilleval_action.hillclimb import mcp_descriptions
from skilleval_action.hillclimb.editable_files import EditableFiles
from skilleval_action.hillclimb.types import Edit, Patch
from skilleval_action.hillclimb.variant import suite_key
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.skills import catalog

MAX_EDITS = 20
MAX_CHARACTERS = 200_000

# The proposer is told these, so none may depend on what the evals hold.
OUTSIDE = "{path!r} is outside the editable surface."
NOT_ONCE = "The text to replace stands {count} times in {path}, and must stand there once."
NOT_A_DESCRIPTION = "In {path}, only the descriptions of tools may change."
NOT_OFFERED = "The {setting} {value!r} is not among those that may be tried."
NO_CHANGE = "The patch changes nothing."
TOO_LARGE = f"One patch has at most {MAX_EDITS} edits and {MAX_CHARACTERS:,} characters."
BREAKS_HEADER = "The patch breaks the skill's frontmatter, or changes its name."
REACHES_OUT = "The patch breaks the skill, or changes which files it, its suite or its agent use."


class Refused(Exception):
    """A patch is not allowed. The message is shown to the user and the next proposer."""


def _may_create(path: str, variant: LoadedSkill, editable: EditableFiles) -> bool:
    tree, names = variant.tree, path.split("/")
    own_names = posixpath.relpath(path, variant.skill.path).split("/")
    return (
        editable.folder is not None
        and inside(path, editable.folder)
        and path.isprintable()
        and not any(name.startswith(".") for name in own_names)
        and own_names[0] not in catalog.EVAL_FOLDERS
        and names[-1] not in (catalog.MAIN_FILE, FILE_NAME)
        and not tree.under(path)
        and tree.entries.keys().isdisjoint((path, *ancestors(path)))
    )


def _target(edit: Edit, variant: LoadedSkill, editable: EditableFiles) -> str:
    path = join(".", edit.path)
    if path is None or not (path in editable.texts or _may_create(path, variant, editable)):
        raise Refused(OUTSIDE.format(path=edit.path))
    return path


def _replaced(text: str, edit: Edit) -> str:
    new = edit.new.replace("\r\n", "\n")
    if not edit.old:
        return new
    # A model seldom quotes the spaces at the ends of lines.
    *lines, last = edit.old.split("\n")
    pattern = r"[ \t]*\n".join(map(re.escape, [*(line.rstrip() for line in lines), last]))
    edited, count = re.subn(pattern, lambda _: new, text)
    if count != 1:
        raise Refused(NOT_ONCE.format(count=count, path=edit.path))
    return edited


def edited_texts(patch: Patch, variant: LoadedSkill, editable: EditableFiles) -> dict[str, str]:
    """The files that the patch changes, as text."""
    if len(patch.edits) > MAX_EDITS or sum(len(e.new) for e in patch.edits) > MAX_CHARACTERS:
        raise Refused(TOO_LARGE)
    texts: dict[str, str] = {}
    for edit in patch.edits:
        path = _target(edit, variant, editable)
        text = texts.get(path, editable.texts.get(path, ""))
        texts[path] = _replaced(text, edit)
    for path, text in texts.items():
        is_server = editable.parts.get(path) == "tools"
        if is_server and not mcp_descriptions.only_changed(path, editable.texts[path], text):
            raise Refused(NOT_A_DESCRIPTION.format(path=path))
    return {path: text for path, text in texts.items() if text != editable.texts.get(path)}


def _saved_like(path: str, text: str, variant: LoadedSkill) -> File:
    """Encode `text` with the line endings, byte order mark and mode of the existing file."""
    if path not in variant.tree.entries:
        return File(data=text.encode(), executable=text.startswith("#!"))
    old = variant.tree.file(path)
    mark = codecs.BOM_UTF8 if old.data.startswith(codecs.BOM_UTF8) else b""
    ending = "\r\n" if b"\r\n" in old.data else "\n"
    return File(data=mark + text.replace("\n", ending).encode(), executable=old.executable)


def _model_changes(patch: Patch, variant: LoadedSkill, editable: EditableFiles) -> dict[str, str]:
    offered = {"model": editable.allowed.models, "thinking": editable.allowed.thinking}
    changes = {}
    for setting, choices in offered.items():
        value = getattr(patch, setting)
        if value and value != getattr(variant.agent_settings, setting):
            if value not in choices:
                raise Refused(NOT_OFFERED.format(setting=setting, value=value))
            changes[setting] = value
    return changes


def _with_overrides(path: str, changes: dict[str, str], variant: LoadedSkill) -> str:
    """Return the settings file with `changes` applied to this skill alone."""
    text = variant.tree.file(path).text if path in variant.tree.entries else ""
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    skill = variant.skill.path
    tables = document.setdefault("skills", tomlkit.table(is_super_table=True))
    stated = {posixpath.normpath(name): name for name in tables}
    name = stated.get(skill) or stated.get(posixpath.basename(skill)) or skill
    if name not in tables:
        tables[name] = {"agent": changes}
    elif "agent" not in tables[name]:
        tables[name]["agent"] = changes
    else:
        tables[name]["agent"].update(changes)
    return tomlkit.dumps(document)


def files(patch: Patch, variant: LoadedSkill, editable: EditableFiles) -> dict[str, File]:
    texts = edited_texts(patch, variant, editable)
    if changes := _model_changes(patch, variant, editable):
        path = variant.tree.resolve(FILE_NAME) or FILE_NAME
        texts[path] = _with_overrides(path, changes, variant)
    if not texts:
        raise Refused(NO_CHANGE)
    return {path: _saved_like(path, text, variant) for path, text in texts.items()}


def check_result(before: LoadedSkill, after: LoadedSkill, written: set[str]) -> None:
    """Refuse a patch that breaks the frontmatter, or changes the suite or the files in use."""
    old, new = before.skill.header, after.skill.header
    if new.name != old.name or (new.error and not old.error):
        raise Refused(BREAKS_HEADER)
    created = written - before.tree.entries.keys() - {FILE_NAME}
    if (
        suite_key(after) != suite_key(before)
        or after.skill.sources - before.skill.sources != created
        or after.agent_files.keys() - before.agent_files.keys()
    ):
        raise Refused(REACHES_OUT)
