"""Finds the agents, commands, programs and other skills of its plugin that a skill asks for."""

import functools
import re
from collections.abc import Callable, Collection, Iterator
from weakref import WeakKeyDictionary

from skilleval_action.core.outcome import PluginCopy
from skilleval_action.core.tree import Tree, inside, relative
from skilleval_action.skills import plugin as plugins
from skilleval_action.skills import references, see_also
from skilleval_action.skills.plugin import Part, Plugin

_WORD = re.compile(r"[a-z0-9]+")
_NAME_STARTS, _NAME_ENDS = r"(?a:(?<![\w/.:-]))", r"(?a:(?![\w/-]|\.\w))"
_LISTED_SKILLS = re.compile(r"^skills:.*(?:\n[ \t-].*)*", re.MULTILINE)

_named: WeakKeyDictionary[Tree, dict[tuple[str, str, str], list[Part]]] = WeakKeyDictionary()


def named_in(plugin: Plugin, file: str) -> list[Part]:
    """List the parts that a file asks for by name."""
    known = _named.setdefault(plugin.tree, {})  # A plugin's skills share pages.
    if (key := (plugin.root, plugin.name, file)) not in known:
        known[key] = list(_read(plugin, file))
    return known[key]


@functools.lru_cache(maxsize=2048)
def spellings(part: Part) -> frozenset[str]:
    """List the ways to write a part's name, such as `code-reviewer` and `Code Reviewer`."""
    names = {part.name, part.name.replace("-", " ")}
    written = {form for name in names for form in (name, name.capitalize(), name.title())}
    return frozenset([part.name] if part.kind == "program" else written)


def _read(plugin: Plugin, file: str) -> Iterator[Part]:
    is_page = file.endswith(references.PROSE)
    parts = tuple(part for part in plugin.parts if is_page or part.kind == "program")
    if not (parts and (is_page or file.endswith(references.SCRIPTS))):
        return
    text = plugins.file_at(plugin.tree, file).text
    yield from (p for p in _asked_for(text, plugin.name, parts) if not inside(file, p.path))


@functools.lru_cache(maxsize=2048)  # Base and head share most pages.
def _asked_for(text: str, plugin: str, parts: tuple[Part, ...]) -> tuple[Part, ...]:
    words = set(_WORD.findall(text.lower()))
    likely = (part for part in parts if words.issuperset(_WORD.findall(part.name.lower())))
    return tuple(part for part in likely if _asks_for(text, plugin, part))


def _asks_for(text: str, plugin: str, part: Part) -> bool:
    if not (names := [name for name in spellings(part) if name in text]):
        return False
    if part.kind != "skill":
        return bool(_mention(plugin, part).search(text))
    listed = _NAME_STARTS + re.escape(part.name) + _NAME_ENDS
    if "skills:" in text and any(re.search(listed, key) for key in _LISTED_SKILLS.findall(text)):
        return True
    return see_also.is_used(text, names, _mention(plugin, part))


@functools.lru_cache(maxsize=2048)
def _mention(plugin: str, part: Part) -> re.Pattern[str]:
    folders = re.escape(part.subfolder.replace("/", ":"))
    name = (f"(?:{folders}:)?" if folders else "") + re.escape(part.name) + _NAME_ENDS
    if part.kind == "program":
        return re.compile(rf"(?a:(?<![\w.-])){re.escape(part.name)}(?a:(?![\w-]|\.\w))")
    whole, typed = _NAME_STARTS + name, rf"(?a:(?<![\w./}}~<-]))/{name}"
    in_words, kind = whole.replace(r"\-", r"[-\s]"), rf"(?:sub-?)?{part.kind}(?:_type)?"
    calls = [rf"(?a:\b){re.escape(plugin)}:{name}", rf"\b{kind}\W{{1,3}}{name}"]
    calls += [rf"{in_words}\W{{1,3}}{kind}", rf"(?-i:{whole}[`*]{{0,2}} ?[{references.UNSPACED}])"]
    if "-" in part.name or part.kind == "command":
        calls += [typed]
    else:  # `/pricing` is more often a web page's path, unless it is the thing to run.
        calls += [rf"(?:{see_also.USES}|\b(must|first)\b)\W+(?:\w+\W+)?{typed}"]
        calls += [rf"{typed}\W+(?:skill|command|first)\b"]
    if part.kind == "agent":  # An agent is named for its role.
        role = "|".join(map(re.escape, sorted(spellings(part))))
        calls += [rf"\b(the|ask|spawn|launch|dispatch)\s+(?-i:{role}){_NAME_ENDS}"]
    # A name of one word, such as `review`, counts only where it is marked as a name.
    bare = rf"[`*]{name}[`*]|@{name}" + (f"|{whole}" if "-" in part.name else "")
    return re.compile(f"(?P<call>[`*]?(?:{'|'.join(calls)}))|(?-i:{bare})", re.IGNORECASE)


def copy_of(
    plugin: Plugin,
    skill: str,
    parts: Collection[Part] = (),
    reached: Callable[[set[str]], set[str]] = set,
) -> PluginCopy:
    """Describe the plugin as the sessions of one skill get it.

    `reached` adds to some files all that they lead to.
    """
    servers = set(plugin.settings_files("mcpServers"))

    def keys(kind: str) -> tuple[str, ...]:
        return tuple(sorted(relative(skill, part.path) for part in parts if part.kind == kind))

    return PluginCopy(
        name=plugin.name,
        folder=relative(plugin.root, skill),
        skills=keys("skill"),
        agents=keys("agent"),
        commands=keys("command"),
        searched=tuple(sorted({relative(skill, p.found_in) for p in parts if p.subfolder})),
        hooks=tuple(relative(skill, path) for path in plugin.settings_files("hooks")),
        servers=tuple(relative(skill, path) for path in plugin.settings_files("mcpServers")),
        executed=tuple(sorted(relative(skill, p) for p in reached({*plugin.always_loaded}))),
        server_code=tuple(sorted(relative(skill, p) for p in reached(servers) - servers)),
    )
