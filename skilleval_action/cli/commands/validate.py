import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skilleval_action.cli import options
from skilleval_action.core.errors import Exit
from skilleval_action.core.text import count, printable

if TYPE_CHECKING:
    from skilleval_action.core.problem import Problem
    from skilleval_action.core.tree import Tree
    from skilleval_action.pipeline.validate import SkillValidation, Validation

NO_EVALS = "no evals. Start a suite with `skilleval new {path}`."
MANY_WITHOUT_EVALS = "{skills} have no evals: {paths}. Start a suite with `skilleval new PATH`."
FOLDED = "`--json` lists every problem."
MAX_NAMED = 3
COLOURS = {"error": "red", "warning": "yellow"}
# What differs between problems of one kind: the case, asides in brackets, and numbers.
_DETAILS = re.compile(r"^(?:a holdout case|case [^:]*): |\s*\((?:[^()]|\([^()]*\))*\)|\b\d+\b")

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...", help="Skills, folders of skills or files of a skill. Default: all."
    ),
]


def _heading(skill: "SkillValidation") -> str:
    apart = [f"{number} {split}" for split, number in skill.splits.items() if split != "dev"]
    apart += [f"{skill.not_run} not run"] if skill.not_run else []
    text = f"{skill.path}: {count(skill.cases, 'case')}" + (
        f" ({', '.join(apart)})" if apart else ""
    )
    return text + (f", {count(skill.triggers, 'trigger case')}" if skill.triggers else "")


def _place(problem: "Problem") -> str:
    return printable(problem.file + (f":{problem.line}" if problem.line else ""))


def _first_few(names: Sequence[str]) -> str:
    rest = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _line(problems: Sequence["Problem"]) -> str:
    """One line for problems of one kind: the first in full, and where the others are."""
    first, *others = problems
    level = typer.style(first.level, fg=COLOURS[first.level])
    also = f" Also at {_first_few(list(map(_place, others)))}." if others else ""
    return f"  {_place(first)}: {level}: {printable(first.message)}{also}"


def _kind(problem: "Problem") -> tuple[str, str]:
    return problem.level, _DETAILS.sub("", problem.message)


def _text(validation: "Validation") -> str:
    """Render the result: a suite's errors one by one, and one line for each other kind."""
    with_evals = [skill for skill in validation.skills if _has_evals(skill)]
    bare = [skill for skill in validation.skills if not _has_evals(skill)]
    owned = [(s.path, p) for s in with_evals for p in s.problems]
    owned += [("", p) for p in (*(p for s in bare for p in s.problems), *validation.problems)]
    kinds: dict[object, list[tuple[str, Problem]]] = defaultdict(list)
    for number, (owner, problem) in enumerate(owned):
        kinds[number if owner and problem.level == "error" else _kind(problem)].append(
            (owner, problem)
        )
    lines_of: dict[str, list[str]] = defaultdict(list)
    for group in kinds.values():
        owners = {owner for owner, _ in group}
        lines_of[owners.pop() if len(owners) == 1 else ""].append(_line([p for _, p in group]))

    lines = [line for s in with_evals for line in (printable(_heading(s)), *lines_of[s.path])]
    if len(bare) == 1:
        lines.append(printable(f"{bare[0].path}: {NO_EVALS.format(path=bare[0].path)}"))
    elif bare:
        paths = printable(_first_few([skill.path for skill in bare]))
        lines.append(MANY_WITHOUT_EVALS.format(skills=count(len(bare), "skill"), paths=paths))
    if lines_of[""]:
        lines += ["Across the repository:", *lines_of[""]]
    levels: list[str] = [problem.level for problem in validation.every_problem]
    totals = [count(len(validation.skills), "skill"), *(count(levels.count(k), k) for k in COLOURS)]
    is_folded = len(kinds) < len(owned)
    return "\n".join([*lines, f"{', '.join(totals)}." + (f" {FOLDED}" if is_folded else "")])


def _has_evals(skill: "SkillValidation") -> bool:
    return bool(skill.files) or any(not p.file.endswith("SKILL.md") for p in skill.problems)


def _to_annotate(problems: Sequence["Problem"], root: Path, tree: "Tree") -> list["Problem"]:
    """Pick problems on a pull request's changed lines, else errors and one of each warning."""
    from skilleval_action.changes import line_annotations
    from skilleval_action.core import git

    if not (branch := os.environ.get("GITHUB_BASE_REF")):
        first = {_kind(problem): problem for problem in reversed(problems)}
        return [p for p in problems if p.level == "error" or first[_kind(p)] is p]
    try:
        repository = git.Repository(root)
    except git.GitError:
        return []
    base = repository.base_of_checkout(branch, os.environ.get("GITHUB_SHA"))
    return line_annotations.on_changed_lines(problems, repository.at(base), tree) if base else []


def _start(paths: list[str]) -> Path:
    """Return the current folder, unless the first path lies in some other project."""
    here = Path.cwd().resolve()
    first = Path(paths[0]).resolve() if paths else here
    if (first.is_relative_to(here) and not (first / ".git").exists()) or not first.exists():
        return here
    around = (folder for folder in (first, *first.parents) if (folder / "SKILL.md").is_file())
    return next(around, first if first.is_dir() else first.parent)


def command(paths: Paths = None, as_json: options.Json = False) -> Exit:
    """Check skills and their suites, for free.

    Reads the frontmatter, cases, fixtures and graders, and tries known answers and ground truth.
    It calls no model. An error exits with 2; a warning stops nothing.
    """
    from skilleval_action.changes import line_annotations
    from skilleval_action.core import git
    from skilleval_action.pipeline import trust, validate

    root, tree = git.open_folder(_start(paths or []))
    found = validate.run(root, tree, paths or [], trust.read_settings(tree), os.environ)
    if as_json:
        # The runner obeys `##[` anywhere in a line.
        typer.echo(json.dumps(found.model_dump(), indent=2).replace("##[", "##\\u005b"))
    else:
        typer.echo(_text(found))
    if os.environ.get("GITHUB_ACTIONS"):
        for problem in _to_annotate(found.every_problem, root, tree):
            typer.echo(line_annotations.line(problem), err=as_json)
    return Exit.BAD_INPUT if any(p.level == "error" for p in found.every_problem) else Exit.PASS
