"""The checks of `skilleval doctor`: sandbox, agent, version, key and grants."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from skilleval_action.agents import install, missing_needs, registry
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.proxy import credentials
from skilleval_action.core.content import Files
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import Grants, ModelSettings
from skilleval_action.runner import session
from skilleval_action.sandbox import registry as sandboxes
from skilleval_action.suites.types import Task

QUESTION = Task(prompt="Reply with the one word: ready")

NO_SANDBOX = "None, so no tool, set-up command or grader can run a command. {problem}"
NO_JUDGE = "None, so prose claims cannot be graded. Add a [judge] table to skilleval.toml."
OTHER_VERSION = (
    "{kind} is {version}; skilleval is tested with {pinned}. "
    "If sessions fail, run `npm install -g {package}@{pinned}`."
)
KEY_FOUND = "Found for {host}."
NOT_SET = "{name} is listed under `env`, but is not set."
ANSWERED = "{model} answered."
FAILED = "{model} gave no answer ({reason}). {detail}"


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    subject: str
    text: str


class _Unlimited:
    def stopped(self) -> Reason | None:
        return None

    def spent(self, usd: float) -> None:
        pass

    def sending(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def throttled(self, retry_after: float | None) -> None:
        pass


def of_sandbox() -> Finding:
    if problem := sandboxes.problem():
        return Finding("warning", "sandbox", NO_SANDBOX.format(problem=problem))
    return Finding("ok", "sandbox", f"{sandboxes.current().NAME} works.")


def of_agent(
    role: str,
    settings: ModelSettings | None,
    grants: Grants,
    files: Files,
    environ: Mapping[str, str],
    live: bool,
) -> list[Finding]:
    if settings is None:
        return [Finding("warning", role, NO_JUDGE)]
    try:
        config = session.prepare(settings, grants, files, environ)
    except InputError as error:
        return [Finding("error", role, str(error)), *_of_key(settings, environ)]
    info = config.info
    name = f"{info.kind} {info.version}" + (f", model {info.model}" if info.model else "")
    found = [Finding("ok", role, name), *_of_version(config), *_of_key(settings, environ)]
    found += _of_grants(config)
    if live and all(finding.level != "error" for finding in found):
        found.append(_of_answer(role, config))
    return found


def _of_version(config: AgentConfig) -> Iterator[Finding]:
    kind, version = config.info.kind, config.info.version
    if config.agent.packages and version != (pin := install.pinned(kind))[1]:
        text = OTHER_VERSION.format(kind=kind, version=version, package=pin[0], pinned=pin[1])
        yield Finding("warning", "version", text)


def _of_key(settings: ModelSettings, environ: Mapping[str, str]) -> Iterator[Finding]:
    agent = registry.get(settings.kind)
    try:
        if endpoint := agent.endpoint(settings.model or agent.default_model, environ):
            yield Finding("ok", "key", KEY_FOUND.format(host=credentials.host(endpoint.url)))
    except InputError as error:
        yield Finding("error", "key", str(error))


def _of_grants(config: AgentConfig) -> Iterator[Finding]:
    for name in (*config.settings.env, *config.grants.env):
        if not config.environ.get(name):
            yield Finding("warning", "grants", NOT_SET.format(name=name))
    for thing in missing_needs.missing_here(config, QUESTION):
        yield Finding("error", "grants", session.NEEDS.format(things=thing))


def _of_answer(role: str, config: AgentConfig) -> Finding:
    outcome = session.execute(config, None, QUESTION, _Unlimited()).outcome
    model = outcome.model or config.info.model or config.info.kind
    if outcome.reason:
        text = FAILED.format(model=model, reason=outcome.reason, detail=outcome.detail)
        return Finding("error", role, text)
    return Finding("ok", role, ANSWERED.format(model=model))
