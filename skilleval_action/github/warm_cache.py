"""Brings the sessions of merged pull requests to the default branch's cache. It asks no model.

Stored sessions stand in for base in other people's checks. So it takes only sessions of the skills
as they were merged, and only from runs of the repository's own, unedited workflow.
"""

import io
import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from skilleval_action.core.content import digest
from skilleval_action.core.git import GitError
from skilleval_action.core.text import count
from skilleval_action.github import actions_output, session_export, stage_files
from skilleval_action.github.api import Api
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.context import Context
from skilleval_action.github.required_comparisons import Planner
from skilleval_action.github.session_export import Origin
from skilleval_action.github.types import PullRequest, Target
from skilleval_action.pipeline.types import Comparison
from skilleval_action.runner import store

log = logging.getLogger(__name__)
MAX_COMMITS = 20
MAX_RUNS = 20
MAX_BYTES = 200_000_000
TAKEN = "Took {sessions} from merged pull requests."
UNREADABLE = "The sessions of run {run} are damaged or too large, so they are left out."
_ORIGIN = re.compile(rf"{session_export.ORIGINS}/(\w+)\.json")
_SESSION = re.compile(rf"{store.FORMAT}/sessions/(\w+)/[\w%-]+\.json")
_GRADE = re.compile(rf"{store.FORMAT}/grades/\w+\.json")

Wanted = set[tuple[str | None, str]]
"""The keys of a skill, or None for no skill, and of a task."""


def gather(context: Context, api: Api) -> None:
    """Download the sessions that a push brings in, for the report stage."""
    head, before = context.variable("GITHUB_SHA"), context.event.get("before", "")
    if not before.strip("0"):
        return
    checkout = Checkout(context)
    planner = Planner(context, checkout, Target(head=head, base=before, merge=head, all_cases=True))
    wanted = _wanted([part for part in planner.changes("dev") if isinstance(part, Comparison)])
    taken = 0
    for pull in _merged_pulls(api, checkout, before, head) if wanted else ():
        for run in _trusted_runs(context, api, checkout, pull, before):
            try:
                for archive in api.artifacts(run, session_export.ARTIFACT, MAX_BYTES):
                    taken += _unpack(archive, wanted, stage_files.merged_store(context))
            except (zipfile.BadZipFile, ValueError):
                actions_output.annotate("warning", UNREADABLE.format(run=run))
    actions_output.print_line(TAKEN.format(sessions=count(taken, "session")))


def _wanted(comparisons: Sequence[Comparison]) -> Wanted:
    return {
        (skill, case.task.key)
        for comparison in comparisons
        for skill in (comparison.head.key, None)
        for case in comparison.cases
    }


def _merged_pulls(api: Api, checkout: Checkout, before: str, head: str) -> list[PullRequest]:
    checkout.fetch_history(head)
    commits = checkout.git("rev-list", "--first-parent", f"-{MAX_COMMITS}", f"{before}..{head}")
    numbers = dict.fromkeys(filter(None, map(api.pull_that_merged, commits.split())))
    return [pull for pull in map(api.pull, numbers) if not pull.fork]


def _trusted_runs(
    context: Context, api: Api, checkout: Checkout, pull: PullRequest, base: str
) -> Iterator[int]:
    """Yield the pull request's runs on commits that left the workflows and the action alone."""
    guarded = [".github", *filter(None, [context.action_in_workspace])]
    for run, commit in api.own_runs(context.input("check-workflow"), pull.head_ref, MAX_RUNS):
        try:
            changes = f"{base}...{checkout.fetch_commit(commit)}"
            edited = checkout.git("diff", "--name-only", changes, "--", *guarded).split()
        except GitError as error:
            log.debug("Run %d is left out: %s", run, error)
            continue
        log.debug("Run %d of #%d, on %s, edited: %s", run, pull.number, commit, edited or "nothing")
        if not edited:
            yield run


def _unpack(data: bytes, wanted: Wanted, folder: Path) -> int:
    """Extract the wanted sessions and the grades, and nothing else that a store can hold."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ValueError
        names = archive.namelist()
        origins = (
            Origin.model_validate_json(archive.read(n)) for n in filter(_ORIGIN.fullmatch, names)
        )
        groups = {
            digest(o.agent, o.skill, o.task, *o.extras)
            for o in origins
            if (o.skill, o.task) in wanted
        }
        sessions = [m[0] for m in map(_SESSION.fullmatch, names) if m and m[1] in groups]
        if sessions:
            archive.extractall(folder, [*sessions, *filter(_GRADE.fullmatch, names)])
    return len(sessions)
