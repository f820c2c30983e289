"""Plans the comparison of two set-ups, on a sample of base's dev cases across the skills."""

import itertools
import logging
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilleval_action.changes import changed_skills
from skilleval_action.changes.changed_skills import SkillChange
from skilleval_action.core.content import digest
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import FILE_NAME
from skilleval_action.core.text import count
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import agent_setup, existing_faults, loaded_skill, open_regressions
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.pipeline.setup_change import KEYS, Pair, Setup, SetupChange
from skilleval_action.pipeline.skill_planner import SkillPlanner
from skilleval_action.pipeline.types import SETUP_NAME, ArmSetup, Comparison, NotRun, Part, Scope

log = logging.getLogger(__name__)

CASES_A_SKILL = 2
LARGEST_SAMPLE = 3
"""However many skills there are, it starts with at most so many times `gate.cases`."""
NEW_FILES = "new-instructions"
"""The folder for files that base does not name, where they cannot replace part of its program."""

NOT_CHECKED = "The change to the agent's set-up was not checked: {why}."
FORK = "a fork's settings are never run"
NEW_PROGRAM = "a new agent or `command` program is not compared with base's"
NEW_AGENT = "an added agent has nothing to be compared with, and gates once it is merged"
BASE_BROKEN = "base's settings name a file that base does not have"
NO_SETTINGS = f"base has no {FILE_NAME} to compare with"
NO_CASES = "no skill that it applies to has dev cases on the base branch"
PART_NOT_CHECKED = "Part of the change was not checked: {why}."
OLD_PROGRAM = "The change to the `command` program was not checked: both arms ran base's."
COMPARES = "This compares a change of {changes}, across {skills}."
ADVISORY = "Left out as advisory: {skills}."
REASON = "the model, its thinking level or its instructions changed"
NAMES_EVALS = "the agent's instructions include an eval file, which no agent may see."


def obstacle(
    change: SetupChange, found: Sequence[SkillChange], scope: Scope
) -> list[NotRun] | None:
    """None if each arm can have its own set-up, or else the rows that say why not."""
    pairs = change.from_trusted
    if change.adds_settings:
        return [_not_checked(NO_SETTINGS)] if any(pair.can_run for pair in pairs) else []
    if scope.fork:
        return [_not_checked(FORK)] if change else []
    if any(pair.before.missing for pair in pairs):
        return [_not_checked(BASE_BROKEN)]
    if missing := [name for pair in pairs for name in pair.after.missing]:
        message = agent_setup.MISSING_FILE.format(name=missing[0])
        return [_broken(message.removeprefix(f"{FILE_NAME}: "))]
    if added := {path for pair in pairs for path in pair.after.sources - pair.before.sources}:
        skills = loaded_skill.load_all(change.trusted_tree, None, change.trusted, scope.environ)
        suites = [*(skill.suite for skill in skills), *(one.latest.suite for one in found)]
        if any(added & suite.files for suite in suites):
            return [_broken(NAMES_EVALS)]
    return None


def select(
    change: SetupChange, base: Tree, head: Tree, scope: Scope, own: Sequence[Comparison]
) -> list[Part]:
    """Plan one comparison for each agent whose set-up changed, or say why there is none.

    `base` has the cases. The skills of `own` are left to those comparisons.
    """
    pairs = change.all_pairs
    unchecked = [NEW_PROGRAM] if not all(pair.can_run for pair in pairs) else []
    unchecked += [NEW_AGENT] if change.adds_agent else []
    if not any(pair.can_run for pair in pairs):
        return [_not_checked("; ".join(unchecked))] if unchecked else []
    taken = {one.base_path for one in own} | {one.path for one in own}
    skills = list(loaded_skill.load_all(base, None, change.trusted, scope.environ))
    by_agent: dict[int, list[tuple[Pair, Comparison]]] = defaultdict(list)
    for skill, label in _in_head(skills, change, base, head, scope, taken):
        for at, pair in enumerate(pair for pair in change.pairs(skill.path) if pair.can_run):
            by_agent[at] += [(pair, one) for one in _members(skill, label, pair, change)]
    notes = [PART_NOT_CHECKED.format(why=why) for why in unchecked]
    if any(pair.can_run and pair.changes_program for pair in pairs):
        notes.append(OLD_PROGRAM)
    if found := [_pooled(one, change, scope, notes) for one in by_agent.values() if one]:
        return [*found]
    if not any(one.has_two_setups and one.cases for one in own):
        return [_not_checked(NO_CASES)]
    return [NotRun(SETUP_NAME, FILE_NAME, "skipped", " ".join(notes))] if notes else []


def _not_checked(why: str) -> NotRun:
    return NotRun(SETUP_NAME, FILE_NAME, "skipped", NOT_CHECKED.format(why=why))


def _broken(message: str) -> NotRun:
    problem = Problem(level="error", file=FILE_NAME, message=message)
    return NotRun(SETUP_NAME, FILE_NAME, "unmeasured", problems=(problem,), key=digest(message))


def _in_head(
    skills: Sequence[LoadedSkill],
    change: SetupChange,
    base: Tree,
    head: Tree,
    scope: Scope,
    taken: set[str],
) -> Iterator[tuple[LoadedSkill, str]]:
    """Yield each wanted skill with head's files and base's suite, and what to call it."""
    edited = {
        c.base.path: c.head for c in changed_skills.find(base, head, change.trusted) if c.base
    }
    names = Counter(skill.version.name for skill in skills)
    wanted = set(scope.skills) - {FILE_NAME}
    for skill in skills:
        name, now = skill.version.name, edited.get(skill.path, skill.version)
        if not (now and now.skill and skill.settings.enabled) or taken & {skill.path, now.path}:
            continue
        if not wanted or wanted & {name, skill.path, now.path}:
            version = replace(skill.version, skill=now.skill)
            yield replace(skill, version=version), name if names[name] == 1 else skill.path


def _members(
    skill: LoadedSkill, label: str, pair: Pair, change: SetupChange
) -> Iterator[Comparison]:
    """Yield the skill's part in the comparison, if it has dev cases and the agent loads it."""
    of_kind = [one for one in skill.settings.agent if one.kind == pair.before.agent.kind]
    cases = [
        case.model_copy(update={"id": f"{label}/{case.id}"})
        for case in existing_faults.gradable_part(skill.suite).cases
        if case.split == "dev"
    ]
    if not (cases and of_kind):
        return
    trusted = pair.before.agent if pair.before.agent in of_kind else of_kind[0]
    planner = SkillPlanner(skill.with_agent(trusted), change.trusted_tree)
    for one in planner.for_each_agent("dev", "change", cases, ()):
        yield with_setups(replace(one, name=label, base=one.head), pair)


def with_setups(trusted: Comparison, pair: Pair) -> Comparison:
    """Give each arm its own model, thinking level and instructions, and nothing else."""
    after = _arm(trusted, pair.after)
    return replace(trusted, setups=(_arm(trusted, pair.before) if pair.changes else after, after))


def _arm(trusted: Comparison, setup: Setup) -> ArmSetup:
    named = set(Setup(trusted.agent, setup.tree).instruction_names)

    def placed(name: str, path: str) -> str:
        return path if name in named else posixpath.normpath(f"{NEW_FILES}/{path}")

    own = setup.agent
    stated = {key: getattr(own, key) for key in KEYS} | {
        "system_prompt": own.system_prompt and placed(own.system_prompt, own.system_prompt),
        "instructions": tuple(placed(name, name) for name in own.instructions),
    }
    roots = tuple(f"{posixpath.normpath(name)}/" for name in named & {*setup.instruction_names})
    files = {p: file for p, file in trusted.agent_files.items() if not f"{p}/".startswith(roots)}
    for name in setup.instruction_names:
        files |= {placed(name, path): file for path, file in setup.files([name]).items()}
    agent = trusted.agent.model_copy(update=stated)
    return ArmSetup(agent, dict(sorted(files.items())))


def _pooled(
    found: Sequence[tuple[Pair, Comparison]], change: SetupChange, scope: Scope, more: Sequence[str]
) -> Comparison:
    """Join the skills' cases into one comparison, in an order that takes turns between them."""
    gating = [(pair, one) for pair, one in found if not one.settings.advisory]
    members = [one for _, one in gating or found]
    changes = dict.fromkeys(words for pair, _ in gating or found for words in pair.changes)
    seed = digest(members[0].setups)
    turns = sorted(members, key=lambda one: digest(seed, one.path))
    suites = [sorted(one.cases, key=lambda case: digest(seed, case.task.key)) for one in turns]
    cases = tuple(case for turn in itertools.zip_longest(*suites) for case in turn if case)
    # A floor is on one skill's whole suite, and says nothing of a sample across skills.
    gate = change.trusted.gate.model_copy(update={"min_pass_rate": None, "min_lift": None})
    size = len(cases)
    if gate.cases != "all":
        size = min(max(gate.cases, CASES_A_SKILL * len(members)), LARGEST_SAMPLE * gate.cases)
    notes = [COMPARES.format(changes=" and ".join(changes), skills=count(len(members), "skill"))]
    if left_out := len(found) - len(members):
        notes.append(ADVISORY.format(skills=count(left_out, "skill")))
    comparison = replace(
        members[0],
        name=SETUP_NAME,
        path=FILE_NAME,
        cases=cases,
        members=tuple(members),
        settings=change.trusted.model_copy(update={"gate": gate, "advisory": not gating}),
        notes=(*notes, *more),
        not_understood=(),
        benchmark_question="",
        reason=REASON,
        sample_size=size if size < len(cases) and not scope.all_cases else None,
        all_cases=size < len(cases) and scope.all_cases,
        lift_cases=0,
    )
    log.debug("The set-up is compared on %s", ", ".join(one.path for one in members))
    return replace(comparison, regression=open_regressions.find(scope.regressions, comparison))
