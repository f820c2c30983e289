"""Decides which records still count once GitHub has deleted the status that held their hash."""

from contextlib import suppress

from skilleval_action.github import command_parser
from skilleval_action.github.api import Api
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.records import FAILING, Record


def keep_trusted(api: Api, number: int, state: PrState) -> PrState:
    """Keep the records that can only block, and what a maintainer's own comment confirms.

    A pass is dropped, and so measured again. So is an accept on a fork's open pull request: its
    author could gain by tying a real accept to other content.
    """
    pull, given = api.pull(number), _commands(api, number)
    accepts = {(by, command.reason) for by, command in given if not (pull.fork and pull.open)}
    budgets = {(by, command.usd) for by, command in given}

    def checked(record: Record) -> Record:
        confirmed = record.accepted and (record.accepted.by, record.accepted.reason) in accepts
        return record if confirmed else record.replace(accepted=None)

    budget = state.budget
    return state.replace(
        records=[checked(record) for record in state.records if record.verdict in FAILING],
        budget=budget if budget and (budget.by, budget.usd) in budgets else None,
        # A fork's run may go by the rows shown for this commit, and the passes are now missing.
        head="" if pull.fork else state.head,
    )


def _commands(api: Api, number: int) -> list[tuple[str, command_parser.SlashCommand]]:
    """List the accept and budget commands that people with write permission have given."""
    found = []
    for comment in api.comments(number):
        if command_parser.is_command(comment.body):
            with suppress(command_parser.BadCommand):
                command = command_parser.parse(comment.body)
                if command.verb != "run" and api.can_write(comment.author):
                    found.append((comment.author, command))
    return found
