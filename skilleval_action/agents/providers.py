"""Model providers, for agents that take a model as `PROVIDER/MODEL`."""

from collections.abc import Mapping
from typing import ClassVar

from skilleval_action.agents.cli_agent import CliAgent
from skilleval_action.agents.proxy import credentials, federation
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.errors import InputError

PROVIDERS = {
    "anthropic": (credentials.ANTHROPIC_URL, "ANTHROPIC_API_KEY"),
    "openai": (credentials.OPENAI_URL, "OPENAI_API_KEY"),
    "google": (f"{credentials.GOOGLE_URL}/v1beta", "GEMINI_API_KEY"),
    "deepseek": ("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "together": ("https://api.together.ai/v1", "TOGETHER_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
}
"""Each one's URL, and the variable that holds its key."""
JUDGES = {
    "anthropic": ("claude-haiku-5-5", "claude-sonnet-5-6"),
    "openai": ("gpt-6-luna", "gpt-6.2-sol"),
    "google": ("gemini-3.5-flash-lite", "gemini-3.8-flash"),
}
KEY_HEADERS = {"anthropic": "x-api-key", "google": "x-goog-api-key"}
"""The other providers take a bearer token."""

NO_KEY = "No key for {agent}. Set {variable}."
SUBSCRIPTION = (
    "The key is a Claude subscription's token, which is for Claude Code only. For {agent}, set "
    "{variable} to an API key."
)
UNKNOWN_PROVIDER = "model: for {agent}, write {model!r} as PROVIDER/MODEL, with one of: {known}."


def split(model: str) -> tuple[str, str]:
    """Return a model's provider and its name there. The provider is empty if it is unknown."""
    if "/" in model:
        provider, _, name = model.partition("/")
        return provider, name
    makers = {"claude": "anthropic", "gpt": "openai", "gemini": "google"}
    return makers.get(model.partition("-")[0], ""), model


def key_headers(provider: str, key: str) -> dict[str, str]:
    return {KEY_HEADERS[provider]: key} if provider in KEY_HEADERS else credentials.bearer(key)


class ProviderAgent(CliAgent):
    """A coding agent that asks a provider's API with that provider's key."""

    default_model = "anthropic/claude-sonnet-5-6"
    providers: ClassVar[tuple[str, ...]] = tuple(PROVIDERS)

    @classmethod
    def url(cls, model: str, environ: Mapping[str, str]) -> str:
        if (provider := split(model)[0]) not in cls.providers:
            known = ", ".join(cls.providers)
            raise InputError(UNKNOWN_PROVIDER.format(agent=cls.kind, model=model, known=known))
        return credentials.base_url(environ, f"{provider.upper()}_BASE_URL", PROVIDERS[provider][0])

    @classmethod
    def endpoint(cls, model: str, environ: Mapping[str, str]) -> Endpoint:
        provider, url = split(model)[0], cls.url(model, environ)
        provider_url, variable = PROVIDERS[provider]
        if not (key := credentials.first(environ, variable)):
            if provider == "anthropic" and federation.is_chosen(environ):
                return federation.endpoint(url, environ)
            raise InputError(NO_KEY.format(agent=cls.kind, variable=variable))
        if key.startswith(credentials.OAUTH_PREFIX):
            raise InputError(SUBSCRIPTION.format(agent=cls.kind, variable=variable))
        return Endpoint(url, key_headers(provider, key), provider_url=provider_url)

    @classmethod
    def key_variable(cls, model: str, key: str) -> str:
        provider = split(model)[0]
        usual = f"{provider.upper().replace('-', '_')}_API_KEY"
        return PROVIDERS[provider][1] if provider in PROVIDERS else usual

    @classmethod
    def judge_for(cls, model: str) -> str | None:
        provider, name = split(model)
        known = JUDGES.get(provider, ()) if provider in cls.providers else ()
        others = (judge for judge in known if judge != name)
        return next((f"{provider}/{judge}" for judge in others), None)
