"""Which duty an event sets, on which commit. A commenter's permission is checked here."""

import re
import secrets

from skilleval_action.core.errors import InputError
from skilleval_action.github import actions_output, command_parser
from skilleval_action.github.api import Api
from skilleval_action.github.context import Context
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.github.types import MaintainerRequest, PullRequest, RunKind, RunPlan

MODES = ("", "auto", "release")
BAD_MODE = "The action's `mode` input is {mode!r}. Use `auto` or `release`."
UNSUPPORTED = (
    "skilleval does not run on `{event}`. Use pull_request, merge_group, issue_comment, push, "
    "schedule, release or workflow_dispatch: `skilleval init` writes the workflows. "
    "To gate a release on this event, set `mode: release`."
)
NOT_QUEUED = "The merge group's branch, {ref!r}, names no pull request."
NOT_A_COMMAND = "This comment is not a command, so there is nothing to do."
NOT_ALLOWED = "{login} does not have write permission, so the command is ignored."
MERGED = "The pull request is merged, so there is nothing to check."
CLOSED = "This pull request is closed, so there is nothing to measure."


def read(context: Context, api: Api) -> RunPlan:
    name, mode = context.runner("GITHUB_EVENT_NAME"), context.input("mode").lower()
    if mode not in MODES:
        raise InputError(BAD_MODE.format(mode=mode))
    order = RunPlan(
        id=secrets.token_hex(4), inputs=context.choices, head=context.runner("GITHUB_SHA")
    )
    if mode == "release":
        return order.model_copy(update={"duty": RunKind.RELEASE, "head": _released(context)})
    on_tag = name == "push" and context.runner("GITHUB_REF").startswith("refs/tags/")
    if name == "pull_request":
        return _pull_request(order, PullRequest.of(context.event["pull_request"]))
    if name == "merge_group":
        return _queue(order, api, context.event["merge_group"]["head_ref"])
    if name == "issue_comment":
        return _comment(order, context, api)
    if name not in ("push", "schedule", "release", "workflow_dispatch"):
        raise InputError(UNSUPPORTED.format(event=name))
    releasing = on_tag or name in ("release", "workflow_dispatch")
    return order.model_copy(update={"duty": RunKind.RELEASE if releasing else RunKind.BASELINE})


def _released(context: Context) -> str:
    """The commit that a release gate is about. A called workflow has its caller's event."""
    data, run = context.event.get("pull_request"), context.event.get("workflow_run")
    if data and data.get("merged_at") and data.get("merge_commit_sha"):
        return str(data["merge_commit_sha"])
    # GITHUB_SHA is then the default branch's tip, which need not be what that run built. What a
    # pull request's or a fork's run built is not trusted, and is no release.
    ours = run and (run.get("head_repository") or {}).get("full_name") == context.repository
    if ours and not run["event"].startswith("pull_request"):
        return str(run["head_sha"])
    return context.runner("GITHUB_SHA")


def live(api: Api, pull: PullRequest) -> PullRequest:
    """A payload is as old as the event, and a label that a workflow adds starts no run."""
    try:
        return api.pull(pull.number)
    except Denied as error:
        actions_output.annotate("warning", str(error))
        return pull


def _pull_request(order: RunPlan, pull: PullRequest) -> RunPlan:
    if pull.merged_as:
        actions_output.say(MERGED)
        return order
    return order.model_copy(update={"duty": RunKind.CHECK, "pull": pull, "head": pull.head})


def _queue(order: RunPlan, api: Api, ref: str) -> RunPlan:
    if not (match := re.search(r"/pr-(\d+)-[0-9a-f]+$", ref)):
        raise InputError(NOT_QUEUED.format(ref=ref))
    pull = api.pull(int(match[1]))
    return order.model_copy(update={"duty": RunKind.QUEUE, "pull": pull, "head": pull.head})


def _comment(order: RunPlan, context: Context, api: Api) -> RunPlan:
    issue, comment = context.event["issue"], context.event["comment"]
    login, body = comment["user"]["login"], comment["body"]
    new_on_a_pull = context.event["action"] == "created" and "pull_request" in issue
    if not new_on_a_pull or comment["user"]["type"] == "Bot" or not command_parser.is_for_us(body):
        actions_output.say(NOT_A_COMMAND)
        return order
    if not api.can_write(login):
        actions_output.say(NOT_ALLOWED.format(login=login))
        return order
    try:
        api.react(issue["number"], comment["id"])
    except ApiError as error:
        actions_output.annotate("warning", str(error))
    pull = api.pull(issue["number"])
    order = order.model_copy(update={"duty": RunKind.COMMAND, "pull": pull, "head": pull.head})
    try:
        command = command_parser.for_head(command_parser.parse(body), pull.head)
        request = MaintainerRequest(command=command, by=login, at=comment["created_at"])
    except command_parser.BadCommand as misuse:
        return order.model_copy(update={"reply": str(misuse)})
    if not pull.open:
        return order.model_copy(update={"reply": CLOSED})
    named = request.command.sha or ""
    head = named if len(named) == len(pull.head) else pull.head
    return order.model_copy(update={"request": request, "head": head})
