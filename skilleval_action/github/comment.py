"""Reads and posts the bot's one comment, whose first line holds the pull request's state.

Any workflow of a repository comments as the same bot, and some repeat what strangers wrote. So
records count only if a commit status, which no text can bring about, holds their hash: the seal.
"""

import logging
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from skilleval_action.core.content import digest
from skilleval_action.github import (
    actions_output,
    expired_records,
    state_encoding,
    status_records,
)
from skilleval_action.github.api import Api, Comment, State, Status
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.stage_errors import ApiError, Denied

log = logging.getLogger(__name__)
MARKER = "<!-- skilleval "
CONTEXT = "skilleval/result"
LATE_CONTEXT = "skilleval/earlier-commit"
SEAL = "records-"
MAX_BYTES = 60_000
MAX_TEXT_BYTES = MAX_BYTES - state_encoding.MAX_PACKED - 300
CREATE_ATTEMPTS = 3
UNSEALED = "The records in the comment do not match their commit status, so they are ignored."
OTHER_AUTHOR = (
    "The comment was posted as {author}, so the next run will not know it for its own. "
    "Set the action's `comment-author` input to {author}."
)
_HEADER = re.compile(re.escape(MARKER) + r"v1 ([0-9a-f]{40}) ([A-Za-z0-9+/=]+) -->")


@dataclass
class BotComment:
    api: Api
    pull: int
    comment: Comment | None
    state: PrState
    created: bool = False
    """Whether this run created the comment."""

    @property
    def text(self) -> str:
        return self.comment.body.partition("\n")[2].lstrip() if self.comment else ""

    def post(
        self,
        state: PrState,
        text: str,
        commit: str,
        conclusion: State,
        headline: str,
        entry: str = "",
    ) -> None:
        """Post the status and then the comment. If one fails, the other is still tried."""
        packed = state_encoding.pack(state)
        header = f"{MARKER}v1 {commit} {packed} -->"
        try:
            self.api.set_status(
                commit, CONTEXT, conclusion, headline, _seal(self.pull, packed) + entry
            )
        except ApiError:
            # Records without a seal would void the earlier ones.
            earlier = self.comment and _HEADER.match(self.comment.body)
            self._create_or_edit(f"{earlier[0] if earlier else MARKER + '-->'}\n\n{text}")
            raise
        self._create_or_edit(f"{header}\n\n{text}")

    def _create_or_edit(self, body: str) -> None:
        for attempts_left in reversed(range(CREATE_ATTEMPTS)):
            if self.comment:
                if self.comment.body != body:
                    self.api.edit_comment(self.pull, self.comment.id, body)
                return
            try:
                self.comment = self.api.create_comment(self.pull, body)
            except ApiError as error:
                if isinstance(error, Denied) or not attempts_left:
                    raise
                self.comment = _find_comment(self.api, self.pull)
            else:
                self.created = True
                if (author := self.comment.author).lower() != self.api.login.lower():
                    actions_output.annotate("warning", OTHER_AUTHOR.format(author=author))
                return


def read_comment(api: Api, pull: int) -> BotComment:
    """Find the bot's comment, and load the state from it and from its commit's statuses."""
    comment = _find_comment(api, pull)
    state = PrState()
    if comment and (header := _HEADER.match(comment.body)):
        commit, packed = header.groups()
        with actions_output.warn_on(Denied):
            statuses = list(api.statuses(commit))
            sealed = _verified_state(api, pull, packed, statuses)
            state = sealed.merged(status_records.entries(pull, statuses))
    log.debug("#%d has %d records, %d open drops", pull, len(state.records), len(state.regressions))
    return BotComment(api, pull, comment, state)


def _verified_state(api: Api, pull: int, packed: str, statuses: Iterable[Status]) -> PrState:
    """Unpack as much of the records as the statuses of their commit let us trust."""
    seals = {s.anchor.partition("~")[0] for s in statuses if s.anchor.startswith(SEAL)}
    if _seal(pull, packed) in seals:
        return state_encoding.unpack(packed)
    if not seals:
        log.debug("The comment's status has expired, so its passes are measured again")
        with suppress(ValueError, zlib.error):
            return expired_records.keep_trusted(api, pull, state_encoding.unpack(packed))
    actions_output.annotate("warning", UNSEALED)
    return PrState()


def _find_comment(api: Api, pull: int) -> Comment | None:
    for comment in api.comments(pull):
        if comment.body.startswith(MARKER) and comment.author.lower() == api.login.lower():
            return comment
    return None


def _seal(pull: int, packed: str) -> str:
    return SEAL + digest(pull, packed)
