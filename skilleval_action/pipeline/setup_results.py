"""Completes a row that compares two set-ups. Across skills, it names those that fell."""

from collections.abc import Sequence
from statistics import fmean

from skilleval_action.core.content import digest
from skilleval_action.pipeline import results
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.types import Comparison
from skilleval_action.pipeline.verdict_text import quoted
from skilleval_action.report.number_format import percent
from skilleval_action.report.schema import SkillReport

MOST_NAMED = 12
FELL = "Skills that fell, on the cases that ran: {skills}."
LOWER = "Lower in this run, but not confirmed skill by skill: {skills}."
NOT_SAMPLED = "No case ran of {skills}."


def add_to(row: SkillReport, run: ComparisonRun) -> SkillReport:
    comparison = run.comparison
    assert comparison.setups
    before, after = comparison.setups
    answered = (one.model for one in row.sessions if one.arm == "head" and not one.reason)
    update = {
        "agent": results.model_report(run.agent, answered),
        "base_hash": digest(row.base_hash, before),
        "head_hash": digest(row.head_hash, after),
    }
    row = row.model_copy(update=update)
    return _across_skills(row, comparison) if comparison.members else row


def _across_skills(row: SkillReport, comparison: Comparison) -> SkillReport:
    means = {case.id: (case.mean("base"), case.mean("head")) for case in row.cases}
    fell: list[tuple[float, str]] = []
    lower: list[tuple[float, str]] = []
    left_out = []
    for skill in comparison.members:
        ids = [case.id for case in skill.cases if case.id in means]
        scored = [(a, b) for a, b in map(means.__getitem__, ids) if a is not None and b is not None]
        broke = any(name in row.regressed_cases for name in ids)
        if scored:
            before, after = (fmean(arm) for arm in zip(*scored, strict=True))
            if broke or after < before:
                words = f"{quoted(skill.name)} ({percent(before)} → {percent(after)})"
                (fell if broke else lower).append((after - before, words))
        elif broke:
            fell.append((-1, quoted(skill.name)))
        elif not ids:
            left_out.append(quoted(skill.name))
    why = [row.why]
    if row.verdict == "regressed":
        falls = ((FELL, fell), (LOWER, lower))
        why += [_naming(text, [words for _, words in sorted(found)]) for text, found in falls]
    notes = [_naming(NOT_SAMPLED, sorted(left_out))] if left_out and row.sessions else []
    in_suites = (case.id for skill in comparison.members for case in skill.cases)
    place = {name: at for at, name in enumerate(in_suites)}
    return row.model_copy(
        update={
            "why": " ".join(filter(None, why)),
            "notes": (*row.notes, *notes),
            "cases": tuple(sorted(row.cases, key=lambda case: place[case.id])),
            "regressed_cases": tuple(sorted(row.regressed_cases, key=place.__getitem__)),
        }
    )


def _naming(sentence: str, skills: Sequence[str]) -> str:
    more = f" and {len(skills) - MOST_NAMED} more" if skills[MOST_NAMED:] else ""
    return sentence.format(skills=", ".join(skills[:MOST_NAMED]) + more) if skills else ""
