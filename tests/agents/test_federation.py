"""Keyless access, against a loopback issuer of OIDC tokens and a loopback exchange."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from skilleval_action.agents import registry
from skilleval_action.agents.proxy import federation
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import AgentSettings, Grants
from skilleval_action.runner import session
from tests.agents.support import run, shell

RULE, REQUEST_TOKEN = "fdrl_made_up", "made-up-request-token-51f0"


class Handler(BaseHTTPRequestHandler):
    """Issues identities, exchanges each once, and hands other requests on to the model server."""

    def log_message(self, *args):
        pass

    def answer(self, status, body, kind="application/json"):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        wanted = {"api-version": ["2"], "audience": ["https://api.anthropic.com"]}
        allowed = self.headers["authorization"] == f"Bearer {REQUEST_TOKEN}"
        if not allowed or parse_qs(urlsplit(self.path).query) != wanted:
            return self.answer(403, {})
        self.server.unused.append(f"made-up-identity-{len(self.server.exchanges)}")
        return self.answer(200, {"value": self.server.unused[-1]})

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/v1/oauth/token":
            reply = requests.post(server.model_url + self.path, body, headers=dict(self.headers))
            return self.answer(reply.status_code, reply.content, reply.headers["content-type"])
        asked = json.loads(body)
        server.unused.remove(asked["assertion"])
        if asked["federation_rule_id"] != RULE:
            return self.answer(400, {"error": f"no rule matches {asked['assertion']}"})
        server.exchanges.append(asked)
        token = f"made-up-access-token-{len(server.exchanges)}"
        return self.answer(200, {"access_token": token, "expires_in": server.lifetime})


@pytest.fixture
def exchange():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.unused, server.exchanges, server.lifetime = [], [], 600
        url = f"http://127.0.0.1:{server.server_port}"
        server.environ = {
            "ANTHROPIC_API_KEY": "",
            "ANTHROPIC_BASE_URL": url,
            federation.RULE: RULE,
            federation.ORGANIZATION: "made-up-organization",
            federation.REQUEST_URL: f"{url}/identity?api-version=2",
            federation.REQUEST_TOKEN: REQUEST_TOKEN,
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def endpoint(environ):
    return registry.get("claude").endpoint("sonnet", environ)


@pytest.mark.parametrize(("lifetime", "exchanges"), [(600, 1), (1e-9, 3)])
def test_sessions_share_a_token_until_it_is_old(exchange, lifetime, exchanges):
    exchange.lifetime = lifetime
    signed = [endpoint(exchange.environ).sign("", b"") for _ in range(3)]
    assert signed[-1] == {"authorization": f"Bearer made-up-access-token-{exchanges}"}
    assert exchange.exchanges[0] == {
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "assertion": "made-up-identity-0",
        "federation_rule_id": RULE,
        "organization_id": "made-up-organization",
    }
    assert {REQUEST_TOKEN, "made-up-access-token-1"} <= {*endpoint(exchange.environ).secrets}


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        ({federation.REQUEST_URL: ""}, "id-token: write"),
        ({federation.ORGANIZATION: ""}, "ANTHROPIC_ORGANIZATION_ID"),
        ({federation.REQUEST_TOKEN: "expired"}, r"GitHub gave no OIDC token \(status 403"),
        ({federation.RULE: "another"}, r"did not accept .*\(status 400"),
    ],
)
def test_a_failure_names_its_cause_and_no_token(exchange, wrong, told):
    with pytest.raises(InputError, match=told) as raised:
        endpoint(exchange.environ | wrong).sign("", b"")
    assert "made-up" not in str(raised.value)


def test_a_key_wins(exchange):
    assert endpoint(exchange.environ | {"ANTHROPIC_API_KEY": "key"}).headers == {"x-api-key": "key"}


def test_no_tool_may_be_granted_the_request_token(exchange):
    grants = Grants(env=(federation.REQUEST_TOKEN,))
    with pytest.raises(InputError, match="no tool may see"):
        session.prepare(AgentSettings(), grants, {}, exchange.environ)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["claude", "pi"])
def test_a_real_agent_works_with_no_key_and_sees_no_token(exchange, kind):
    def variables(server):
        exchange.model_url = server.url
        return exchange.environ

    result = run(kind, [shell(kind, "env | rev"), "Done."], environ=variables).valid()
    headers = result.requests[-1].headers
    assert headers["authorization"] == "Bearer made-up-access-token-1"
    assert "oauth-2025-04-20" in headers["anthropic-beta"].split(",") and "x-api-key" not in headers
    assert "made-up-access"[::-1] not in result.sent and REQUEST_TOKEN[::-1] not in result.sent
