"""The size, cost and duration of work that has not begun, for every command that spends."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from skilleval_action.agents.proxy import token_prices
from skilleval_action.core.outcome import AgentInfo
from skilleval_action.core.text import count
from skilleval_action.report.number_format import dollars, duration

CHARACTERS_A_TOKEN = 3.5
PRICE_SOURCES = {True: "stored sessions", False: "a guess, until sessions are stored"}


@dataclass(frozen=True)
class CostEstimate:
    count: int
    cost_usd: float | None
    """None when a price is unknown."""
    seconds: float | None = None
    unit: str = "session"
    """What `count` counts."""
    tokens: int | None = None

    def __str__(self) -> str:
        """Such as "12 sessions, $1.50, about 3 min"."""
        parts = (
            count(self.count, self.unit),
            self.tokens is not None and f"about {self.tokens:,} tokens",
            "cost unknown" if self.cost_usd is None else dollars(self.cost_usd),
            self.seconds is not None and f"about {duration(self.seconds)}",
        )
        return ", ".join(part for part in parts if part)

    def fits(self, cap: float) -> bool:
        """Whether the cap covers the cost. An unknown cost fits."""
        return round(self.cost_usd or 0, 6) <= cap

    def bounded_by(self, cap: float) -> Self:
        """With the cap as its cost: any price can prove too low, so that is the only true bound."""
        return replace(self, cost_usd=self.cost_usd and cap)

    def basis(self, cap: float, *, measured: bool) -> str:
        """State the cap, where the prices come from, and the cost if there were no cap."""
        text = f"The cap is {dollars(cap)}. Prices and times: {PRICE_SOURCES[measured]}."
        if self.cost_usd and self.count:
            text += f" At these prices, all {self.count:,} would cost {dollars(self.cost_usd)}."
        return text


def of_requests(model: AgentInfo, requests: Sequence[str], written: int) -> CostEstimate:
    """Estimate plain requests to a model, whose replies come to `written` tokens in all."""
    sent = round(sum(map(len, requests)) / CHARACTERS_A_TOKEN)
    cost = token_prices.session_guess(model) if requests else 0
    if cost and model.model:
        cost = token_prices.of_tokens(model.model, sent, written)
    return CostEstimate(len(requests), cost, unit="request", tokens=round(sent + written, -2))


def together(requests: Sequence[CostEstimate]) -> CostEstimate:
    """Add up estimates of plain requests."""
    return CostEstimate(
        count=sum(part.count for part in requests),
        cost_usd=total(part.cost_usd for part in requests),
        unit="request",
        tokens=sum(part.tokens or 0 for part in requests),
    )


def name_of(model: AgentInfo) -> str:
    """What an estimate calls a model."""
    return model.model or f"the {model.kind} agent"


def total(costs: Iterable[float | None]) -> float | None:
    """Add up costs. The sum is unknown if any of them is."""
    known = list(costs)
    return None if None in known else sum(filter(None, known))
