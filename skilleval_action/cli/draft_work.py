"""The paid work of `skilleval new --draft`, for one skill or for all, under one cap."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skilleval_action.authoring import add_cases, transcripts
from skilleval_action.authoring.drafting import DraftCounts, Drafter
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.cli import spending
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.text import count
from skilleval_action.pipeline import cost_estimate
from skilleval_action.report.number_format import dollars
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.store import Store
from skilleval_action.skills import catalog

NO_SKILLS = "There is no skill here to draft for."
SKIPPED = "Skipped {path}: {cause}"
ESTIMATE = "Draft {wanted}{each} with {models}: {estimate}. The cap is {cap}."
SENDS = "The skill's text{transcripts} will be sent to that model."
OVER_CAP = "That is over the cap, so nothing was drafted. Raise --max-cost, or lower --cases."
AIMED = "{name}: drafts aim at the {rules} that, as a model reads it, no case tests."
FAILED = "Drafting for {name} stopped: {cause}"
SPENT = "Cost: {cost}."


def for_one(working: WorkingCopy, logs: Sequence[Path], wanted: DraftCounts) -> spending.PaidWork:
    suite_files = {(working.root / path).resolve() for path in working.suite.files}
    given = transcripts.read(logs, working.environ, suite_files)
    drafter = Drafter(working, given, wanted, Store(spending.cache_folder(None)))
    return _work([drafter], wanted, len(given))


def for_all(root: WorkingCopy, wanted: DraftCounts) -> spending.PaidWork:
    """Draft for each skill in `root`'s tree. One that cannot be drafted for is passed over."""
    drafters, store = [], Store(spending.cache_folder(None))
    paths = [path for path in catalog.find(root.tree) if root.settings.for_skill(path).enabled]
    for path in paths:
        try:
            drafters.append(Drafter(replace(root, path=path), [], wanted, store))
        except InputError as error:
            add_cases.say(SKIPPED.format(path=path, cause=error), err=True)
    if not drafters:
        raise InputError(NO_SKILLS)
    return _work(drafters, wanted, 0)


def _work(drafters: Sequence[Drafter], wanted: DraftCounts, logs: int) -> spending.PaidWork:
    cap = drafters[0].working.settings.max_cost
    estimate = cost_estimate.together([part for one in drafters for part in one.estimates()])
    models = [model for drafter in drafters for model in drafter.models]

    def run() -> Exit:
        with Pool(Store(None), max_cost=cap) as pool:
            finished = [_draft(drafter, pool) for drafter in drafters]
        add_cases.say(SPENT.format(cost=dollars(pool.spent.cost_usd)))
        return Exit.PASS if all(finished) else Exit.UNMEASURED

    text = ESTIMATE.format(
        wanted=add_cases.amounts(*wanted),
        each=f" for each of {len(drafters):,} skills" if len(drafters) > 1 else "",
        models=" and ".join(dict.fromkeys(cost_estimate.name_of(model.info) for model in models)),
        estimate=estimate,
        cap=dollars(cap),
    )
    sends = SENDS.format(transcripts=f" and {count(logs, 'transcript')}" if logs else "")
    refusal = None if estimate.fits(cap) else OVER_CAP
    return spending.PaidWork(f"{text}\n{sends}", run, refusal=refusal, models=models)


def _draft(drafter: Drafter, pool: Pool) -> bool:
    """Draft for one skill and store the drafts. Return whether all went well."""
    drafted, name = drafter.run(pool.ask), drafter.working.name
    if drafted.untested:
        add_cases.say(AIMED.format(name=name, rules=count(len(drafted.untested), "rule")))
    if drafted.entries:
        add_cases.summarize(add_cases.store(drafter.working, drafted.entries))
        add_cases.say(add_cases.UNREVIEWED)
    add_cases.say_left_out(drafted.dropped)
    add_cases.say(drafted.failure and FAILED.format(name=name, cause=drafted.failure), err=True)
    return bool(drafted.entries) and not drafted.failure
