"""Turns a GitHub event into the start of a plan, and checks a commenter's permission."""

import logging
import re
import secrets
from typing import Any

from skilleval_action.core.errors import InputError
from skilleval_action.github import actions_output, command_parser
from skilleval_action.github.api import Api
from skilleval_action.github.context import Context
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.github.types import MaintainerRequest, PullRequest, RunKind, RunPlan

log = logging.getLogger(__name__)
MODES = ("", "auto", "release", "warm")
BAD_MODE = "The action's `mode` input is {mode!r}. Use `auto`, `release` or `warm`."
UNSUPPORTED = (
    "skilleval does not run on `{event}`. Use pull_request, merge_group, issue_comment, push, "
    "schedule, release or workflow_dispatch: `skilleval init` writes the workflows. "
    "To gate a release on this event, set `mode: release`."
)
NOT_QUEUED = "The merge group's branch, {ref!r}, names no pull request."
NOT_A_COMMAND = "This comment is not a command, so there is nothing to do."
NOT_ALLOWED = "{login} does not have write permission, so the command is ignored."
MERGED = "The pull request is merged, so there is nothing to check."
NO_FORK = "No open pull request from a fork is at that commit, so there is nothing to say."
CLOSED = "This pull request is closed, so there is nothing to measure."


def plan_for_event(context: Context, api: Api) -> RunPlan:
    """Decide what kind of run the event calls for, and on which commit."""
    name, mode = context.variable("GITHUB_EVENT_NAME"), context.input("mode").lower()
    log.debug("Event %s, mode %s, attempt %d", name, mode or "auto", context.attempt)
    if mode not in MODES:
        raise InputError(BAD_MODE.format(mode=mode))
    plan = RunPlan(
        id=secrets.token_hex(4), inputs=context.plan_inputs, head=context.variable("GITHUB_SHA")
    )
    if mode == "release":
        return plan.replace(kind=RunKind.RELEASE, head=_release_commit(context))
    if mode == "warm":
        return plan.replace(kind=RunKind.WARM)
    if name == "workflow_run" and context.event["workflow_run"]["event"] == "pull_request":
        return _for_finished_check(plan, api, context.event["workflow_run"])
    on_tag = name == "push" and context.variable("GITHUB_REF").startswith("refs/tags/")
    if name == "pull_request":
        return _for_pull_request(plan, PullRequest.of(context.event["pull_request"]))
    if name == "merge_group":
        return _for_merge_queue(plan, api, context.event["merge_group"]["head_ref"])
    if name == "issue_comment":
        return _for_comment(plan, context, api)
    if name not in ("push", "schedule", "release", "workflow_dispatch"):
        raise InputError(UNSUPPORTED.format(event=name))
    releasing = on_tag or name in ("release", "workflow_dispatch")
    return plan.replace(kind=RunKind.RELEASE if releasing else RunKind.BASELINE)


def _release_commit(context: Context) -> str:
    """Find the commit that a release gate is about. A called workflow has its caller's event."""
    data, run = context.event.get("pull_request"), context.event.get("workflow_run")
    if data and data.get("merged_at") and data.get("merge_commit_sha"):
        return str(data["merge_commit_sha"])
    # GITHUB_SHA is then the default branch's tip, which need not be what that run built. What a
    # pull request's or a fork's run built is not trusted, and is no release.
    ours = run and (run.get("head_repository") or {}).get("full_name") == context.repository
    if ours and not run["event"].startswith("pull_request"):
        return str(run["head_sha"])
    return context.variable("GITHUB_SHA")


def refresh_pull(api: Api, pull: PullRequest) -> PullRequest:
    """Read a pull request again, since a label that a workflow adds starts no new run."""
    with actions_output.warn_on(Denied):
        return api.pull(pull.number)
    return pull


def _for_pull_request(plan: RunPlan, pull: PullRequest) -> RunPlan:
    if pull.merged_as:
        actions_output.print_line(MERGED)
        return plan
    return plan.replace(kind=RunKind.CHECK, pull=pull, head=pull.head)


def _for_finished_check(plan: RunPlan, api: Api, run: Any) -> RunPlan:
    """Find the fork's pull request that a run checked. Nothing that the run made is read."""
    owner = (run["head_repository"] or {}).get("full_name", "").partition("/")[0]
    for pull in api.open_pulls(owner, run["head_branch"]) if owner else ():
        if pull.fork and pull.head == run["head_sha"]:
            return plan.replace(kind=RunKind.FORK_COMMENT, pull=pull, head=pull.head)
    actions_output.print_line(NO_FORK)
    return plan


def _for_merge_queue(plan: RunPlan, api: Api, ref: str) -> RunPlan:
    if not (match := re.search(r"/pr-(\d+)-[0-9a-f]+$", ref)):
        raise InputError(NOT_QUEUED.format(ref=ref))
    pull = api.pull(int(match[1]))
    return plan.replace(kind=RunKind.QUEUE, pull=pull, head=pull.head)


def _for_comment(plan: RunPlan, context: Context, api: Api) -> RunPlan:
    issue, comment = context.event["issue"], context.event["comment"]
    login, body = comment["user"]["login"], comment["body"]
    new_on_a_pull = context.event["action"] == "created" and "pull_request" in issue
    if not new_on_a_pull or comment["user"]["type"] == "Bot" or not command_parser.is_command(body):
        actions_output.print_line(NOT_A_COMMAND)
        return plan
    if not api.can_write(login):
        actions_output.print_line(NOT_ALLOWED.format(login=login))
        return plan
    with actions_output.warn_on(ApiError):
        api.react(issue["number"], comment["id"])
    pull = api.pull(issue["number"])
    plan = plan.replace(kind=RunKind.COMMAND, pull=pull, head=pull.head)
    try:
        command = command_parser.for_head(command_parser.parse(body), pull.head)
        request = MaintainerRequest(command=command, by=login, at=comment["created_at"])
    except command_parser.BadCommand as error:
        return plan.replace(reply=str(error))
    if not pull.open:
        return plan.replace(reply=CLOSED)
    named = request.command.sha or ""
    head = named if len(named) == len(pull.head) else pull.head
    return plan.replace(request=request, head=head)
