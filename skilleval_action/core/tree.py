"""The files of a repository at one moment, wherever they are kept."""

import bisect
import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from skilleval_action.core.content import File
from skilleval_action.core.errors import InputError

MAX_LINK_HOPS = 40
REGULAR, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
MAX_NEEDLES = 100
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
NOT_FETCHED = (
    "{path}: only its Git LFS pointer is here. Run `git lfs pull`, or give actions/checkout "
    "`lfs: true`."
)


class TreeEntry(NamedTuple):
    mode: str
    oid: str
    """Equal for equal content. Empty where only reading the file can tell."""


def join(folder: str, path: str) -> str | None:
    """Join and normalise two paths. None if it leads out of the repository."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return None if joined.startswith("/") or joined.split("/")[0] == ".." else joined


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "."


def relative(folder: str, path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def ancestors(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first, down to "."."""
    while path != ".":
        path = parent(path)
        yield path


def inside(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")


class Tree(ABC):
    """A repository's files, by POSIX path from the root, which is ".". None is git-ignored."""

    entries: Mapping[str, TreeEntry]
    submodules: Mapping[str, str] = {}
    """Each submodule's folder and commit. Their files are not among the entries."""

    @abstractmethod
    def blob(self, path: str) -> bytes:
        """An entry's bytes: for a symlink, its target."""

    def checked_out(self, path: str) -> bytes:
        """A file's bytes as a checkout would have them."""
        return self.blob(path)

    def open_submodule(self, path: str) -> "Tree | None":
        """A submodule's own tree, if its files are here."""
        return None

    @cached_property
    def with_submodules(self) -> "Tree":
        """This tree with the files of its submodules in their places."""
        return _WithSubmodules(self) if self.submodules else self

    @cached_property
    def symlinks(self) -> list[str]:
        return [path for path, entry in self.entries.items() if entry.mode == SYMLINK]

    @cached_property
    def _link_targets(self) -> dict[str, str]:
        return {}

    @cached_property
    def folders(self) -> frozenset[str]:
        parents = set(map(parent, self.entries))
        return frozenset(parents.union(*map(ancestors, parents)))

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset({"", ".", "..", *map(posixpath.basename, {*self.entries, *self.folders})})

    def may_exist(self, path: str) -> bool:
        """Whether a relative path may name something, from any folder. Its last part decides."""
        return path.rpartition("/")[2] in self._names or self._has_absent_submodule

    @cached_property
    def _has_absent_submodule(self) -> bool:
        return any(entry.mode == SUBMODULE for entry in self.entries.values())

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.entries)

    def under(self, folder: str) -> list[str]:
        """List the entries below a folder, at any depth. Symlinks are not followed."""
        if folder == ".":
            return self.paths
        start, end = (bisect.bisect_left(self.paths, folder + edge) for edge in "/0")
        return self.paths[start:end]

    def resolve(self, path: str) -> str | None:
        """Follow symlinks to the file or folder that `path` names, if it is in the tree."""
        current = join(".", path)
        for _ in range(MAX_LINK_HOPS):
            if current is None:
                return None
            link = current
            while link != "." and link not in self.entries:
                link = parent(link)
            if link != "." and self.entries[link].mode == SUBMODULE:
                return link
            if link == "." or self.entries[link].mode != SYMLINK:
                return current if current in self.entries or current in self.folders else None
            if link not in self._link_targets:
                self._link_targets[link] = self.blob(link).decode(errors="replace")
            current = join(parent(link), self._link_targets[link] + current[len(link) :])
        return None

    def containing(self, needles: Collection[str], among: Collection[str]) -> set[str]:
        """Select the files `among` that may hold any of `needles`: all, for many needles."""
        return set(among) if len(needles) > MAX_NEEDLES else self._search(needles, among)

    def _search(self, needles: Collection[str], among: Collection[str]) -> set[str]:
        wanted = [os.fsencode(needle) for needle in needles]
        return {path for path in among if any(map(self.blob(path).__contains__, wanted))}

    def is_file(self, path: str) -> bool:
        return self.resolve(path) in self.entries

    def file(self, path: str) -> File:
        real = self.resolve(path)
        if real is None and join(".", path) in self.entries:
            raise InputError(f"{path}: a symbolic link to a file that is not in the repository.")
        if real is None or real not in self.entries:
            raise InputError(f"{path}: no such file in the repository.")
        data = self.checked_out(real)
        if data.startswith(LFS_POINTER):
            raise InputError(NOT_FETCHED.format(path=path))
        return File(data=data, executable=self.entries[real].mode == EXECUTABLE)

    def walk(self, path: str, _open: tuple[str, ...] = ()) -> dict[str, str]:
        """Map each file at or below `path`, as seen through symlinks, to its real path."""
        real = self.resolve(path)
        if real is None or any(inside(folder, real) for folder in _open):
            return {}
        if real in self.entries:
            return {path: real}
        found: dict[str, str] = {}
        for entry in self.under(real):
            seen_at = posixpath.normpath(f"{path}/{entry.removeprefix(real + '/')}")
            if self.entries[entry].mode == SYMLINK:
                found |= self.walk(seen_at, (*_open, real))
            else:
                found[seen_at] = entry
        return found


class _WithSubmodules(Tree):
    """A tree with its submodules' files. An absent one is an entry that its paths resolve to."""

    def __init__(self, outer: Tree) -> None:
        self._outer = outer
        self._inner: dict[str, tuple[Tree, str]] = {}
        entries = dict(outer.entries)
        for folder, commit in outer.submodules.items():
            if (opened := outer.open_submodule(folder)) is None:
                entries[folder] = TreeEntry(SUBMODULE, commit)
                continue
            for path, entry in opened.with_submodules.entries.items():
                entries[f"{folder}/{path}"] = entry
                self._inner[f"{folder}/{path}"] = opened.with_submodules, path
        self.entries = entries

    def blob(self, path: str) -> bytes:
        tree, inner = self._inner.get(path, (self._outer, path))
        return b"" if self.entries[path].mode == SUBMODULE else tree.blob(inner)

    def checked_out(self, path: str) -> bytes:
        tree, inner = self._inner.get(path, (self._outer, path))
        return b"" if self.entries[path].mode == SUBMODULE else tree.checked_out(inner)

    def _search(self, needles: Collection[str], among: Collection[str]) -> set[str]:
        outer = self._outer.entries.keys() & among
        return self._outer.containing(needles, outer) | super()._search(needles, {*among} - outer)


class MemoryTree(Tree):
    """Files that are in no repository, such as a proposed edit."""

    def __init__(self, files: Mapping[str, File]) -> None:
        self._files = files
        self.entries = {
            path: TreeEntry(EXECUTABLE if file.executable else REGULAR, "")
            for path, file in files.items()
        }

    def blob(self, path: str) -> bytes:
        return self._files[path].data
