"""Pairs stored sessions of two versions for the judge to compare, blind and in random order."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.grading import grade
from skilleval_action.grading.pairwise_judge import Preference
from skilleval_action.regrade.stored_sessions import StoredAnswer
from skilleval_action.regrade.types import Match, Pairwise, tally


@dataclass(frozen=True, eq=False)
class Pair:
    a: StoredAnswer
    b: StoredAnswer
    judge: AgentConfig

    @cached_property
    def key(self) -> str:
        parts = (self.judge.info.key, self.a.case.rubric.key, self.a.key, self.b.key)
        return digest(grade.VERSION, parts)


def pairs(items: Sequence[StoredAnswer], against: str, judge: AgentConfig, seed: int) -> list[Pair]:
    """Pair each session at most once, with head first in a random half of the pairs."""
    by_case: dict[str, dict[str, list[StoredAnswer]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        by_case[item.case.id][item.arm].append(item)
    rng = random.Random(seed)
    found: list[Pair] = []
    head_first = rng.random() < 0.5
    for arms in sorted(by_case.values(), key=lambda _: rng.random()):
        matched = zip(arms["head"], arms[against], strict=False)
        # Taking turns in a shuffled order balances the positions within each case too.
        for head, other in sorted(matched, key=lambda _: rng.random()):
            found.append(Pair(head, other, judge) if head_first else Pair(other, head, judge))
            head_first = not head_first
    return found


def summary(against: str, preferences: Mapping[Pair, Preference]) -> Pairwise:
    matches = tuple(
        Match(
            case=pair.a.case.id,
            head_position="A" if pair.a.arm == "head" else "B",
            better=preference.better,
            reason=preference.reason,
        )
        for pair, preference in preferences.items()
    )
    decided = [match for match in matches if match.better != "tie"]
    return Pairwise(
        against=against,
        head_preferred=tally([match.better == match.head_position for match in decided]),
        first_preferred=tally([match.better == "A" for match in decided]),
        matches=matches,
    )
