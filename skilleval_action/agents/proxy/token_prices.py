"""What tokens cost. The price list takes 0.3 s to load, so it is loaded as late as can be."""

import contextlib
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from skilleval_action.agents import registry
from skilleval_action.core.outcome import AgentInfo, Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

ORDINARY_SESSION = {
    "input_tokens": 150_000,
    "cache_read_tokens": 115_000,
    "cache_write_tokens": 30_000,
    "output_tokens": 5_000,
}
UNKNOWN = Usage(input_tokens=None, output_tokens=None, cost_usd=None)

_EXTRACTORS = {
    "messages": ("anthropic", "default"),
    "responses": ("openai", "responses"),
    "chat": ("openai", "chat"),
    "gemini": ("google", "default"),
}


@functools.cache
def session_guess(info: AgentInfo) -> float | None:
    """Estimate an ordinary session's cost, for use until there are stored costs."""
    agent = registry.get(info.kind)
    if agent.free:
        return 0
    if agent.needs_command or not info.model:
        return None
    return of_tokens(info.model, **ORDINARY_SESSION)


def of_tokens(model: str, input_tokens: int, output_tokens: int, **cached: int) -> float | None:
    import genai_prices

    tokens = genai_prices.Usage(input_tokens=input_tokens, output_tokens=output_tokens, **cached)
    found = _price(tokens, [_listed_name(model)], None)
    return float(found.total_price) if found else None


def _listed_name(model: str) -> str:
    """Return a model's name in the price list: no `provider/`, `[1m]`, wrapping or alias."""
    name = re.sub(r"\[.*", "", model.rpartition("/")[2])
    name = re.sub(r"^(?:[\w-]+\.)?anthropic\.(.*?)(?:-v\d+(?::\d+)?)?$", r"\1", name)
    return next((a.model_aliases[name] for a in registry.agents() if name in a.model_aliases), name)


def usage(api: str, reported: Mapping[str, Any], models: Sequence[str], url: str) -> Usage:
    """Convert the usage that a response reported, priced by the first known model."""
    import genai_prices

    provider, flavour = _EXTRACTORS[api]
    try:
        response = {"usage": reported, "usageMetadata": reported}
        tokens = genai_prices.extract_usage(
            response, provider_id=provider, api_flavor=flavour
        ).usage
    except ValueError:
        return UNKNOWN
    found = _price(tokens, dict.fromkeys((*models, *map(_listed_name, models))), url)
    return Usage(
        input_tokens=int(tokens.input_tokens or 0),
        output_tokens=int(tokens.output_tokens or 0),
        cost_usd=float(found.total_price) if found else None,
    )


def differ(one: str, other: str) -> bool:
    """Whether two names are known to be different models. A gateway's own names are not known."""
    if one == other:
        return False
    import genai_prices

    first, second = (_price(genai_prices.Usage(), [name], None) for name in (one, other))
    same_list = first and second and first.provider.id == second.provider.id
    return bool(first and second and same_list and first.model.id != second.model.id)


def _price(tokens: object, models: Iterable[str], url: str | None) -> "PriceCalculation | None":
    import genai_prices

    for model in models:
        for where in dict.fromkeys((url, None)):
            with contextlib.suppress(LookupError, ValueError):
                return genai_prices.calc_price(tokens, model, provider_api_url=where)
    return None
