import os
from typing import TYPE_CHECKING, Annotated

import typer

from skilleval_action.cli import options
from skilleval_action.cli.options import flag
from skilleval_action.core.errors import Exit, InputError
from skilleval_action.core.text import count, printable

if TYPE_CHECKING:
    from skilleval_action.coverage.output import Coverage
    from skilleval_action.coverage.proof import Prover
    from skilleval_action.coverage.reading import Reader
    from skilleval_action.pipeline.loaded_skill import LoadedSkill
    from skilleval_action.runner.pool import Pool

NO_READER = (
    "A model has to read the skill, and the {kind} agent has none for that. Name one in the "
    "[probes] table of skilleval.toml."
)
NO_CASES = "--prove needs dev cases to run. `skilleval new {path} --draft` drafts some."
READ = "Read the skill and {cases} with {model}: {estimate}."
PROVE = "Take out each of {sections}: {first} at first, and {most} at most, to confirm what falls."
CAP = "The cap is {cap}."
OVER_CAP = "That is over the cap, so nothing was run. Raise --max-cost."
FAILED = "The skill could not be read: {cause}"


def command(
    skill: Annotated[str, typer.Argument(help="The skill's folder or name.")],
    prove: Annotated[
        bool, flag("--prove", "Also take out each section, and run the nearest cases.")
    ] = False,
    agent: options.Agent = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    jobs: options.Jobs = None,
    max_cost: options.MaxCost = None,
    cache: options.Cache = None,
    no_cache: options.NoCache = False,
    as_json: options.Json = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> Exit:
    """List a skill's rules, each with the dev case that tests it or none, as a model reads them."""
    from skilleval_action.authoring import shown_to_models
    from skilleval_action.cli import spending
    from skilleval_action.coverage import output
    from skilleval_action.coverage.proof import Prover
    from skilleval_action.coverage.reading import Unreadable
    from skilleval_action.pipeline import loaded_skill
    from skilleval_action.runner.pool import Pool
    from skilleval_action.runner.store import Store

    tree, [path] = spending.chosen_skills([skill], every_skill=False)
    settings = spending.load_settings(
        tree, agent=agent, model=model, judge_model=judge_model, jobs=jobs, max_cost=max_cost
    )
    loaded = loaded_skill.load(tree, path, settings, os.environ)
    loaded.raise_errors(loaded.suite.problems)
    store = Store(folder := spending.cache_folder(cache, no_cache))
    if not (reader := shown_to_models.coverage_reader(loaded, store)):
        raise InputError(NO_READER.format(kind=loaded.agent_settings.kind))
    cases = [case for case in loaded.suite.cases if case.split == "dev"]
    if prove and not cases:
        raise InputError(NO_CASES.format(path=path))
    pool = Pool(store, max_cost=settings.max_cost, jobs=settings.jobs)
    prover = Prover(loaded, cases, pool) if prove else None
    estimate, fits, sessions = _estimate(reader, prover, settings.max_cost)

    def run() -> Exit:
        try:
            found = _measure(loaded, reader, prover, pool, sessions)
        except Unreadable as error:
            typer.echo(printable(FAILED.format(cause=error)), err=True)
            return Exit.UNMEASURED
        typer.echo(printable(found.model_dump_json(indent=2) if as_json else output.as_text(found)))
        unmeasured = any(row.finding == "unmeasured" for row in found.sections)
        return Exit.UNMEASURED if unmeasured else Exit.PASS

    asks = bool(reader.estimate().count)
    work = spending.PaidWork(
        estimate,
        run,
        spends=asks or prove,
        refusal=None if fits else OVER_CAP,
        models=[reader.model] * asks + ([loaded.agent, prover.judge] if prover else []),
        folders={"--cache": folder},
    )
    return spending.confirm_and_run(work, dry_run=dry_run, yes=yes)


def _estimate(reader: "Reader", prover: "Prover | None", cap: float) -> tuple[str, bool, int]:
    """Return the estimate's text, whether the cap covers the start, and the first sessions."""
    from dataclasses import replace

    from skilleval_action.pipeline.cost_estimate import name_of, total
    from skilleval_action.report.number_format import dollars

    needed, sessions = reader.estimate(), 0
    cases = count(len(reader.cases), "dev case")
    lines = [READ.format(cases=cases, model=name_of(reader.model.info), estimate=needed)]
    if prover:
        first, most = prover.estimate(reader.stored_rules())
        sections, sessions = count(len(prover.sections), "section"), first.count
        lines.append(PROVE.format(sections=sections, first=first, most=f"{most:,}"))
        needed = replace(needed, cost_usd=total((needed.cost_usd, first.cost_usd)))
    return "\n".join([*lines, CAP.format(cap=dollars(cap))]), needed.fits(cap), sessions


def _measure(
    skill: "LoadedSkill", reader: "Reader", prover: "Prover | None", pool: "Pool", sessions: int
) -> "Coverage":
    from skilleval_action.cli import spending
    from skilleval_action.coverage import output, sections
    from skilleval_action.pipeline.cost_estimate import name_of

    with pool, spending.progress_bar(sessions) as progress:
        reading = reader.read(pool.ask)
        proofs = prover.run(reading.rules, progress) if prover else []
    return output.Coverage(
        name=skill.skill.name,
        path=skill.path,
        read_by=name_of(reader.model.info),
        share=1 - len(reading.untested) / len(reading.rules),
        rules=tuple(output.rule_rows(reading)),
        left_out=reading.left_out,
        unread=tuple(sorted(sections.other_documents(skill.skill.files).keys() - reader.files)),
        sections=tuple(output.section_rows(proofs)),
        cost_usd=pool.spent.cost_usd,
    )
