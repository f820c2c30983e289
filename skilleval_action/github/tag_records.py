"""Keeps the release gate's results on a commit: in statuses, and in git refs that outlast them."""

import time
from datetime import UTC, datetime
from typing import NamedTuple, get_args

from skilleval_action.core.git import GitError
from skilleval_action.github import state_encoding, status_records
from skilleval_action.github.api import Api, State
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.stage_errors import ApiError
from skilleval_action.report.schema import Acceptance, RowVerdict, SkillReport

CONTEXT = "skilleval/release"
REFS = "refs/skilleval"
REFSPEC = f"+{REFS}/*:{REFS}/*"
RECORDED = "An earlier run on this commit found that."
NOT_KEPT = (
    f"Could not keep the result under `{REFS}/`, so it lasts only as long as GitHub keeps "
    "statuses. Give the job `contents: write`. {cause}"
)


class GateResult(NamedTuple):
    passed: bool | None
    """None if no result is on record."""
    state: PrState


def read_result(api: Api, checkout: Checkout, commit: str) -> GateResult:
    """Read what earlier runs found on a commit. The checkout must have fetched REFSPEC."""
    statuses = list(api.statuses(commit))
    conclusions = [status.state for status in statuses if status.context == CONTEXT]
    state = PrState()
    listing = ("for-each-ref", "--sort=-refname", "--format=%(subject)", f"{REFS}/{commit}")
    for line in checkout.git(*listing).splitlines():
        conclusion, _, packed = line.partition(" ")
        conclusions.append(conclusion)
        state = state.merged([state_encoding.unpack(packed)])
    rows = []
    for status in statuses:
        key, _, verdict = status.anchor.partition("-")
        if status.context.startswith(CONTEXT + "/") and verdict in get_args(RowVerdict):
            by, _, reason = status.description.removeprefix("Accepted by ").partition(": ")
            accepted = Acceptance(by=by, reason=reason) if reason else None
            stated = {"key": key, "verdict": verdict, "accepted": accepted, "why": RECORDED}
            rows.append(SkillReport.model_validate(stated | {"name": "", "path": ""}))
    state = state.merged(status_records.entries(status_records.TAG, statuses))
    passed = conclusions[0] == "success" if conclusions else None
    return GateResult(passed, state.with_rows(rows, datetime.now(UTC)))


def post_row(api: Api, commit: str, row: SkillReport) -> None:
    """Record one row as a status of the commit."""
    accepted = row.accepted and f"Accepted by {row.accepted.by}: {row.accepted.reason}"
    model = row.agent.model if row.agent else None
    api.set_status(
        commit,
        "/".join(filter(None, (CONTEXT, row.split, row.path, model))),
        "failure" if row.blocks else "success",
        accepted or row.verdict.replace("_", " "),
        f"{row.key}-{row.verdict}",
    )


def post_verdict(api: Api, commit: str, conclusion: State, headline: str, state: PrState) -> None:
    """Record the verdict as a status, with the drops that the next tag must have fixed."""
    api.set_status(
        commit, CONTEXT, conclusion, headline, status_records.entry(status_records.TAG, state, ())
    )


def push_result(checkout: Checkout, commit: str, conclusion: State, state: PrState) -> None:
    """Push the verdict and its records under a new ref, so that no run overwrites another's."""
    message = f"{conclusion} {state_encoding.pack(state)}"
    try:
        checkout.push_message(f"{REFS}/{commit}/{time.time_ns()}", message)
    except GitError as error:
        raise ApiError(NOT_KEPT.format(cause=error)) from None
