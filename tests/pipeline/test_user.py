"""Through the CLI: a case's `user`, fixed replies, and questions that nobody answers."""

import json

import pytest

from tests.support.project import SETTINGS, TOPICS, case, skill, suite

# With `asks.` in its skill it puts the question in $STAGE first, and with `nags.` it never stops.
AGENT = """\
said=$(cat)
skill=$(cat "$SKILLEVAL_SKILL_DIR/SKILL.md" 2>/dev/null)
fired=false; [ -n "$SKILLEVAL_HISTORY_FILE" ] && fired=true
echo "{\\"cost_usd\\": 0.01, \\"triggered\\": $fired}" > "$SKILLEVAL_USAGE_FILE"
echo "$said" >> "$STAGE/served"
case "$skill/$SKILLEVAL_HISTORY_FILE" in
  *nags.*|*asks.*/) cat "$STAGE/question" ;;
  *) echo "the answer about $said" ;;
esac
"""
USER = """\
request=$(cat)
echo "$request" >> "$STAGE/requests"
echo '{"cost_usd": 0.25}' > "$SKILLEVAL_USAGE_FILE"
case "$request" in
  *Mumbles*) echo "hm" ;;
  *"the answer about"*) echo '{"reply": null}' ;;
  *) echo '{"reply": "Lisbon"}' ;;
esac
"""
JUDGE = '[judge]\ncommand = ["sh", "user.sh"]\nenv = ["STAGE"]\n'
ONCE = ("demo", "--runs", "1")


def prepare(project, *cases, body="asks.", question="Which city?", settings=JUDGE, **top):
    files = {"agent.sh": AGENT, "user.sh": USER, "skilleval.toml": SETTINGS + settings}
    project.on_main(files | skill(f"1 {body}") | suite(*cases, **top))
    project.set(question=question)


def said_to_head(result):
    sessions = map(json.loads, (result.out / "sessions.jsonl").read_text().splitlines())
    head = next(session for session in sessions if session["arm"] == "head")
    return [step["text"] for step in head["steps"] if step["kind"] == "user"]


def test_the_user_answers_blind_and_is_paid_for_once(project):
    checks = [{"type": "contains", "value": "about Lisbon"}]
    one = case("alpha", assertions=checks, judge_context="REFERENCE")
    prepare(project, one, question="Name your city.", user="Lives in Portugal's capital.")

    result = project.run("run", *ONCE)

    assert result.row["arms"]["head"]["pass_rate"] == 1
    assert project.served().count("Lisbon") == 1
    requests = (project.stage / "requests").read_text()
    assert "Portugal's capital" in requests
    assert "Name your city." in requests
    assert not any(word in requests for word in ("REFERENCE", "asks.", "contains", '"head"'))
    # Three turns of the agent, and three requests to the user.
    assert result.row["cost_usd"] == pytest.approx(3 * 0.01 + 3 * 0.25)

    project.run("run", *ONCE)
    assert project.served() == []
    project.repo.commit({"user.sh": USER.replace("Lisbon", "Porto")})
    assert project.run("run", *ONCE).row["arms"]["head"]["pass_rate"] == 0


def test_the_user_answers_five_times_at_most(project):
    prepare(project, case("alpha", user="Patient."), body="nags.")
    project.run("run", *ONCE)
    assert said_to_head(project) == ["alpha", *["Lisbon"] * 5]


def test_the_users_cost_counts_against_the_cap_and_in_the_estimate(project):
    prepare(project, case("alpha", user="Patient."), body="nags.")
    result = project.run("run", *ONCE, "--max-cost", "0.6", "--jobs", "1")
    assert result.row["verdict"] == "unmeasured"
    assert result.row["cost_usd"] <= 0.6

    project.run("run", *ONCE)
    project.repo.commit(suite(case("beta", user="Patient.")))
    assert "$1.0" in project.run("run", *ONCE, "--dry-run").stdout


def test_a_user_that_fails_leaves_the_case_unmeasured(project):
    prepare(project, case("alpha", user="Mumbles."))
    row = project.run("run", *ONCE).row
    assert row["verdict"] == "unmeasured"
    assert "whom the judge plays" in row["why"]


@pytest.mark.parametrize(
    ("question", "is_one"),
    [
        ("哪个城市\uff1f请告诉我。", True),
        ("哪个城市?请告诉我。", True),
        ("أي مدينة\u061f", True),
        ("どの都市ですか。", True),
        ("Which city?\n1. Lisbon\n2. Porto", True),
        ("See https://example.com/?city=1\n```\nwhy?\n```", False),
    ],
)
def test_fixed_replies_follow_a_question_in_any_script(project, question, is_one):
    prepare(project, case("alpha"), question=question, settings='[grants]\nreplies = ["Faro"]\n')
    project.run("run", *ONCE)
    assert said_to_head(project) == ["alpha", "Faro"][: 1 + is_one]


def test_a_red_says_that_a_question_went_unanswered(project):
    prepare(project, *map(case, TOPICS), body="", settings="")
    project.repo.commit(skill("2 asks."))
    result = project.check()
    assert result.row["verdict"] == "regressed"
    assert "a question that nobody answered" in result.row["why"]

    project.set(question="No.")
    project.repo.commit(skill("3 asks."))
    result = project.check()
    assert result.row["verdict"] == "regressed"
    assert "nobody answered" not in result.row["why"]


def test_a_red_says_that_head_no_longer_gets_the_fixed_reply(project):
    prepare(project, *map(case, TOPICS), settings='[grants]\nreplies = ["Faro"]\n')
    asks = """*asks.*/) echo "Which city?" ;; *begs.*/) echo "Name a city." ;;"""
    project.on_main({"agent.sh": AGENT.replace("  *nags.", f"{asks} *nags.")})
    project.repo.commit(skill("2 begs."))
    row = project.check().row
    assert (row["verdict"], "fewer replies than base" in row["why"]) == ("regressed", True)
