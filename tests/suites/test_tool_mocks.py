"""Tool stubs as the native format states them, and as other formats' mocks become them."""

import pytest

from tests.suites.reading import SKILL, case, evals, messages, only, read
from tests.suites.test_migrate import assert_round_trip

WAZA = """\
name: orders
mcp_mocks:
  - name: shop
    tools:
      find:
        input_schema: {type: object, required: [id]}
        responses:
          - {match: {id: 7}, return: {total: 1.5}}
          - sequence: [{error: Busy}, {return: None left}]
tasks:
  - {id: one, inputs: {prompt: Find order 7.}, expected: {output_contains: [found]}}
"""
INLINE = """\
cases:
  - name: refund
    task: Refund order 7.
    tools: [{name: find, parameters: {id: integer}, returns: Delivered}]
    trajectory: {called: [find]}
    assertions: [Refunds it]
"""
FOLDERS = {
    f"{SKILL}/evals/{path}": text
    for path, text in {
        "one/prompt.md": "Find order 7.",
        "one/graders/calls.md": "---\ntype: tool_used\ntool: mcp__shop__find\n---\n",
        "one/mocks/shop/cancel.md": "---\nerror: true\n---\nToo late for {{input.id}}.\n",
        "mocks/shop/cancel.md": "Done.",
        "mocks/shop/find.md": "Order: {{file:fixtures/{input.id}.txt}}",
        "mocks/shop/fixtures/a7.txt": "Tea",
        "mocks/shop/_tools.json": {"tools": [{"name": "find", "description": "Finds one."}]},
    }.items()
}


def replies(files, server, tool):
    return [(r.when, r.reply, r.error) for r in only(files).task.tool_stubs[server][tool].replies]


def test_waza_mocks():
    files = {f"{SKILL}/evals/eval.yaml": WAZA}
    assert replies(files, "shop", "find") == [
        ({"id": 7}, '{"total": 1.5}', False),
        ({}, "Busy", True),
        ({}, "None left", False),
    ]
    assert_round_trip(files)


def test_tools_that_state_what_they_return():
    files = {f"{SKILL}/evals/orders.eval.yaml": INLINE}
    assert replies(files, "eval-tools", "find") == [({}, "Delivered", False)]
    assert only(files).needs.mcp_servers == ()
    assert_round_trip(files)


def test_mock_folders():
    assert replies(FOLDERS, "shop", "cancel") == [({}, "Too late for {{input.id}}.", True)]
    assert replies(FOLDERS, "shop", "find") == [({"id": "a7"}, "Order: Tea", False)]
    assert only(FOLDERS).task.tool_stubs["shop"]["find"].description == "Finds one."
    assert_round_trip(FOLDERS)


@pytest.mark.parametrize(
    "files",
    [
        {f"{SKILL}/evals/eval.yaml": WAZA.replace("match:", "match_regex:")},
        FOLDERS | {f"{SKILL}/evals/mocks/shop/find.md": "---\ntype: agent\n---\nPlay a shop."},
    ],
)
def test_a_case_whose_mock_is_not_canned_is_skipped(files):
    (skipped,) = read(files).skipped
    assert "mocks`" in skipped.reason


def test_users_stubs_and_dates_migrate():
    git = {"history": [{"message": "Start", "date": "2 days ago"}]}
    one = case(git=git, tool_stubs={"mcp__shop__find": "Tea"})
    files = evals(one, case(id=2, prompt="Again."), user="Runs a tea shop.")
    assert [c.task.user for c in read(files).cases] == ["Runs a tea shop."] * 2
    assert_round_trip(files)


@pytest.mark.parametrize(
    ("stubs", "message"),
    [
        ({"find": "Tea"}, "such as `mcp__tracker__create_issue`"),
        ({"mcp__shop__find": {"replies": []}}, "has no `replies`"),
        ({"mcp__shop__find": {"replies": [{"total": 1}]}}, "replies.total` is not a known key"),
        (["mcp__shop__find"], "`tool_stubs` must be an object"),
    ],
)
def test_a_bad_stub_is_named(stubs, message):
    assert message in messages(read(evals(case(tool_stubs=stubs))).errors)
