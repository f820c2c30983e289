"""Each way of giving an agent its key works, and the agent itself never holds the key."""

import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.agents.support import run, shell

pytestmark = pytest.mark.slow

TOKEN = "made-up-token-7c41d09b"
OAUTH = f"sk-ant-oat01-{TOKEN}"
NO_KEYS = {"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": ""}


def save(path, value):
    file = Path.home() / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))
    return str(file)


def first_request(kind, environ, script=None, **options):
    def variables(server):
        return NO_KEYS | {name: value.format(url=server.url) for name, value in environ.items()}

    # Reversed, so that the scrubbing of transcripts cannot hide a key that the tool did see.
    script = script or [shell(kind, "env | rev"), "Done."]
    result = run(kind, script, environ=variables, **options).valid()
    assert TOKEN[::-1] not in result.sent
    assert result.outcome.usage.input_tokens == 1000 * len(result.requests)
    return result.requests[0], result.outcome


@pytest.mark.parametrize(
    ("kind", "variable", "value"),
    [
        ("claude", "ANTHROPIC_AUTH_TOKEN", TOKEN),
        ("claude", "CLAUDE_CODE_OAUTH_TOKEN", OAUTH),
        ("pi", "ANTHROPIC_AUTH_TOKEN", TOKEN),
        ("codex", "CODEX_API_KEY", TOKEN),
    ],
)
def test_a_token_is_sent_as_a_bearer(kind, variable, value):
    request, _ = first_request(kind, {variable: f"{value}\n"})

    assert request.headers["authorization"] == f"Bearer {value}"
    assert "x-api-key" not in request.headers
    assert ("oauth" in request.headers.get("anthropic-beta", "")) == (value == OAUTH)


def test_custom_headers_are_added_outside_the_sandbox():
    environ = {"ANTHROPIC_API_KEY": "unused-key", "ANTHROPIC_CUSTOM_HEADERS": f"X-Gate: {TOKEN}"}

    assert first_request("claude", environ)[0].headers["x-gate"] == TOKEN


@pytest.mark.parametrize(
    ("credentials", "header"),
    [
        ({"AWS_BEARER_TOKEN_BEDROCK": TOKEN}, f"Bearer {TOKEN}"),
        (
            {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": TOKEN},
            "/eu-west-1/bedrock/",
        ),
    ],
)
def test_claude_on_bedrock(credentials, header):
    environ = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": "{url}"}
    request, outcome = first_request("claude", environ | credentials | {"AWS_REGION": "eu-west-1"})

    assert request.path.startswith("/model/")
    assert header in request.headers["authorization"]
    assert outcome.usage.cost_usd > 0


def test_claude_on_vertex(monkeypatch):
    from google.oauth2 import service_account

    def without_asking_google(credentials, request, method, url, headers):
        headers["authorization"] = f"Bearer {TOKEN}"

    monkeypatch.setattr(service_account.Credentials, "before_request", without_asking_google)
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "a@example.com", "project_id": "ship"}
    file = save("google.json", account | {"private_key": key.decode(), "token_uri": "unused"})
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
    environ = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_BASE_URL": "{url}/v1"}
    environ |= {"ANTHROPIC_VERTEX_PROJECT_ID": "ship", "CLOUD_ML_REGION": "global"}
    request, outcome = first_request("claude", environ)

    assert request.path.startswith("/v1/projects/ship/locations/global/publishers/anthropic/")
    assert request.headers["authorization"] == f"Bearer {TOKEN}"
    assert outcome.usage.cost_usd > 0


@pytest.mark.parametrize(
    ("model", "variable", "header"),
    [
        ("openai/gpt-6.2-sol", "OPENAI_API_KEY", "authorization"),
        ("google/gemini-2.5-flash", "GEMINI_API_KEY", "x-goog-api-key"),
        ("groq/openai/gpt-oss-120b", "GROQ_API_KEY", "authorization"),
        ("openrouter/anthropic/claude-sonnet-5.6", "OPENROUTER_API_KEY", "authorization"),
        ("openrouter/openai/gpt-6.2-sol", "OPENROUTER_API_KEY", "authorization"),
    ],
)
def test_pi_with_other_providers(model, variable, header):
    environ = {variable: TOKEN, f"{model.partition('/')[0].upper()}_BASE_URL": "{url}/v1"}
    request, outcome = first_request("pi", environ, ["Hello."], model=model)

    assert request.path.startswith("/v1/")
    assert request.path.count("/v1") == 1
    assert TOKEN in request.headers[header]
    assert outcome.usage.cost_usd > 0


def test_pi_with_a_provider_of_the_users_own():
    def environ(server):
        models = [{"id": "m1", "cost": {"input": 1, "output": 20, "cacheRead": 0, "cacheWrite": 0}}]
        provider = {"baseUrl": f"{server.url}/v1", "api": "openai-completions", "apiKey": "$HOUSE"}
        save(".pi/agent/models.json", {"providers": {"house": provider | {"models": models}}})
        return {"HOUSE": TOKEN}

    result = run("pi", model="house/m1", environ=environ).valid()

    assert result.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert result.outcome.usage.cost_usd == pytest.approx(0.002)
    assert sum(result.control.payments) == result.outcome.usage.cost_usd
