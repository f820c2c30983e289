"""`skilleval check` with the real claude, against a provider that fails at random."""

import json
import os
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.model_server import ModelServer, Reply
from tests.support.repo import Repo, skill_md

USD_PER_INPUT_TOKEN, USD_PER_OUTPUT_TOKEN = 2e-6, 10e-6
"""Of the default model, stated here so that the server's count does not rest on our own."""
GOOD, REWORDED, HARMFUL = "Say Ahoy.", "Say Ahoy, always.", "Say little."
FAILURES = (
    {"status": 429},
    {"status": 500},
    {"status": 529},
    {"broken": "cut"},
    {"broken": "error"},
)


@dataclass
class Result:
    report: dict
    requests: int
    failed: int
    server_usd: float
    left_behind: list

    @property
    def verdicts(self):
        return {skill["name"]: skill["verdict"] for skill in self.report["skills"]}


def repository(root, skills, cases):
    """Every skill is edited, and every fourth is harmed."""
    repo, names = Repo(root), [f"skill-{number}" for number in range(skills)]
    for name in names:
        checks = [{"type": "contains", "value": "Ahoy"}]
        evals = [
            {"id": n, "prompt": f"{name}: greet {n}.", "assertions": checks} for n in range(cases)
        ]
        main = skill_md(name, GOOD)
        repo.write({f"{name}/SKILL.md": main, f"{name}/evals/evals.json": {"evals": evals}})
    repo.commit()
    for number, name in enumerate(names):
        repo.write({f"{name}/SKILL.md": skill_md(name, REWORDED if number % 4 else HARMFUL)})
    return root


def check(root, folder, failure_rate, *options, input_tokens=1000):
    chance = random.Random(0)

    def script(request):
        if chance.random() < failure_rate:
            return Reply("Half", input_tokens=input_tokens, **chance.choice(FAILURES))
        if "tool_result" not in request.text:
            return Reply(tool="Glob", input={"pattern": "*"}, input_tokens=input_tokens)
        return Reply("Ahoy" if "Say Ahoy" in request.text else "Hello", input_tokens=input_tokens)

    (temporary := folder / "tmp").mkdir(parents=True)
    with ModelServer(script) as server:
        environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(temporary)}
        argv = [sys.executable, "-m", "skilleval_action", "check", "--yes", "--no-cache"]
        argv += ["--out", folder / "out", *options]
        done = subprocess.run(argv, cwd=root, env=environ | server.environ(), capture_output=True)
    assert (folder / "out/report.json").exists(), done.stderr
    replies = [request.reply for request in server.requests if request.reply]
    return Result(
        report=json.loads((folder / "out/report.json").read_text()),
        requests=len(replies),
        failed=sum(reply.status != 200 or bool(reply.broken) for reply in replies),
        server_usd=sum(_price(reply) for reply in replies if reply.status == 200),
        left_behind=[*temporary.iterdir(), *_sandboxes_using(temporary)],
    )


def _price(reply):
    written = 1 if reply.broken else reply.output_tokens
    return reply.input_tokens * USD_PER_INPUT_TOKEN + written * USD_PER_OUTPUT_TOKEN


def _sandboxes_using(folder):
    """All of a session's processes are children of a bwrap that names its folder."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if bytes(folder) in path.read_bytes():
                yield path.parent
        except OSError:
            continue
