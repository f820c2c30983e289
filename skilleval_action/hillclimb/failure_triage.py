"""Sorts what still fails on train by what could cure it, once patches have stopped helping.

Plumbing and variance can be counted. What fails every time takes a reader, so the proposer's
model is asked.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

from skilleval_action.core import excerpts, json_reply
from skilleval_action.core.content import Frozen
from skilleval_action.grading import judge_input
from skilleval_action.hillclimb import proposer
from skilleval_action.hillclimb.proposer import Runs
from skilleval_action.hillclimb.types import CaseFailure

MAX_CASES = 40
SYSTEM = f"""\
You review an eval. You get numbered checks that an agent missed in every session, and sessions \
that show it. Put each check in one class:

- real_gap: the check is fair, the grade is right, and the agent falls short.
- ambiguous_case: the case neither states nor implies what the check wants, or experts could differ.
- grader_error: the session does what the check asks, yet it was graded as missed.

{judge_input.FENCING}

Reply with one JSON object and nothing else:
{{"failures": [{{"id": 1, "why": "a sentence", "kind": "real_gap"}}]}}"""
CHECKS = "The checks, one a line:\n{lines}"
PLUMBING = "{count} of {runs} sessions had no grade: {reason}."
VARIANCE = "Missed in {missed} of {runs} sessions."
UNSORTED = "Missed in every session. The proposer gave no class for it."


class _Class(Frozen):
    id: int
    kind: Literal["real_gap", "ambiguous_case", "grader_error"]
    why: str = ""


class _Reply(Frozen):
    failures: list[_Class]


def _counted(train: Runs) -> Iterator[CaseFailure]:
    for runs in train:
        case = runs[0].job.case.id
        invalid = (run for run in runs if run.score is None and run.attempts)
        reasons = Counter((run.grade or run.attempts[-1].outcome).reason for run in invalid)
        for reason, count in reasons.items():
            why = PLUMBING.format(count=count, runs=len(runs), reason=reason)
            yield CaseFailure(kind="plumbing", case=case, why=why)
        for check, missed, asked in proposer.missed(runs):
            if missed < asked:
                why = VARIANCE.format(missed=missed, runs=asked)
                yield CaseFailure(kind="variance", case=case, check=check, why=why)
            else:
                yield CaseFailure(kind="unsorted", case=case, check=check, why=UNSORTED)


def sort(train: Runs, ask: Callable[[str, str], str]) -> tuple[CaseFailure, ...]:
    failures = list(_counted(train))
    steady = [at for at, failure in enumerate(failures) if failure.kind == "unsorted"]
    if not steady:
        return tuple(failures)
    cases = {failures[at].case for at in steady}
    lines = (
        f"{number}. case {failures[at].case}: {excerpts.clip(failures[at].check)}"
        for number, at in enumerate(steady, 1)
    )
    failing = [runs for runs in train if runs[0].job.case.id in cases]
    shown = proposer.sessions(failing, "quality", MAX_CASES)
    prompt = "\n\n".join([CHECKS.format(lines="\n".join(lines)), *shown, proposer.CLOSING])
    reply = json_reply.read(ask(SYSTEM, prompt), _Reply, valid_unicode=True)
    for found in reply.failures if reply else ():
        if 1 <= found.id <= len(steady):
            at = steady[found.id - 1]
            sorted_as = {"kind": found.kind, "why": excerpts.clip(found.why)}
            failures[at] = failures[at].model_copy(update=sorted_as)
    return tuple(failures)
