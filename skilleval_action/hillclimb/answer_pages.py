"""Pages of the train answers behind a round, or behind the failures. Holdout has none."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from skilleval_action.core import atomic_files
from skilleval_action.hillclimb.proposer import Runs
from skilleval_action.hillclimb.types import Climb, Round
from skilleval_action.pipeline import results
from skilleval_action.report import html
from skilleval_action.report.schema import Arm, CaseReport, Report, SessionReport, SkillReport

FOLDER = "hillclimb-answers"
FAILURES = f"{FOLDER}/failures.html"


def of_round(round_: Round) -> str:
    return f"{FOLDER}/round-{round_.number}.html"


def write_round(climb: Climb, round_: Round, before: Runs, after: Runs, out: Path) -> None:
    row = _row(climb, {"base": before, "head": after}, round_.diff)
    _write(out / of_round(round_), row, f"Round {round_.number}: the answers on train")


def write_failures(climb: Climb, train: Runs, out: Path) -> None:
    by_id = {runs[0].job.case.id: runs for runs in train}
    row = _row(climb, {"head": [by_id[case] for case in _failing(climb)]}, "")
    _write(out / FAILURES, row, "What still fails on train")


def failure_links(climb: Climb, out: Path) -> dict[str, str]:
    """Give the address of each failing case's answers, if they were written."""
    cases = _failing(climb) if (out / FAILURES).is_file() else []
    return {case: f"{FAILURES}#view=skill-1-case-{at}" for at, case in enumerate(cases, 1)}


def round_links(climb: Climb, out: Path) -> dict[int, str]:
    pages = {round_.number: of_round(round_) for round_ in climb.rounds if round_.splits}
    return {number: page for number, page in pages.items() if (out / page).is_file()}


def _failing(climb: Climb) -> list[str]:
    return list(dict.fromkeys(failure.case for failure in climb.failures or ()))


def _row(climb: Climb, arms: Mapping[Arm, Runs], diff: str) -> SkillReport:
    cases: list[CaseReport] = []
    sessions: list[SessionReport] = []
    for of_case in zip(*arms.values(), strict=True):
        by_arm: dict[Arm, Sequence[SessionReport]] = {
            arm: [session for run in runs for session in results.attempts(arm, run)]
            for arm, runs in zip(arms, of_case, strict=True)
        }
        case = of_case[0][0].job.case
        sessions += (session for of_arm in by_arm.values() for session in of_arm)
        cases.append(
            CaseReport(
                id=case.id,
                name=case.name,
                prompt=case.task.prompt,
                checks=tuple(check.text for check in case.rubric.checks),
                arms={arm: results.case_arm(of_arm) for arm, of_arm in by_arm.items()},
            )
        )
    return SkillReport(
        name=climb.skill,
        path=climb.path,
        verdict="no_drop",
        diff=diff,
        arms={a: results.arm_summary([s for s in sessions if s.arm == a], None) for a in arms},
        cases=tuple(cases),
        sessions=tuple(sessions),
    )


def _write(path: Path, row: SkillReport, title: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    report = Report(verdict="pass", command="run", skills=(row,))
    atomic_files.write(path, html.render_answers(report, title))
