"""What still counts of a comment's records once GitHub has deleted the status that sealed them."""

from contextlib import suppress

from skilleval_action.github import command_parser
from skilleval_action.github.api import Api
from skilleval_action.github.pr_state import PrState, Record


def keep_trusted(api: Api, number: int, state: PrState) -> PrState:
    """Keep what can only block, and what a maintainer's own comment bears out.

    A pass is dropped, and so measured again. So is an accept on a fork's open pull request: its
    author could gain by tying a real accept to other content.
    """
    pull, given = api.pull(number), _commands(api, number)
    accepts = {(by, command.reason) for by, command in given if not (pull.fork and pull.open)}
    budgets = {(by, command.usd) for by, command in given}

    def checked(record: Record) -> Record:
        accepted = record.row.accepted
        if accepted and (accepted.by, accepted.reason) in accepts:
            return record
        return record.model_copy(update={"row": record.row.model_copy(update={"accepted": None})})

    blocking = (r for r in state.records if r.row.verdict in ("regressed", "unmeasured"))
    budget = state.budget
    return state.replace(
        records=tuple(map(checked, blocking)),
        budget=budget if budget and (budget.by, budget.usd) in budgets else None,
        # A fork's run may go by the rows shown for this commit, and the passes are now missing.
        head="" if pull.fork else state.head,
    )


def _commands(api: Api, number: int) -> list[tuple[str, command_parser.SlashCommand]]:
    """The accepts and budgets that people with write permission have given."""
    found = []
    for comment in api.comments(number):
        if command_parser.is_command(comment.body):
            with suppress(command_parser.BadCommand):
                command = command_parser.parse(comment.body)
                if command.verb != "run" and api.can_write(comment.author):
                    found.append((comment.author, command))
    return found
