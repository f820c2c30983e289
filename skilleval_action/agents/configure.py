"""Checks an agent's settings, and learns all about it that is known without spending."""

import logging
import re
from collections.abc import Mapping

from skilleval_action.agents import missing_needs, registry
from skilleval_action.agents.agent_config import AgentConfig, AgentRequest
from skilleval_action.agents.proxy import credentials, federation
from skilleval_action.core import redaction
from skilleval_action.core.content import Files, digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import AgentSettings, Grants, ModelSettings
from skilleval_action.sandbox import egress_proxy

log = logging.getLogger(__name__)

KEY_VERSION = 1
"""Raise it with any change to what an agent is sent, so that older sessions are not reused."""
GITHUB_TOKEN = "GITHUB_TOKEN"

STRAY_COMMAND = '`command` is set, but `kind` is "{kind}". Set kind = "command", or remove it.'
BAD_VARIABLE = "env: {name!r} is not the name of a variable. List names only, without values."
KEY_GRANTED = "grants.env: {name} holds {what}, which no tool may see. Grant another credential."
BAD_SERVER = "grants.mcp_servers.{name}: give either `command` or `url`."


def prepare(
    settings: ModelSettings,
    grants: Grants,
    files: Files,
    environ: Mapping[str, str],
    *,
    pinned: bool = False,
) -> AgentConfig:
    """Check the settings and describe the agent. Needs no key. Raises InputError."""
    _check(settings, grants, environ)
    info = registry.get(settings.kind).info(AgentRequest(settings, grants, files, environ, pinned))
    names = sorted({*settings.env, *grants.env} & environ.keys())
    # A secret's value is left out: it is not to be stored even hashed, and it may be replaced.
    values = {name: None if redaction.looks_secret(name) else environ[name] for name in names}
    used = AgentSettings(**dict(settings)).model_copy(update={"model": info.model})
    key = digest(KEY_VERSION, info.key, info.version, used, grants, files, values)
    config = AgentConfig(settings, grants, files, info.model_copy(update={"key": key}), environ)
    for name in grants.env:
        if credentials.first(environ, name) in missing_needs.model_secrets(config):
            raise InputError(KEY_GRANTED.format(name=name, what="the model key"))
    log.debug("%s %s with model %s has the cache key %s", info.kind, info.version, info.model, key)
    return config


def _check(settings: ModelSettings, grants: Grants, environ: Mapping[str, str]) -> None:
    agent, stated_kind = registry.get(settings.kind), "kind" in settings.model_fields_set
    if settings.command and not agent.needs_command and not stated_kind:
        raise InputError(STRAY_COMMAND.format(kind=settings.kind))
    for name in (*settings.env, *grants.env):
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise InputError(BAD_VARIABLE.format(name=name.partition("=")[0] + "=" * ("=" in name)))
    token = credentials.first(environ, GITHUB_TOKEN)
    for name in (*grants.env, *(() if agent.needs_command else settings.env)):
        if name == GITHUB_TOKEN or (token and credentials.first(environ, name) == token):
            raise InputError(KEY_GRANTED.format(name=name, what="the GitHub token"))
        if name == federation.REQUEST_TOKEN:
            raise InputError(KEY_GRANTED.format(name=name, what="the job's OIDC credential"))
    for name, server in grants.mcp_servers.items():
        if bool(server.command) == bool(server.url):
            raise InputError(BAD_SERVER.format(name=name))
    egress_proxy.granted(grants)
