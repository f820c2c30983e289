import contextlib
import json
import threading
import time
from email.utils import formatdate

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.agents.proxy import (
    credentials,
    model_proxy,
    protocols,
    provider_errors,
    token_prices,
)
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core import retry
from skilleval_action.core.outcome import Reason
from skilleval_action.sandbox import egress_proxy, resource_limits, socket_server
from tests.agents import support
from tests.support.model_server import KEY, ModelServer, Reply

ASK = {"model": "claude-sonnet-5-6", "stream": True, "messages": []}


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)
    with contextlib.ExitStack() as stack:

        def started(*script):
            server, control = stack.enter_context(ModelServer(script or ["Hi."])), support.Control()
            endpoint, watch = (
                Endpoint(server.url, {"x-api-key": KEY}),
                resource_limits.ResourceMonitor(tmp_path, 60),
            )
            made = model_proxy.ModelProxy(endpoint, control, watch, lambda _: None)
            stack.callback(made.close)
            made.root = f"http://127.0.0.1:{stack.enter_context(socket_server.serving(made.serve))}"
            made.server, made.control, made.watch = server, control, watch
            return made

        yield started


def post(made, route="/v1/messages", **body):
    return requests.post(
        made.root + made.path + route, json=ASK | body, headers={"x-api-key": "no"}
    )


def test_the_key_is_added_and_the_request_is_paid_for(start):
    made = start()

    assert "Hi." in post(made).text
    assert made.server.requests[0].headers["x-api-key"] == KEY
    assert made.control.payments == [made.usage.cost_usd] == [pytest.approx(0.0025)]


def test_only_model_routes_are_served_and_only_under_the_sessions_path(start):
    made = start()
    routes = ("/v1/files", "/v1/messages/batches", "/v1/messages/x", "/v1/organizations/api_keys")

    assert {post(made, route).status_code for route in routes} == {404}
    assert requests.post(f"{made.root}/v1/messages", json=ASK).status_code == 404
    assert requests.get(f"{made.root}{made.path}/v1/messages").status_code == 501
    assert (made.server.requests, made.server.others) == ([], [])


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
        {"tools": [{"url_context": {}}]},
        {"tools": {"google_search": {}}},
        {"contents": [{"parts": [{"fileData": {"fileUri": "https://example.com"}}]}]},
        {"mcp_servers": [{"type": "url", "url": "https://example.com"}]},
        {"messages": [{"type": "image", "source": {"type": "url", "url": "https://example.com"}}]},
    ],
)
def test_the_provider_is_no_way_to_hosts_that_are_not_granted(start, body):
    made = start()

    assert "do not grant" in post(made, **body).text
    assert made.server.requests == []


def test_geminis_thinking_is_paid_for_as_output():
    def cost(**usage):
        reported, url = {"promptTokenCount": 1000, **usage}, credentials.GOOGLE_URL
        return token_prices.usage("gemini", reported, ["gemini-3.8-flash"], url).cost_usd

    assert cost(candidatesTokenCount=50, thoughtsTokenCount=450) == cost(candidatesTokenCount=500)
    assert cost(candidatesTokenCount=500) > cost(candidatesTokenCount=50) > 0


def test_a_prompt_that_gemini_blocks_is_a_refusal_and_no_broken_stream():
    blocked = b'data: {"promptFeedback": {"blockReason": "SAFETY"}}\n\n'

    assert protocols.response(200, blocked).fault.reason == Reason.REFUSAL


def test_nothing_is_served_once_the_budget_is_spent_or_the_session_is_over(start):
    spent, over = start(), start()
    spent.control.reason = Reason.BUDGET
    over.close()

    assert [post(made).status_code for made in (spent, over)] == [400, 400]
    assert spent.fault.reason == Reason.BUDGET
    assert spent.server.requests == over.server.requests == []


def test_retry_after_is_honoured_and_is_not_the_sessions_time(start):
    made = start(Reply(status=429, headers={"retry-after": "0.3"}), "Hi.")
    began = time.monotonic()

    assert post(made).ok
    assert time.monotonic() - began >= 0.3
    assert made.watch.seconds < time.monotonic() - began - 0.2
    assert made.control.throttles == [0.3]


def test_a_retry_after_beyond_the_limit_is_not_waited_for(start):
    made = start(
        Reply(status=429, headers={"retry-after": formatdate(time.time() + 900, usegmt=True)})
    )
    post(made)

    assert made.fault.reason == Reason.RATE_LIMIT
    assert made.control.throttles == [pytest.approx(900, abs=30)]


def test_a_wait_ends_with_the_session(start):
    made = start(Reply(status=429, headers={"retry-after": "100"}))
    asking = threading.Thread(target=post, args=(made,))
    asking.start()
    support.eventually(lambda: made.control.throttles)
    made.close()
    asking.join(20)

    assert not asking.is_alive()
    assert len(made.server.requests) == 1


def test_a_key_that_the_provider_repeats_does_not_reach_the_agent(start):
    for status in (400, 401):
        assert KEY not in post(start(Reply(f"Bad: {KEY}", status=status))).text


def test_a_tool_that_asks_for_an_unknown_model_does_not_stop_the_run(start):
    made = start("Hi.", Reply(status=404))
    post(made)

    assert post(made, model="none").status_code == 404
    assert made.fault is None


def test_cached_tokens_are_counted_and_cost_less():
    reported = {"input_tokens": 10, "cache_read_input_tokens": 990, "output_tokens": 50}
    usage = token_prices.usage(
        "messages", reported, ["claude-sonnet-5-6"], "https://api.anthropic.com"
    )

    assert usage.input_tokens == 1000
    assert 0.0005 < usage.cost_usd < 0.001


@pytest.mark.parametrize(
    ("status", "kind", "message", "reason"),
    [
        (429, "insufficient_quota", "You exceeded your current quota", Reason.NO_CREDIT),
        (429, "rate_limit_error", "This would exceed your rate limit", Reason.RATE_LIMIT),
        (400, "context_length_exceeded", "", Reason.PROMPT_TOO_LONG),
        (400, "", "The provided model identifier is invalid", Reason.UNKNOWN_MODEL),
        (400, "", "API key not valid", Reason.BAD_KEY),
        (403, "", "Forbidden", Reason.BAD_KEY),
        (503, "", "<html>Unavailable</html>", Reason.SERVER_ERROR),
        (200, "overloaded_error", "Overloaded", Reason.RATE_LIMIT),
        (418, "", "Teapot", Reason.UNKNOWN),
    ],
)
def test_providers_errors_are_named(status, kind, message, reason):
    assert provider_errors.of_error(status, kind, message).reason == reason


def test_a_dated_name_or_a_gateways_name_is_not_another_model():
    assert not token_prices.differ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929")
    assert not token_prices.differ("house-fast", "claude-haiku-5-5")
    assert token_prices.differ("claude-sonnet-5-6", "claude-sonnet-4-5")


WORDS = st.sampled_from(
    [
        *("type", "message", "response", "usage", "delta", "error", "choices", "model", "tools"),
        *("source", "url", "stop_reason", "output_tokens", "image"),
    ]
)
JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@given(
    st.lists(st.dictionaries(WORDS, JSON), max_size=3),
    st.sampled_from([200, 400]),
    st.integers(0, 999),
)
def test_any_body_cut_anywhere_is_read_without_an_exception(events, status, cut):
    data = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()[:cut]
    request = protocols.request("/v1/messages", json.dumps(events[0] if events else {}).encode())
    answer = protocols.response(status, data)

    assert answer.complete or answer.fault
    assert isinstance(answer.model, str)
    assert isinstance(protocols.billed(request, 100, answer), dict)


@pytest.mark.parametrize(
    ("granted", "wanted", "covered"),
    [
        ("Example.com", "example.com:443", True),
        ("https://example.com/api/", "example.com:80", True),
        ("example.com", "example.com:22", False),
        ("example.com", "a.example.com:443", False),
        ("*.example.com", "a.b.example.com:443", True),
        ("*.example.com", "notexample.com:443", False),
        ("example.com:8443", "example.com:443", False),
        ("example.com", "http://example.com@other.example/", False),
    ],
)
def test_a_granted_host_covers_what_it_says(granted, wanted, covered):
    assert egress_proxy.parse(granted).covers(egress_proxy.parse(wanted)) is covered
