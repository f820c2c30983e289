"""The last stage's work: the comment, the status, the reply to a command, and the re-run."""

import time
from collections.abc import Callable

from skilleval_action.github import comment, events, log, releases
from skilleval_action.github.api import Api, State
from skilleval_action.github.context import Context
from skilleval_action.github.failures import ApiError, Denied
from skilleval_action.github.ledger import Ledger, blocks
from skilleval_action.github.model import Duty, Failure, Order, Pull
from skilleval_action.github.standing import Standing
from skilleval_action.report import escaping, lines, markdown, rows, verdict
from skilleval_action.report.model import Report

STATES: dict[str, State] = {"pass": "success", "fail": "failure", "error": "error"}
RERUN_WAITS = (2, 3, 5, 10, 10, 15, 15)
HANDED_OVER = "The pull request's own job goes on from here"
MOVED_ON = "The pull request has moved on to `{head}` since."
LABELLED = "The release label was added during this run. Re-run the job to gate the release."
RERUN_BY_HAND = "That is on record. To update the check, re-run its job. {cause}"
STILL_RUNNING = "It is still running, so wait for it to end."
NO_RUN = "`{workflow}` has no run for this commit: is the `check-workflow` input right?"

WorkOut = Callable[[Order, Ledger], Standing]


def headline(report: Report) -> str:
    return str(verdict.heading(report, rows.of(report)).line)


class Publisher:
    """What cannot be posted is logged, and leaves the verdict as it is. A command's does not."""

    def __init__(self, context: Context, order: Order, work_out: WorkOut) -> None:
        self._context, self._order, self._work_out = context, order, work_out
        self._api = Api(context)
        self.standing = work_out(order, order.known)

    @property
    def link(self) -> str:
        return self._context.input("artifact-url") or self._context.run_url

    def publish(self) -> None:
        order = self._order
        try:
            if order.duty is Duty.RELEASE:
                self._release()
            elif order.pull and order.duty is Duty.COMMAND:
                self._command(order.pull)
            elif order.pull and (order.duty is Duty.CHECK or self.standing.news):
                self._check(order.pull)
        except ApiError as error:
            if order.duty is Duty.COMMAND:
                self._command_failed(Failure(message=str(error)))
            elif not (order.keyless and isinstance(error, Denied)):
                log.annotate("warning", str(error))

    def _release(self) -> None:
        for row in self.standing.news:
            releases.record(self._api, self._order.head, row)
        report = self.standing.report
        self._api.set_status(
            self._order.head, releases.CONTEXT, STATES[report.verdict], headline(report)
        )

    def _check(self, pull: Pull) -> None:
        order = self._order
        now = events.live(self._api, pull)
        if _labelled_since(order, now):
            order = order.model_copy(update={"failure": Failure(message=LABELLED)})
            self.standing = self._work_out(order, order.known)
        self._write(order, now, STATES)

    def _command(self, pull: Pull) -> None:
        order = self._order
        if order.reply:
            self._api.create_comment(pull.number, order.reply)
        elif order.failure:
            self._command_failed(order.failure)
        else:
            now = events.live(self._api, pull)
            waiting: dict[str, State] = {"error": "pending"} if order.hands_over else {}
            self._write(order, now, STATES | waiting)
            if cause := self._rerun(now):
                self._api.create_comment(pull.number, _safe(RERUN_BY_HAND.format(cause=cause)))
                if waiting and self.standing.report.verdict == "error":
                    self._set_status("error", headline(self.standing.report))

    def _command_failed(self, failure: Failure) -> None:
        order = self._order.model_copy(update={"failure": failure, "decided": ()})
        self.standing = self._work_out(order, order.known)
        pull = order.pull
        assert pull
        for tell in (
            lambda: self._set_status("error", failure.message),
            lambda: self._api.create_comment(pull.number, _safe(failure.message)),
        ):
            try:
                tell()
            except ApiError as error:
                log.annotate("warning", str(error))

    def _set_status(self, state: State, description: str) -> None:
        self._api.set_status(self._order.head, comment.CONTEXT, state, description)

    def _write(self, order: Order, now: Pull, states: dict[str, State]) -> None:
        """Reads the records again first: a command may have added to them during a long run."""
        sticky = comment.read(self._api, now.number)
        # Records that could not be written or read back are still this run's to go by.
        known = sticky.ledger if sticky.ledger.head else order.known
        self.standing = standing = self._work_out(order, known)
        report, ledger = standing.report, standing.ledger
        moved_on = now.head != order.head
        if order.duty is Duty.COMMAND:
            labelled = known.release and _labelled_since(order, now)
            superseded = known.head == now.head and (moved_on or labelled)
        else:
            superseded = moved_on
            if superseded and not standing.learned:
                return
        if not (sticky.comment or report.skills or order.failure):
            return
        if superseded and sticky.comment:
            text = sticky.text
        else:
            notes = [MOVED_ON.format(head=now.head[:7])] if moved_on else []
            shown = report.model_copy(update={"notes": (*notes, *report.notes)})
            text = markdown.render(shown, report_url=self.link, max_bytes=comment.MAX_TEXT_BYTES)
            ledger = ledger.showing(order.head, order.release, {row.key for row in report.skills})
        state = states[report.verdict]
        description = HANDED_OVER if state == "pending" else headline(report)
        sticky.write(ledger, text, order.head, state, description)

    def _rerun(self, pull: Pull) -> str:
        """Only the job itself can change its check. Returns why it could not be started again."""
        workflow = self._context.input("check-workflow")
        report = self.standing.report
        # A red job is not started again only to pay for what has just proved unmeasurable.
        futile = not self._order.hands_over and any(
            row.verdict == "unmeasured" and blocks(row) for row in report.skills
        )
        try:
            for wait in (*RERUN_WAITS, 0):
                if (run := self._api.latest_run(workflow, pull)) is None:
                    return NO_RUN.format(workflow=workflow)
                if run.finished:
                    if run.passed or not futile:
                        self._api.rerun(run.id)
                    return ""
                time.sleep(wait)
        except ApiError as error:
            return str(error)
        return STILL_RUNNING


def _labelled_since(order: Order, now: Pull) -> bool:
    return bool(order.target) and not order.release and order.release_label in now.labels


def _safe(text: str) -> str:
    return escaping.inline(lines.sentence(text))
