"""The one comment, and the records that travel in its first line.

Any workflow of a repository comments as the same bot, and some repeat what strangers wrote. So
records count only if a commit status, which no text can bring about, holds their hash: the seal.
"""

import re
from dataclasses import dataclass

from skilleval_action.content import digest
from skilleval_action.github import ledger as ledgers
from skilleval_action.github import log
from skilleval_action.github.api import Api, Comment, State
from skilleval_action.github.failures import ApiError, Denied
from skilleval_action.github.ledger import Ledger

MARKER = "<!-- skilleval "
CONTEXT = "skilleval/result"
MAX_BYTES = 60_000
MAX_TEXT_BYTES = MAX_BYTES - ledgers.MAX_PACKED - 100
CREATE_ATTEMPTS = 3
UNSEALED = "The records in the comment do not match their commit status, so they are ignored."
OTHER_AUTHOR = (
    "The comment was posted as {author}, so the next run will not know it for its own. "
    "Set the action's `comment-author` input to {author}."
)
_HEADER = re.compile(re.escape(MARKER) + r"v1 ([0-9a-f]{40}) ([A-Za-z0-9+/=]+) -->")


@dataclass
class Sticky:
    api: Api
    pull: int
    comment: Comment | None
    ledger: Ledger

    @property
    def text(self) -> str:
        return self.comment.body.partition("\n")[2].lstrip() if self.comment else ""

    def write(self, ledger: Ledger, text: str, commit: str, state: State, headline: str) -> None:
        """Posts the status and then the comment. If one fails, the other is still tried."""
        packed = ledgers.pack(ledger)
        header = f"{MARKER}v1 {commit} {packed} -->"
        try:
            self.api.set_status(commit, CONTEXT, state, headline, _seal(self.pull, packed))
        except ApiError:
            # Records without a seal would void the earlier ones.
            earlier = self.comment and _HEADER.match(self.comment.body)
            self._put(f"{earlier[0] if earlier else MARKER + '-->'}\n\n{text}")
            raise
        self._put(f"{header}\n\n{text}")

    def _put(self, body: str) -> None:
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
                self.comment = _find(self.api, self.pull)
            else:
                if self.comment.author.lower() != self.api.login.lower():
                    log.annotate("warning", OTHER_AUTHOR.format(author=self.comment.author))
                return


def read(api: Api, pull: int) -> Sticky:
    comment = _find(api, pull)
    ledger = Ledger()
    if comment and (header := _HEADER.match(comment.body)):
        commit, packed = header.groups()
        try:
            if any(status.anchor == _seal(pull, packed) for status in api.statuses(commit)):
                ledger = ledgers.unpack(packed)
            else:
                log.annotate("warning", UNSEALED)
        except Denied as error:
            log.annotate("warning", str(error))
    return Sticky(api, pull, comment, ledger)


def _find(api: Api, pull: int) -> Comment | None:
    for comment in api.comments(pull):
        if comment.body.startswith(MARKER) and comment.author.lower() == api.login.lower():
            return comment
    return None


def _seal(pull: int, packed: str) -> str:
    return f"records-{digest(pull, packed)}"
