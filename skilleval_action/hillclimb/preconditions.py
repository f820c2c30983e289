"""Whether the baseline leaves a gain to be found, and the suite could show it."""

import math

from skilleval_action.hillclimb import goal_metrics, keep_rule
from skilleval_action.hillclimb.climb_sessions import Halt
from skilleval_action.hillclimb.keep_rule import Noise, Objective
from skilleval_action.stats.group_sequential import Goal

NO_HEADROOM = (
    "The skill meets {level} of its train checks, which leaves no room for a gain of {gain}. Add "
    "harder cases, lower --min-gain, or aim at equal quality with --goal cost, latency or length."
)
NOTHING_TO_SAVE = "The agent reports no {goal} for its sessions. Choose another --goal."
NOISY_GAIN = (
    "Noise is larger than the gain that you are after: on {cases} {split} cases run {runs} times, "
    "a gain under {noise} cannot be told from chance, and --min-gain is {wanted}."
)
NOISY_MARGIN = (
    "Noise is larger than the margin: on {cases} {split} cases run {runs} times, quality cannot "
    "be shown to hold within less than {noise}, and --margin is {wanted}."
)
REMEDIES = (
    " Any of these would do: --runs {runs}; {cases} {split} cases; {option} {value}. "
    "More checks for each case, and mending flaky ones, lower the noise too."
)


def check_headroom(level: float | None, aim: Objective) -> None:
    if aim.goal != "quality":
        if not level:
            raise Halt("headroom", NOTHING_TO_SAVE.format(goal=aim.goal))
    elif level is not None and round(1 - level, 9) < aim.min_gain:
        shown = goal_metrics.shown(level, "quality")
        gain = goal_metrics.size(aim.min_gain, "quality")
        raise Halt("headroom", NO_HEADROOM.format(level=shown, gain=gain))


def check_noise(noise: Noise, aim: Objective, split: str, cases: int) -> None:
    """Halt if noise on the smaller split, `split`, would hide the wanted gain or margin."""
    sessions = cases * aim.runs
    if noise.sessions(aim) <= sessions:
        return
    limits: tuple[tuple[str, str, Goal, float, float], ...] = (
        (NOISY_GAIN, "--min-gain", aim.goal, noise.gain(sessions), aim.min_gain),
        (NOISY_MARGIN, "--margin", "quality", noise.margin(sessions), aim.margin),
    )
    template, option, unit, found, wanted = max(limits, key=lambda limit: limit[3] / limit[4])
    why = template.format(
        cases=cases,
        split=split,
        runs=aim.runs,
        noise=goal_metrics.size(found, unit),
        wanted=goal_metrics.size(wanted, unit),
    )
    # With room to spare, since the noise is itself an estimate.
    needed = noise.sessions(aim, keep_rule.COMFORTABLE_BOUND)
    cures = REMEDIES.format(
        runs=math.ceil(needed / cases),
        cases=math.ceil(needed / aim.runs),
        split=split,
        option=option,
        value=math.ceil(100 * found * keep_rule.COMFORTABLE_BOUND / keep_rule.NOISE_BOUND) / 100,
    )
    raise Halt("noise", why + cures)
