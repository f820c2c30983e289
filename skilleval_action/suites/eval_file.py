"""One eval file of one skill, and the way from it to the files that it names."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from skilleval_action.core import documents
from skilleval_action.core.content import File
from skilleval_action.core.documents import DocumentError
from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import Tree, join, parent, relative
from skilleval_action.suites import loose_values, native_format, polarity

MAX_SUITE_BYTES = 200_000_000
TOO_MANY_BYTES = f"the suite's prompts and fixtures pass the limit of {MAX_SUITE_BYTES:,} bytes."
NOT_FOUND = "a file that it names is not in the repository, or git ignores it"


class Unreadable(NamedTuple):
    """Stands for the cases of an included file that cannot be read."""

    name: str
    error: InputError


@dataclass
class Reading:
    """What the eval files of one skill share while they are read."""

    tree: Tree
    skill: str
    names: frozenset[str]
    """What the skill is called: by its folder and by its frontmatter."""
    eval_files: frozenset[str]
    used: set[str] = field(default_factory=set)
    """Fixtures, graders and the like, which are no part of the skill."""
    _files: dict[str, File] = field(default_factory=dict)
    _size: int = 0

    @cached_property
    def folders(self) -> dict[str, set[str]]:
        """The repository's folders, by name."""
        found: dict[str, set[str]] = {}
        for folder in self.tree.folders:
            found.setdefault(posixpath.basename(folder), set()).add(folder)
        return found

    @cached_property
    def content(self) -> dict[str, list[str]]:
        """The paths in the skill of its files, by name. Its evals and tests are left out."""
        found: dict[str, list[str]] = {}
        for local in (path.removeprefix(f"{self.skill}/") for path in self.tree.under(self.skill)):
            if not re.match(r"(?:evals?|evaluations|tests?|\.[^/]*)/", local):
                found.setdefault(posixpath.basename(local), []).append(local)
        return found

    @cached_property
    def eval_folders(self) -> Counter[str]:
        """How many eval files each folder holds."""
        return Counter(map(parent, self.eval_files))

    def spend(self, size: int) -> None:
        self._size += size
        if self._size > MAX_SUITE_BYTES:
            raise DocumentError(TOO_MANY_BYTES)

    def file(self, path: str) -> File:
        # Each use has a price too, or many cases that name one big folder would have no limit.
        self.spend(len(path))
        if path not in self._files:
            self._files[path] = self.tree.file(path)
            self.spend(len(self._files[path].data))
        return self._files[path]


@dataclass
class EvalFile:
    reading: Reading
    path: str
    data: Any
    case_keys: frozenset[str] = frozenset()
    """The top-level keys that hold its cases, once they are known."""

    @cached_property
    def folder(self) -> str:
        return parent(self.path)

    @cached_property
    def top(self) -> loose_values.Fields:
        """The file's top-level keys."""
        return loose_values.fields(self.data, "the file") if isinstance(self.data, dict) else {}

    @cached_property
    def is_native(self) -> bool:
        """Whether it declares the native format, in which nothing is inferred."""
        return native_format.VERSION_KEY in self.top

    @cached_property
    def names(self) -> frozenset[str]:
        """What its prompts may call the skill."""
        stated = self.top.get("skill_name") or self.top.get("skill")
        return self.reading.names | ({stated} if isinstance(stated, str) else set())

    @cached_property
    def tests_routing(self) -> bool:
        """Whether its name, or what any of its cases expects, shows that it tests triggering."""
        place = "/".join(self.path.split("/")[-2:])
        if polarity.ABOUT_TRIGGERS.search(place):
            return not any(map(polarity.ABOUT_TRIGGERS.search, self.names))
        lists = self.top.values() if self.top else [self.data]
        cases = (c for v in lists if isinstance(v, list) for c in v if isinstance(c, dict))
        expected = (c[key] for c in cases for key in polarity.EXPECTED_KEYS.intersection(c))
        words = (word for word in expected if isinstance(word, str) and " " not in word)
        return any(polarity.of_label(word) is False for word in words)

    @cached_property
    def is_negative(self) -> bool:
        """Whether its name or folder says that none of its cases should trigger the skill."""
        local = posixpath.splitext(self.path.removeprefix(f"{self.reading.skill}/"))[0]
        names = (name for name in local.split("/") if name not in self.names)
        routing = bool(polarity.ABOUT_TRIGGERS.search(local)) and self.tests_routing
        return not self.is_native and any(
            polarity.of_group(name, routing=routing) is False for name in names
        )

    def find(self, name: str, *bases: str) -> str | None:
        """Find the file or folder that the suite means by `name`."""
        here, tree = self.folder, self.reading.tree
        usual = self.reading.skill, here, parent(here), f"{here}/fixtures", f"{here}/files", "."
        for base in bases or usual:
            path = join(base, name.strip().replace("\\", "/"))
            if path is not None and (path in tree.entries or tree.resolve(path) is not None):
                return path
        return None

    def beside(self, name: str) -> str | None:
        return self.find(name, self.folder)

    def require(self, name: str) -> str:
        if (path := self.beside(name) or self.find(name)) is None:
            raise DocumentError(NOT_FOUND, quote=name)
        return path

    def from_skill(self, path: str) -> str:
        """Write a path of the repository from the skill's folder, as the native format does."""
        if path.startswith(prefix := f"{self.reading.skill}/"):
            return path.removeprefix(prefix)
        return relative(self.reading.skill, path)

    def file_entry(self, target: str, path: str) -> loose_values.Fields:
        """Make the entry of `files` that puts the repository's `path` at `target`."""
        return {"path": target, "source": self.from_skill(path)}

    def starter_entry(self, path: str) -> loose_values.Fields:
        """Make the entry of `files` that starts the workspace as a folder, or with one file."""
        is_file = self.reading.tree.is_file(path)
        return self.file_entry(posixpath.basename(path) if is_file else ".", path)

    def text(self, path: str) -> str:
        """Read another file of the suite as text."""
        self.reading.used.add(path)
        self.reading.spend(len(data := self.reading.file(path).data))
        try:
            return documents.decode(data)
        except DocumentError as fault:
            raise DocumentError(f"a file that it names is {fault}", quote=path) from None

    def included(self, name: str) -> list[Any]:
        """List the cases in another file, or one `Unreadable` if it cannot be read."""
        try:
            cases = loose_values.listed(self.document(self.require(name)))
        except InputError as error:
            return [Unreadable(name, error)]
        # As plain objects, since their lines are not this file's.
        return [dict(case) if isinstance(case, dict) else case for case in cases]

    def document(self, path: str) -> Any:
        self.reading.used.add(path)
        try:
            return documents.parse(path, self.reading.file(path).data)
        except DocumentError as fault:
            raise DocumentError(f"a file that it names is {fault}", quote=path) from None
