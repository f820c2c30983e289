"""Finds the agents, commands, programs and other skills of its plugin that a skill asks for."""

import functools
import re
from collections.abc import Callable, Collection, Iterator

from skilleval_action.core.outcome import PluginCopy
from skilleval_action.core.tree import inside, relative
from skilleval_action.skills import frontmatter, references
from skilleval_action.skills import plugin as plugins
from skilleval_action.skills.plugin import Part, Plugin

_WORD = re.compile(r"\w[\w.-]*")
_NAME_ENDS = r"(?![\w/-]|\.\w)"
_LISTED_SKILLS = re.compile(r"^skills:.*(?:\n[ \t-].*)*", re.MULTILINE)
_USES = re.compile(
    r"\b(us|invok|load|run|call|follow|appl[yi]|read|delegat|activat|requir|execut)(e|es|s|ing)?\b"
    r"|\bSkill\(|\b(must|first|prerequisites?)\b",
    re.IGNORECASE,
)
_POINTS_ELSEWHERE = re.compile(
    r"\b(see|related|instead|not (to )?use|not for|other skills)\b", re.I
)


def named_in(plugin: Plugin, file: str) -> Iterator[Part]:
    """Yield the parts that a file asks for by name."""
    is_page = file.endswith(references.PROSE)
    if not (is_page or file.endswith(references.SCRIPTS)):
        return
    text = plugins.file_at(plugin.tree, file).text
    for part in _asked_for(text, plugin.name, tuple(plugin.parts), is_page):
        if not inside(file, part.path):
            yield part


@functools.lru_cache(maxsize=2048)  # A plugin's skills share pages, and each is read for all.
def _asked_for(text: str, plugin: str, parts: tuple[Part, ...], is_page: bool) -> tuple[Part, ...]:
    words = {word.rstrip(".") for word in set(_WORD.findall(text))}
    named = (part for part in parts if part.name in words)
    return tuple(
        p for p in named if p.kind == "program" or (is_page and _asks_for(text, plugin, p))
    )


def _asks_for(text: str, plugin: str, part: Part) -> bool:
    if part.kind != "skill":
        return bool(_mention(plugin, part).search(text))
    listed = rf"(?<![\w/.:-]){re.escape(part.name)}{_NAME_ENDS}"
    if any(re.search(listed, names) for names in _LISTED_SKILLS.findall(text)):
        return True
    lines = (line for line in _lines_of_use(text) if part.name.lower() in line.lower())
    return any(_mention(plugin, part).search(line) for line in lines)


@functools.lru_cache(maxsize=2048)
def _mention(plugin: str, part: Part) -> re.Pattern[str]:
    name = re.escape(part.name) + _NAME_ENDS
    qualified, typed = rf"\b{re.escape(plugin)}:{name}", rf"(?<![\w./}}~<-])/{name}"
    if part.kind == "command":
        return re.compile(f"{qualified}|{typed}")
    whole, kind = rf"(?<![\w/.:-]){name}", rf"(?:sub-?)?{part.kind}(?:_type)?"
    if "-" in part.name:
        return re.compile(f"{qualified}|{typed}|{whole}", re.I)
    # A name of one word, such as `review`, counts only where it is marked as a name.
    marked = rf"""[`*]{name}[`*]|@{name}|\b{kind}\W{{1,3}}{name}|{whole}\W{{1,3}}{kind}"""
    # `/pricing` is more often a web page's path, unless it is the thing to run.
    run = rf"(?:{_USES.pattern})\W+(?:\w+\W+)?{typed}|{typed}\W+(?:skill|command|first)\b"
    return re.compile(f"{qualified}|{run}|{marked}", re.I)


@functools.lru_cache(maxsize=1)  # A page is searched for one skill after another.
def _lines_of_use(text: str) -> tuple[str, ...]:
    """List the lines that tell the agent to use something, and not where else it might look."""
    heading, lines = "", []
    for line in frontmatter.read(text).body.split("\n"):
        heading = line if line.startswith("#") else heading
        # The words of a name, such as `run-tests`, say nothing of how it is used.
        words = " ".join(word for word in line.split() if "-" not in word or "Skill(" in word)
        if _USES.search(words) and not _POINTS_ELSEWHERE.search(f"{heading} {words}"):
            lines.append(line)
    return tuple(lines)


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
        hooks=tuple(relative(skill, path) for path in plugin.settings_files("hooks")),
        servers=tuple(relative(skill, path) for path in plugin.settings_files("mcpServers")),
        executed=tuple(sorted(relative(skill, p) for p in reached({*plugin.always_loaded}))),
        server_code=tuple(sorted(relative(skill, p) for p in reached(servers) - servers)),
    )
