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

STATES: dict[str, State] = {"pass": "success", "fail": "failure", "error": "error"}
HANDED_OVER = "The pull request's own job goes on from here"
MOVED_ON = "The pull request has moved on to `{head}` since."
LABELLED = "The release label was added during this run. Re-run all jobs to gate the release."
NOT_RERUN = "That is on record. {advice}"
LATE = "Results for {head}, an earlier commit"
WRITE_ATTEMPTS = 3

WorkOut = Callable[[RunPlan, PrState], PrStatus]


def headline(report: Report) -> str:
    return str(report_headline.heading(report, rows.of(report)).line)


class Publisher:
    """What cannot be posted is logged, and leaves the verdict as it is. A command's does not."""

    def __init__(self, context: Context, order: RunPlan, work_out: WorkOut) -> None:
        self._context, self._order, self._work_out = context, order, work_out
        self._api = Api(context)
        self.standing = work_out(order, order.known)

    @property
    def link(self) -> str:
        return self._context.input("artifact-url") or self._context.run_url

    def publish(self) -> None:
        order = self._order
        try:
            if order.duty is RunKind.RELEASE:
                self._release()
            elif order.pull and order.duty is RunKind.COMMAND:
                self._command(order.pull)
            elif order.pull and (order.duty is RunKind.CHECK or self.standing.news):
                self._check(order.pull)
        except ApiError as error:
            if order.duty is RunKind.COMMAND:
                self._command_failed(StageFailure(message=str(error)))
            elif not (order.keyless and isinstance(error, Denied)):
                actions_output.annotate("warning", str(error))

    def _release(self) -> None:
        order, report = self._order, self.standing.report
        state = STATES[report.verdict]
        # What blocks for a reason found in planning is recorded too, so that it can be accepted.
        unrecorded = (r for r in report.skills if r.key and not order.known.get(r.key))
        rows = {row.key: row for row in (*filter(blocks, unrecorded), *self.standing.news)}
        ledger = self.standing.ledger.only(row.key for row in report.skills)
        try:
            for row in rows.values():
                tag_records.post_row(self._api, order.head, row)
            tag_records.post_verdict(self._api, order.head, state, headline(report), ledger)
        finally:
            if order.target:
                tag_records.keep(Checkout(self._context), order.head, state, ledger)

    def _check(self, pull: PullRequest) -> None:
        order = self._order
        now = events.live(self._api, pull)
        if _labelled_since(order, now):
            order = order.model_copy(update={"failure": StageFailure(message=LABELLED)})
            self.standing = self._work_out(order, order.known)
        self._write(order, now, STATES)

    def _command(self, pull: PullRequest) -> None:
        order = self._order
        if order.reply:
            self._api.create_comment(pull.number, order.reply)
        elif order.failure:
            self._command_failed(order.failure)
        else:
            now = events.live(self._api, pull)
            waiting: dict[str, State] = {"error": "pending"} if order.hands_over else {}
            self._write(order, now, STATES | waiting)
            if advice := self._rerun(now):
                self._api.create_comment(pull.number, _safe(NOT_RERUN.format(advice=advice)))
                if waiting and self.standing.report.verdict == "error":
                    self._set_status("error", headline(self.standing.report))

    def _command_failed(self, failure: StageFailure) -> None:
        order = self._order.model_copy(update={"failure": failure, "decided": ()})
        self.standing = self._work_out(order, order.known)
        pull = order.pull
        assert pull
        for tell in (
            lambda: self._set_status("error", failure.message, status_records.VOID),
            lambda: self._api.create_comment(pull.number, _safe(failure.message)),
        ):
            try:
                tell()
            except ApiError as error:
                actions_output.annotate("warning", str(error))

    def _set_status(self, state: State, description: str, anchor: str = "") -> None:
        self._api.set_status(self._order.head, comment.CONTEXT, state, description, anchor)

    def _write(self, order: RunPlan, now: PullRequest, states: dict[str, State]) -> None:
        """Write the comment, and again if another run recorded something at the same moment."""
        entries: list[PrState] = []
        posted = None
        for _ in range(WRITE_ATTEMPTS):
            # A command may have added to the records during a long run.
            sticky = comment.read(self._api, now.number)
            if posted and sticky.comment and sticky.comment.id != posted.id:
                self._api.delete_comment(now.number, posted.id)
            if (written := self._write_once(sticky, order, now, states, entries)) is None:
                return
            statuses = (s for sha in {order.head, now.head} for s in self._api.statuses(sha))
            entries = list(status_records.entries(now.number, statuses))
            posted = sticky.comment if sticky.created else None
            # Another run may have posted a first comment too.
            maybe_twice = posted and any(entry != entries[0] for entry in entries)
            if written.merged(entries) == written and not maybe_twice:
                return

    def _write_once(
        self,
        sticky: BotComment,
        order: RunPlan,
        now: PullRequest,
        states: dict[str, State],
        entries: Sequence[PrState],
    ) -> PrState | None:
        """Return the records that were written, or None if there was nothing to write."""
        # Records that could not be written or read back are still this run's to go by.
        known = sticky.ledger if sticky.ledger.head else order.known.merged([sticky.ledger])
        if entries and not known.head:
            known = known.but(head=order.head, release=order.release)
        known = known.merged(entries)
        self.standing = standing = self._work_out(order, known)
        report, ledger = standing.report, standing.ledger
        moved_on = now.head != order.head
        if order.duty is RunKind.COMMAND:
            labelled = known.release and _labelled_since(order, now)
            superseded = known.head == now.head and (moved_on or labelled)
        else:
            superseded = moved_on
            if superseded and not standing.learned:
                return None
        if not (sticky.comment or report.skills or order.failure):
            return None
        if superseded and sticky.comment:
            text = sticky.text
        else:
            notes = [MOVED_ON.format(head=now.head[:7])] if moved_on else []
            shown = report.model_copy(update={"notes": (*notes, *report.notes)})
            text = markdown.render(shown, report_url=self.link, max_bytes=comment.MAX_TEXT_BYTES)
            passed = order.release and report.verdict == "pass"
            keys, base = {row.key for row in report.skills}, report.base if passed else None
            ledger = ledger.showing(order.head, order.release, keys, base or "")
        state = states[report.verdict]
        description = HANDED_OVER if state == "pending" else headline(report)
        new = (r.row.key for r in ledger.records if not sticky.ledger.get(r.row.key))
        entry = status_records.entry(
            now.number, ledger, [*new, *(row.key for row in standing.news)]
        )
        if moved_on:
            # The newer commit's run looks only there for what it may have overwritten.
            late = LATE.format(head=order.head[:7])
            self._api.set_status(now.head, comment.LATE_CONTEXT, "success", late, entry)
        sticky.write(ledger, text, order.head, state, description, entry)
        return ledger

    def _rerun(self, pull: PullRequest) -> str:
        """Start the check again, or return what a person must do instead."""
        # A red job is not started again only to pay for what has just proved unmeasurable.
        futile = not self._order.hands_over and any(
            row.verdict == "unmeasured" and blocks(row) for row in self.standing.report.skills
        )
        workflow = self._context.input("check-workflow")
        return reruns.start(self._api, workflow, pull, self._order.head, if_failed=not futile)


def _labelled_since(order: RunPlan, now: PullRequest) -> bool:
    return bool(order.target) and not order.release and order.release_label in now.labels


def _safe(text: str) -> str:
    return escaping.inline(rich_text.sentence(text))
