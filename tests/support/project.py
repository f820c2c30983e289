"""A repository whose agent is agent.sh, for driving the commands that spend."""

import json
from pathlib import Path

from tests.support.repo import skill_md, skilleval

AGENT = Path(__file__).with_name("agent.sh").read_text()
SETTINGS = '[agent]\nkind = "command"\ncommand = ["sh", "agent.sh"]\nenv = ["STAGE"]\n'
TOPICS = ("alpha", "beta", "gamma", "delta")


def case(topic, **more):
    checks = [{"type": "contains", "value": word} for word in ("the answer", "answer about")]
    return {"id": topic, "prompt": topic, "assertions": checks, **more}


def suite(*cases, path="skills/demo", **more):
    return {f"{path}/evals/evals.json": {"evals": list(cases or map(case, TOPICS)), **more}}


def skill(version, *, knows=TOPICS, path="skills/demo", description="For tests.", **moods):
    moods["knows"] = knows
    lines = [f"{mood} {topic}." for mood, topics in moods.items() for topic in topics]
    body = "\n".join([*lines, f"version {version}"])
    return {f"{path}/SKILL.md": skill_md(Path(path).name or "demo", body, description)}


def but(*topics):
    return [topic for topic in TOPICS if topic not in topics]


class Project:
    """`skills/demo` at version 1 is on main, and the current branch is a pull request."""

    def __init__(self, repo, stage):
        self.repo, self.stage = repo, stage
        self.out, self.cache = stage / "out", stage / "cache"
        repo.commit({"agent.sh": AGENT, "skilleval.toml": SETTINGS, **skill(1), **suite()})
        repo.git("checkout", "-q", "-b", "pr")

    def on_main(self, files):
        self.repo.commit(files)
        self.repo.git("branch", "-f", "main")

    def set(self, **values):
        for name, value in values.items():
            path = self.stage / name
            path.unlink() if value is None else path.write_text(f"{value}\n")

    def served(self):
        """The sessions since the last call, as "version topic"."""
        log = self.stage / "served"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return lines

    def options(self):
        return ["--out", str(self.out), "--cache", str(self.cache)]

    def run(self, command, *args, stdin=None):
        """Its result has `.report` and, for the first skill, `.row`, if a report was written."""
        (self.out / "report.json").unlink(missing_ok=True)
        result = skilleval(command, *self.options(), *args, stdin=stdin)
        result.report = self.report()
        result.row = next(iter(result.report["skills"]), None) if result.report else None
        return result

    def check(self, *args):
        return self.run("check", *args)

    def report(self):
        path = self.out / "report.json"
        return json.loads(path.read_text()) if path.exists() else None
