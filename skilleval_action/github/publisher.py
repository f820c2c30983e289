"""The last stage's work: the comment, the status, the reply to a command, and the re-run."""

from collections.abc import Callable, Sequence

from skilleval_action.github import (
    actions_output,
    comment,
    events,
    reruns,
    status_records,
    tag_records,
)
from skilleval_action.github.api import Api, State
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.comment import BotComment
from skilleval_action.github.context import Context
from skilleval_action.github.pr_state import PrState, blocks
from skilleval_action.github.pr_status import PrStatus
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.github.types import PullRequest, RunKind, RunPlan, StageFailure
from skilleval_action.report import escaping, markdown, rich_text, rows
from skilleval_action.report import headline as report_headline
from skilleval_action.report.schema import Report

CONCLUSIONS: dict[str, State] = {"pass": "success", "fail": "failure", "error": "error"}
HANDED_OVER = "The pull request's own job goes on from here"
MOVED_ON = "The pull request has moved on to `{head}` since."
LABELLED = "The release label was added during this run. Re-run all jobs to gate the release."
NOT_RERUN = "That is on record. {advice}"
LATE = "Results for {head}, an earlier commit"
WRITE_ATTEMPTS = 3

Combine = Callable[[RunPlan, PrState], PrStatus]


def headline(report: Report) -> str:
    return str(report_headline.heading(report, rows.of(report)).line)


class Publisher:
    """What cannot be posted is logged, and leaves the verdict as it is. A command's does not."""

    def __init__(self, context: Context, plan: RunPlan, combine: Combine) -> None:
        self._context, self._plan, self._combine = context, plan, combine
        self._api = Api(context)
        self.status = combine(plan, plan.known)

    @property
    def link(self) -> str:
        return self._context.input("artifact-url") or self._context.run_url

    def publish(self) -> None:
        plan = self._plan
        try:
            if plan.kind is RunKind.RELEASE:
                self._publish_release()
            elif plan.pull and plan.kind is RunKind.COMMAND:
                self._publish_command(plan.pull)
            elif plan.pull and (plan.kind is RunKind.CHECK or self.status.new_rows):
                self._publish_check(plan.pull)
        except ApiError as error:
            if plan.kind is RunKind.COMMAND:
                self._publish_failure(StageFailure(message=str(error)))
            elif not (plan.is_fork_check and isinstance(error, Denied)):
                actions_output.annotate("warning", str(error))

    def _publish_release(self) -> None:
        plan, report = self._plan, self.status.report
        conclusion = CONCLUSIONS[report.verdict]
        # What blocks for a reason found in planning is recorded too, so that it can be accepted.
        unrecorded = (r for r in report.skills if r.key and not plan.known.get(r.key))
        rows = {row.key: row for row in (*filter(blocks, unrecorded), *self.status.new_rows)}
        state = self.status.state.only(row.key for row in report.skills)
        try:
            for row in rows.values():
                tag_records.post_row(self._api, plan.head, row)
            tag_records.post_verdict(self._api, plan.head, conclusion, headline(report), state)
        finally:
            if plan.target:
                tag_records.push_result(Checkout(self._context), plan.head, conclusion, state)

    def _publish_check(self, pull: PullRequest) -> None:
        plan = self._plan
        pull_now = events.refresh_pull(self._api, pull)
        if _became_release(plan, pull_now):
            plan = plan.model_copy(update={"failure": StageFailure(message=LABELLED)})
            self.status = self._combine(plan, plan.known)
        self._post_comment(plan, pull_now, CONCLUSIONS)

    def _publish_command(self, pull: PullRequest) -> None:
        plan = self._plan
        if plan.reply:
            self._api.create_comment(pull.number, plan.reply)
        elif plan.failure:
            self._publish_failure(plan.failure)
        else:
            pull_now = events.refresh_pull(self._api, pull)
            waiting: dict[str, State] = {"error": "pending"} if plan.delegates_to_check else {}
            self._post_comment(plan, pull_now, CONCLUSIONS | waiting)
            if advice := self._rerun_check(pull_now):
                self._api.create_comment(pull.number, _as_markdown(NOT_RERUN.format(advice=advice)))
                if waiting and self.status.report.verdict == "error":
                    self._set_status("error", headline(self.status.report))

    def _publish_failure(self, failure: StageFailure) -> None:
        plan = self._plan.model_copy(update={"failure": failure, "decided": ()})
        self.status = self._combine(plan, plan.known)
        pull = plan.pull
        assert pull
        for tell in (
            lambda: self._set_status("error", failure.message, status_records.VOID),
            lambda: self._api.create_comment(pull.number, _as_markdown(failure.message)),
        ):
            try:
                tell()
            except ApiError as error:
                actions_output.annotate("warning", str(error))

    def _set_status(self, conclusion: State, description: str, anchor: str = "") -> None:
        self._api.set_status(self._plan.head, comment.CONTEXT, conclusion, description, anchor)

    def _post_comment(
        self, plan: RunPlan, pull_now: PullRequest, conclusions: dict[str, State]
    ) -> None:
        """Write the comment, and again if another run recorded something at the same moment."""
        entries: list[PrState] = []
        posted = None
        for _ in range(WRITE_ATTEMPTS):
            # A command may have added to the records during a long run.
            bot_comment = comment.read_comment(self._api, pull_now.number)
            if posted and bot_comment.comment and bot_comment.comment.id != posted.id:
                self._api.delete_comment(pull_now.number, posted.id)
            if (
                written := self._post_once(bot_comment, plan, pull_now, conclusions, entries)
            ) is None:
                return
            statuses = (s for sha in {plan.head, pull_now.head} for s in self._api.statuses(sha))
            entries = list(status_records.entries(pull_now.number, statuses))
            posted = bot_comment.comment if bot_comment.created else None
            # Another run may have posted a first comment too.
            maybe_twice = posted and any(entry != entries[0] for entry in entries)
            if written.merged(entries) == written and not maybe_twice:
                return

    def _post_once(
        self,
        bot_comment: BotComment,
        plan: RunPlan,
        pull_now: PullRequest,
        conclusions: dict[str, State],
        entries: Sequence[PrState],
    ) -> PrState | None:
        """Return the records that were written, or None if there was nothing to write."""
        # Records that could not be written or read back are still this run's to go by.
        known = (
            bot_comment.state if bot_comment.state.head else plan.known.merged([bot_comment.state])
        )
        if entries and not known.head:
            known = known.replace(head=plan.head, release=plan.release)
        known = known.merged(entries)
        self.status = status = self._combine(plan, known)
        report, state = status.report, status.state
        moved_on = pull_now.head != plan.head
        if plan.kind is RunKind.COMMAND:
            labelled = known.release and _became_release(plan, pull_now)
            superseded = known.head == pull_now.head and (moved_on or labelled)
        else:
            superseded = moved_on
            if superseded and not status.has_results:
                return None
        if not (bot_comment.comment or report.skills or plan.failure):
            return None
        if superseded and bot_comment.comment:
            text = bot_comment.text
        else:
            notes = [MOVED_ON.format(head=pull_now.head[:7])] if moved_on else []
            shown = report.model_copy(update={"notes": (*notes, *report.notes)})
            text = markdown.render(shown, report_url=self.link, max_bytes=comment.MAX_TEXT_BYTES)
            passed = plan.release and report.verdict == "pass"
            keys, base = {row.key for row in report.skills}, report.base if passed else None
            state = state.showing(plan.head, plan.release, keys, base or "")
        conclusion = conclusions[report.verdict]
        description = HANDED_OVER if conclusion == "pending" else headline(report)
        new = (r.row.key for r in state.records if not bot_comment.state.get(r.row.key))
        entry = status_records.entry(
            pull_now.number, state, [*new, *(row.key for row in status.new_rows)]
        )
        if moved_on:
            # The newer commit's run looks only there for what it may have overwritten.
            late = LATE.format(head=plan.head[:7])
            self._api.set_status(pull_now.head, comment.LATE_CONTEXT, "success", late, entry)
        bot_comment.post(state, text, plan.head, conclusion, description, entry)
        return state

    def _rerun_check(self, pull: PullRequest) -> str:
        """Start the check again, or return what a person must do instead."""
        # A red job is not started again only to pay for what has just proved unmeasurable.
        futile = not self._plan.delegates_to_check and any(
            row.verdict == "unmeasured" and blocks(row) for row in self.status.report.skills
        )
        workflow = self._context.input("check-workflow")
        return reruns.rerun_check(self._api, workflow, pull, self._plan.head, if_failed=not futile)


def _became_release(plan: RunPlan, pull_now: PullRequest) -> bool:
    return bool(plan.target) and not plan.release and plan.release_label in pull_now.labels


def _as_markdown(text: str) -> str:
    return escaping.inline(rich_text.sentence(text))
