"""Decides what counts as a release, and finds what it is compared with."""

import logging
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import ReleaseSettings
from skilleval_action.github import comment, tag_records
from skilleval_action.github.api import Api
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.records import is_accepted_drop
from skilleval_action.github.types import Baseline, PullRequest

log = logging.getLogger(__name__)
ACCEPTED_VERSION = "accepted pull request {number}"
SHORTEST_RETENTION = timedelta(days=1)
RECENT_COMMITS = 20
"""Their pull requests are looked up directly, since the index of GitHub's search lags."""


def is_release(pull: PullRequest, settings: ReleaseSettings) -> bool:
    # A fork's author names its branch, and must not be able to start a holdout run.
    branches = [pull.base_ref] if pull.fork else [pull.base_ref, pull.head_ref]
    by_branch = any(fnmatchcase(name, one) for name in branches for one in settings.branches)
    return by_branch or settings.label.lower() in pull.labels


def find_baselines(
    api: Api, checkout: Checkout, trusted: str, settings: ReleaseSettings, *, tagged: bool
) -> tuple[tuple[Baseline, ...], PrState]:
    """Find what a release is compared with, and the drops that failed tags have left open.

    A tag that failed its gate was no release, or tagging again would be a way to green. A tag with
    no result may have passed or failed, so both it and the release before it are compared with.
    With `tagged`, the tags on `trusted` itself are the release that is being gated.
    """
    checkout.fetch_history(trusted, "+refs/tags/*:refs/tags/*", tag_records.REFSPEC)
    seen = checkout.git("tag", "--points-at", trusted).split() if tagged else []
    tags: dict[str, str] = {}
    failed, settled = PrState(), False
    while tag := checkout.last_tag(trusted, settings.tags, seen):
        seen.append(tag)
        commit = checkout.resolve(f"refs/tags/{tag}")
        passed, state = tag_records.read_result(api, checkout, commit)
        log.debug("Tag %s passed its gate: %s", tag, "unknown" if passed is None else passed)
        if passed is False:
            failed, settled = failed.merged([state.only(())]), False
            continue
        tags.setdefault(commit, tag)
        if (
            passed
            or _predates_skilleval(checkout, commit, trusted)
            or _passed_in_pull(api, checkout, commit)
        ):
            settled = True
            break
        # A first tag this young has lost no status, so it was never gated and starts the series.
        settled = datetime.now(UTC) - checkout.date(commit) < SHORTEST_RETENTION
    accepted = accepted_versions(api, checkout, list(tags)[-1], trusted) if tags else []

    def replaced(commit: str | None) -> tuple[str, ...]:
        later = (a for a in accepted if not (commit and checkout.contains(commit, a.commit or "")))
        return tuple(path for one in later for path in one.paths)

    found = [Baseline(commit=one, name=tag, without=replaced(one)) for one, tag in tags.items()]
    first = [] if settled else [Baseline(commit=None, name="", without=replaced(None))]
    return (*found, *accepted, *first), failed


def _predates_skilleval(checkout: Checkout, commit: str, trusted: str) -> bool:
    """Whether a commit is from before the repository used skilleval, so that no gate failed it."""

    def uses(one: str) -> bool:
        search = ("grep", "-il", "skilleval", one, "--", ".github/workflows")
        return bool(checkout.git(*search, accept=(0, 1)))

    return uses(trusted) and not uses(commit)


def _passed_in_pull(api: Api, checkout: Checkout, commit: str) -> bool:
    """Whether a commit's very files passed the gate in the pull request that brought it in."""
    state = _state_of_pull(api, commit)
    if not (state.release and state.passed_on and state.head):
        return False
    try:
        tree = checkout.merge(state.passed_on, state.head)
    except InputError:
        return False
    return tree == checkout.git("rev-parse", commit + "^{tree}").strip()


def accepted_versions(api: Api, checkout: Checkout, start: str, trusted: str) -> list[Baseline]:
    """Find the latest version of each skill whose drop was accepted since a tag or commit."""
    since = f"{start}..{trusted}"
    history = checkout.git("rev-list", "--topo-order", "--reverse", since).split()
    place = {commit: index for index, commit in enumerate(history)}
    recent = checkout.git("rev-list", "--first-parent", f"-{RECENT_COMMITS}", since).split()
    numbers = {*api.merged_with_accept(checkout.date(start)), *map(api.pull_that_merged, recent)}
    merged = {pull.merged_as: pull for pull in map(api.pull, filter(None, numbers))}
    latest: dict[str, str] = {}
    for commit in sorted(place.keys() & merged.keys(), key=place.__getitem__):
        for record in comment.read_comment(api, merged[commit].number).state.records:
            if record.current and is_accepted_drop(record):
                latest[record.path] = commit
    paths = defaultdict(list)
    for path, commit in latest.items():
        paths[commit].append(path)
    return [
        Baseline(
            commit=commit,
            name=ACCEPTED_VERSION.format(number=merged[commit].number),
            paths=tuple(skills),
        )
        for commit, skills in paths.items()
    ]


def read_state(api: Api, checkout: Checkout, commit: str) -> PrState:
    """Join the records of a commit's pull request with those of earlier runs on the commit."""
    state = _state_of_pull(api, commit)
    own = tag_records.read_result(api, checkout, commit).state
    return PrState(records=state.records, drops=state.drops).merged([own])


def _state_of_pull(api: Api, commit: str) -> PrState:
    number = api.pull_that_merged(commit)
    return comment.read_comment(api, number).state if number else PrState()
