"""The files of a repository that one file links to, names, sources or imports."""

import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import Tree, ancestors, inside, join, parent, relative
from skilleval_action.skills import script_text
from skilleval_action.skills.script_text import JOINED_STRINGS

MAIN_FILE = "SKILL.md"
PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"
PROSE = (".md", ".mdx", ".txt")
SHELL = (".sh", ".bash", ".zsh")
JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".jsx")
SCRIPTS = (*SHELL, *JAVASCRIPT, ".py", ".rb", ".pl", ".ps1", ".R")
DATA = (".json", ".yaml", ".yml", ".toml")
UNSPACED = r"\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af\uff66-\uff9f"
"""Thai, Lao, Japanese, Chinese and Korean letters, which may touch a path or a name."""
INVENTORY_SKILLS = 5
"""A data file that names files of so many other skills lists them, and needs none."""

# A skill that names one of these means the user's project, not the repository that it is kept in.
_IN_ANY_PROJECT = re.compile(
    r"(readme|licen[cs]e|changelog|contributing|(?-i:SECURITY|AGENTS|CLAUDE|GEMINI|SKILL"
    r"|ARCHITECTURE|HISTORY|ROADMAP|TODO))"
    r"([._-]\w{2,5})?(\.(md|txt|rst))?"
    r"|(package(-lock)?|tsconfig|composer|settings)\.json|(pyproject|cargo|mise|skilleval)\.toml"
    r"|(llms|robots)\.txt"
    r"|requirements[\w-]*\.txt|go\.(mod|sum)|setup\.(py|cfg)|[\w-]+[.-]lock(\.yaml)?"
    r"|[\w.-]+\.config\.\w+|docker-compose\.ya?ml|pom\.xml|global\.json|\.[\w.-]+"
    r"|\.(github|vscode|[\w]+-plugin)/(?!skills/).*|\.claude/(settings[\w.]*|claude\.md)",
    re.IGNORECASE,
)
_USUAL_FOLDER = re.compile(
    r"(\./)?(src|lib|app|bin|docs?|tests?|scripts|examples|assets|references|templates|evals"
    r"|skills|plugins|agents|commands|hooks|packages|tools|config|data|\.[\w-]+(/skills)?)?/?"
)
_WORD = re.compile(r"[\w@${}.~%+*</-]+")
_WITH_BACKSLASHES = re.compile(r"[\w@${}.~%+*</\\-]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_AFTER_EXTENSION = re.compile(rf"(\.[A-Za-z0-9]{{1,5}})(?=[{UNSPACED}])")
_TO_LAST_ASCII = re.compile(r".*[ -~]")
_HOOK_FILES = ("hooks/hooks.json", ".claude-plugin/plugin.json", ".mcp.json")
_ENTERS_PLUGIN = re.compile(rf'(\bcd|"cwd":)[ \\"\'${{]{{1,6}}{PLUGIN_ROOT}')
_LINK_FROM_ROOT = re.compile(r"\]\(<?/[^()\n]{0,500}")
_SPACED = re.compile(
    r"\](?:\(|: *)<([^<>#\n]{1,500})|[`\"'](\.\./[^`\"'#\n]{1,500})"
    r"|\](?:\(|: *)(\.\./[^()\"#\r\n]{1,500})"
)
_RUN_AS_MODULE = re.compile(r"\b(?:python[\d.]*|py|uv run)(?: +-[A-Za-z])* +-m +([A-Za-z_][\w.]*)")
_PLUGIN_VARIABLE = re.compile(rf"\$\{{?{PLUGIN_ROOT}(?::?-[^\n]{{0,200}}?(?=\}}))?\}}?\"?")
_QUOTED_VARIABLE = re.compile(r"""(\$\w+|\$\{[^}\n]{1,200}\})\\*["']?/(?:\\*["'](?=\w))?""")
_LEADING_VARIABLE = re.compile(r"(?:\$\{?\w+\}?|\{\w+\}|\}|<[\w-]+)?/")
_VARIABLE = re.compile(r"[${*<]")
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^()]{0,5000}\)|[\w.,* \t]+)", re.MULTILINE
)
_MODULE_ENDINGS = (*JAVASCRIPT, ".json", ".rb", *(f"/index{suffix}" for suffix in JAVASCRIPT))

Start = Literal["file", "plugin", "root"]


class Reference(NamedTuple):
    target: str
    """A file or folder, by its path in the repository."""
    start: Start = "file"
    """What the path was written from: the file or its skill, the plugin, or the working folder."""
    folder: str = "."
    """The folder of the repository that `start` stands for."""
    followed: bool = True
    """False for a folder of which there is no telling which files are meant."""


def may_hold_paths(path: str) -> bool:
    """Whether a file of this name is searched for references."""
    return path.endswith((*PROSE, *SCRIPTS, *DATA)) or "." not in posixpath.basename(path)


def with_plain_variables(text: str) -> str:
    """Write `"$A"/b` as `$A/b`, in JSON too, and spell the plugin's root in one way."""
    text = _QUOTED_VARIABLE.sub(r"\1/", text)
    return _PLUGIN_VARIABLE.sub(f" ${PLUGIN_ROOT}", text) if PLUGIN_ROOT in text else text


def is_about_the_project(path: str) -> bool:
    """Whether a file is a README, a manifest or the like, which names all that lies around it."""
    name = posixpath.basename(path)
    return name != MAIN_FILE and bool(_IN_ANY_PROJECT.fullmatch(name))


def owner(tree: Tree, path: str) -> str | None:
    """Find the nearest folder above a file that has a SKILL.md."""
    return next((folder for folder in ancestors(path) if is_skill(tree, folder)), None)


def is_skill(tree: Tree, folder: str) -> bool:
    return (MAIN_FILE if folder == "." else f"{folder}/{MAIN_FILE}") in tree.entries


def plugin_roots(tree: Tree, path: str) -> list[str]:
    """Find the folders that may be the root of a file's plugin, the likeliest first."""
    above = list(ancestors(path))
    stated = [f for f in above if join(f, ".claude-plugin/plugin.json") in tree.entries]
    usual = [parent(folder) for folder in above if posixpath.basename(folder) == "skills"]
    return list(dict.fromkeys([*stated[:1], *usual[:1], "."]))


_found: WeakKeyDictionary[Tree, dict[str, frozenset[Reference]]] = WeakKeyDictionary()


def find(tree: Tree, path: str) -> frozenset[Reference]:
    """Find what the file seen at `path` refers to, of all that exists in the tree."""
    known = _found.setdefault(tree, {})
    if path not in known:
        known[path] = _read(tree, path)
    return known[path]


def _read(tree: Tree, path: str) -> frozenset[Reference]:
    if not may_hold_paths(path):
        return frozenset()
    try:
        data = tree.blob(real) if (real := tree.resolve(path)) in tree.entries and real else b""
    except InputError:  # Loading the skill reports it.
        return frozenset()
    if not path.endswith((*PROSE, *SCRIPTS, *DATA)) and not data.startswith(b"#!"):
        return frozenset()
    return frozenset(_Reader(tree, path, data.decode(errors="replace")).references())


def _files_of_module(name: str) -> Iterator[str]:
    """Yield the paths that `python -m` may run for a dotted name."""
    parts = name.strip(".").split(".")[:20]
    yield from ("/".join([*parts[: depth + 1], "__init__.py"]) for depth in range(len(parts)))
    yield from ("/".join(parts) + ending for ending in (".py", "/__main__.py"))


class _Reader:
    def __init__(self, tree: Tree, path: str, text: str) -> None:
        self.tree, self.path = tree, path
        self.text = with_plain_variables(text)
        self.skill = owner(tree, path)
        self.near = list(dict.fromkeys([parent(path), self.skill or parent(path)]))
        self.plugins = plugin_roots(tree, path)
        self.is_script = not path.endswith((*PROSE, *DATA))
        # A README's paths are for those who maintain the skill, and a data file's are examples.
        self.instructs = not path.endswith(DATA) and not is_about_the_project(path)

    def references(self) -> Iterator[Reference]:
        by_word = {word: [*self._resolve(word)] for word in self._words(self.text)}
        found = {r for word, named in by_word.items() for r in named if self._is_meant(word, r)}
        if self.path.endswith(DATA) and self._is_inventory(found):
            found = {r for r in found if r.start == "plugin" or self._is_own(r.target)}
        if self.is_script:
            folders = set(self._folders_from_own_place())
            taken = {reference.target for reference in folders}
            found = folders | {reference for reference in found if reference.target not in taken}
        # In [docs/a.md](../../docs/a.md), the first path is only the link's text.
        linked = {reference.target for reference in found if reference.start != "root"}
        linked = {target for target in linked if not (self.skill and inside(target, self.skill))}
        yield from (r for r in found if r.start != "root" or r.target not in linked)
        if self.path.endswith(".py") or "python" in self.text.partition("\n")[0]:
            yield from map(Reference, self._imports())

    def _is_own(self, target: str) -> bool:
        return self.skill is not None and owner(self.tree, f"{target}/") == self.skill

    def _is_meant(self, word: str, reference: Reference) -> bool:
        """False for another skill's file that only a script's comments give, as an example."""
        is_relative = word.startswith(("../", "$")) or reference.folder in self.near
        if not self.is_script or (is_relative and reference.folder != "."):
            return True
        is_anothers = owner(self.tree, reference.target) not in (self.skill, None, ".")
        return not is_anothers or word in self._code_words

    @cached_property
    def _code_words(self) -> set[str]:
        return self._words(script_text.without_comments(self.text))

    @cached_property
    def _link_words(self) -> set[str]:
        return self._words("\n".join(_LINK_FROM_ROOT.findall(self.text)))

    def _is_inventory(self, found: set[Reference]) -> bool:
        owners = {owner(self.tree, f"{reference.target}/") for reference in found}
        return len(owners - {self.skill, None, "."}) >= INVENTORY_SKILLS

    def _folders_from_own_place(self) -> Iterator[Reference]:
        """Find the folders that a script reaches from where it lies, such as `"$ROOT"/rules`."""
        above = list(ancestors(self.path))
        for written in script_text.paths_from_own_place(self.text, in_place=self._starts_in_plugin):
            for found in self._first(written, "file", above, folders=True):
                if found.followed and not self.tree.is_file(found.target):
                    yield found

    @property
    def _starts_in_plugin(self) -> bool:
        """Whether a hook or a server goes to the plugin's root, and starts the script there."""
        files = filter(self.tree.entries.__contains__, map(self._in_plugin, _HOOK_FILES))
        texts = (self.tree.blob(file).decode(errors="replace") for file in files)
        name = posixpath.basename(self.path)
        return any(name in text and _ENTERS_PLUGIN.search(text) for text in texts)

    def _in_plugin(self, name: str) -> str:
        return posixpath.normpath(f"{self.plugins[0]}/{name}")

    def _words(self, text: str) -> set[str]:
        """Find everything in the text that may be a path."""
        words = set(_WORD.findall(" ".join(p for p in set(text.split()) if "/" in p or "." in p)))
        if self.is_script:  # join(here, "..", "lib") and here / "lib" / "a.py"
            words.update(_WORD.findall(JOINED_STRINGS.sub("/", text)))
        if "../" in text or "](<" in text or "]: <" in text:
            words.update("".join(groups).strip() for groups in _SPACED.findall(text))
        if " -m " in text:  # python -m tools.lint
            for module in _RUN_AS_MODULE.findall(text):
                words.update(_files_of_module(module))
        if "\\" in text:  # ..\shared\a.md
            parts = " ".join(part for part in text.split() if "\\" in part)
            written = (word for word in _WITH_BACKSLASHES.findall(parts) if "\\" in word[:-1])
            words.update(re.sub(r"\\+", "/", word) for word in written if "." in word)
        words = {word for word in words if "/" in word or "." in word[:-1]}
        words.update(*map(self._in_unspaced_text, list(filter(_UNSPACED.search, words))))
        return {unquote(word).lstrip("*<@").rstrip(".,;:!?") for word in words if len(word) < 500}

    def _in_unspaced_text(self, word: str) -> Iterator[str]:
        """Find the paths that letters touch on either side, as in `先读../a.md再答`."""
        for piece in _AFTER_EXTENSION.sub(r"\1 ", word).split():
            shorter = _TO_LAST_ASCII.match(piece)
            for path in {piece[-500:], shorter[0][-500:] if shorter else ""}:
                starts = (0, *(letter.end() for letter in _UNSPACED.finditer(path)))
                ends = (path[start:] for start in starts)
                yield from (end for end in ends if self._may_start_path(end))

    def _may_start_path(self, word: str) -> bool:
        first = word.partition("/")[0]
        return bool(first) and (first.startswith("$") or self.tree.may_exist(first))

    def _resolve(self, word: str) -> Iterator[Reference]:
        variable = _LEADING_VARIABLE.match(word)
        rest = word[variable.end() :] if variable else word
        if word.startswith(("//", "~")) or not any(map(self.tree.may_exist, self._spellings(rest))):
            return
        if word.startswith(f"${PLUGIN_ROOT}/"):
            yield from self._first(rest, "plugin", self.plugins, folders=True)
        elif rest.startswith("../"):
            for folder in self.near:
                yield from self._first(rest, "file", [folder], folders=True)
        elif found := self._first(rest, "file", self.near, folders=bool(variable)):
            yield from found
        elif word.startswith("/") and not self.is_script:
            if word in self._link_words:
                yield from self._first(rest, "file", ["."], folders=True)
        elif self._is_plugin_data():
            yield from self._first(rest, "file", self.plugins[:1], folders=False)
        elif self.instructs:
            above = self._from_above(rest, after_variable=bool(variable))
            yield from (
                r for r in above if not _IN_ANY_PROJECT.fullmatch(relative(r.folder, r.target))
            )

    def _is_plugin_data(self) -> bool:
        """Whether it is a data file that a plugin's skills share, such as a list of prompts."""
        root = self.plugins[0]
        is_shared = self.path.endswith(DATA) and not (self.skill or is_about_the_project(self.path))
        is_stated = f"{root}/.claude-plugin/plugin.json" in self.tree.entries
        return is_shared and is_stated and "/.claude-plugin/" not in self.path

    def _from_above(self, written: str, *, after_variable: bool) -> list[Reference]:
        if self.is_script and (after_variable or not self.path.endswith(SHELL)):
            # Scripts climb to their root in many ways, such as `parents[2]` or `git rev-parse`.
            return self._first(written, "file", list(ancestors(self.path)), folders=False)
        roots = [folder for folder in self.plugins if not re.search(r"(^|/)\.\w+$", folder)]
        return self._first(written, "root", roots, folders=False)

    def _spellings(self, written: str) -> Iterator[str]:
        """Find the paths that a word may stand for, the likeliest first."""
        yield written
        if self.is_script and written.startswith(".") and "/" in written:
            yield from (written.removesuffix(".js") + ending for ending in _MODULE_ENDINGS)
        if (fixed := _VARIABLE.split(written, 1)[0]) != written:
            yield fixed
            yield fixed[: fixed.rfind("/") + 1]  # refs/$TOPIC.md may be any file in refs/

    def _first(
        self, written: str, start: Start, places: Sequence[str], *, folders: bool
    ) -> list[Reference]:
        """Resolve a path from the first of `places` that has it. `folders` allows a folder."""
        spellings = filter(self.tree.may_exist, self._spellings(written))
        for spelling, place in itertools.product(spellings, places):
            target = join(place, spelling)
            if target is None or self.tree.resolve(target) is None:
                continue
            if self.tree.is_file(target):
                return [Reference(target, start, place)]
            if inside(self.path, target):
                # A folder above the file is reported only if the rest of the path is computed.
                if folders and spelling != written and "$" in written:
                    return [Reference(target, start, place, followed=False)]
            elif folders or (start == "file" and not self.is_script and "/" in spelling):
                return [Reference(target, start, place, not self._holds_skills(target))]
            elif start == "root" and self._is_particular(spelling, target):
                return [Reference(target, start, place, followed=False)]
        return []

    def _is_particular(self, written: str, folder: str) -> bool:
        """Whether a folder that is named from the root is likely to be this repository's."""
        unusual = "/" in written and not _USUAL_FOLDER.fullmatch(written)
        return unusual and not is_skill(self.tree, folder) and not self._holds_skills(folder)

    def _holds_skills(self, folder: str) -> bool:
        return not is_skill(self.tree, folder) and any(
            path.endswith(f"/{MAIN_FILE}") for path in self.tree.under(folder)
        )

    def _imports(self) -> Iterator[str]:
        """Find the Python modules of the repository that the file imports."""
        above = list(ancestors(self.path))
        lines = (line for line in self.text.split("\n") if "sys.path" in line or "__file__" in line)
        strings = re.findall(r"[\"']/?([\w./-]+)[\"']", JOINED_STRINGS.sub("/", "\n".join(lines)))
        added = filter(None, (join(folder, name) for name in set(strings) for folder in above))
        search = [above[0], *sorted(filter(self.tree.under, set(added))), *above[1:]]
        for source, imported in set(_IMPORT.findall(self.text)):
            dots = len(source) - len(source.lstrip("."))
            for name in re.findall(r"(?:^|[,(])\s*([\w.]+)", re.sub("#.*", "", imported)) or [""]:
                parts = list(filter(None, f"{source}.{name}".split(".")))
                places = above[dots - 1 : dots] if dots else search
                yield from next(filter(None, (self._modules(p, parts) for p in places)), [])

    def _modules(self, folder: str, parts: Sequence[str]) -> list[str]:
        """Find the files that importing a dotted name from a folder runs."""
        stems = ("/".join(parts[: depth + 1]) for depth in range(min(len(parts), 20)))
        files = (join(folder, stem + end) for stem in stems for end in (".py", "/__init__.py"))
        return [file for file in files if file and self.tree.is_file(file)]
