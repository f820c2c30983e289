"""The production gate as a plain function, for simulators that know nothing of skilleval."""

from collections.abc import Callable, Sequence
from typing import Any

from skilleval_action.gate import sequential
from skilleval_action.gate.types import (
    CaseShape,
    Decision,
    GateInput,
    SessionRequest,
    SessionResult,
)

Score = Any
"""A float that also has `.checks`, the result of each check."""
Run = Callable[[Sequence[tuple[str, int]]], Sequence[Score]]


def _result(score: Score) -> SessionResult:
    return SessionResult(float(score), score.checks)


def decide(run: Run, cases: int, cached: Sequence[Sequence[Score]]) -> Decision:
    """`run` scores a batch of (arm, case); `cached` has earlier base scores for each case."""
    earlier = [[_result(score) for score in case] for case in cached]

    def start(sizes: Sequence[int]) -> Any:
        shapes = [CaseShape((1.0,) * size, (False,) * size) for size in sizes]
        trial = GateInput("change", shapes, cached={"base": earlier}, measure_lift=False)
        return sequential.decide(trial)

    # Only a score tells how many checks a case has. The first batch does not depend on that.
    asks: Sequence[SessionRequest] = next(start([1] * cases)).asks
    scores = run(asks)
    sizes = {case: len(score.checks) for (_, case), score in zip(asks, scores, strict=True)}
    gate = start([sizes[case] for case in range(cases)])
    assert next(gate).asks == asks
    results = [_result(score) for score in scores]
    try:
        while True:
            asks = gate.send(results).asks
            # The gate tries no skill when both arms score zero. These simulators have no such arm.
            unskilled = asks[0].arm == "none"
            results = (
                [SessionResult(0.0)] * len(asks) if unskilled else [_result(s) for s in run(asks)]
            )
    except StopIteration as finished:
        decision: Decision = finished.value
        return decision


def policy(run: Run, cases: int, cached: Sequence[Sequence[Score]]) -> bool:
    """True for a red check."""
    return decide(run, cases, cached).verdict == "regressed"
