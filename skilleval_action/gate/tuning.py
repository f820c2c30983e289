"""The gate's tuned constants. They steer spending and power; the false-red limit holds for any.

Unless its own note says otherwise, each was tuned on the simulated pull requests of
benchmarks/gate.py, for the most drops caught at under 1.8 sessions a case on a harmless one.
"""

# The prior on a check's pass rate. Tuned on the published results of 70 suites: most checks are
# nearly always met, some are flaky, a few are never met.
RATES = (0.03, 0.25, 0.5, 0.7, 0.87, 0.99)
RATE_PRIOR = (0.07, 0.02, 0.06, 0.08, 0.08, 0.69)
PRIOR_CHECKS = 12  # how many checks it counts for, beside base's own results
LEAST_PRIOR = 0.12  # its least weight, so that a suite that mostly fails keeps reliable checks

# The prior on harm.
KEPT = (1, 0.95, 0.87, 0.72, 0.4, 0.07)  # the share of a pass rate that head keeps
SUITE_PRIOR = (0.03, 0.05, 0.04, 0.005, 0.005)  # of each size of harm to the whole suite
LARGE_SUITE = 200  # with fewer checks, the slightest harm would cost too much to look for
SMALL_SUITE = 30  # with fewer, it is not even followed up
CASE_PRIOR = (0.0, 0.0, 0.12, 0.2, 0.2)  # of each size of harm to all checks of a broken case
LONE_CHECK = (0, 0, 0, 0.3, 1)  # times that: a lone check that loses less is mostly a flaky one
BROKEN_CASES = 0.2  # how many cases a pull request is expected to break

# Lapses: sessions that lose many checks at once. Tuned on real sessions too (gate_replay.py).
LAPSE_PRIOR = 0.04
LAPSE_RATE = 0.25  # the share of head's sessions
LAPSE_DEPTH = 0.35  # the share of its score that such a session loses
LAPSE_NOISE = 0.1  # the variance of one check, until base's sessions tell
LAPSE_MOST_EVIDENCE = 4.5  # the log of the most that one session counts for: base has outliers too
LAPSE_COARSENESS = 0.6  # with fewer than three checks, a lapse looks like any other miss
LAPSE_SHARE = (0.35, 0.6)  # of the suite's e-value, when lapses are ruled out and when certain

# The posterior chance of harm to the suite from which the whole suite is run again.
RERUN_HEAD = 0.02  # head alone, where base is well known
RERUN_BOTH = 0.08
RERUN_BOTH_COLD = 0.32  # where base is hardly known
COST_PENALTY = 0.16  # added to those three for a drop that would take every session to confirm
NEARLY_CONFIRMED = 0.3  # the least chance of harm, once half of the evidence for red is in
FUTILE_LOSS = 2.5  # log evidence lost, after which only single cases are still in doubt
STRIDE = 0.6  # the share of the lacking evidence that one batch aims for
USEFUL = 0.45  # later batches skip cases that tell less than this share of what the best tells
MOST_REPEATS = 4

# Posterior over prior odds from which one case is run again.
SUSPECT = 1.5
STILL_SUSPECT = 3.0  # after the first time
STRONG_SUSPECT = 6.0  # with one more pair at a time
NEAR_CERTAIN = 20.0  # with pairs at once, where base is well known
# The most pairs for one case, for each unit of log evidence that red takes, at 10 cases and at 20.
# In a larger suite, a long look would find some flaky check that any rewording has moved.
CASE_PAIRS = ((10, 20), (6, 3))
LOOKS_REAL = 0.25  # the chance of harm from which a run that is cut short says so

# Shares of the false-red limit.
CASE_SHARE = 0.15  # of the share for drops: a broken case soon gives ample evidence
FAULTS_SHARE = 0.1
THRESHOLDS_SHARE = 0.3

# The most sessions for one test, at a false-red limit of 5%.
SESSIONS = 60
SESSIONS_A_CASE = 8

# The sessions that a harmless change adds to a case's first ones, by the case's number of checks.
# Those for 9 checks are from real sessions.
LIKELY_CHECKS = (1, 5, 9)
LIKELY_FOLLOW_UP = (0.8, 0.55, 0.55)
LIKELY_SMALL_LOOK = (0.7, 0.9, 1.8)
LIKELY_SMALL_LOOK_STORED = (0.4, 0.35, 0.8)  # where base's sessions are in the store

# Going on from a small look, and taking up more cases of a suite that is sampled.
TELLING_FALL = 0.1  # an unconfirmed fall of the latest cases that is a sign of harm
TELLING_NOISE = 0.5  # or this share of their mean's coarseness, if that is more
FEWEST_MORE_CASES = 6
MANY = 4  # not tuned: so many changed skills, or copies of one edit

# Naming the cases of a confirmed drop.
NAMING_EVIDENCE = 10
MOST_NAMED_AT_ONCE = 10
NAMING_PAIRS = 9  # the most for one case
LOST_CHECK = 0.7  # a check whose pass rate seems to have fallen by more is looked into
COLLAPSE = 0.45  # in a drop of the whole suite, a case that loses this much is worth naming

# Floors, limits and gains.
THRESHOLD_STRIDE = 8  # the fewest sessions of an arm in a batch
FUTILITY_RATIO = 0.5  # go on while the sessions left would give this share of what is lacking
CLEAR_WIN = 0.2  # in testing for a gain, a pair won or lost by more counts no more
PROMISING = 0.7  # a gain is tested once it is this share of the way to clearing its interval

# Tuned on the scenarios of tests/gate/test_false_red_limit.py.
MANY_LOST = 0.06  # the share of head's sessions without a grade that is looked into
FAULT_CASES_A_BATCH = 4
SHRINKAGE = 0.8  # a drop that was measured because it was confirmed is overstated
SMALLEST_DROP = 0.1
LARGEST_DROP = 0.6  # a larger one is tested at this size, so that mending a little does not pass
RECOVERY_EVIDENCE = 10
RECOVERY_PAIRS = 6  # in one batch
LIKELY_RECOVERY = 8  # sessions that show a case to be mended; a suite takes four times as many

MODEL_MOVED = 0.15  # not tuned: a gap between fresh and cached scores that is seldom noise

# How far checks fail together. Tuned on real sessions.
USUAL_DESIGN_EFFECT = 1.3
DESIGN_EFFECT_WEIGHT = 4  # how many missed checks it counts for
