"""Finds, before anything is spent, the cases that cannot be run on this machine."""

from typing import NamedTuple

from skilleval_action.agents import missing_needs, plugin_needs
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.text import count
from skilleval_action.pipeline import plugin_obstacles, subagent_hint
from skilleval_action.pipeline.types import Comparison
from skilleval_action.suites.types import Case

MOST_NAMED = 4
CANNOT_RUN = "{cases} of {total} cannot run here, for want of {things}."
UNNAMED = "a grant or a program, which is not named since they are holdout"


class Obstacles(NamedTuple):
    sentence: str = ""
    blocks: bool = False
    """Whether they leave too little for a verdict, so that nothing should be spent."""
    note: str = ""
    """What of the skill did not run, to be said beside its verdict."""


def find(comparison: Comparison, agent: AgentConfig) -> Obstacles:
    """Name what the cases and the skill need that is not granted or not installed."""
    of_cases = _of_cases(comparison, agent)
    sentence, blocks = plugin_obstacles.find(comparison, agent)
    sentence = f"{sentence} {subagent_hint.find(comparison, agent)}".strip()
    return Obstacles(f"{of_cases.sentence} {sentence}".strip(), of_cases.blocks or blocks, sentence)


def _of_cases(comparison: Comparison, agent: AgentConfig) -> Obstacles:
    def lacking(case: Case, skill: SkillCopy | None) -> list[str]:
        by_case = missing_needs.missing(agent.grants, plugin_needs.unmet(case, skill, agent), agent)
        return [*by_case, *missing_needs.missing_here(agent, case.task, skill)]

    stuck = [(c, things) for c in comparison.cases if (things := lacking(c, comparison.head))]
    if not stuck:
        return Obstacles()
    things = list(dict.fromkeys(thing for _, of_case in stuck for thing in of_case))
    sentence = CANNOT_RUN.format(
        cases=count(len(stuck), "case"),
        total=len(comparison.cases),
        things=UNNAMED if comparison.private else "; ".join(things[:MOST_NAMED]),
    )
    by_the_change = comparison.base and any(not lacking(c, comparison.base) for c, _ in stuck)
    return Obstacles(sentence, bool(by_the_change) or 2 * len(stuck) > len(comparison.cases))
