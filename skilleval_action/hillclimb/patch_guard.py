"""Checks a proposed patch, and commits it on no branch unless it is refused."""

from collections.abc import Sequence
from dataclasses import dataclass

from skilleval_action.core import excerpts
from skilleval_action.core.errors import InputError
from skilleval_action.core.git import GitError
from skilleval_action.core.text import printable
from skilleval_action.hillclimb import git_branch, leak_detection, patches
from skilleval_action.hillclimb.editable_files import EditableFiles
from skilleval_action.hillclimb.patches import Refused
from skilleval_action.hillclimb.preparation import Setup
from skilleval_action.hillclimb.proposer import Runs
from skilleval_action.hillclimb.types import Climb, Patch, Round
from skilleval_action.pipeline.loaded_skill import LoadedSkill

MAX_SUBJECT = 100
MAX_CAUSE = 600
UNTITLED = "Patch the skill"
COPIES = "The patch copies text from a case, an answer or a transcript."
QUOTED = ' For one: "{passage}".'
NOT_SHOWN = " It is not shown, since some of that is holdout's."
REPEATED = "Round {number} has tried this very patch."
FEEDBACK = "refused: {why}"


@dataclass(frozen=True)
class Candidate:
    patch: Patch
    commit: str
    diff: str
    variant: LoadedSkill


def _line(text: str, limit: int) -> str:
    return " ".join(printable(excerpts.clip(text, limit)).split())


def build(
    patch: Patch, setup: Setup, tip: str, current: LoadedSkill, editable: EditableFiles
) -> Candidate:
    """Commit the patch and load the skill from that commit. Raises Refused."""
    files = patches.files(patch, current, editable)
    commit = git_branch.commit(setup.repository, tip, files, f"{patch.change}\n\n{patch.cause}")
    try:
        variant = setup.at(commit)
        patches.check_result(current, variant, set(files))
        variant.raise_errors(variant.problems(execute=False))
    except GitError:
        raise
    except InputError:
        # The error may quote an eval file.
        raise Refused(patches.REACHES_OUT) from None
    return Candidate(patch, commit, git_branch.diff(setup.repository, tip, commit), variant)


def _new_texts(patch: Patch, current: LoadedSkill, editable: EditableFiles) -> Sequence[str]:
    """Return the patched files whole, so that a copy cannot be assembled from small edits."""
    try:
        return list(patches.edited_texts(patch, current, editable).values())
    except Refused:
        return [edit.new for edit in patch.edits]


def inspect(
    patch: Patch,
    setup: Setup,
    climb: Climb,
    current: LoadedSkill,
    editable: EditableFiles,
    train: Runs,
) -> Candidate | Round:
    """Return the candidate to measure, or a round that records why the patch is refused."""
    sessions = [work for runs in train for run in runs for work in run.attempts]

    def copies(*texts: str) -> leak_detection.Copies:
        return leak_detection.find(
            editable.texts.values(), texts, setup.train, setup.holdout, sessions
        )

    # The summary may well quote train. It goes into the log, so it must not quote holdout.
    cause, change = (
        ("", "") if copies(patch.cause, patch.change).holdout else (patch.cause, patch.change)
    )
    words = {"cause": _line(cause, MAX_CAUSE), "change": _line(change, MAX_SUBJECT) or UNTITLED}
    patch, number = patch.model_copy(update=words), len(climb.rounds) + 1

    def refusal(why: str, diff: str = "", more: str = "") -> Round:
        # `more` is for the user alone: to the proposer, copies of either split look the same.
        feedback = FEEDBACK.format(why=why)
        return Round(
            number=number, verdict="refused", why=why + more, diff=diff, feedback=feedback, **words
        )

    copied = copies(*_new_texts(patch, current, editable), *(edit.path for edit in patch.edits))
    if copied.holdout:
        return refusal(COPIES, more=NOT_SHOWN)
    try:
        candidate = build(patch, setup, climb.tip, current, editable)
    except Refused as refused:
        return refusal(COPIES if copied.train else excerpts.clip(str(refused)))
    if copied.train:
        return refusal(COPIES, candidate.diff, QUOTED.format(passage=copied.train[0]))
    for earlier in climb.rounds:
        # Measuring it again would give it a second chance to pass holdout by luck.
        if earlier.diff == candidate.diff:
            return refusal(REPEATED.format(number=earlier.number), candidate.diff)
    return candidate
