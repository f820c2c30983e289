"""Divides comparisons among runners by estimated time, and the budget by estimated cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Settings
from skilleval_action.github.types import Shard
from skilleval_action.pipeline.types import Comparison, Plan

MAX_SHARDS = 256
SMALLEST_WEIGHT = 1e-6
BAD_SHARDS = f"The action's `shards` input is {{given!r}}. Use a number from 1 to {MAX_SHARDS}."


def parse_shard_limit(given: str) -> int:
    if given and not (given.isdecimal() and 1 <= int(given) <= MAX_SHARDS):
        raise InputError(BAD_SHARDS.format(given=given))
    return int(given or 1)


def assign(
    comparisons: Sequence[Comparison],
    settings: Settings,
    most: int,
    shared_by: int,
    environ: Mapping[str, str],
) -> tuple[Shard, ...]:
    if not comparisons:
        return ()
    if most == 1:
        return (Shard(keys=tuple(one.key for one in comparisons), max_cost=settings.max_cost),)
    from skilleval_action.pipeline.evaluate import Evaluation

    plan = Plan(comparisons=tuple(comparisons), shared_by=shared_by)
    forecasts = Evaluation(plan, settings, cache=None, environ=environ).estimate().forecasts
    # Probes have an estimate of their own, with no first batch.
    sizes = [forecast.sessions.first_look or forecast.sessions.likely for forecast in forecasts]
    costs = [forecast.cost_of(size) for forecast, size in zip(forecasts, sizes, strict=True)]
    priced = all(cost for cost, size in zip(costs, sizes, strict=True) if size)
    # Copies of a skill have one key, and its splits and agents share stored sessions.
    keys: dict[str, list[str]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    weight: dict[str, float] = defaultdict(float)
    for forecast, size, cost in zip(forecasts, sizes, costs, strict=True):
        skill = forecast.comparison.head.key
        keys[skill].append(forecast.comparison.key)
        seconds[skill] += forecast.seconds_of(forecast.sessions.likely)
        # By the first batch's cost, so that every shard can afford its own if the run can.
        weight[skill] += (cost if priced else size) or SMALLEST_WEIGHT
    groups: list[list[str]] = [[] for _ in range(min(most, len(keys)))]
    for skill in sorted(keys, key=lambda skill: -seconds[skill]):
        shortest = min(groups, key=lambda group: (sum(seconds[one] for one in group), len(group)))
        shortest.append(skill)
    total = sum(weight.values())
    return tuple(
        Shard(
            keys=tuple(dict.fromkeys(key for skill in group for key in keys[skill])),
            max_cost=settings.max_cost * sum(weight[skill] for skill in group) / total,
        )
        for group in groups
    )
