"""The sticky comment and its records, against canned answers."""

import json
import random
from datetime import UTC, datetime

import pytest
import responses
from hypothesis import example, given
from hypothesis import strategies as st

from skilleval_action.github import comment, pr_state, records, state_encoding
from skilleval_action.github.api import Api
from skilleval_action.github.context import Context
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.stage_errors import ApiError, Denied
from skilleval_action.report import markdown
from skilleval_action.report.schema import (
    Acceptance,
    ArmSummary,
    Delta,
    Regression,
    Report,
    SkillReport,
)

# PyGithub always names the port.
REPO = "https://ghe.example:443/api/v3/repos/o/r"
COMMENTS = f"{REPO}/issues/7/comments"
HEAD = "a" * 40
NOW = datetime(2030, 1, 1, tzinfo=UTC)


def api(token="ghs_madeup"):
    return Api(
        Context(
            {
                "GITHUB_API_URL": "https://ghe.example/api/v3",
                "GITHUB_SERVER_URL": "https://ghe.example",
                "GITHUB_REPOSITORY": "o/r",
                "GITHUB_RUN_ID": "1",
                "SKILLEVAL_TOKEN": token,
            }
        )
    )


def said(id, body, login="github-actions[bot]"):
    return {"id": id, "body": body, "user": {"login": login}}


def write(bot_comment):
    bot_comment.post(PrState(), "Text", HEAD, "success", "Fine 🎉 " * 50)


@pytest.fixture
def github(no_waiting):
    with responses.RequestsMock(assert_all_requests_are_fired=False) as mock:
        mock.post(f"{REPO}/statuses/{HEAD}", json={})
        yield mock


def sent(github, method, url):
    calls = (call.request for call in github.calls)
    return [json.loads(one.body) for one in calls if (one.method, one.url) == (method, url)]


def test_it_is_matched_by_marker_and_author_on_any_page(github):
    decoys = [said(1, comment.MARKER + "-->", "stranger"), said(2, f"> {comment.MARKER}-->")]
    decoys.append({"id": 3, "body": comment.MARKER + "-->", "user": None})
    following = '<https://ghe.example/api/v3/repos/o/r/issues/7/comments?page=2>; rel="next"'
    github.get(f"{COMMENTS}?per_page=100", json=decoys, headers={"Link": following})
    github.get(f"{COMMENTS}?page=2", json=[said(4, comment.MARKER + "-->")])
    github.patch(f"{REPO}/issues/comments/4", json={})
    write(comment.read_comment(api(), 7))
    assert len(sent(github, "PATCH", f"{REPO}/issues/comments/4")) == 1
    (status,) = sent(github, "POST", f"{REPO}/statuses/{HEAD}")
    assert status["target_url"].startswith("https://ghe.example/o/r/actions/runs/1#")
    assert len(status["description"]) == 140 and status["description"].isascii()


@pytest.mark.parametrize("was_made", [True, False])
def test_a_502_makes_no_duplicate_and_loses_no_comment(github, was_made):
    github.get(COMMENTS, json=[])
    github.get(COMMENTS, json=[said(4, comment.MARKER + "-->")] * was_made)
    github.post(COMMENTS, status=502)
    github.post(COMMENTS, json=said(5, ""))
    github.patch(f"{REPO}/issues/comments/4", json={})
    write(comment.read_comment(api(), 7))
    assert len(sent(github, "POST", COMMENTS)) == (1 if was_made else 2)


def test_a_personal_token_finds_its_own_comment(github):
    github.get("https://ghe.example:443/api/v3/user", json={"login": "Helper"})
    github.get(COMMENTS, json=[said(1, comment.MARKER), said(2, comment.MARKER, "helper")])
    assert comment.read_comment(api("ghp_madeup"), 7).comment.id == 2


def test_an_app_token_is_told_to_name_its_author(github, capsys):
    github.get(COMMENTS, json=[])
    github.post(COMMENTS, json=said(5, "", "our-app[bot]"))
    write(comment.read_comment(api(), 7))
    assert "`comment-author` input to our-app[bot]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("status", "message", "denied", "told"),
    [
        (403, "Resource not accessible by integration", True, "`pull-requests: read`"),
        (403, "API rate limit exceeded", False, "rate limit"),
        (401, "Bad credentials", False, "`token` input"),
        (503, "Unavailable", False, "not answering"),
    ],
)
def test_only_a_missing_permission_is_taken_for_one(github, status, message, denied, told):
    headers = {"X-RateLimit-Reset": "9999999999"}
    github.get(COMMENTS, status=status, json={"message": message}, headers=headers)
    with pytest.raises(ApiError, match=told) as raised:
        comment.read_comment(api(), 7)
    assert isinstance(raised.value, Denied) == denied


def row(number, verdict="no_drop", **fields):
    chance = random.Random(number)
    arm = ArmSummary(pass_rate=chance.random(), sessions=9, mean_seconds=chance.random())
    return SkillReport(
        name=f"skill-{number}",
        path=f"skills/skill-{number}",
        key=chance.randbytes(16).hex(),
        head_hash=chance.randbytes(16).hex(),
        base_hash=chance.randbytes(16).hex(),
        verdict=verdict,
        arms={"head": arm, "base": arm},
        change=Delta(delta=chance.random(), low=-chance.random(), high=1),
        **fields,
    )


def test_200_skills_on_three_splits_fit_with_every_record_and_the_verdict():
    rows = [row(number, "regressed" if number == 599 else "no_drop") for number in range(600)]
    keys = {one.key for one in rows}
    packed = state_encoding.pack(PrState().with_rows(rows, NOW).showing(HEAD, True, keys))
    report = Report(verdict="fail", skills=rows)
    text = markdown.render(report, max_bytes=comment.MAX_TEXT_BYTES)
    assert len(f"{comment.MARKER}v1 {HEAD} {packed} -->\n\n{text}".encode()) <= comment.MAX_BYTES
    assert "`skill-599` got worse" in text.splitlines()[0]
    assert all(map(state_encoding.unpack(packed).is_settled, keys))


def test_when_records_overflow_an_earlier_red_is_the_last_to_go():
    rows = [row(0, "regressed"), *map(row, range(1, 1200))]
    packed = state_encoding.pack(PrState().with_rows(rows, NOW).showing(HEAD, False, {rows[1].key}))
    kept = state_encoding.unpack(packed)
    assert len(packed) <= state_encoding.MAX_PACKED and len(kept.records) < len(rows)
    assert kept.is_settled(rows[0].key) and kept.is_settled(rows[1].key)


@given(st.lists(st.tuples(st.sampled_from(["regressed", "no_drop", "unmeasured"]), st.booleans())))
@example([("no_drop", True), ("regressed", False)])
def test_in_any_order_only_accepting_the_drop_itself_clears_a_red(results):
    known = PrState()
    for verdict, accepted in results:
        acceptance = Acceptance(by="a", reason="-->") if accepted else None
        known = state_encoding.unpack(
            state_encoding.pack(known.with_rows([row(0, verdict, accepted=acceptance)], NOW))
        )
    if ("regressed", False) in results:
        assert records.blocks(known.recorded_row(row(0))) == (("regressed", True) not in results)


def test_open_drops_leave_room_for_the_records():
    rows = [row(number, "regressed") for number in range(600)]
    drops = [
        pr_state.Drop(
            regression=Regression(
                path=one.path, split="dev", agent="a", cases={one.head_hash: 1, one.base_hash: 1}
            ),
            key=one.key,
            at=NOW,
        )
        for one in rows
    ]
    packed = state_encoding.pack(PrState().with_rows(rows, NOW).with_drops(drops))
    kept = state_encoding.unpack(packed)
    assert len(packed) <= state_encoding.MAX_PACKED
    assert len(kept.regressions) > 150 and len(kept.records) > 300
