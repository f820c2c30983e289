"""Runs a climb's sessions and model requests within its budget, and records their cost."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from skilleval_action.core import excerpts
from skilleval_action.core.content import digest
from skilleval_action.core.outcome import Outcome, Reason, Usage
from skilleval_action.hillclimb import goal_metrics
from skilleval_action.hillclimb.journal import Journal
from skilleval_action.hillclimb.keep_rule import BASELINE_RUNS
from skilleval_action.hillclimb.preparation import Setup
from skilleval_action.hillclimb.proposer import Runs
from skilleval_action.hillclimb.types import SplitName, Stop
from skilleval_action.hillclimb.variant import key
from skilleval_action.pipeline.cost_estimate import total
from skilleval_action.pipeline.holdout import FEWEST_FOR_AGGREGATES
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.report import number_format
from skilleval_action.runner.batches import Batches
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import Job, JobResult, Progress
from skilleval_action.stats import group_sequential
from skilleval_action.stats.group_sequential import Evidence, Samples
from skilleval_action.suites.types import Case

OVER_BUDGET = (
    "The next step would pass the cap of {cap}, with what the last comparison needs set aside. "
    "Run the same command with a higher --max-cost to go on."
)
INTERRUPTED = "Interrupted. Run the same command to go on."
HALTED = "{who} could not go on ({reason}). {detail} Mend that, and run the same command."
TOO_FEW_VALID = (
    "Too few sessions on {split} had a grade ({reasons}). `skilleval doctor` checks the agent; "
    "then run the same command."
)

ProgressBar = Callable[[int], AbstractContextManager[Progress | None]]


class Halt(Exception):
    """Stops the climb. The step under way stays in the journal, to be resumed."""

    def __init__(self, stop: Stop, why: str) -> None:
        super().__init__(why)
        self.stop = stop


def job(setup: Setup, variant: LoadedSkill, case: Case, repeat: str) -> Job:
    judge = setup.judge if case.needs_judge else None
    return Job(variant.agent, judge, variant.copy, case, repeat, private=case.split == "holdout")


def train_jobs(setup: Setup, pool: Pool, variant: LoadedSkill, case: Case, runs: int) -> list[Job]:
    """Return a case's jobs, stored sessions first and oldest first, so a resume finds the same."""
    stored = [session.repeat for session in pool.cache.recent(job(setup, variant, case, ""))]
    own = (f"climb-{digest(case.id)[:8]}-{number}" for number in range(runs))
    repeats = list(dict.fromkeys((*reversed(stored), *own)))[:runs]
    return [job(setup, variant, case, repeat) for repeat in repeats]


def price(pool: Pool, wanted: Job) -> float | None:
    return total((pool.prices.of_session(wanted).cost_usd, pool.prices.of_grading(wanted).cost_usd))


class Sessions:
    def __init__(self, setup: Setup, pool: Pool, journal: Journal, progress: ProgressBar) -> None:
        self._setup, self._pool, self._journal = setup, pool, journal
        self._progress = progress
        self._train: dict[str, list[list[JobResult]]] = {}
        self._rng = random.Random(setup.baseline.settings.gate.seed)
        self._last: Sequence[JobResult] = ()
        self.reserve = 0.0
        """Dollars that must be left over for the last comparison."""

    def train(self, *wanted: tuple[LoadedSkill, int]) -> list[Runs]:
        """Return the given number of runs of each train case, for each version of the skill."""
        cases, targets, jobs = self._setup.train, [], []
        results = [self._train.setdefault(key(v), [[] for _ in cases]) for v, _ in wanted]
        for (variant, runs), by_case in zip(wanted, results, strict=True):
            for case, had in zip(cases, by_case, strict=True):
                if len(had) < runs:
                    used = {run.job.repeat for run in had}
                    offered = train_jobs(self._setup, self._pool, variant, case, runs)
                    more = [job for job in offered if job.repeat not in used][: runs - len(had)]
                    targets += [had] * len(more)
                    jobs += more
        for had, run in zip(targets, self._run([jobs]), strict=True):
            had.append(run)
        return [
            [had[:runs] for had in by_case]
            for (_, runs), by_case in zip(wanted, results, strict=True)
        ]

    def seen_on_train(self, variant: LoadedSkill) -> Runs:
        """Return all the train runs that this version has had, without running any."""
        return self._train[key(variant)]

    def on_train(self, before: LoadedSkill, after: LoadedSkill, runs: int) -> Evidence:
        sides = self.train((before, max(runs, BASELINE_RUNS)), (after, runs))
        return group_sequential.compare(*map(self.samples, sides))

    def fresh(
        self, split: SplitName, before: LoadedSkill, after: LoadedSkill, runs: int, label: str
    ) -> Evidence:
        """Run new sessions of both versions together, and return only their sums.

        The sums are noted every few cases, so that a kill loses little more than what was running.
        """
        name = f"{label} {split} {runs}"

        def sums() -> Evidence:
            return self._journal.climb.sums.get(name, Evidence())

        def add(finished: Sequence[JobResult]) -> None:
            pairs = [finished[start : start + runs] for start in range(0, len(finished), runs)]
            more = group_sequential.compare(self.samples(pairs[::2]), self.samples(pairs[1::2]))
            self._journal.note(sums={**self._journal.climb.sums, name: sums() + more})

        cases = (self._setup.train if split == "train" else self._setup.holdout)[sums().asked :]
        count = max(len(cases) // FEWEST_FOR_AGGREGATES, bool(cases))
        groups = [
            [
                job(self._setup, variant, case, f"{label}-{digest(case.id)[:8]}-{number}")
                for case in cases[len(cases) * group // count : len(cases) * (group + 1) // count]
                for variant in (before, after)
                for number in range(runs)
            ]
            for group in range(count)
        ]
        self._run(groups, add)
        return sums()

    def samples(self, runs: Runs) -> Samples:
        goal = self._setup.request.aim.goal
        return [[goal_metrics.sample(run, goal) for run in case] for case in runs]

    def cost_of(self, variant: LoadedSkill, cases: Sequence[Case], runs: int) -> float:
        """Estimate the cost of running the cases, counting unknown prices as zero."""
        jobs = (job(self._setup, variant, case, "") for case in cases)
        return runs * sum(price(self._pool, wanted) or 0 for wanted in jobs)

    def require_budget(self, cost: float) -> None:
        spent, cap = self._journal.climb.known_cost_usd, self._setup.baseline.settings.max_cost
        if cost and round(spent + cost + self.reserve, 6) > cap:
            raise self._halt(Outcome(reason=Reason.BUDGET))

    def ask(self, system: str, prompt: str) -> str:
        outcome = self._pool.ask(self._setup.proposer, system, prompt)
        self._record_cost(outcome.usage)
        if outcome.reason:
            raise self._halt(self._pool.halted or outcome, "The proposer")
        return outcome.answer

    def too_few_valid(self, split: SplitName) -> Halt:
        """Forget the last batch's failed sessions, so they are retried, and return the error."""
        invalid = [run for run in self._last if run.score is None and run.attempts]
        self._pool.cache.forget(run for run in invalid if run.grade is None)
        self._journal.note(sums={})
        reasons = Counter((run.grade or run.attempts[-1].outcome).reason for run in invalid)
        listed = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
        return Halt("unmeasured", TOO_FEW_VALID.format(split=split, reasons=listed))

    def _run(
        self,
        groups: Sequence[Sequence[Job]],
        on_group: Callable[[Sequence[JobResult]], None] = lambda _: None,
    ) -> list[JobResult]:
        """Run all groups at once, and pass each that completes to `on_group`, in their order."""
        pool, batches = self._pool, Batches(self._pool)
        unanswered = [job for jobs in groups for job in jobs if not pool.cache.session(job)]
        self.require_budget(sum(price(pool, job) or 0 for job in unanswered))
        finished: dict[int, list[JobResult]] = {}
        answered = passed_on = 0

        def on_result(run: JobResult) -> None:
            nonlocal answered
            fresh = len(run.attempts) - run.reused
            if fresh or run.paid != Usage():
                self._record_cost(run.paid, run.grade.usage if run.grade else Usage(), fresh)
            answered += bool(fresh)
            if advance:
                advance(answered, len(unanswered))

        def on_done(group: int, runs: list[JobResult]) -> None:
            nonlocal passed_on
            finished[group] = runs
            while passed_on in finished and not any(run.stopped for run in finished[passed_on]):
                on_group(finished[passed_on])
                passed_on += 1

        with self._progress(len(unanswered)) as advance:
            for group, jobs in enumerate(groups):
                # Shuffled, so that a slow or a bad minute falls on both sides alike.
                order = self._rng.sample(range(len(jobs)), len(jobs))
                done = partial(on_done, group)
                batches.add_sessions(jobs, done, on_result=on_result, order=order)
            batches.wait()
        self._last = runs = [run for group in sorted(finished) for run in finished[group]]
        if stopped := next((run for run in runs if run.stopped), None):
            cause = pool.halted or Outcome(reason=stopped.stopped)
            # An agent's last words may quote its case.
            hidden = {"detail": ""} if stopped.job.private else {}
            raise self._halt(cause.model_copy(update=hidden))
        return runs

    def _record_cost(
        self, paid: Usage, of_which_known: Usage | None = None, sessions: int = 0
    ) -> None:
        """Add to the journal's totals. The judge's cost counts even if the agent's is unknown."""
        climb, cost = self._journal.climb, paid.cost_usd
        known = of_which_known.cost_usd if cost is None and of_which_known else cost
        self._journal.note(
            sessions=climb.sessions + sessions,
            known_cost_usd=climb.known_cost_usd + (known or 0),
            cost_is_complete=climb.cost_is_complete and cost is not None,
        )

    def _halt(self, cause: Outcome, who: str = "The sessions") -> Halt:
        if cause.reason is Reason.BUDGET:
            cap = number_format.dollars(self._setup.baseline.settings.max_cost)
            return Halt("budget", OVER_BUDGET.format(cap=cap))
        if cause.reason is Reason.CANCELLED:
            return Halt("interrupted", INTERRUPTED)
        detail = excerpts.clip(cause.detail.strip())
        return Halt("unmeasured", HALTED.format(who=who, reason=cause.reason, detail=detail))
