"""What counts as a release, what it is compared with, and the records of a tag's gate."""

from collections import defaultdict
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import get_args

from skilleval_action.github import comment
from skilleval_action.github.api import Api
from skilleval_action.github.commits import Checkout
from skilleval_action.github.ledger import Ledger, blocks
from skilleval_action.github.model import Baseline, Pull
from skilleval_action.report.model import Acceptance, SkillReport, Verdict
from skilleval_action.settings import ReleaseSettings

CONTEXT = "skilleval/release"
ACCEPTED_VERSION = "accepted pull request {number}"
RECORDED = "An earlier run on this commit found that."


def is_release(pull: Pull, settings: ReleaseSettings) -> bool:
    # A fork's author names its branch, and is not one to call for a look at holdout.
    branches = [pull.base_ref] if pull.fork else [pull.base_ref, pull.head_ref]
    by_branch = any(fnmatchcase(name, one) for name in branches for one in settings.branches)
    return by_branch or settings.label.lower() in pull.labels


def baselines(
    api: Api, checkout: Checkout, trusted: str, settings: ReleaseSettings, *, tagged: bool
) -> tuple[Baseline, ...]:
    """The last release before `trusted`, and the skills whose change has been accepted since.

    With `tagged`, the tags on `trusted` itself are the release that is being gated.
    """
    checkout.obtain_history(trusted, "+refs/tags/*:refs/tags/*")
    passed_over = checkout.git("tag", "--points-at", trusted).split() if tagged else []
    while tag := checkout.last_tag(trusted, settings.tags, passed_over):
        commit = checkout.git("rev-parse", f"refs/tags/{tag}^{{commit}}").strip()
        # A tag that failed its gate was no release, or tagging again would be a way to green.
        states = (status.state for status in api.statuses(commit) if status.context == CONTEXT)
        if next(states, "success") == "success":
            return Baseline(commit=commit, name=tag), *_accepted(api, checkout, commit, trusted)
        passed_over.append(tag)
    return (Baseline(commit=None, name=""),)


def _accepted(api: Api, checkout: Checkout, tag: str, trusted: str) -> list[Baseline]:
    history = checkout.git("rev-list", "--topo-order", "--reverse", f"{tag}..{trusted}").split()
    place = {commit: index for index, commit in enumerate(history)}
    merged = {
        pull.merged_as: pull for pull in map(api.pull, api.merged_with_accept(checkout.date(tag)))
    }
    latest: dict[str, str] = {}
    for commit in sorted(place.keys() & merged.keys(), key=place.__getitem__):
        for record in comment.read(api, merged[commit].number).ledger.records:
            if record.current and record.row.accepted and record.row.verdict == "regressed":
                latest[record.row.path] = commit
    paths = defaultdict(list)
    for path, commit in latest.items():
        paths[commit].append(path)
    return [
        Baseline(
            commit=commit,
            name=ACCEPTED_VERSION.format(number=merged[commit].number),
            paths=tuple(its),
        )
        for commit, its in paths.items()
    ]


def records(api: Api, commit: str) -> Ledger:
    """Those of the pull request that brought the commit in, and of earlier runs on the commit."""
    number = api.merged_by(commit)
    ledger = comment.read(api, number).ledger if number else Ledger()
    rows = []
    for status in api.statuses(commit):
        key, _, verdict = status.anchor.partition("-")
        if status.context.startswith(CONTEXT + "/") and verdict in get_args(Verdict):
            by, _, reason = status.description.removeprefix("Accepted by ").partition(": ")
            accepted = Acceptance(by=by, reason=reason) if reason else None
            stated = {"key": key, "verdict": verdict, "accepted": accepted, "why": RECORDED}
            rows.append(SkillReport.model_validate(stated | {"name": "", "path": ""}))
    return Ledger(records=ledger.records).with_rows(rows, datetime.now(UTC))


def record(api: Api, commit: str, row: SkillReport) -> None:
    """A tag has no comment to keep its records in, so each is a status of the commit."""
    accepted = row.accepted and f"Accepted by {row.accepted.by}: {row.accepted.reason}"
    model = row.agent.model if row.agent else None
    api.set_status(
        commit,
        "/".join(filter(None, (CONTEXT, row.split, row.path, model))),
        "failure" if blocks(row) else "success",
        accepted or row.verdict.replace("_", " "),
        f"{row.key}-{row.verdict}",
    )
