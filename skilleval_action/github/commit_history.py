"""Names the commits that changed a skill since the earlier version that it is compared with."""

from collections.abc import Sequence

from skilleval_action.core.text import count
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.required_comparisons import AgainstEarlier, Part

HISTORY = "Since `{since}`, {commits} changed its folder, oldest first: {listed}."
HOW_TO_ACCEPT = (
    "If the drop is meant, run the release workflow by hand on this branch, and then again with "
    "`accept` filled in."
)
MAX_LISTED = 50


def describe(
    checkout: Checkout, tip: str, parts: Sequence[Part], *, scheduled: bool
) -> dict[str, str]:
    """Return, by key, a note for each comparison with an earlier commit of the base branch."""
    notes = {}
    for part in parts:
        if isinstance(part, AgainstEarlier) and part.since:
            sentences = [_commits(checkout, part, tip), HOW_TO_ACCEPT if scheduled else ""]
            notes[part.key] = " ".join(filter(None, sentences))
    return notes


def _commits(checkout: Checkout, comparison: AgainstEarlier, tip: str) -> str:
    since, paths = str(comparison.since), filter(None, (comparison.path, comparison.base_path))
    options = ("--first-parent", "--reverse", f"{since}..{tip}")
    if not (commits := checkout.git("rev-list", *options, "--", *paths).split()):
        return ""
    listed = ", ".join(f"`{commit[:7]}`" for commit in commits[:MAX_LISTED])
    more = " and more" if commits[MAX_LISTED:] else ""
    number = count(len(commits), "commit")
    return HISTORY.format(since=since[:7], commits=number, listed=listed + more)
