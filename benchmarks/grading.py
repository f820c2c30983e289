"""What workspaces and checks cost, as ratios to a plain way of doing the least that they must.

python benchmarks/grading.py
"""

import json
import random
import resource
import subprocess
import time
from collections.abc import Callable

from skilleval_action.checks.document_reader import DocumentReader
from skilleval_action.core.content import File, Files, write_files
from skilleval_action.core.outcome import Outcome
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import Changes, Work
from skilleval_action.grading import grade
from skilleval_action.grading.judge import Judge
from skilleval_action.sandbox import temp_folders
from skilleval_action.suites.types import GitWorkspace, Rubric, Task
from skilleval_action.workspace import workspace

WORDS = ["the", "query", "scans", "orders", "without", "an", "index", "[1]", "{x}", "safe.\n"]
CHECKS = [
    {"type": "contains", "value": "ABSENT", "ignore_case": True},
    {"type": "regex", "value": r"\bcreate\s+index\b"},
    {"type": "label", "value": "safe", "labels": ["safe", "unsafe"]},
    {"type": "json_subset", "value": {"ok": True}},
    {"type": "json_schema", "value": {"required": ["ok"]}},
    {"type": "prose_heuristic", "text": "Does NOT flag 'orders'"},
    {"type": "claim"},
]
REPLY = Outcome(answer='{"claims": [{"id": 1, "met": true}]}')


def cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def milliseconds(action: Callable[[], object]) -> float:
    """CPU time, that of child processes included."""
    action()
    started, runs = cpu(), 0
    while cpu() - started < 0.5:
        action()
        runs += 1
    return (cpu() - started) / runs * 1000


def show(name: str, ours: Callable[[], object], plain: Callable[[], object], what: str) -> None:
    own, least = milliseconds(ours), milliseconds(plain)
    print(f"{name:34}{own:9.2f} ms {own / least:6.1f} x {what}")


def prose(size: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=size // 5))


def project(count: int) -> Files:
    return {f"src/{n % 30}/{n}.py": File(data=prose(2000, n).encode()) for n in range(count)}


def workspaces(count: int, git: bool) -> None:
    task = Task(prompt="Go.", fixtures=project(count), git=GitWorkspace() if git else None)

    def ours() -> None:
        with temp_folders.folder() as folder:
            workspace.prepare(folder, task, None, Grants(), {}).changes()

    def plain() -> None:
        with temp_folders.folder() as folder:
            write_files(task.fixtures, folder)
            if git:
                script = "git init; git add .; git -c user.name=a -c user.email=a commit -m a"
                subprocess.run(script, shell=True, cwd=folder, capture_output=True, check=True)

    what = "writing and committing them" if git else "writing them in a temporary folder"
    show(f"{'git ' * git}workspace, {count:,} files", ours, plain, what)


def checks(size: int, count: int) -> None:
    task = Task(prompt="Go.")
    rubric = Rubric.model_validate({"checks": [{"text": "Is so", **check} for check in CHECKS]})
    answer = prose(size) + json.dumps({"ok": True})
    work = Work(outcome=Outcome(answer=answer), changes=Changes(written=project(count)))

    def ours() -> None:
        with workspace.shell(task, None, work, Grants(), {}) as shell:
            judge, reader = Judge(lambda *_: REPLY), DocumentReader(Grants(), {})
            assert grade.grade(task, rubric, work, judge=judge, shell=shell, documents=reader).score

    show(
        f"7 checks, {size // 1000:,} kB, {count:,} files", ours, work.model_dump_json, "storing it"
    )


if __name__ == "__main__":
    for files, with_git in ((0, False), (10, False), (5000, False), (10, True), (1000, True)):
        workspaces(files, with_git)
    for characters, files in ((3000, 2), (100_000, 100), (1_000_000, 5000)):
        checks(characters, files)
