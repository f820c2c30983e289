"""What one changed skill is asked, and on which cases."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilleval_action.gate.model import Question
from skilleval_action.pipeline import preflight, routing, trust
from skilleval_action.pipeline.model import Comparison, Origins, Scope
from skilleval_action.pipeline.subject import NO_CASES, NO_EVALS, Subject
from skilleval_action.report.model import SkillReport
from skilleval_action.settings import Settings
from skilleval_action.suites import discovery, loading, skills
from skilleval_action.suites.changes import Change, Version
from skilleval_action.suites.model import Case, Problem, Suite
from skilleval_action.suites.skills import Skill
from skilleval_action.suites.tree import Tree

MISSPELT = f"agents look for {skills.MAIN_FILE}, in that letter case. Rename it."
DELETED = "The skill was deleted."
FORK_EVALS_ONLY = "Only its evals changed, and a fork's evals do not run before they are merged."
FORK_COMMAND_AGENT = (
    "A `command` agent is not confined, so it does not run a fork's skill unless the base branch "
    "sets `command_agent = true` under `[forks]`."
)
BASE_UNREADABLE = "The earlier version does not load, so the skill counts as new."
BASE_SUITE_UNREADABLE = "The earlier suite cannot be read, so this pull request's cases are used."
HIDDEN_BROKEN = "Its cases in the holdout folder have a problem. Validate them in private."
RENAMED = "Compared with `{path}`, which it replaces."
OWN_PROMPTS = "There is no trigger set, so routing is compared on the suite's own prompts."


def select(
    change: Change, base: Tree, head: Tree, settings: Settings, scope: Scope
) -> list[Comparison | SkillReport]:
    if change.head is None:
        assert change.base
        return [_deleted(change.base, head)]
    trusted = _with_grader_errors(_trusted_suite(change, settings, scope))
    subject = _subject(change, trusted, base, head, settings, scope)
    version = subject.version
    if not (version.has_evals or trusted.cases or trusted.triggers or scope.holdout_tree):
        return [subject.row(NO_EVALS.format(path=version.path))]
    problems = subject.problems(execute=not scope.fork)
    hidden = Suite()
    if not any(problem.level == "error" for problem in problems):
        hidden = _hidden_suite(version.path, head, settings, scope)
        problems += hidden.errors
    if any(problem.level == "error" for problem in problems):
        return [subject.unmeasured(problems=problems)]
    evals_only = change.base is not None and change.base.content == version.content
    if scope.fork and evals_only:
        return [subject.row(FORK_EVALS_ONLY)]
    unconfined = any(agent.kind == "command" for agent in subject.settings.agent)
    if scope.fork and unconfined and not settings.forks.command_agent:
        return [subject.unmeasured(FORK_COMMAND_AGENT)]
    question: Question = "lift" if evals_only else "change" if subject.base else "new"
    if evals_only:
        subject = replace(subject, base=None)
    parts = list(_comparisons(subject, question, trusted, hidden, scope, problems))
    return [*parts] or [subject.row(NO_CASES.format(splits=" or ".join(scope.splits)))]


def _deleted(old: Version, head: Tree) -> SkillReport:
    main = posixpath.normpath(f"{old.path}/{skills.MAIN_FILE}").lower()
    problems = [
        Problem(level="error", file=path, message=MISSPELT)
        for path in head.under(old.path)
        if path.lower() == main
    ]
    if problems:
        return Subject(old, head, head, Settings()).unmeasured(problems=problems)
    return SkillReport(name=old.name, path=old.path, verdict="skipped", why=DELETED)


def _subject(
    change: Change, trusted: Suite, base: Tree, head: Tree, settings: Settings, scope: Scope
) -> Subject:
    old, new = change.base, change.head
    assert new
    loads = old is not None and old.skill is not None and not old.skill.header.error
    notes = []
    if old and not loads:
        notes.append(BASE_UNREADABLE)
    elif old and old.path != new.path:
        notes.append(RENAMED.format(path=old.path))
    if trusted.errors:
        notes.append(BASE_SUITE_UNREADABLE)
    # Renaming a skill is no way out of the settings made for it.
    own = settings.across_rename((old or new).path, new.path).for_skill(new.path)
    return Subject(
        version=new,
        tree=head,
        files_tree=scope.files_tree
        or trust.files_tree(scope.trusted_tree or base, head, scope.fork),
        settings=trust.for_fork(own) if scope.fork else own,
        base=old.skill if old and loads else None,
        notes=tuple(notes),
    )


def _trusted_suite(change: Change, settings: Settings, scope: Scope) -> Suite:
    if scope.trusted_tree is None:
        return change.base.suite if change.base else Suite()
    paths = [version.path for version in (change.head, change.base) if version]
    suites = (_suite_in(scope.trusted_tree, path, settings) for path in paths)
    return next((suite for suite in suites if suite.files), Suite())


def _with_grader_errors(suite: Suite) -> Suite:
    """A suite that cannot grade is as good as unreadable, or no pull request could mend it."""
    found = (problem for case in suite.cases for problem in preflight.of_graders(case))
    return suite.model_copy(update={"problems": (*suite.problems, *found)})


def _hidden_suite(path: str, head: Tree, settings: Settings, scope: Scope) -> Suite:
    if scope.holdout_tree is None or "holdout" not in scope.splits:
        return Suite()
    suite = _suite_in(scope.holdout_tree, path, settings)
    cases = [c.model_copy(update={"split": "holdout", "id": f"hidden/{c.id}"}) for c in suite.cases]
    suite = suite.model_copy(update={"cases": tuple(cases)})
    problems = preflight.problems(head, path, suite, settings, {}, execute=False)
    if any(problem.level == "error" for problem in problems):
        # Even a problem's file or cause could tell of a case.
        return Suite(problems=(Problem(level="error", file=path, message=HIDDEN_BROKEN),))
    return Suite(cases=suite.cases)


def _suite_in(tree: Tree, path: str, settings: Settings) -> Suite:
    files = discovery.find_evals(tree, sorted({path, *skills.find(tree)}), settings).get(path)
    return loading.load(tree, path, files, settings) if files else Suite()


def _comparisons(
    subject: Subject,
    question: Question,
    trusted: Suite,
    hidden: Suite,
    scope: Scope,
    problems: Sequence[Problem],
) -> Iterator[Comparison]:
    own, head, base = subject.version.suite, subject.version.skill, subject.base
    assert head

    def chosen(before: Sequence[Case], after: Sequence[Case]) -> tuple[list[Case], Origins]:
        if question == "lift" or trusted.errors:
            after, before = trust.with_base_splits(after, before), ()
        if scope.fork:
            after = () if before else list(trust.declarative(after))
            return [*before, *after], {}
        return trust.gating_cases(before, after)

    cases, origins = chosen(trusted.cases, own.cases)
    cases += hidden.cases
    for split in scope.splits:
        of_split = [case for case in cases if case.split == split]
        for comparison in subject.comparisons(split, question, of_split, problems):
            yield replace(comparison, origins=origins)

    rerouted = base is not None and _listing(base) != _listing(head)
    if "triggers" in scope.splits or (rerouted and "dev" in scope.splits):
        triggers, trigger_origins = chosen(trusted.triggers, own.triggers)
        if not any(case.split == "dev" for case in triggers):
            triggers, trigger_origins = routing.from_prompts(cases), origins
            subject = replace(subject, notes=(OWN_PROMPTS,))
        visible = [case for case in triggers if case.split == "dev"]
        for comparison in subject.comparisons(
            "triggers", "change" if base else "lift", visible, ()
        ):
            yield replace(comparison, origins=trigger_origins)


def _listing(skill: Skill) -> object:
    """What an agent goes by when it picks a skill."""
    fields = skill.header.fields
    routing_fields = ("when_to_use", "disable-model-invocation")
    return skill.name, skill.header.name, skill.description, *map(fields.get, routing_fields)
