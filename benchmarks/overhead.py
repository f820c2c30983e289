"""skilleval's own time and memory, through the command line, with an agent that answers at once.

python benchmarks/overhead.py [--quick]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SKILLEVAL = str(Path(sys.executable).with_name("skilleval"))
AGENT = ["echo", "the answer"]
SETTINGS = f'[agent]\nkind = "command"\ncommand = {json.dumps(AGENT)}\n'
GIT = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} s CPU {self.megabytes:5.0f} MB"


def timed(folder: Path, *arguments: str) -> Timing:
    started = time.perf_counter()
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / ".git" / "cache")}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [SKILLEVAL, *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    cpu = usage.ru_utime + usage.ru_stime
    return Timing(time.perf_counter() - started, cpu, usage.ru_maxrss / 1024)


def median(folder: Path, *arguments: str) -> Timing:
    timings = [timed(folder, *arguments) for _ in range(5)]
    return sorted(timings, key=lambda timing: timing.seconds)[2]


def repository(parent: Path, *, skills: int = 1, cases: int = 10, commits: int = 0) -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / "skilleval.toml").write_text(SETTINGS)
    checks = [{"type": "contains", "value": word} for word in ("the", "answer", "missing")]
    for number in range(skills):
        skill = folder / "skills" / f"s{number}"
        (skill / "evals").mkdir(parents=True)
        header = f"---\nname: s{number}\ndescription: Skill {number}.\n---\n"
        (skill / "SKILL.md").write_text(header + "Follow the steps in references.\n" * 100)
        (skill / "notes.md").write_text(f"Notes {number}.\n" * 100)
        evals = [{"id": i, "prompt": f"Task {i}.", "assertions": checks} for i in range(cases)]
        (skill / "evals" / "evals.json").write_text(json.dumps({"evals": evals}))
    # Packed, as a clone's objects are.
    for arguments in ("init -qb main", "add -A", "commit -qm Start", "repack -adq"):
        subprocess.run([*GIT, *arguments.split()], cwd=folder, check=True)
    commit = "commit refs/heads/main\ncommitter B <b@example.com> 0 +0000\ndata 0\n"
    if commits:
        stream = f"{commit}from refs/heads/main^0\n" + commit * (commits - 1)
        subprocess.run(
            [*GIT, "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True
        )
    return folder


def edit(folder: Path, path: str) -> Path:
    with (folder / path).open("a") as file:
        file.write("One more line.\n")
    return folder


def cached_check(folder: Path) -> Timing:
    timed(edit(folder, "skills/s0/SKILL.md"), "check")
    return median(folder, "check")


def tenfold(label: str, small: Timing, large: Timing) -> None:
    print(f"{label:52}{large}   x{large.seconds / small.seconds:.1f} for ten times the size")


def bare_agent_seconds() -> float:
    times = []
    for _ in range(200):
        started = time.perf_counter()
        subprocess.run(AGENT, capture_output=True, check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the sessions")
    cases = 100 if parser.parse_args().quick else 1000
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        print(f"{'--help':52}{median(top, '--help')}")
        print(f"{'A fully cached check, 10 cases':52}{cached_check(repository(top))}")

        few, many = (edit(repository(top, skills=n), "README.md") for n in (100, 1000))
        tenfold("No skill changed, 1,000 skills", median(few, "check"), median(many, "check"))
        tenfold("Cached check, 1,000 skills", cached_check(few), cached_check(many))
        sized = [cached_check(repository(top, cases=n)) for n in (cases // 10, cases)]
        tenfold(f"Cached check, {cases:,} cases", *sized)
        deep = [cached_check(repository(top, commits=n)) for n in (5_000, 50_000)]
        tenfold("Cached check, 50,000 commits", *deep)

        folders = [repository(top, cases=n, skills=2) for n in (cases // 10, cases)]
        small, large = (timed(folder, "run", "s1", "--runs", "5") for folder in folders)
        sessions = 2 * 5 * cases
        tenfold(f"run, {sessions:,} sessions", small, large)
        each, bare = 1000 * large.seconds / sessions, 1000 * bare_agent_seconds()
        print(f"  {each:.1f} ms a session in all; starting the agent alone takes {bare:.1f} ms")
        for folder in folders:
            suites = [folder / "skills" / name / "evals" / "evals.json" for name in ("s0", "s1")]
            suites[0].write_text(
                json.dumps({"evals": json.loads(suites[1].read_text())["evals"][:10]})
            )
            subprocess.run(
                [*GIT, "commit", "--allow-empty", "-qam", "Shrink"], cwd=folder, check=True
            )
        fresh = [timed(edit(folder, "skills/s0/SKILL.md"), "check") for folder in folders]
        tenfold(f"A check beside {sessions:,} stored sessions", *fresh)


if __name__ == "__main__":
    main()
