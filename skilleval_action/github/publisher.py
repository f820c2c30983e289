"""Posts a run's outcome: the comment, the status, the reply to a command, and the re-run."""

import logging
from collections.abc import Callable, Sequence

from skilleval_action.github import (
    actions_output,
    comment,
    events,
    fork_comment,
    passed_versions,
    reruns,
    status_records,
    tag_records,
)
from skilleval_action.github.api import Api, State
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.comment import BotComment
from skilleval_action.github.context import Context
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.pr_status import PrStatus
from skilleval_action.github.records import blocks
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.github.types import PullRequest, RunKind, RunPlan, StageFailure
from skilleval_action.report import escaping, markdown, rich_text, rows
from skilleval_action.report.headline import heading
from skilleval_action.report.schema import Report

log = logging.getLogger(__name__)
CONCLUSIONS: dict[str, State] = {"pass": "success", "fail": "failure", "error": "error"}
DELEGATED = "The pull request's own job goes on from here"
MOVED_ON = "The pull request has moved on to `{head}` since."
LABELLED = "The release label was added during this run. Re-run all jobs to gate the release."
NOT_RERUN = "That is on record. {advice}"
LATE = "Results for {head}, an earlier commit"
WRITE_ATTEMPTS = 3

Combine = Callable[[RunPlan, PrState], PrStatus]


def headline(report: Report) -> str:
    return str(heading(report, rows.of(report)).line)


class Publisher:
    """Posts to GitHub. A failure to post is only a warning, except that it fails a command."""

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
            elif plan.is_scheduled:
                passed = passed_versions.passed_in_full(self.status.report.skills)
                passed_versions.push(Checkout(self._context), plan.head, passed)
            elif plan.pull and plan.kind is RunKind.FORK_COMMENT:
                self._post_comment(events.refresh_pull(self._api, plan.pull))
            elif plan.pull and plan.kind is RunKind.COMMAND:
                self._publish_command(plan.pull)
            elif plan.pull and (plan.kind is RunKind.CHECK or self.status.new_rows):
                self._publish_check(plan.pull)
        except ApiError as error:
            if plan.kind is RunKind.COMMAND:
                self._publish_failure(StageFailure(message=str(error)))
            elif not (
                plan.kind is RunKind.CHECK and plan.is_fork_check and isinstance(error, Denied)
            ):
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
                advisory = {"advisory": row.path in plan.advisory}
                tag_records.post_row(self._api, plan.head, row.model_copy(update=advisory))
            tag_records.post_verdict(self._api, plan.head, conclusion, headline(report), state)
        finally:
            if plan.target:
                tag_records.push_result(Checkout(self._context), plan.head, conclusion, state)
        if plan.target and plan.target.passed:
            accepted = passed_versions.accepted_drops(report.skills)
            passed_versions.push(Checkout(self._context), plan.head, accepted)

    def _publish_check(self, pull: PullRequest) -> None:
        plan, pull = self._plan, events.refresh_pull(self._api, pull)
        if _became_release(plan, pull):
            plan = self._plan = plan.replace(failure=StageFailure(message=LABELLED))
            self.status = self._combine(plan, plan.known)
        self._post_comment(pull)

    def _publish_command(self, pull: PullRequest) -> None:
        plan = self._plan
        if plan.reply:
            self._api.create_comment(pull.number, plan.reply)
        elif plan.failure:
            self._publish_failure(plan.failure)
        else:
            pull = events.refresh_pull(self._api, pull)
            self._post_comment(pull)
            if advice := self._rerun_check(pull):
                self._api.create_comment(pull.number, _as_markdown(NOT_RERUN.format(advice=advice)))
                if plan.delegates_to_check and self.status.report.verdict == "error":
                    self._set_error_status(headline(self.status.report))

    def _publish_failure(self, failure: StageFailure) -> None:
        plan = self._plan.replace(failure=failure, decided=())
        self.status = self._combine(plan, plan.known)
        assert plan.pull
        with actions_output.warn_on(ApiError):
            self._set_error_status(failure.message, status_records.VOID)
        with actions_output.warn_on(ApiError):
            self._api.create_comment(plan.pull.number, _as_markdown(failure.message))

    def _set_error_status(self, description: str, anchor: str = "") -> None:
        self._api.set_status(self._plan.head, comment.CONTEXT, "error", description, anchor)

    def _post_comment(self, pull: PullRequest) -> None:
        """Post the comment, and again if another run recorded something at the same moment."""
        entries: list[PrState] = []
        posted = None
        for _ in range(WRITE_ATTEMPTS):
            # A command may have added to the records during a long run.
            bot_comment = comment.read_comment(self._api, pull.number)
            if posted and bot_comment.comment and bot_comment.comment.id != posted.id:
                self._api.delete_comment(pull.number, posted.id)
            known = self._latest_state(bot_comment.state, entries)
            if (written := self._post_once(bot_comment, pull, known)) is None:
                return
            statuses = (s for sha in {self._plan.head, pull.head} for s in self._api.statuses(sha))
            entries = list(status_records.entries(pull.number, statuses))
            posted = bot_comment.comment if bot_comment.created else None
            # Another run may have posted a first comment too.
            maybe_twice = posted and any(entry != entries[0] for entry in entries)
            if written.merged(entries) == written and not maybe_twice:
                return
            log.debug("Another run posted at the same moment, so its records are merged in")

    def _latest_state(self, in_comment: PrState, entries: Sequence[PrState]) -> PrState:
        # Records that could not be written or read back still count for this run.
        known = in_comment if in_comment.head else self._plan.known.merged([in_comment])
        if entries and not known.head:
            known = known.replace(head=self._plan.head, release=self._plan.release)
        return known.merged(entries)

    def _post_once(
        self, bot_comment: BotComment, pull: PullRequest, known: PrState
    ) -> PrState | None:
        """Post the status and the comment. Return the state written, or None if there was none."""
        plan = self._plan
        self.status = status = self._combine(plan, known)
        report, state = status.report, status.state
        superseded = _is_superseded(plan, pull, known)
        log.debug("Verdict on %s: %s. Superseded: %s", plan.head, report.verdict, superseded)
        if superseded and plan.kind is not RunKind.COMMAND and not status.has_results:
            return None
        if not (bot_comment.comment or report.skills or plan.failure):
            return None
        if plan.kind is RunKind.FORK_COMMENT:
            # It records nothing, so that no accept can cover a commit that nobody has named.
            text = fork_comment.render(report, plan.head, self._render(report))
            entry = status_records.entry(pull.number, known, ())
            bot_comment.post(
                known, text, plan.head, CONCLUSIONS[report.verdict], headline(report), entry
            )
            return known
        text = bot_comment.text
        if not (superseded and bot_comment.comment):
            notes = [MOVED_ON.format(head=pull.head[:7])] if pull.head != plan.head else []
            shown = report.model_copy(update={"notes": (*notes, *report.notes)})
            text = self._render(shown)
            passed = plan.release and report.verdict == "pass"
            keys, base = {row.key for row in report.skills}, report.base if passed else None
            state = state.showing(plan.head, plan.release, keys, base or "")
        new = (record.key for record in state.records if not bot_comment.state.get(record.key))
        entry = status_records.entry(pull.number, state, [*new, *(r.key for r in status.new_rows)])
        if pull.head != plan.head:
            # The newer commit's run looks only there for what it may have overwritten.
            late = LATE.format(head=plan.head[:7])
            self._api.set_status(pull.head, comment.LATE_CONTEXT, "success", late, entry)
        conclusion, description = CONCLUSIONS[report.verdict], headline(report)
        if conclusion == "error" and plan.delegates_to_check:
            conclusion, description = "pending", DELEGATED
        bot_comment.post(state, text, plan.head, conclusion, description, entry)
        return state

    def _render(self, report: Report) -> str:
        return markdown.render(report, report_url=self.link, max_bytes=comment.MAX_TEXT_BYTES)

    def _rerun_check(self, pull: PullRequest) -> str:
        """Start the check again, or return what a person must do instead."""
        # A red job is not started again only to pay for what has just proved unmeasurable.
        futile = not self._plan.delegates_to_check and any(
            row.verdict == "unmeasured" and row.blocks for row in self.status.report.skills
        )
        workflow = self._context.input("check-workflow")
        return reruns.rerun_check(self._api, workflow, pull, self._plan.head, if_failed=not futile)


def _is_superseded(plan: RunPlan, pull: PullRequest, known: PrState) -> bool:
    """Whether the comment's text belongs to a later run, so that this one only adds records."""
    moved_on = pull.head != plan.head
    if plan.kind is RunKind.FORK_COMMENT:
        return moved_on or known.head == plan.head
    if plan.kind is not RunKind.COMMAND:
        return moved_on
    return known.head == pull.head and (moved_on or (known.release and _became_release(plan, pull)))


def _became_release(plan: RunPlan, pull: PullRequest) -> bool:
    return bool(plan.target) and not plan.release and plan.release_label in pull.labels


def _as_markdown(text: str) -> str:
    return escaping.inline(rich_text.sentence(text))
