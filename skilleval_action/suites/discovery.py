"""Finds each skill's eval files, and the evals that would go unread."""

import fnmatch
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from skilleval_action.core.documents import SUFFIXES, line_of
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import Tree, ancestors, join, parent
from skilleval_action.skills import catalog
from skilleval_action.suites import eval_owners, eval_paths

STRAY = (
    "it is unclear which skill it tests. Move it to the skill's evals/ folder, or name it under "
    f"[skills.NAME.suite] evals in {FILE_NAME}."
)
NOT_UNDERSTOOD = (
    "it looks like evals, but no cases were found in a format that skilleval reads, so nothing "
    "in it is run. docs/suites.md lists the formats."
)
_SOURCE_FOLDERS = frozenset({"src", "lib", "pkg", "internal", "node_modules", "vendor"})
_GLOB = re.compile(r"[*?\[]")


def _has_content(tree: Tree, folder: str) -> bool:
    names = map(posixpath.basename, tree.under(folder))
    return any(not name.lower().startswith((".", "readme")) for name in names)


def own_eval_folders(tree: Tree, skill: str) -> list[str]:
    """List the skill's folders that are named for evals and are not empty."""
    folders = (posixpath.normpath(f"{skill}/{name}") for name in ("evals", "eval", "evaluations"))
    return [folder for folder in folders if _has_content(tree, folder)]


def named_by(tree: Tree, pattern: str) -> list[str]:
    """List the eval files that a file, folder or glob in the settings names."""
    pattern = posixpath.normpath(pattern)
    if pattern in tree.entries:
        return [pattern]
    fixed = _GLOB.split(pattern)[0]
    folder = pattern if fixed == pattern else parent(fixed)
    glob = pattern.replace("**/", "*")
    return [
        path
        for path in tree.under(folder)
        if eval_paths.may_hold_cases(path.removeprefix(f"{folder}/"), frozenset())
        and not path.endswith((".md", ".txt"))
        and any(fnmatch.fnmatchcase(place, glob) for place in (path, *ancestors(path)))
    ]


def _prompt_file(tree: Tree, folder: str) -> str | None:
    """Name the prompt file of a case folder whose checks are in text files too."""

    def first(*names: str) -> str | None:
        return next((name for name in names if f"{folder}/{name}" in tree.entries), None)

    prompt = first(*eval_paths.PROMPT_FILES)
    if prompt is None or first("case.yaml", "case.yml", "criteria.json"):
        return None
    graded = prompt == "prompt.md" and tree.under(f"{folder}/graders")
    return prompt if graded or first(*eval_paths.RUBRIC_FILES) else None


def _is_input(tree: Tree, path: str, skills: Collection[str]) -> bool:
    """Whether a file is part of a case that another file defines, or of a sample skill."""
    folder, name = parent(path), posixpath.basename(path)
    is_evals = eval_paths.EVAL_FOLDER.fullmatch
    above = [f for f in ancestors(path) if f in skills or not is_evals(posixpath.basename(f))]
    within_skill = itertools.takewhile(lambda f: f not in skills, above)
    if any(f"{f}/{catalog.MAIN_FILE}" in tree.entries for f in within_skill):
        return True
    if name in eval_paths.PROMPT_FILES:
        return name != _prompt_file(tree, folder)
    if posixpath.basename(folder) == "tasks" and join(folder, "../eval.yaml") in tree.entries:
        return True
    return name not in eval_paths.CASE_FILES and any(
        f"{f}/case.yaml" in tree.entries
        or f"{f}/criteria.json" in tree.entries
        or _prompt_file(tree, f)
        for f in above
        if f not in skills
    )


def _is_skill_data(tree: Tree, path: str, skill: str | None) -> bool:
    """Whether a file beside a SKILL.md is not named as tests, and the skill refers to it."""
    if skill != parent(path) or not eval_paths.may_be_skill_data(path):
        return False
    own = (p for p in tree.under(skill) if catalog.INSTRUCTIONS.match(p.removeprefix(f"{skill}/")))
    name = posixpath.basename(path).encode()
    return any(name in tree.file(p).data for p in own if tree.is_file(p))


def _candidates(owners: eval_owners.Owners) -> dict[str, bool]:
    """Map each file that may hold cases to whether its path is enough to think so."""
    found = {}
    for path in owners.tree.paths:
        if path.endswith((*SUFFIXES, *eval_paths.PROMPT_FILES)):
            certain = eval_paths.holds_cases(path, owners.enclosing(path), owners.names)
            if certain is not False and not _is_input(owners.tree, path, owners.skills):
                found[path] = bool(certain)
    return found


def _stray(path: str, owners: eval_owners.Owners) -> Problem:
    if isinstance(data := owners.document(path), eval_owners.Broken):
        return Problem(level="error", file=path, message=str(data.error), line=line_of(data.error))
    return Problem(level="warning", file=path, message=STRAY)


def _unread(
    owners: eval_owners.Owners, read: Iterable[str], bare: Collection[str]
) -> Iterator[Problem]:
    """Warn of eval folders near a skill with no evals (`bare`) that hold no file that was read."""
    tree = owners.tree
    holding = {folder for path in read for folder in ancestors(path)}
    near_bare = {folder for skill in bare for folder in ancestors(skill)}
    names = set(map(posixpath.basename, bare))
    places: set[str] = set()
    for folder in {parent(path) for path in tree.paths if "eval" in path}:
        parts = folder.split("/")
        at = eval_paths.first_eval_folder(parts)
        in_source = not _SOURCE_FOLDERS.isdisjoint(parts[:at])
        if at == len(parts) or in_source or owners.enclosing(f"{folder}/"):
            continue
        if (top := "/".join(parts[: at + 1])) in holding:
            ends = [end for end, part in enumerate(parts, 1) if end > at + 1 and part in names]
            places.update("/".join(parts[:end]) for end in ends[:1])
        elif parent(top) in near_bare and top not in near_bare:
            places.add(top)
    yield from (
        Problem(level="warning", file=place, message=NOT_UNDERSTOOD)
        for place in sorted(places - holding)
        if catalog.main_file(place) not in tree.entries and _has_content(tree, place)
        if eval_paths.may_hold_cases(f"{place}/evals.json", owners.names)
    )


def _assign(owners: eval_owners.Owners, globs: Collection[str]) -> dict[str, list[str]]:
    """Map each eval file to its skills, if any. `globs` take the place of the search by path."""
    chosen = {path: True for glob in globs for path in named_by(owners.tree, glob)}
    only = list(owners.skills) if globs and len(owners.skills) == 1 else []
    assigned = {}
    for path, certain in (chosen if globs else _candidates(owners)).items():
        if certain or (
            owners.document(path) is not None
            and not _is_skill_data(owners.tree, path, owners.enclosing(path))
        ):
            skills = owners.of(path) or only
            if skills or eval_paths.is_named_as_evals(path) or owners.document(path) is not None:
                assigned[path] = skills
    return assigned


def survey(
    tree: Tree, skill_paths: Collection[str], settings: Settings
) -> tuple[dict[str, list[str]], Iterator[Problem]]:
    """Find each skill's eval files, and a problem for each eval file that belongs to no skill."""
    owners = eval_owners.Owners(tree, skill_paths)
    assigned = _assign(owners, settings.suite.evals)
    found = defaultdict(list)
    for path, skills in assigned.items():
        for skill in skills:
            found[skill].append(path)
    strays = [path for path, skills in assigned.items() if not skills]
    for skill in owners.skills:
        if (own := settings.overrides(skill)) and own.suite.evals:
            found[skill] = sorted({p for glob in own.suite.evals for p in named_by(tree, glob)})
            strays = [path for path in strays if path not in found[skill]]
    evals = {skill: found[skill] for skill in skill_paths}
    read = {path for path, skills in assigned.items() if skills}.union(strays, *evals.values())
    bare = [skill for skill, files in evals.items() if not files]
    # Lazily: each problem opens its file again, and most callers want none.
    return evals, itertools.chain((_stray(p, owners) for p in strays), _unread(owners, read, bare))


def find_evals(tree: Tree, skills: Collection[str], settings: Settings) -> dict[str, list[str]]:
    return survey(tree, skills, settings)[0]
