"""Runs a climb: the baseline, the rounds, and the final comparison."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

from skilleval_action.core import json_reply
from skilleval_action.hillclimb import (
    answer_pages,
    editable_files,
    failure_triage,
    goal_metrics,
    journal,
    keep_rule,
    messages,
    output_files,
    patch_guard,
    preconditions,
    proposer,
)
from skilleval_action.hillclimb.climb_sessions import Halt, ProgressBar, Sessions
from skilleval_action.hillclimb.git_branch import Worktree
from skilleval_action.hillclimb.journal import Journal
from skilleval_action.hillclimb.keep_rule import BASELINE_RUNS, Finding, Objective, PatchDecision
from skilleval_action.hillclimb.patch_guard import Candidate
from skilleval_action.hillclimb.preparation import Setup
from skilleval_action.hillclimb.proposer import Runs
from skilleval_action.hillclimb.types import Climb, Final, Patch, Pending, Round, SplitName
from skilleval_action.pipeline import holdout
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.store import Store
from skilleval_action.stats import intervals
from skilleval_action.stats.group_sequential import Evidence

log = logging.getLogger(__name__)

MAX_STALLS = 3
OUT_OF_ROUNDS = "All rounds are used. Run the same command with more --rounds to go on."
STALLED = f"{MAX_STALLS} patches in a row did not help, so no more were tried."
UNREADABLE = "The proposer's reply was not the JSON object that was asked for."
WHY: dict[tuple[SplitName, Finding], str] = {
    ("train", "flat"): "Train did not gain enough beyond noise, so holdout was not run.",
    ("train", "worse"): "Train got worse, so holdout was not run.",
    ("train", "unproven"): "Quality on train was not shown to hold within the margin.",
    ("holdout", "better"): "Train and holdout both improved beyond noise.",
    ("holdout", "flat"): "Train improved, but holdout did not beyond noise.",
    ("holdout", "worse"): "Train improved, but holdout got worse.",
    ("holdout", "unproven"): "Quality on holdout was not shown to hold within the margin.",
}
FEEDBACK = "{verdict}: {change} ({why})"


class _Climber:
    def __init__(
        self, setup: Setup, pool: Pool, out: Path, say: Callable[[str], None], progress: ProgressBar
    ) -> None:
        self._setup, self._aim, self._say = setup, setup.request.aim, say
        self._store, self._out = pool.cache.store, out
        self._journal = Journal(setup.folder, setup.climb)
        self._sessions = Sessions(setup, pool, self._journal, progress)
        folder = setup.folder / setup.climb.branch.rpartition("/")[2]
        self._worktree = Worktree(setup.repository, folder, setup.climb.branch)
        self._current = setup.baseline
        self._final_runs: dict[SplitName, int] = {}

    @property
    def climb(self) -> Climb:
        return self._journal.climb

    def run(self) -> Climb:
        self._journal.note()
        self._worktree.open(self.climb.tip)
        try:
            self._until_halted(self._rounds)
            if self.climb.stop in ("rounds", "stalls", "budget", "headroom"):
                self._until_halted(self._compare_with_baseline)
        finally:
            self._worktree.close()
            self._worktree.drop_if_at(self.climb.start)
        output_files.write(self.climb, self._out)
        return self.climb

    def _until_halted(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Halt as halt:
            self._journal.note(stop=halt.stop, why_stopped=str(halt))

    def _rounds(self) -> None:
        self._measure_baseline()
        if self.climb.kept:
            self._current = self._setup.at(self.climb.tip)
        while True:
            if self.climb.stalls >= MAX_STALLS:
                if self.climb.failures is None:
                    train = self._train()
                    self._journal.note(failures=failure_triage.sort(train, self._sessions.ask))
                    answer_pages.write_failures(self.climb, train, self._out)
                raise Halt("stalls", STALLED)
            if len(self.climb.rounds) >= self._setup.request.rounds:
                raise Halt("rounds", OUT_OF_ROUNDS)
            self._round()

    def _train(self) -> Runs:
        [runs] = self._sessions.train((self._current, BASELINE_RUNS))
        if keep_rule.level(self._sessions.samples(runs), "score") is None:
            raise self._sessions.too_few_valid("train")
        return runs

    def _measure_baseline(self) -> None:
        aim, cases = self._aim, self.climb.cases
        samples = self._sessions.samples(self._train())
        noise = keep_rule.noise(samples, aim)
        smaller = min(cases, key=cases.__getitem__)
        holdout_runs = noise.final_runs(aim, cases["holdout"])
        self._final_runs = {"train": BASELINE_RUNS, "holdout": holdout_runs}
        level = keep_rule.level(samples, "amount")
        self._journal.note(baseline=level, noise=noise.gain(cases[smaller] * aim.runs))
        self._say(messages.baseline(self.climb))
        if not self.climb.kept:
            preconditions.check_headroom(level, aim)
            preconditions.check_noise(noise, aim, smaller, cases[smaller])

    def _round(self) -> None:
        self._reserve_for_final(bool(self.climb.kept))
        outcome = self._candidate()
        if isinstance(outcome, Round):
            number, change = outcome.number, outcome.change
            self._say(messages.proposal(number, change, outcome.cause, outcome.diff))
            self._finish_round(outcome)
            return
        patch, number = outcome.patch, len(self.climb.rounds) + 1
        self._say(messages.proposal(number, patch.change, patch.cause, outcome.diff))
        round_ = self._measure(outcome, number)
        before, after = map(self._sessions.seen_on_train, (self._current, outcome.variant))
        answer_pages.write_round(self.climb, round_, before, after, self._out)
        self._finish_round(round_)
        if self.climb.tip == outcome.commit:
            self._worktree.advance(outcome.commit)
            self._current = outcome.variant

    def _finish_round(self, round_: Round) -> None:
        self._journal.note(rounds=(*self.climb.rounds, round_), pending=None, sums={})
        self._say(messages.verdict(round_, self._aim.goal))
        output_files.write(self.climb, self._out)

    def _candidate(self) -> Candidate | Round:
        setup, current, sessions = self._setup, self._current, self._sessions
        editable = editable_files.find(current, setup.request.allowed)
        if pending := self.climb.pending:
            return patch_guard.build(pending.patch, setup, self.climb.tip, current, editable)
        train = self._train()
        preconditions.check_headroom(keep_rule.level(sessions.samples(train), "amount"), self._aim)
        # A patch that cannot even be looked at is not worth asking for.
        sessions.require_budget(sessions.cost_of(current, setup.train, 1))
        prompt = proposer.prompt(self._aim, current, editable, train, self.climb.rounds)
        patch = json_reply.read(sessions.ask(proposer.SYSTEM, prompt), Patch, valid_unicode=True)
        if patch is None:
            number = len(self.climb.rounds) + 1
            feedback = patch_guard.FEEDBACK.format(why=UNREADABLE)
            return Round(number=number, verdict="refused", why=UNREADABLE, feedback=feedback)
        outcome = patch_guard.inspect(patch, setup, self.climb, current, editable, train)
        if isinstance(outcome, Candidate):
            started = Pending(patch=outcome.patch, sessions_before=self.climb.sessions)
            self._journal.note(pending=started)
        return outcome

    def _remaining_aim(self) -> Objective:
        """Return the objective with the margin reduced by the quality that kept patches lost."""
        changes = (round_.splits["holdout"].quality for round_ in self.climb.kept)
        lost = max(0, -sum(change.delta for change in changes if change))
        return self._aim.model_copy(update={"margin": self._aim.margin - lost})

    def _decide(self, candidate: Candidate) -> PatchDecision:
        deciding, holdout_looks = keep_rule.decide(self._remaining_aim()), 0
        look, sides = next(deciding), (self._current, candidate.variant)
        while True:
            log.debug("The patch needs more evidence: %d runs on %s", look.runs, look.split)
            if look.split == "train":
                evidence = self._sessions.on_train(*sides, look.runs)
            else:
                self._reserve_for_final(True)
                holdout_looks += 1
                label = f"look-{holdout_looks}"
                evidence = self._sessions.fresh("holdout", *sides, look.runs, label)
            try:
                look = deciding.send(evidence)
            except StopIteration as end:
                decision: PatchDecision = end.value
                return decision

    def _measure(self, candidate: Candidate, number: int) -> Round:
        decision, patch, pending = self._decide(candidate), candidate.patch, self.climb.pending
        assert pending
        last: SplitName = "holdout" if decision.holdout else "train"
        if decision.holdout:
            self._count_look()
        if decision.verdict == "unmeasured":
            raise self._sessions.too_few_valid(last)
        seen: dict[SplitName, Evidence | None] = {
            "train": decision.train,
            "holdout": decision.holdout,
        }
        why = WHY[last, decision.finding]
        if (decision.holdout or decision.train).lost.z > keep_rule.WORSE_BOUND:
            why += messages.MORE_INVALID
        return Round(
            number=number,
            verdict=decision.verdict,
            why=why,
            cause=patch.cause,
            change=patch.change,
            diff=candidate.diff,
            feedback=FEEDBACK.format(verdict=decision.verdict, change=patch.change, why=why),
            commit=candidate.commit if decision.verdict == "kept" else None,
            splits={
                split: goal_metrics.measured(evidence, self._aim.goal)
                for split, evidence in seen.items()
                if evidence and evidence.goal.cases
            },
            sessions=self.climb.sessions - pending.sessions_before,
        )

    def _count_look(self) -> None:
        with contextlib.suppress(OSError):  # the look has been paid for, counted or not
            self._journal.note(holdout_looks=holdout.count_look(self._store, self._setup.holdout))

    def _reserve_for_final(self, wanted: bool) -> None:
        """Reserve the cost of the final comparison, or release it."""
        cases = {"train": self._setup.train, "holdout": self._setup.holdout}
        self._sessions.reserve = wanted * sum(
            self._sessions.cost_of(variant, cases[split], runs)
            for variant in (self._setup.baseline, self._current)
            for split, runs in self._final_runs.items()
        )

    def _compare_with_baseline(self) -> None:
        tip = self.climb.tip
        if not self.climb.kept or not self._final_runs or self.climb.confirmation:
            return
        self._reserve_for_final(False)
        self._say(messages.COMPARING)
        sides, splits = (self._setup.baseline, self._current), {}
        for split, runs in self._final_runs.items():
            evidence = self._sessions.fresh(split, *sides, runs, f"final-{tip[:12]}")
            if evidence.goal.cases < keep_rule.MIN_MEASURED * evidence.asked:
                raise self._sessions.too_few_valid(split)
            splits[split] = goal_metrics.measured(evidence, self._aim.goal)
        self._count_look()
        # Holdout came last.
        holds = keep_rule.holds(evidence.quality, self._aim.margin, intervals.z95())
        holds = holds or self._aim.goal == "quality"
        final = Final(commit=tip, runs=self._final_runs, splits=splits, quality_holds=holds)
        self._journal.note(final=final)


def pool(setup: Setup, cache: Path) -> Pool:
    """Make a pool whose budget is the cap less what earlier runs of this climb spent."""
    settings = setup.baseline.settings
    left = max(0, settings.max_cost - setup.climb.known_cost_usd)
    return Pool(Store(cache), max_cost=left, jobs=settings.jobs)


def run(
    setup: Setup, pool: Pool, out: Path, say: Callable[[str], None], progress: ProgressBar
) -> Climb:
    with journal.locked(setup.folder), pool:
        return _Climber(setup, pool, out, say, progress).run()
