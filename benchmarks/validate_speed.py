"""Time and memory of `skilleval validate` on made-up repositories, as ratios from one run.

Run it with `python benchmarks/validate_speed.py`.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml

CASES = 20
WORDS = ["index", "query", "table", "column", "lock", "plan", "join", "filter", "cache", "report"]
SHAPES = {
    "claims": (10, 1000),
    "code checks": (1000,),
    "fixtures": (1000,),
    "YAML": (1000,),
}
PARSE_ONLY = (
    "import json, pathlib, yaml\n"
    "for path in pathlib.Path().glob('skills/*/evals/evals.*'):\n"
    "    text = path.read_text()\n"
    "    json.loads(text) if path.suffix == '.json' else yaml.load(text, yaml.CSafeLoader)"
)


def sentence(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words)).capitalize()


def case(rng: random.Random, number: int, shape: str) -> dict[str, Any]:
    checks: list[Any] = [sentence(rng, 11) for _ in range(4)]
    if shape == "code checks":
        checks[2:] = [
            {"type": "contains", "value": sentence(rng, 2)},
            {"type": "regex", "value": rf"{rng.choice(WORDS)}\s+{number}"},
        ]
    return {
        "id": number,
        "prompt": sentence(rng, 40),
        "expected_output": sentence(rng, 25),
        "files": [f"evals/files/{number % 2}.sql"] if shape == "fixtures" else [],
        "assertions": checks,
    }


def make(root: Path, skills: int, shape: str) -> None:
    rng = random.Random(0)
    for number in range(skills):
        name = f"skill-{number}"
        evals = root / "skills" / name / "evals"
        (evals / "files").mkdir(parents=True)
        body = "\n".join(sentence(rng, 14) for _ in range(80))
        (evals.parent / "SKILL.md").write_text(
            f"---\nname: {name}\ndescription: Tests.\n---\n{body}"
        )
        suite = {"skill_name": name, "evals": [case(rng, at, shape) for at in range(CASES)]}
        if shape == "YAML":
            (evals / "evals.yaml").write_text(yaml.dump(suite, Dumper=yaml.CSafeDumper))
        else:
            (evals / "evals.json").write_text(json.dumps(suite, indent=2))
        for at in range(2 if shape == "fixtures" else 0):
            (evals / "files" / f"{at}.sql").write_text(sentence(rng, 200))
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    for command in (("init", "-q"), ("add", "-A"), (*identity, "commit", "-qm", "Add skills")):
        subprocess.run(["git", *command], cwd=root, check=True)


def measure(root: Path, *arguments: str) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU and peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], cwd=root, stdout=subprocess.DEVNULL) as run:
        _, status, usage = os.wait4(run.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print("| Suites | Skills | Clock (s) | CPU (s) | Memory (MB) | CPU over parsing alone |")
    print("|---|--:|--:|--:|--:|--:|")
    for shape, sizes in SHAPES.items():
        for skills in sizes:
            with tempfile.TemporaryDirectory() as folder:
                make(root := Path(folder), skills, shape)
                runs = [measure(root, "-m", "skilleval_action", "validate") for _ in range(3)]
                clock, cpu, memory = min(runs)
                ratio = cpu / measure(root, "-c", PARSE_ONLY)[1]
            print(
                f"| {shape} | {skills:,} | {clock:.2f} | {cpu:.2f} | {memory:.0f} | {ratio:.1f}× |"
            )


if __name__ == "__main__":
    main()
