"""Edits to a session's copy of SKILL.md. Every other byte stays as its author saved it."""

import json
import re

from skilleval_action.core.outcome import PLUGIN_ROOT
from skilleval_action.skills import frontmatter
from skilleval_action.skills.frontmatter import Frontmatter

_FRONTMATTER = re.compile(rb"(\xef\xbb\xbf)?\s*---.*?(?=\n---)", re.DOTALL)


def without_model(data: bytes) -> bytes:
    """Drop the skill's choice of a model, so that every session runs on the tested one."""
    return _edited(data, b"model")


def with_description(data: bytes) -> bytes:
    """Describe a skill by its first line if Claude Code finds no description.

    It does that itself for a project's skill, but does not list such a skill from a plugin.
    """
    stated = frontmatter.read(data.decode(errors="replace"))
    if stated.has_usable_description or not (lines := stated.body.strip().splitlines()):
        return data
    entry = f"\ndescription: {json.dumps(lines[0].lstrip('# ')[:100], ensure_ascii=False)}"
    if stated.fields and data.startswith(b"---"):
        return _edited(data, b"description", entry.encode())
    return f"---{entry}\n---\n{stated.body}".encode()


def forceable(data: bytes, stated: Frontmatter, name: str) -> bytes:
    """Give the skill this name, and show it to users, so that it can be forced."""
    if stated.error and re.search(r": |^\W", stated.name):
        # A new name could mend the YAML, and hide that the agent does not load the skill.
        return _edited(data, b"user-invocable")
    if name == stated.name and "user-invocable" not in stated.fields:
        return data
    return _edited(data, b"name|user-invocable", f"\nname: {name}".encode())


def with_plugin_root(data: bytes, root: str) -> bytes:
    return data.replace(f"${{{PLUGIN_ROOT}}}".encode(), root.encode())


def takes_arguments(stated: Frontmatter) -> bool:
    """Whether the skill is a command, in which `$1` is a word of the user's and not a price."""
    declared = stated.fields.get("arguments") or stated.fields.get("argument-hint")
    only_typed = stated.fields.get("disable-model-invocation")
    return bool(declared or only_typed or re.search(r"(?<!\\)\$ARGUMENTS", stated.body))


def _edited(data: bytes, dropped_keys: bytes, added: bytes = b"") -> bytes:
    if not (head := _FRONTMATTER.match(data)):
        return data
    entry = rb"""\n["']?(%s)["']?[ \t]*:.*(\n[ \t].*)*""" % dropped_keys
    return re.sub(entry, b"", head[0]) + added + data[head.end() :]
