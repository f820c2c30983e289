"""How each tool is given the suite, stores a baseline, and says whether a push made it worse."""

import functools
import json
import sys
from pathlib import Path

from benchmarks.side_by_side import rules, scenarios, scripted_model
from benchmarks.side_by_side.checkout import AGENTS, PEERS, SKILL_FOLDER, Checkout
from tests.support import judge

MODEL, JUDGE = "claude-sonnet-5-6", "claude-haiku-4-5"
PINS = {"agent-crucible": "0.5.1", "caliper-eval": "0.21.0", "skill-lens": "0.25.0"}
CLAIMS = [scripted_model.CLAIM.format(topic=topic) for topic in scenarios.TOPICS]
ALL_CLAIMS = ". ".join(CLAIMS)
EVALS = f"{SKILL_FOLDER}/evals"
GREEN_OR_RED = (0, 1)

Files = dict[str, object]


def _prompts(suite: scenarios.Suite) -> dict[int, str]:
    return {case: scripted_model.PROMPT.format(case=case) for case in suite.cases}


def _evals_json(suite: scenarios.Suite) -> Files:
    cases = [
        {"id": case + 1, "prompt": prompt, "assertions": CLAIMS}
        for case, prompt in _prompts(suite).items()
    ]
    return {f"{EVALS}/evals.json": {"skill_name": scripted_model.SKILL, "evals": cases}}


class Tool:
    name: str
    default_workers: int
    needs_launcher = False
    stores_baseline = True

    def files(self, suite: scenarios.Suite) -> Files:
        raise NotImplementedError

    def ruling(self, met: list[bool]) -> str:
        """A judge's reply, in the form that the tool asks for."""
        raise NotImplementedError

    def baseline(self, checkout: Checkout, workers: int) -> None:
        raise NotImplementedError

    def is_red(self, checkout: Checkout, workers: int, size: int) -> bool:
        raise NotImplementedError


class Skilleval(Tool):
    default_workers = 16
    _program = Path(sys.executable).with_name("skilleval")

    def __init__(self, *, probes: bool) -> None:
        self.probes = probes
        self.name = "skilleval" if probes else "skilleval, probes off"

    def files(self, suite: scenarios.Suite) -> Files:
        settings = f'[agent]\nmodel = "{MODEL}"\n[judge]\nmodel = "{JUDGE}"\n'
        settings += "" if self.probes else "[probes]\nenabled = false\n"
        return _evals_json(suite) | {"skilleval.toml": settings}

    def ruling(self, met: list[bool]) -> str:
        return judge.verdicts(*met)

    def _options(self, checkout: Checkout, workers: int) -> list[object]:
        jobs = [] if workers == self.default_workers else ["--jobs", workers]
        return [*jobs, "--yes", "--out", checkout.folder / "report"]

    def baseline(self, checkout: Checkout, workers: int) -> None:
        options = self._options(checkout, workers)
        checkout.run(self._program, "run", SKILL_FOLDER, "--max-cost", 1000, *options)

    def is_red(self, checkout: Checkout, workers: int, size: int) -> bool:
        command = [self._program, "check", "--base", "main", *self._options(checkout, workers)]
        return checkout.run(*command, statuses=GREEN_OR_RED)[0] == 1


class Crucible(Tool):
    """It has no judge, so it looks for the findings in the file."""

    name, default_workers = "agent-crucible", 2
    rule = staticmethod(rules.pooled_fisher)
    _program = PEERS / name / "bin/crucible"

    def files(self, suite: scenarios.Suite) -> Files:
        found = (scripted_model.FINDING.format(topic=topic) for topic in scenarios.TOPICS)
        checks = [
            {"type": "file_contains", "path": scripted_model.ANSWER_FILE, "pattern": p}
            for p in found
        ]
        return {
            f"{EVALS}/task-{case:03}.yaml": {"prompt": prompt, "assertions": checks}
            for case, prompt in _prompts(suite).items()
        }

    def baseline(self, checkout: Checkout, workers: int) -> None:
        settings = {"agent": {"model": MODEL}, "run": {"parallel": workers}}
        (checkout.root / EVALS / "evals.yaml").write_text(json.dumps(settings))
        checkout.run(self._program, "test", SKILL_FOLDER, "--repeats", scenarios.REPEATS)

    def is_red(self, checkout: Checkout, workers: int, size: int) -> bool:
        self.baseline(checkout, workers)
        main = min((checkout.root / SKILL_FOLDER / ".crucible/runs").iterdir())
        command = [self._program, "regression", SKILL_FOLDER, "--baseline", main]
        return checkout.run(*command, statuses=GREEN_OR_RED)[0] == 1


class Lens(Tool):
    name, default_workers, stores_baseline = "skill-lens", 1, False
    rule = staticmethod(functools.partial(rules.beyond_tolerance, rules.pass_rate))

    def files(self, suite: scenarios.Suite) -> Files:
        settings = f'judge = "claude-code"\n[runners.claude-code]\nargs = ["--model", "{MODEL}"]\n'
        return _evals_json(suite) | {"skill-lens.toml": settings}

    def ruling(self, met: list[bool]) -> str:
        checks = [
            {"id": f"r{number}", "passed": passed, "evidence": "The review."}
            for number, passed in enumerate(met, 1)
        ]
        return json.dumps({"checks": checks})

    def is_red(self, checkout: Checkout, workers: int, size: int) -> bool:
        status, _ = checkout.run(
            *(PEERS / self.name / "bin/skill-lens", "run", SKILL_FOLDER, "--runner", "claude-code"),
            *("--baseline", "previous", "--repeat", scenarios.REPEATS, "--concurrency", workers),
            *("--min-pass-rate", 0, "--min-delta", -rules.tolerance(rules.pass_rate, size)),
            statuses=GREEN_OR_RED,
        )
        return status == 1


class Caliper(Tool):
    """It never fails a build, so its `has_regression` flag stands for red."""

    name, default_workers, needs_launcher = "caliper-eval", 4, True
    rule = staticmethod(rules.any_case_lower)
    _program = PEERS / name / "bin/caliper"
    _spec = "review.eval.yaml"

    def files(self, suite: scenarios.Suite) -> Files:
        tasks = [
            {"name": f"Case {case}", "prompt": prompt, "expect": ALL_CLAIMS}
            for case, prompt in _prompts(suite).items()
        ]
        return {self._spec: {"skills": [f"./{SKILL_FOLDER}/SKILL.md"], "tasks": tasks}}

    def ruling(self, met: list[bool]) -> str:
        return json.dumps({"mode": "verdict", "passed": all(met), "reasoning": "The review."})

    def _measure(self, checkout: Checkout, workers: int, results: str) -> None:
        checkout.run(
            *(self._program, "run", self._spec, "--k", scenarios.REPEATS, "--workers", workers),
            *("--model", f"claude-code:{MODEL}", "--judge-model", f"claude-code:{JUDGE}"),
            *("--no-user-customizations", "--output", results),
        )

    def baseline(self, checkout: Checkout, workers: int) -> None:
        self._measure(checkout, workers, "main.json")

    def is_red(self, checkout: Checkout, workers: int, size: int) -> bool:
        self._measure(checkout, workers, "head.json")
        _, output = checkout.run(self._program, "compare", "main.json", "head.json", "-f", "json")
        return json.loads(output)["has_regression"]


class PluginEval(Tool):
    """It compares no revisions, so its threshold is set from main's lowest case.

    Its graders run one after another, so one grader for all the claims is its fastest form.
    """

    name, default_workers = "claude plugin eval", 1
    rule = staticmethod(functools.partial(rules.beyond_tolerance, rules.lowest_pass_rate))

    def files(self, suite: scenarios.Suite) -> Files:
        files: Files = {".claude-plugin/plugin.json": {"name": "reviews"}}
        for case, prompt in _prompts(suite).items():
            header = "---\nallowed_tools: [Skill, Write]\n---\n"
            files[f"evals/case-{case}/prompt.md"] = header + prompt
            files[f"evals/case-{case}/graders/all.md"] = f"---\ntype: llm\n---\n{ALL_CLAIMS}"
        return files

    def ruling(self, met: list[bool]) -> str:
        return "PASS" if all(met) else "FAIL"

    def _is_below(self, checkout: Checkout, workers: int, threshold: float, out: str) -> bool:
        status, _ = checkout.run(
            *(AGENTS / "claude", "plugin", "eval", ".", "--trust-plugin", "--no-publish"),
            *("--ablation", "none", "--runs", scenarios.REPEATS, "--concurrency", workers),
            *("--model", MODEL, "--judge-model", JUDGE, "--allow-tools", "Write"),
            *("--threshold", threshold, "--output-dir", checkout.folder / out),
            statuses=GREEN_OR_RED,
        )
        return status == 1

    def baseline(self, checkout: Checkout, workers: int) -> None:
        self._is_below(checkout, workers, 0, "main")

    def is_red(self, checkout: Checkout, workers: int, size: int) -> bool:
        main = json.loads((checkout.folder / "main/aggregate-result.json").read_text())
        lowest = min(case["aggregates"]["score"] for case in main["cases"])
        threshold = max(0, lowest - rules.tolerance(rules.lowest_pass_rate, size))
        return self._is_below(checkout, workers, threshold, "head")


OURS, WITHOUT_PROBES = Skilleval(probes=True), Skilleval(probes=False)
LEAN_PEERS = (Caliper(), PluginEval())
"""They run head alone. The other two run a second arm on every push."""
ALL_PEERS = (*LEAN_PEERS, Crucible(), Lens())
