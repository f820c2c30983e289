"""Keeps, for each skill, the last version that passed its whole suite on the default branch.

Small drops pass one pull request at a time, and show only against that version. It is kept in git
refs, which outlast statuses and caches.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence

from skilleval_action.core.content import Frozen
from skilleval_action.core.git import GitError
from skilleval_action.github import actions_output, releases, tag_records
from skilleval_action.github.api import Api
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.records import FAILING
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.github.types import Baseline
from skilleval_action.report.schema import SkillReport

log = logging.getLogger(__name__)
REFS = f"{tag_records.REFS}/passed"
NAME = "{commit}, which last passed in full"
NOT_KEPT = (
    f"Could not note the versions that passed under `{REFS}/`, so small drops that add up over "
    "many pull requests will not be seen. Give the job `contents: write`. {cause}"
)


class PassedVersions(Frozen):
    commit: str
    paths: tuple[str, ...]


def find_baselines(api: Api, checkout: Checkout, trusted: str) -> tuple[Baseline, ...]:
    """Find each skill's last version that passed in full, or whose drop was accepted since."""
    latest = _read(checkout, trusted)
    if not latest:
        return ()
    names = {commit: NAME.format(commit=commit[:7]) for commit in latest.values()}
    with actions_output.warn_on(Denied):
        oldest = checkout.git("merge-base", "--octopus", *names).strip()
        for accepted in releases.accepted_versions(api, checkout, oldest, trusted):
            commit = str(accepted.commit)
            for path in latest.keys() & accepted.paths:
                if not checkout.contains(latest[path], commit):
                    latest[path], names[commit] = commit, accepted.name
    log.debug("The versions that last passed in full: %s", latest)
    paths = defaultdict(list)
    for path, commit in sorted(latest.items()):
        paths[commit].append(path)
    return tuple(Baseline(commit=c, name=names[c], paths=tuple(paths[c])) for c in paths)


def _read(checkout: Checkout, trusted: str) -> dict[str, str]:
    """Return, by skill, the newest noted commit among those that lead up to `trusted`."""
    checkout.fetch_history(trusted, tag_records.REFSPEC)
    listing = checkout.git("for-each-ref", "--sort=-refname", "--format=%(subject)", REFS)
    latest: dict[str, str] = {}
    for noted in map(PassedVersions.model_validate_json, listing.splitlines()):
        if (paths := {*noted.paths} - latest.keys()) and checkout.contains(trusted, noted.commit):
            latest |= dict.fromkeys(paths, noted.commit)
    return latest


def passed_in_full(rows: Sequence[SkillReport]) -> set[str]:
    """Pick the skills of a scheduled run that later versions are to be compared with.

    One that scored lower is left out even within noise, or each run would lower the bar a little.
    """
    lower = (r for r in rows if r.verdict in FAILING or (r.change and r.change.delta < 0))
    return {row.path for row in rows if row.verdict == "new"} - {row.path for row in lower}


def accepted_drops(rows: Sequence[SkillReport]) -> set[str]:
    """Pick the skills of a release whose drop on the dev cases was accepted."""
    return {r.path for r in rows if r.split == "dev" and r.verdict == "regressed" and r.accepted}


def push(checkout: Checkout, commit: str, paths: set[str]) -> None:
    """Note these skills' versions under a new ref, so that no run overwrites another's."""
    if not paths:
        return
    noted = PassedVersions(commit=commit, paths=tuple(sorted(paths)))
    try:
        checkout.push_message(f"{REFS}/{time.time_ns()}", noted.model_dump_json())
    except GitError as error:
        raise ApiError(NOT_KEPT.format(cause=error)) from None
