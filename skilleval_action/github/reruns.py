"""Starts a pull request's check again after a command, since only the job can change its check."""

import logging
import time

from skilleval_action.github.api import Api, WorkflowRun
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.github.types import PullRequest

log = logging.getLogger(__name__)
WAITS = (2, 3, 5, 10, 10, 15, 15)
BY_HAND = 'To update the check, re-run its jobs with "Re-run all jobs".'
NEW_RUN = "To start a new run, close and reopen the pull request, or push to it."
STILL_RUNNING = f"{BY_HAND} It is still running, so wait for it to end."
NO_WORKFLOW = (
    f"{BY_HAND} There is no workflow `{{workflow}}`: set the action's `check-workflow` input to "
    "the file name of the one that checks pull requests."
)
NO_RUN = (
    "`{workflow}` has no run for this commit: it has expired, or the `check-workflow` input names "
    f"another workflow than the check's. {NEW_RUN}"
)
REFUSED = (
    "GitHub will not re-run the check, as happens after 30 days or 50 attempts. "
    f"It said: {{said}}. {NEW_RUN}"
)
AWAITS_APPROVAL = "The check's run for `{head}` awaits approval. Read that commit, then approve it."


def rerun_check(api: Api, workflow: str, pull: PullRequest, named: str, *, if_failed: bool) -> str:
    """Re-run the check after a command on the commit `named`, or return what a person must do."""
    try:
        run = _wait_for_run(api, workflow, pull, pull.head)
        # A fork's later push is not the commit that the maintainer read. Its check is started only
        # if it is green, which the command's result may have to change.
        unread = pull.fork and not (run and run.passed)
        if named != pull.head and (run is None or run.awaits_approval or (unread and run.finished)):
            run = _wait_for_run(api, workflow, pull, named)
        else:
            named = pull.head
        log.debug("The check's run on %s: %s. Re-run if it failed: %s", named, run, if_failed)
        if run is None:
            return NO_RUN.format(workflow=workflow)
        if run.awaits_approval:
            # A re-run would start it without the approval.
            return AWAITS_APPROVAL.format(head=named[:7])
        if not run.finished:
            return STILL_RUNNING
        if run.passed or if_failed:
            api.rerun(run.id)
    except Denied as error:
        if error.status == 404:
            return NO_WORKFLOW.format(workflow=workflow)
        if "not accessible" not in error.said:
            return REFUSED.format(said=error.said.rstrip("."))
        return f"{BY_HAND} {error}"
    except ApiError as error:
        return f"{BY_HAND} {error}"
    return ""


def _wait_for_run(api: Api, workflow: str, pull: PullRequest, commit: str) -> WorkflowRun | None:
    """Return the commit's latest run, after waiting up to a minute for it to end."""
    for wait in (0, *WAITS):
        time.sleep(wait)
        run = api.latest_run(workflow, pull.head_ref, commit)
        if run is None or run.finished or run.awaits_approval:
            break
    return run
