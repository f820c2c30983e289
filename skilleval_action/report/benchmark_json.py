"""benchmark.json: a `run` in the shape that other skill benchmarks' tools read."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from skilleval_action.report.schema import Report, SessionReport, SkillReport

CONFIGURATIONS = {"head": "with_skill", "none": "without_skill"}


def documents(report: Report) -> dict[str, dict[str, Any]]:
    """Make a document for each row that has sessions, by file name."""
    skills = [skill for skill in report.skills if skill.sessions and report.command == "run"]
    if len(skills) == 1:
        return {"benchmark.json": _document(report, skills[0])}
    return {
        f"benchmark-{number}-{_slug(skill.name)}.json": _document(report, skill)
        for number, skill in enumerate(skills, 1)
    }


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name)[:64]


def _document(report: Report, skill: SkillReport) -> dict[str, Any]:
    by_arm: dict[str, list[dict[str, Any]]] = defaultdict(list)
    by_case: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for session in skill.sessions:
        if session.score is not None and (arm := CONFIGURATIONS.get(session.arm)):
            by_arm[arm].append(run := _run(session))
            by_case[session.case][arm].append(run)
    return {
        "skill_name": skill.name,
        "benchmark_question": skill.question,
        "timestamp": report.created,
        "model": skill.agent and skill.agent.model,
        "total_runs": sum(map(len, by_arm.values())),
        "config_summary": {arm: _summary(runs) for arm, runs in by_arm.items()},
        "per_eval": [
            {"eval_name": case.name or case.id, "configurations": by_case[case.id]}
            for case in skill.cases
        ],
    }


def _run(session: SessionReport) -> dict[str, Any]:
    return {
        "pass_rate": session.score,
        "duration_ms": round(session.seconds * 1000),
        "tokens": session.usage.tokens,
        "cost_usd": session.usage.cost_usd,
    }


def _summary(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    def of(field: str, *names: str) -> dict[str, float | None]:
        values = [run[field] for run in runs]
        return {name: None if None in values else _STATISTICS[name](values) for name in names}

    return {
        "pass_rate": of("pass_rate", "mean", "stddev", "min", "max"),
        "duration_ms": of("duration_ms", "mean", "stddev"),
        "tokens": of("tokens", "mean", "stddev"),
        "cost_usd": of("cost_usd", "mean", "total"),
        "count": len(runs),
    }


def _stddev(values: Sequence[float]) -> float | None:
    return statistics.stdev(values) if len(values) > 1 else None


_STATISTICS: dict[str, Callable[[Sequence[float]], float | None]] = {
    "mean": statistics.fmean,
    "stddev": _stddev,
    "min": min,
    "max": max,
    "total": sum,
}
