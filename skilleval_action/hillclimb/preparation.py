"""Loads and checks all that a climb needs, before anything is spent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.agents import registry
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.git import Repository
from skilleval_action.core.settings import FILE_NAME, Grants, ModelSettings, Settings, overlay
from skilleval_action.core.tree import Tree, inside, parent
from skilleval_action.hillclimb import editable_files, git_branch, journal, variant
from skilleval_action.hillclimb.keep_rule import Objective
from skilleval_action.hillclimb.types import Allowed, Climb
from skilleval_action.pipeline import agent_setup, holdout
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.report.schema import ModelReport
from skilleval_action.runner import session
from skilleval_action.skills import catalog
from skilleval_action.suites.types import Case

FEWEST_CASES = holdout.FEWEST_FOR_AGGREGATES
NO_HOLDOUT = (
    "{name} has no holdout cases, so a real gain could not be told from overfitting. "
    "Run `skilleval split {path}` first."
)
TOO_FEW = (
    "{name} has {train} train and {holdout} holdout cases that can run here, and a climb needs "
    f"{FEWEST_CASES} or more of each; 20 to 60 in all work well. "
    "{cure}"
)
ADD_CASES = "Add cases, then run `skilleval split {path}`."
NEEDS = "The others need {things}."
NOT_GRANTED = "something that the settings do not grant, or that this machine lacks"
NO_PROPOSER = (
    "The agent under test is a command, so name who proposes the patches: --proposer KIND, or "
    "--proposer-command."
)
NOT_TAKEN_IN = (
    "Some uncommitted work that {name} depends on could not be taken onto the climb's branch. "
    "Commit it, and run this again."
)


@dataclass(frozen=True)
class ClimbOptions:
    skill: str
    aim: Objective
    allowed: Allowed
    rounds: int
    options: Settings
    """Only the settings given on the command line."""
    proposer: ModelSettings
    """Only the --proposer options that were given."""
    restart: bool = False


@dataclass(frozen=True)
class Setup:
    request: ClimbOptions
    repository: Repository
    folder: Path
    """Holds the journal and the worktree."""
    climb: Climb
    """The record so far: empty unless the climb is resumed."""
    baseline: LoadedSkill
    judge: AgentConfig | None
    """The baseline's, whatever a patch does to the agent."""
    proposer: AgentConfig
    train: Sequence[Case]
    holdout: Sequence[Case]

    def at(self, commit: str) -> LoadedSkill:
        tree = self.repository.at(commit)
        return variant.load(tree, self.climb.path, self.request.options, self.baseline.environ)


def _uncommitted_parts(repository: Repository, working: LoadedSkill) -> list[str]:
    """List the uncommitted files that the climb reads. Other work stays off its branch."""
    named = (FILE_NAME, *working.agent_files, *working.judge_files, *working.suite.files)
    files = {*named, *map(working.tree.resolve, named), *working.skill.sources}
    eval_folders = {parent(case.file) for case in working.suite.cases} - {"."}
    return [
        path
        for path in git_branch.uncommitted(repository)
        if path in files or any(inside(path, f) for f in (working.skill.path, *eval_folders))
    ]


def _outline(found: LoadedSkill) -> object:
    """Return the cases and file names, without content: git may change line endings."""
    cases = [(case.id, case.split, sorted(case.task.fixtures)) for case in found.suite.cases]
    return cases, sorted(found.skill.files), sorted(found.agent_files)


def _splits(baseline: LoadedSkill) -> tuple[list[Case], list[Case]]:
    names = {"name": baseline.skill.name, "path": baseline.skill.path}
    cases, grants = baseline.suite.cases, baseline.settings.grants
    if not any(case.split == "holdout" for case in cases):
        raise InputError(NO_HOLDOUT.format(**names))

    lacks = {case.id: session.missing_needs(grants, case, baseline.agent) for case in cases}
    runnable = [case for case in cases if not lacks[case.id]]
    train, unseen = ([c for c in runnable if c.split == split] for split in ("dev", "holdout"))
    if min(len(train), len(unseen)) < FEWEST_CASES:
        # What a holdout case needs would tell something of it.
        needed = {need for case in cases if case.split == "dev" for need in lacks[case.id]}
        others = NEEDS.format(things="; ".join(sorted(needed)) or NOT_GRANTED)
        cure = others if len(runnable) < len(cases) else ADD_CASES.format(**names)
        raise InputError(TOO_FEW.format(train=len(train), holdout=len(unseen), cure=cure, **names))
    return train, unseen


def _check_choices(baseline: LoadedSkill, allowed: Allowed, judge: AgentConfig | None) -> None:
    """Refuse unusable --try-models or --try-thinking values before a round is spent on them."""
    models = ({"model": model} for model in allowed.models)
    for change in (*models, *({"thinking": level} for level in allowed.thinking)):
        tried = baseline.agent_settings.model_copy(update=change)
        model = baseline.with_agent(tried).agent.info.model
        if judge and model and model == judge.info.model:
            raise InputError(agent_setup.OWN_JUDGE.format(model=model))


def _proposer(
    stated: ModelSettings, tested: ModelSettings, tree: Tree, environ: Mapping[str, str]
) -> AgentConfig:
    if registry.get(tested.kind).needs_command and "kind" not in stated.model_fields_set:
        raise InputError(NO_PROPOSER)
    chosen = overlay(ModelSettings(kind=tested.kind, model=tested.model, env=tested.env), stated)
    files = agent_setup.named_files(chosen, Grants(), tree)
    return session.prepare(chosen, Grants(tools=()), files, environ)


def _described(model: AgentConfig) -> ModelReport:
    return ModelReport.model_validate(model.info, from_attributes=True)


def prepare(request: ClimbOptions, environ: Mapping[str, str]) -> Setup:
    """Set up a new climb or resume one, changing no file, branch or index."""
    repository, options = Repository(Path.cwd()), request.options
    tree = repository.working_tree()
    path = catalog.locate(tree, repository.root, request.skill)
    working = variant.load(tree, path, options, environ)
    name, uncommitted = working.skill.name, _uncommitted_parts(repository, working)
    start = git_branch.snapshot(repository, uncommitted, name)
    baseline = variant.load(repository.at(start), path, options, environ)
    if _outline(baseline) != _outline(working):
        raise InputError(NOT_TAKEN_IN.format(name=name))
    baseline.raise_errors(baseline.problems(execute=False))
    train, unseen = _splits(baseline)
    editable_files.find(baseline, request.allowed)
    needs_judge = any(case.needs_judge for case in (*train, *unseen))
    judge = baseline.judge if needs_judge else None
    _check_choices(baseline, request.allowed, judge)
    proposer = _proposer(request.proposer, baseline.agent_settings, tree, environ)

    # The same files and aim are the same climb. Its budget, runs and proposer may change.
    aim = request.aim
    key = digest(variant.key(baseline), aim.goal, aim.min_gain, aim.margin, request.allowed)
    folder = git_branch.home(repository) / key[:16]
    climb = Climb(
        skill=name,
        path=path,
        aim=aim,
        allowed=request.allowed,
        branch=git_branch.new_name(repository, name),
        start=start,
        from_uncommitted=bool(uncommitted),
        agent=_described(baseline.agent),
        judge=judge and _described(judge),
        proposer=_described(proposer),
        cases={"train": len(train), "holdout": len(unseen)},
    )
    if earlier := None if request.restart else journal.read(folder):
        climb = _resumed(earlier, climb, repository)
    return Setup(request, repository, folder, climb, baseline, judge, proposer, train, unseen)


def _resumed(earlier: Climb, now: Climb, repository: Repository) -> Climb:
    renewed = ["aim", "agent", "judge", "proposer", "stop", "why_stopped"]
    if not earlier.kept and not repository.commit(f"refs/heads/{earlier.branch}"):
        renewed += ["start", "from_uncommitted"]
    return earlier.model_copy(update={name: getattr(now, name) for name in renewed})
