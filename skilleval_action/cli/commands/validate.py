import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skilleval_action.errors import Exit
from skilleval_action.text import count, printable

if TYPE_CHECKING:
    from skilleval_action.pipeline.audit import Audit, SkillAudit
    from skilleval_action.suites.model import Problem

NO_EVALS = "no evals. Start a suite with `skilleval new {path}`."
COLOURS = {"error": "red", "warning": "yellow"}

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...", help="Skills, folders of skills or files of a skill. Default: all."
    ),
]


def _heading(skill: "SkillAudit") -> str:
    if not skill.files and not skill.problems:
        return f"{skill.path}: {NO_EVALS.format(path=skill.path)}"
    apart = [f"{number} {split}" for split, number in skill.splits.items() if split != "dev"]
    apart += [f"{skill.not_run} not run"] if skill.not_run else []
    text = f"{skill.path}: {count(skill.cases, 'case')}" + (
        f" ({', '.join(apart)})" if apart else ""
    )
    return text + (f", {count(skill.triggers, 'trigger case')}" if skill.triggers else "")


def _problem(problem: "Problem") -> str:
    place = printable(problem.file + (f":{problem.line}" if problem.line else ""))
    level = typer.style(problem.level, fg=COLOURS[problem.level])
    return f"  {place}: {level}: {printable(problem.message)}"


def _text(audit: "Audit") -> str:
    lines = []
    for skill in audit.skills:
        lines += [printable(_heading(skill)), *map(_problem, skill.problems)]
    if audit.problems:
        lines += ["Of no skill:", *map(_problem, audit.problems)]
    levels: list[str] = [problem.level for problem in audit.every_problem]
    totals = [count(len(audit.skills), "skill"), *(count(levels.count(k), k) for k in COLOURS)]
    return "\n".join([*lines, f"{', '.join(totals)}."])


def _start(paths: list[str]) -> Path:
    """The current folder, unless the first path lies in some other project."""
    here = Path.cwd().resolve()
    first = Path(paths[0]).resolve() if paths else here
    if (first.is_relative_to(here) and not (first / ".git").exists()) or not first.exists():
        return here
    around = (folder for folder in (first, *first.parents) if (folder / "SKILL.md").is_file())
    return next(around, first if first.is_dir() else first.parent)


def command(
    paths: Paths = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> Exit:
    """Check skills and their suites, for free.

    Reads the frontmatter, cases, fixtures and graders, and tries known answers and ground truth.
    It calls no model. An error exits with 2; a warning stops nothing.
    """
    from skilleval_action.pipeline import audit, trust
    from skilleval_action.suites import annotations, git

    root, tree = git.open_folder(_start(paths or []))
    found = audit.run(root, tree, paths or [], trust.read_settings(tree), os.environ)
    if as_json:
        # The runner obeys `##[` anywhere in a line.
        typer.echo(json.dumps(found.model_dump(), indent=2).replace("##[", "##\\u005b"))
    else:
        typer.echo(_text(found))
    if os.environ.get("GITHUB_ACTIONS"):
        for problem in found.every_problem:
            typer.echo(annotations.line(problem), err=as_json)
    return Exit.BAD_INPUT if any(p.level == "error" for p in found.every_problem) else Exit.PASS
