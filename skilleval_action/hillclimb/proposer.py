"""Builds the prompt that asks a model for a patch.

It has no tools, and the functions here are given train runs only: what is not in these texts, it
cannot know.
"""

import json
from collections.abc import Iterator, Sequence

from skilleval_action.core import excerpts
from skilleval_action.grading import judge_input
from skilleval_action.hillclimb import goal_metrics
from skilleval_action.hillclimb.editable_files import EditableFiles
from skilleval_action.hillclimb.keep_rule import Objective
from skilleval_action.hillclimb.types import Round
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.runner.types import JobResult
from skilleval_action.stats.group_sequential import Goal

FILES_ROOM = 120_000
CASES_ROOM = 80_000
SESSION_ROOM = 6_000
MAX_CASES = 12
MAX_LISTED = 200

SYSTEM = f"""\
You improve an Agent Skill, one patch at a time. You are shown what you may edit, and graded \
sessions of an agent that used it. Find the root cause behind the most failures, or behind the \
most waste if the goal is to save, and fix that one cause.

- Fix the general behaviour. Your patch is measured on cases that you will never see, and is \
reverted unless those improve too.
- Copy nothing from a case, a check, an answer or a session. A program looks for copied text and \
refuses the patch.
- Make one change that is large enough to measure. Rewording alone is lost in the noise.
- Do not offer again what an earlier round has tried.

{judge_input.FENCING}

Reply with one JSON object and nothing else:
{{"cause": "the root cause, in a sentence", "change": "what you change, as a commit subject", \
"edits": [{{"path": "a path as shown", "old": "text that stands once in the file", \
"new": "what replaces it"}}]}}
Leave out "old" to write the whole file."""
GOALS: dict[Goal, str] = {
    "quality": "The goal: raise the share of checks that are met, by {gain} or more.",
    "cost": "The goal: cut a session's cost by {gain} or more, with no loss of quality.",
    "latency": "The goal: cut a session's time by {gain} or more, with no loss of quality.",
    "length": "The goal: shorten the answers by {gain} or more, with no loss of quality.",
}
FILE = "Editable file {path}{limit}:\n<file>\n{text}\n</file>"
DESCRIPTIONS_ONLY = " (only the descriptions of its tools)"
NEW_FILES = "You may add files under {folder}/."
SETTING = 'The {name} is {now}. To change it, add "{name}" to your reply, as one of: {choices}.'
HISTORY = "Earlier rounds:\n{lines}"
MISSES = "Missed checks, most often missed first:\n{lines}"
MISS = "- case {case}, {missed} of {runs} sessions: {check}"
GRADE = "Case {case}. Its session below {result}"
GRADED = "scored {score:.0%}{amount}:\n{verdicts}"
INVALID = "has no grade: {reason}. {detail}"
CLOSING = "The material has ended. Reply with the JSON object."

Runs = Sequence[Sequence[JobResult]]
"""For each train case, its runs."""


def missed(runs: Sequence[JobResult]) -> Iterator[tuple[str, int, int]]:
    """Yield each missed check of one case: its text, its misses, and how often it was graded."""
    graded = [run.grade.verdicts for run in runs if run.grade and run.score is not None]
    for position, check in enumerate(runs[0].job.case.rubric.checks):
        asked = [verdicts[position].met for verdicts in graded]
        if misses := asked.count(False):
            yield check.text, misses, misses + asked.count(True)


def _result(run: JobResult, goal: Goal) -> str:
    if run.grade is None or run.score is None:
        failure = run.grade or run.attempts[-1].outcome
        return INVALID.format(reason=failure.reason, detail=excerpts.clip(failure.detail))
    lines = (
        f"- {'met' if verdict.met else 'MISSED'}: {excerpts.clip(check.text)} "
        + ("" if verdict.met else json.dumps(excerpts.clip(verdict.evidence), ensure_ascii=False))
        for check, verdict in zip(run.job.case.rubric.checks, run.grade.verdicts, strict=True)
        if verdict.met is not None
    )
    amount = goal_metrics.sample(run, goal).amount
    took = "" if goal == "quality" or amount is None else f" ({goal_metrics.shown(amount, goal)})"
    return GRADED.format(score=run.score, amount=took, verdicts="\n".join(lines))


def _badness(run: JobResult, goal: Goal) -> float:
    amount = goal_metrics.sample(run, goal).amount
    return 1 - (amount or 0) if goal == "quality" else amount or 0


def sessions(train: Runs, goal: Goal, most: int = MAX_CASES) -> list[str]:
    """Render the worst session of each of the worst cases, with its grade."""
    ranked = sorted(train, key=lambda runs: -sum(_badness(run, goal) for run in runs) / len(runs))
    blocks = []
    for runs in ranked[:most]:
        run = max(runs, key=lambda run: _badness(run, goal))
        if run.attempts and _badness(run, goal):
            case = run.job.case
            blocks += [
                judge_input.case(case.task, case.rubric),
                GRADE.format(case=case.id, result=_result(run, goal)),
                judge_input.session(case.task, run.attempts[-1], SESSION_ROOM),
            ]
    return excerpts.share(blocks, CASES_ROOM)


def _editable_sections(variant: LoadedSkill, editable: EditableFiles) -> Iterator[str]:
    paths = list(editable.texts)[:MAX_LISTED]
    texts = excerpts.share([editable.texts[path] for path in paths], FILES_ROOM)
    for path, text in zip(paths, texts, strict=True):
        limit = DESCRIPTIONS_ONLY if editable.parts[path] == "tools" else ""
        yield FILE.format(path=path, limit=limit, text=text)
    if editable.folder:
        yield NEW_FILES.format(folder=editable.folder)
    offered = {"model": editable.allowed.models, "thinking": editable.allowed.thinking}
    for name, choices in offered.items():
        if choices:
            now = getattr(variant.agent.info, name) or "the default"
            yield SETTING.format(name=name, now=now, choices=", ".join(choices))


def prompt(
    aim: Objective,
    variant: LoadedSkill,
    editable: EditableFiles,
    train: Runs,
    rounds: Sequence[Round],
) -> str:
    misses = sorted(
        ((runs[0].job.case.id, *miss) for runs in train for miss in missed(runs)),
        key=lambda miss: -miss[2] / miss[3],
    )
    lines = [
        MISS.format(case=case, missed=count, runs=asked, check=excerpts.clip(check))
        for case, check, count, asked in misses[:MAX_LISTED]
    ]
    history = [f"{round_.number}. {round_.feedback}" for round_ in rounds]
    parts = (
        GOALS[aim.goal].format(gain=goal_metrics.size(aim.min_gain, aim.goal)),
        *_editable_sections(variant, editable),
        *([HISTORY.format(lines="\n".join(history))] if history else []),
        *([MISSES.format(lines="\n".join(lines))] if lines else []),
        *sessions(train, aim.goal),
        CLOSING,
    )
    return "\n\n".join(parts)
