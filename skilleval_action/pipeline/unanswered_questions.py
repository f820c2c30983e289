"""Notices that head failed where it stopped to ask a question, which base did not."""

from collections.abc import Sequence
from statistics import fmean

from skilleval_action.core.questions import ends_with_question
from skilleval_action.core.text import count
from skilleval_action.report.schema import SessionReport

ASKED = (
    "Head ended {asked} of {failed} with a question that nobody answered. If it is meant to ask, "
    "give the answer in the case's `user` or in `grants.replies`, on the base branch."
)
NO_REPLY = (
    "Head got fewer replies than base. If it asks without a question mark, fixed replies are not "
    "sent: describe the case's `user` instead, on the base branch."
)


def sentence(sessions: Sequence[SessionReport]) -> str:
    """Return what a red should say about these sessions, or nothing."""
    graded = [session for session in sessions if session.score is not None]
    failed = [session for session in graded if session.arm == "head" and session.score != 1]
    cases = {session.case for session in failed}
    before = [session for session in graded if session.arm == "base" and session.case in cases]
    asked, asked_before = (sum(ends_with_question(s.steps) for s in of) for of in (failed, before))
    # A closing offer of more help, which base makes too, explains nothing.
    if asked and 2 * asked >= len(failed) and 2 * asked_before <= len(before):
        return ASKED.format(asked=asked, failed=count(len(failed), "failed session"))
    gaps = [_turns(before, case) - _turns(failed, case) for case in {s.case for s in before}]
    return NO_REPLY if gaps and fmean(gaps) >= 0.5 else ""


def _turns(sessions: Sequence[SessionReport], case: str) -> float:
    """The mean number of the user's messages in a case's sessions."""
    return fmean(sum(step.kind == "user" for step in s.steps) for s in sessions if s.case == case)
