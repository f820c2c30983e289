"""What the action itself costs, step by step, under act: python -m benchmarks.action_setup

act has no network here, so the cold install reads wheels from disk. `--download` also times that
step alone, outside act, against this machine's package index.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import downloads
from tests.support.act import Act
from tests.support.github_project import Project, skill, text

SKILLS = 1_000
STEPS = ("Set up skilleval", "Plan", "Run the evals", "Write the report", "Give the verdict")


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def under_act(folder):
    files = {}
    for number in range(SKILLS):
        files |= skill(f"skill-{number}")
    project, act = Project(folder / "project", files), Act(folder)
    untouched, edited = project.open({"a": "b"}), project.open(text("skill-7", "GOOD, reworded"))
    print(f"{SKILLS:,} skills; seconds; load {os.getloadavg()[0]:.1f}\n")
    print("| Run |", " | ".join(STEPS), "| CPU, with act | API requests |")
    print("|---|" + "--:|" * (len(STEPS) + 2))
    for name, pull in (
        ("Cold, no skill changed", untouched),
        ("Warm, no skill changed", untouched),
        ("Warm, one skill measured", edited),
        ("Warm, verdict on record", edited),
    ):
        before = cpu_seconds()
        ended = act.run(project, project.check(pull))
        assert ended.passed, ended.log
        cells = (f"{ended.steps.get(f'Main {step}', 0):.1f}" for step in STEPS)
        totals = f"| {cpu_seconds() - before:.1f} | {len(ended.requests)} |"
        print(f"| {name} |", " | ".join(cells), totals)
    project.github.close()


def with_download(folder):
    places = dict.fromkeys(("RUNNER_TOOL_CACHE", "RUNNER_TEMP"), str(folder))
    places |= {"GITHUB_ACTION_PATH": str(downloads.ROOT), "GITHUB_OUTPUT": str(folder / "output")}
    places |= {"SKILLEVAL_BASE_PYTHON": str(downloads.BASE_PYTHON), "PIP_NO_CACHE_DIR": "1"}
    started, before = time.monotonic(), cpu_seconds()
    script = downloads.ROOT / "skilleval_action/github/bootstrap/python.sh"
    subprocess.run(["bash", script], env=os.environ | places, check=True)
    seconds, cpu = time.monotonic() - started, cpu_seconds() - before
    print(f"\nCold set-up with the download: {seconds:.1f} s, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    downloads.wheels()
    os.environ |= {f"GIT_{role}_NAME": "Bench" for role in ("AUTHOR", "COMMITTER")}
    os.environ |= {f"GIT_{role}_EMAIL": "bench@example.com" for role in ("AUTHOR", "COMMITTER")}
    with tempfile.TemporaryDirectory() as scratch:
        under_act(Path(scratch))
        if "--download" in sys.argv:
            with_download(Path(scratch))
