"""Finds the base, head and merge commits that a run compares."""

from skilleval_action.core.git import GitError
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.command_parser import BadCommand, SlashCommand
from skilleval_action.github.context import Context
from skilleval_action.github.types import PullRequest, RunKind, RunPlan, Target

NOT_IN_PULL = (
    "`{sha}` is not a commit of this pull request, which is now at `{head}`. "
    "If it is a skill's name, give the skill's path instead."
)


def find_target(context: Context, checkout: Checkout, plan: RunPlan) -> Target:
    sha = context.variable("GITHUB_SHA")
    if (pull := plan.pull) is None:
        # An annotated tag's SHA is not its commit's.
        commit = checkout.resolve(checkout.fetch_commit(plan.head))
        # Under a release gate, a pull request that is not merged still cannot set its own terms.
        unmerged = commit == sha and context.variable("GITHUB_REF").startswith("refs/pull/")
        data = context.event.get("pull_request")
        if unmerged and data and not (proposed := PullRequest.of(data)).merged_as:
            base, merge = checkout.find_test_merge(proposed, proposed.head, sha)
            return Target(head=proposed.head, base=base, merge=merge, fork=proposed.fork)
        return Target(head=commit, base=commit, merge=commit)
    if plan.kind is RunKind.QUEUE:
        base = context.event["merge_group"]["base_sha"]
        return Target(head=sha, base=base, merge=sha, fork=pull.fork)
    head = _commit_named_by(checkout, pull, plan.request.command) if plan.request else plan.head
    offered = [sha] if plan.kind is RunKind.CHECK else []
    base, merge = checkout.find_test_merge(pull, head, *offered, f"refs/pull/{pull.number}/merge")
    return Target(head=head, base=base, merge=merge, fork=pull.fork)


def _commit_named_by(checkout: Checkout, pull: PullRequest, command: SlashCommand) -> str:
    sha = command.sha or ""
    # A fork's short SHA is refused later, once the command is known to be sound otherwise.
    if pull.head.startswith(sha) or (pull.fork and len(sha) < len(pull.head)):
        return pull.head
    try:
        if pull.fork:
            # It may have been force-pushed away. It is still the one that was asked for.
            return checkout.fetch_commit(sha)
        checkout.fetch_history(pull.head)
        if (commit := checkout.commit(sha)) and checkout.contains(pull.head, commit):
            return commit
    except GitError:
        pass
    raise BadCommand(NOT_IN_PULL.format(sha=sha, head=pull.head))
