"""Makes the bot's requests to GitHub, and names the permission that a refused one needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import requests
from github import Auth, Github, GithubException, GithubRetry, RateLimitExceededException
from github.Artifact import Artifact
from github.CommitStatus import CommitStatus
from github.IssueComment import IssueComment
from github.PaginatedList import PaginatedList
from github.Repository import Repository

from skilleval_action.github.context import Context
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.github.types import PullRequest

State = Literal["pending", "success", "failure", "error"]

ACTIONS_BOT = "github-actions[bot]"
API_VERSION = "2022-11-28"
MAX_DESCRIPTION = 140
MAX_CONTEXT = 255
MAX_RATE_LIMIT_WAIT = 90
DOWNLOAD_TIMEOUT = 60
DENIED = "Could not {doing}: the token lacks `{permission}`. Add it to the job's `permissions`."
BAD_TOKEN = "Could not {doing}: GitHub refused the token. Check the action's `token` input."
FAILED = "Could not {doing}: {cause}. Re-run all jobs."


class Comment(NamedTuple):
    id: int
    author: str
    body: str


class Status(NamedTuple):
    context: str
    state: str
    description: str
    anchor: str
    """What follows `#` in its link."""
    run_url: str


class WorkflowRun(NamedTuple):
    id: int
    finished: bool
    passed: bool
    awaits_approval: bool


@contextmanager
def _request(doing: str, permission: str) -> Iterator[None]:
    try:
        yield
    except GithubException as error:
        if error.status == 401:
            raise ApiError(BAD_TOKEN.format(doing=doing)) from None
        limited = isinstance(error, RateLimitExceededException)
        if error.status in (403, 404) and not limited:
            text = DENIED.format(doing=doing, permission=permission)
            said = error.data.get("message", "") if isinstance(error.data, dict) else ""
            raise Denied(text, error.status, str(said)) from None
        cause = "the rate limit is spent" if limited else f"GitHub answered {error.status}"
        raise ApiError(FAILED.format(doing=doing, cause=cause)) from None
    except requests.RequestException:
        raise ApiError(FAILED.format(doing=doing, cause="GitHub is not answering")) from None


def _comment(comment: IssueComment) -> Comment:
    return Comment(comment.id, comment.user.login if comment.user else "", comment.body)


class Api:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._github = self._connect("GET", "PATCH", "POST")
        self._repository: Repository = self._github.get_repo(context.repository)

    def _connect(self, *repeatable: str) -> Github:
        token = self._context.input("token")
        return Github(
            auth=Auth.Token(token) if token else None,
            base_url=self._context.variable("GITHUB_API_URL"),
            api_version=API_VERSION,
            lazy=True,
            per_page=100,
            seconds_between_requests=None,
            seconds_between_writes=None,
            retry=GithubRetry(
                total=3,
                backoff_factor=0.5,
                allowed_methods=repeatable,
                status_forcelist=[429, 500, 502, 503, 504],
                max_rate_limit_wait=MAX_RATE_LIMIT_WAIT,
            ),
        )

    @cached_property
    def login(self) -> str:
        """The account that the bot comments as."""
        if stated := self._context.input("comment-author"):
            return stated
        if not self._context.input("token").startswith(("ghp_", "gho_", "github_pat_")):
            return ACTIONS_BOT
        with _request("ask whose the token is", "metadata: read"):
            return self._github.get_user().login

    def pull(self, number: int) -> PullRequest:
        with _request("read the pull request", "pull-requests: read"):
            return PullRequest.of(self._repository.get_pull(number).raw_data)

    def open_pulls(self, owner: str, branch: str) -> list[PullRequest]:
        with _request("find the pull request", "pull-requests: read"):
            pulls = self._repository.get_pulls(state="open", head=f"{owner}:{branch}")
            return [self.pull(pull.number) for pull in pulls]

    def pull_that_merged(self, commit: str) -> int | None:
        """Find the pull request that brought a commit in."""
        with _request("find the commit's pull request", "pull-requests: read"):
            pulls = self._repository.get_commit(commit).get_pulls()
            return next((pull.number for pull in pulls if pull.merged_at), None)

    def merged_with_accept(self, since: datetime) -> list[int]:
        """Find merged pull requests with "eval accept" in a comment, by anyone at all."""
        query = (
            f"repo:{self._context.repository} is:pr is:merged merged:>={since:%Y-%m-%d} "
            'in:comments "eval accept"'
        )
        with _request("search for accepted changes", "pull-requests: read"):
            return [issue.number for issue in self._github.search_issues(query)]

    def can_write(self, login: str) -> bool:
        with _request("look up the commenter's permission", "metadata: read"):
            return self._repository.get_collaborator_permission(login) in ("admin", "write")

    def comments(self, number: int) -> Iterator[Comment]:
        with _request("read the comments", "pull-requests: read"):
            yield from map(_comment, self._repository.get_issue(number).get_comments())

    def create_comment(self, number: int, body: str) -> Comment:
        # Sent once only: a request that is answered 502 may have made its comment.
        repository = self._connect("GET").get_repo(self._context.repository)
        with _request("post a comment", "pull-requests: write"):
            return _comment(repository.get_issue(number).create_comment(body))

    def edit_comment(self, number: int, comment: int, body: str) -> None:
        with _request("update the comment", "pull-requests: write"):
            self._repository.get_issue(number).get_comment(comment).edit(body)

    def delete_comment(self, number: int, comment: int) -> None:
        with _request("delete a second copy of the comment", "pull-requests: write"):
            self._repository.get_issue(number).get_comment(comment).delete()

    def react(self, number: int, comment: int) -> None:
        with _request("react to the command", "pull-requests: write"):
            self._repository.get_issue(number).get_comment(comment).create_reaction("eyes")

    def statuses(self, commit: str) -> Iterator[Status]:
        """Yield a commit's statuses, newest first, superseded ones included."""
        # Commit.get_statuses uses a legacy route, which GitHub no longer describes.
        url = f"/repos/{self._context.repository}/commits/{commit}/statuses"
        with _request("read the records", "statuses: read"):
            for status in PaginatedList(CommitStatus, self._github.requester, url, None):
                link, _, anchor = (status.target_url or "").partition("#")
                yield Status(status.context, status.state, status.description or "", anchor, link)

    def set_status(
        self, commit: str, context: str, state: State, description: str, anchor: str = ""
    ) -> None:
        # GitHub refuses a description with a character beyond the Basic Multilingual Plane.
        plain = "".join(c for c in " ".join(description.split()) if c <= "\uffff")
        link = self._context.run_url + (anchor and "#" + anchor)
        with _request("record the result in a commit status", "statuses: write"):
            self._repository.get_commit(commit).create_status(
                state, link, plain[:MAX_DESCRIPTION], context[:MAX_CONTEXT]
            )

    def latest_run(self, workflow: str, branch: str, commit: str) -> WorkflowRun | None:
        with _request(f"find the run of {workflow}", "actions: write"):
            runs = self._repository.get_workflow(workflow).get_runs(
                event="pull_request", head_sha=commit, branch=branch
            )
            for run in runs:
                held = "action_required" in (run.status, run.conclusion)
                return WorkflowRun(
                    run.id, run.status == "completed", run.conclusion == "success", held
                )
            return None

    def own_runs(self, workflow: str, branch: str, most: int) -> list[tuple[int, str]]:
        """List the ids and commits of the latest checks on a branch, and of no fork's namesake."""
        with _request(f"find the runs of {workflow}", "actions: read"):
            runs = self._repository.get_workflow(workflow).get_runs(
                event="pull_request", branch=branch
            )
            return [
                (run.id, run.head_sha)
                for run in islice(runs, most)
                if run.head_repository and run.head_repository.full_name == self._context.repository
            ]

    def artifacts(self, run: int, prefix: str, max_bytes: int) -> Iterator[bytes]:
        """Download a run's zipped artifacts whose names start with `prefix`."""
        url = f"/repos/{self._context.repository}/actions/runs/{run}/artifacts"
        headers = {"Authorization": f"Bearer {self._context.input('token')}"}
        with _request("download a pull request's sessions", "actions: read"):
            requester = self._github.requester
            for one in PaginatedList(Artifact, requester, url, None, list_item="artifacts"):
                if (
                    one.name.startswith(prefix)
                    and not one.expired
                    and one.size_in_bytes <= max_bytes
                ):
                    # GitHub redirects to another host, to which requests does not send the token.
                    answer = requests.get(
                        one.archive_download_url, headers=headers, timeout=DOWNLOAD_TIMEOUT
                    )
                    answer.raise_for_status()
                    yield answer.content

    def rerun(self, run: int) -> None:
        # WorkflowRun.rerun hides why it failed.
        with _request("re-run the check", "actions: write"):
            self._github.requester.requestJsonAndCheck(
                "POST", f"/repos/{self._context.repository}/actions/runs/{run}/rerun"
            )
