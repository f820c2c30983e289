"""Takes out one section of a skill at a time, to see whether the nearest cases notice."""

import logging
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from skilleval_action.blame import search, symptoms
from skilleval_action.coverage import sections
from skilleval_action.coverage.reading import Rule
from skilleval_action.coverage.sections import Section
from skilleval_action.pipeline import case_selection
from skilleval_action.pipeline.cost_estimate import CostEstimate, total
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.runner.batches import Batches
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import Job, JobResult, Progress
from skilleval_action.suites.types import Case

log = logging.getLogger(__name__)

NEAREST_CASES, REPEATS = 3, 2
SECTION_PUT_BACK: search.Hunks = frozenset({0})
"""To the test that confirms blame, a section taken out is an edit of one hunk."""

Finding = Literal["guarded", "not_needed", "unguarded", "unclear", "unmeasured"]
"""With no drop, it is `not_needed` if the model read the cases as testing it, else `unguarded`."""
SessionName = tuple[str, str, str]


@dataclass(frozen=True)
class Proof:
    section: Section
    finding: Finding
    cases: Sequence[Case]
    """The case that broke without it, or else all that ran."""


class Prover:
    def __init__(self, skill: LoadedSkill, cases: Sequence[Case], pool: Pool) -> None:
        self._skill, self._cases, self._pool = skill, cases, pool
        self.sections = sections.of(skill.copy.files)
        self.judge = skill.judge if any(case.needs_judge for case in cases) else None
        self._results: dict[SessionName, JobResult] = {}

    def estimate(self, rules: Sequence[Rule]) -> tuple[CostEstimate, int]:
        """Return what is left of the first look, and the most sessions that all could take."""
        jobs = {
            _name(job): job
            for section in self.sections
            for job in self._first_look(section, self._nearest(section, rules))
        }
        new = [job for job in jobs.values() if not self._pool.cache.recall(job)]
        prices = self._pool.prices
        each = [total((prices.of_session(j).cost_usd, prices.of_grading(j).cost_usd)) for j in new]
        most = len(self.sections) * 2 * (NEAREST_CASES * REPEATS + search.CONFIRM_AT[-1])
        return CostEstimate(len(new), total(each)), most

    def run(self, rules: Sequence[Rule], progress: Progress | None) -> list[Proof]:
        """Test all sections a round at a time, since they share the whole skill's sessions."""
        batches, proofs = Batches(self._pool, progress), {}
        tests = [self._test(section, rules) for section in self.sections]
        waiting = {test: next(test) for test in tests}
        while waiting:
            wanted = {_name(job): job for jobs in waiting.values() for job in jobs}
            new = [job for name, job in wanted.items() if name not in self._results]
            batches.add_sessions(new, self._keep)
            batches.wait()
            for test, jobs in list(waiting.items()):
                try:
                    waiting[test] = test.send([self._results[_name(job)] for job in jobs])
                except StopIteration as end:
                    proofs[test] = end.value
                    del waiting[test]
        return [proofs[test] for test in tests]

    def _keep(self, results: Iterable[JobResult]) -> None:
        self._results |= {_name(result.job): result for result in results}

    def _test(
        self, section: Section, rules: Sequence[Rule]
    ) -> Generator[list[Job], list[JobResult], Proof]:
        cases = self._nearest(section, rules)
        results = yield self._first_look(section, cases)
        whole, without = results[::2], results[1::2]
        if not all(map(symptoms.is_usable, results)):
            return Proof(section, "unmeasured", cases)
        if fallen := symptoms.find(whole, without, [case.id for case in cases]):
            finding = yield from self._confirm(section, fallen[0])
            log.debug("Without %s a check fell: %s", section.place, finding)
            return Proof(section, finding, [fallen[0][0].case])
        testing = [case for case in _testing(section, rules) if case in cases]
        passing = [result.job.case for result in whole if result.score]
        if not passing or any(case not in passing for case in testing):
            return Proof(section, "unclear", cases)
        return Proof(section, "not_needed" if testing else "unguarded", cases)

    def _confirm(
        self, section: Section, symptom: symptoms.Symptom
    ) -> Generator[list[Job], list[JobResult], Finding]:
        [check] = symptom
        steps = search.Search(1, [symptoms.as_failure(symptom)]).confirm(SECTION_PUT_BACK, 0)
        trials = next(steps)
        while True:
            results = yield [
                self._job(None if trial.undone else section, check.case, REPEATS + trial.repeat)
                for trial in trials
            ]
            if not all(map(symptoms.is_usable, results)):
                return "unmeasured"
            try:
                trials = steps.send([check.passed_in(result) for result in results])
            except StopIteration as end:
                return "guarded" if end.value else "unclear"

    def _nearest(self, section: Section, rules: Sequence[Rule]) -> list[Case]:
        ranked = (self._cases[at] for at in case_selection.nearest(self._cases, section.text))
        by_id = {case.id: case for case in (*_testing(section, rules), *ranked)}
        return list(by_id.values())[:NEAREST_CASES]

    def _first_look(self, section: Section, cases: Sequence[Case]) -> list[Job]:
        """Pairs of jobs: with the whole skill, and without the section."""
        return [
            self._job(taken_out, case, repeat)
            for case in cases
            for repeat in range(REPEATS)
            for taken_out in (None, section)
        ]

    def _job(self, taken_out: Section | None, case: Case, repeat: int) -> Job:
        skill = taken_out.taken_from(self._skill.copy) if taken_out else self._skill.copy
        judge = self.judge if case.needs_judge else None
        return Job(self._skill.agent, judge, skill, case, f"prove-{repeat}")


def _testing(section: Section, rules: Sequence[Rule]) -> list[Case]:
    """The cases that, in the model's reading, test a rule of this section."""
    return [rule.case for rule in rules if rule.case and rule.place.overlaps(section.place)]


def _name(job: Job) -> SessionName:
    return job.group, job.repeat, job.case.id
