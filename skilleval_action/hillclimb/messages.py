"""The text of a climb, for the terminal, the log and the page."""

from collections.abc import Iterator

from skilleval_action.core.text import count
from skilleval_action.hillclimb import goal_metrics
from skilleval_action.hillclimb.types import Advice, CaseFailure, Climb, FailureKind, Round
from skilleval_action.report import number_format
from skilleval_action.stats.group_sequential import Goal

MORE_INVALID = " More sessions ended without an answer that could be graded."
COMPARING = "\nComparing the result with the baseline, on fresh sessions."
HEADLINES: dict[Advice, str] = {
    "merge": "Merge it: the gain held on fresh holdout sessions",
    "do_not_merge": "Do not merge: the gain is within noise",
    "unconfirmed": "Do not merge yet: the result has not been compared with the baseline",
    "nothing_kept": "No patch was kept",
}
QUALITY_FELL = "Do not merge: quality was not shown to hold within the margin"
MERGE = "git merge {branch}"
PICK = "git cherry-pick {start}..{branch}"
TAKE = {
    False: "To take the climb's {patches}:",
    True: "The climb began from your uncommitted work. Commit that, then pick {patches}:",
}
LEFT = "The branch {branch} has {patches}, and your files are as they were."
KINDS: dict[FailureKind, tuple[str, str]] = {
    "real_gap": ("Real gap", "The agent falls short. Try a stronger model or a wider --edit."),
    "ambiguous_case": ("Ambiguous case", "Have the case state what its check wants."),
    "grader_error": ("Grader error", "Mend the check, then run `skilleval grade`."),
    "plumbing": ("Plumbing", "Mend the time-out, tools or set-up. These are no model failures."),
    "variance": ("Variance", "Met in some sessions and missed in others. Tighten or accept them."),
    "unsorted": ("Not sorted", "Read these sessions yourself, with `skilleval run`."),
}
TERMS = {
    "Train": "The cases whose answers the proposer reads.",
    "Holdout": "Cases that the proposer never sees. They show whether a gain carries over to new "
    "work, so their answers are not shown.",
    "Proposer": "The model that writes one patch in each round.",
    "Baseline": "The skill as it was before the first round.",
    "Gain (95%)": "The improvement, and the range in which it very likely lies. A range that "
    "includes zero may be noise.",
    "Noise": "How far a result moves from run to run when nothing has changed.",
    "Kept": "Train and holdout both improved, so the patch is on the branch.",
    "Overfit": "Train improved and holdout did not, so the patch was reverted.",
    "Worse": "Quality fell, or more sessions gave no answer, so the patch was reverted.",
    "Stall": "Train gained too little, or quality was not shown to hold. The patch was reverted.",
    "Refused": "The patch broke a rule of the climb, and never ran.",
    "Fresh": "On new sessions, which no decision rested on. Quote these figures.",
    "Look": "One use of holdout. Each reveals a little of it, so add new cases after dozens.",
}
NEW_BASELINE = "Nothing was edited. After you change a case or a check, a new climb begins."


def aim(climb: Climb) -> str:
    goal = climb.aim.goal
    gain = goal_metrics.size(climb.aim.min_gain, goal)
    if goal == "quality":
        return f"raise the pass rate by {gain} or more"
    margin = goal_metrics.size(climb.aim.margin, "quality")
    return f"cut {goal} by {gain} or more, with the pass rate held within {margin}"


def models(climb: Climb) -> str:
    roles = {"agent": climb.agent, "judge": climb.judge, "proposer": climb.proposer}
    return "; ".join(
        " ".join(filter(None, (f"{role}:", model.kind, model.model, model.thinking)))
        for role, model in roles.items()
        if model
    )


def baseline(climb: Climb) -> str:
    goal = climb.aim.goal
    if climb.baseline is None or climb.noise is None:
        return "Baseline: not measured."
    level = goal_metrics.shown(climb.baseline, goal)
    noise = goal_metrics.size(climb.noise, goal) if climb.noise else "none seen"
    return f"Baseline on train: {goal_metrics.NAMES[goal].lower()} {level}. Noise: {noise}."


def proposal(number: int, change: str, cause: str, diff: str) -> str:
    lines = (f"\nRound {number}: {change or 'no patch'}", cause and f"Cause: {cause}", diff)
    return "\n".join(line.rstrip() for line in lines if line)


def outcome(round_: Round) -> str:
    if round_.verdict in ("kept", "refused"):
        return round_.verdict.capitalize()
    return f"Reverted ({round_.verdict})"


def verdict(round_: Round, goal: Goal) -> str:
    splits = (f"  {split}: {goal_metrics.summary(m, goal)}" for split, m in round_.splits.items())
    return "\n".join([f"{outcome(round_)}. {round_.why}", *splits])


def headline(climb: Climb) -> str:
    fell = climb.confirmation and not climb.confirmation.quality_holds
    return QUALITY_FELL if fell else HEADLINES[climb.advice]


def next_step(climb: Climb) -> tuple[str, str]:
    """Return a sentence and a command that say what to do next. Either may be empty."""
    patches = count(len(climb.kept), "commit")
    if climb.advice == "merge":
        command = PICK if climb.from_uncommitted else MERGE
        sentence = TAKE[climb.from_uncommitted].format(patches=patches)
        return sentence, command.format(branch=climb.branch, start=climb.start[:12])
    return LEFT.format(branch=climb.branch, patches=patches) if climb.kept else "", ""


def failures(climb: Climb) -> Iterator[tuple[str, str, list[CaseFailure]]]:
    """Yield the title, remedy and failures of each kind that occurs."""
    for kind, (title, cure) in KINDS.items():
        if found := [failure for failure in climb.failures or () if failure.kind == kind]:
            yield title, cure, found


def failure(found: CaseFailure) -> str:
    return " ".join(
        filter(None, (f"Case {found.case}:", found.check and f"{found.check}.", found.why))
    )


def accounts(climb: Climb) -> str:
    cost = number_format.dollars(climb.known_cost_usd)
    if not climb.cost_is_complete:
        cost = f"{cost} and an unknown part" if climb.known_cost_usd else number_format.UNKNOWN
    looks = count(climb.holdout_looks, "look")
    return f"{count(climb.sessions, 'session')} run, cost {cost}. Holdout has had {looks}."


def ending(climb: Climb) -> str:
    lines = ["", climb.why_stopped]
    for title, cure, found in failures(climb):
        lines += ["", f"{title} ({len(found)}). {cure}", *(f"  {failure(f)}" for f in found)]
    lines += [NEW_BASELINE] if climb.failures else []
    lines += ["", f"{headline(climb)}."]
    if climb.confirmation:
        splits = climb.confirmation.splits.items()
        lines += [f"  {split}: {goal_metrics.summary(m, climb.aim.goal)}" for split, m in splits]
    sentence, command = next_step(climb)
    return "\n".join(
        [*lines, *filter(None, (sentence, command and f"  {command}", accounts(climb)))]
    )
