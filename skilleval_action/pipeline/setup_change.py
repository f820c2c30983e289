"""Finds what a change does to the set-up: the model, its thinking level and its instructions.

Every check asks this, so it loads no skill, and no agent unless a model's name changed.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

from skilleval_action.agents import registry
from skilleval_action.core.content import Files
from skilleval_action.core.settings import AgentSettings, Settings
from skilleval_action.core.tree import Tree, join
from skilleval_action.pipeline import instruction_imports

KEYS = ("model", "thinking", "system_prompt", "instructions")


class Setup(NamedTuple):
    """An agent's settings, and the tree that holds the files which they name."""

    agent: AgentSettings
    tree: Tree

    @property
    def instruction_names(self) -> list[str]:
        return list(filter(None, (self.agent.system_prompt, *self.agent.instructions)))

    @property
    def missing(self) -> list[str]:
        return [name for name in self.instruction_names if not self.files([name])]

    @property
    def instructions(self) -> Files:
        return self.files(self.instruction_names)

    @property
    def sources(self) -> set[str]:
        """The real paths of the instruction files, past any links, and of what they import."""
        named = (path for name in self.instructions for path in self.tree.walk(name).values())
        return {source for path in named for source in instruction_imports.sources(self.tree, path)}

    @property
    def text(self) -> list[str]:
        """The lines that the agent is given, without the differences that it cannot see."""
        files = self.instructions.values()
        lines = [line.rstrip() for file in files for line in file.text.strip().splitlines()]
        return [line for before, line in pairwise(["", *lines]) if before or line]

    @property
    def program(self) -> object:
        agent = self.agent
        scripts = (name for name in agent.command if self.tree.is_file(join(".", name) or "/"))
        files = self.files([*scripts, *agent.files])
        return agent.kind, agent.command, {n: files[n] for n in files.keys() - self.instructions}

    def files(self, names: Iterable[str]) -> Files:
        walks = (sorted(self.tree.walk(join(".", name) or "/").items()) for name in names)
        paths = (item for walk in walks for item in walk)
        return {name: instruction_imports.expanded(self.tree, real) for name, real in paths}


class Pair(NamedTuple):
    before: Setup
    after: Setup

    @property
    def changes(self) -> list[str]:
        """What differs of the model, the thinking level and the instructions, in words."""
        old, new = self.before.agent, self.after.agent
        found = []
        if old.model != new.model and _model(old) != _model(new):
            found.append(f"the model from {_shown(_model(old))} to {_shown(_model(new))}")
        if old.thinking != new.thinking:
            found.append(f"thinking from {_shown(old.thinking)} to {_shown(new.thinking)}")
        if self.before.text != self.after.text:
            found.append("the instructions")
        return found

    @property
    def can_run(self) -> bool:
        return self.before.agent.kind == self.after.agent.kind and bool(self.changes)

    @property
    def changes_program(self) -> bool:
        return self.before.program != self.after.program


@dataclass(frozen=True)
class SetupChange:
    """The settings on both sides of a change, each with the tree that holds its files."""

    trusted: Settings
    """Gives both arms their program, grants, judge and limits."""
    trusted_tree: Tree
    before: Settings
    before_tree: Tree
    after: Settings
    after_tree: Tree
    adds_settings: bool = False
    """Base has no settings file, so it may never have run with the defaults in `before`."""
    has_base_model: bool = False
    """The command line names one model, for every tested one to be compared with."""

    def __bool__(self) -> bool:
        return bool(self.all_pairs) or self.adds_agent

    @property
    def instruction_files(self) -> set[str]:
        """The paths of the instruction files on both sides, and of what they link to."""
        setups = (setup for pair in self.all_pairs for setup in pair)
        return {path for setup in setups for path in (*setup.instructions, *setup.sources)}

    @property
    def from_trusted(self) -> list[Pair]:
        """Pair each set-up of either side that is not a trusted one with the one that is."""
        trusted = replace(self, before=self.trusted, before_tree=self.trusted_tree)
        earlier = replace(trusted, after=self.before, after_tree=self.before_tree)
        return [*earlier.all_pairs, *trusted.all_pairs]

    @cached_property
    def all_pairs(self) -> list[Pair]:
        paths = ("", *self.before.skills, *self.after.skills)
        # Most overrides leave the agent alone, and need no second look.
        sides = self.before, self.after
        distinct = {tuple(side.for_skill(path).agent for side in sides): path for path in paths}
        return [pair for path in distinct.values() for pair in self.pairs(path)]

    @property
    def adds_agent(self) -> bool:
        return len(self.after.agent) > len(self.before.agent) and not self.has_base_model

    def pairs(self, skill_path: str) -> Iterator[Pair]:
        """Pair each of a skill's new set-ups with the one that it replaces, if there is one."""
        old = [Setup(a, self.before_tree) for a in self.before.for_skill(skill_path).agent]
        new = [Setup(a, self.after_tree) for a in self.after.for_skill(skill_path).agent]
        replaced = {after: before for before, after in matches(old, new).items()}
        for at, after in enumerate(new):
            before = old[replaced.get(at, 0)]
            if (at in replaced or self.has_base_model) and _differ(before, after):
                yield Pair(before, after)


def matches(old: Sequence[Setup], new: Sequence[Setup]) -> dict[int, int]:
    """Match the positions of two lists of set-ups one to one, the most alike first."""

    def distance(places: tuple[int, int]) -> tuple[bool, ...]:
        a, b = old[places[0]], new[places[1]]
        differ = _differ(a, b)
        return a.agent.kind != b.agent.kind, differ and a.agent.model != b.agent.model, differ

    found: dict[int, int] = {}
    for before, after in sorted(product(range(len(old)), range(len(new))), key=distance):
        if before not in found and after not in found.values():
            found[before] = after
    return found


def _differ(before: Setup, after: Setup) -> bool:
    pair = Pair(before, after)
    return bool(pair.changes or pair.changes_program or {*after.missing} - {*before.missing})


def _model(agent: AgentSettings) -> str | None:
    return agent.model or registry.get(agent.kind).default_model


def _shown(value: str | None) -> str:
    return "`{}`".format(" ".join(value.replace("`", "'").split())) if value else "the default"
