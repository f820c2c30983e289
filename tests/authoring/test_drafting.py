"""`new --draft`, with a `command` agent that gives prepared replies and keeps its requests."""

import json

import pytest

from tests.support.model_server import ModelServer, Reply
from tests.support.repo import skill_md, skilleval

AGENT = """\
n=$(ls "$STAGE" | grep -c request)
cat > "$STAGE/request$n"
echo '{"cost_usd": 0.5}' > "$SKILLEVAL_USAGE_FILE"
cat "$STAGE/reply$n"
"""
SETTINGS = '[agent]\nkind = "command"\ncommand = ["sh", "agent.sh"]\nenv = ["STAGE"]\n'


def case(number, **more):
    return {"prompt": f"Draft {number}.", "claims": ["Is right"], "why_hard": "It is vague", **more}


class Model:
    def __init__(self, stage):
        self.stage = stage

    def will_say(self, *replies):
        for number, reply in enumerate(replies):
            text = reply if isinstance(reply, str) else json.dumps(reply)
            (self.stage / f"reply{number}").write_text(text)

    @property
    def requests(self):
        return [path.read_text() for path in sorted(self.stage.glob("request*"))]


@pytest.fixture
def model(notes, tmp_path, monkeypatch):
    (stage := tmp_path / "stage").mkdir()
    monkeypatch.setenv("STAGE", str(stage))
    notes.repo.write({"agent.sh": AGENT, "skilleval.toml": SETTINGS})
    return Model(stage)


def test_drafts_are_stored_and_marked_as_a_models_work(notes, model, tmp_path):
    (tmp_path / "call.txt").write_text("Bo asked who owns the budget.")
    drafts = [
        case(1, source="hand", split="holdout", files=[{"path": "a.txt", "content": "Hello"}]),
        case(2, assertions=[{"type": "command", "command": "true"}], **{"from": "call.txt"}),
        case(3, **{"from": "invented.txt"}),
    ]
    reply = {"cases": drafts, "triggers": [{"query": "Who does what?", "should_trigger": True}]}
    model.will_say(f"Here they are:\n```json\n{json.dumps(reply)}\n```")

    result = notes.new("--transcript", tmp_path / "call.txt", "--cases", 3)

    assert result.exit_code == 0
    assert "1 transcript will be sent" in result.stderr
    assert "Cost: $0.50" in result.stdout
    [request] = model.requests
    assert "List each action's owner." in request
    assert "Bo asked who owns the budget." in request
    suite = notes.suite
    sources = [draft.source for draft in (*suite.cases, *suite.triggers)]
    assert sources == ["model", "transcript: call.txt, drafted by a model", "model", "model"]
    for draft in suite.cases:
        assert (draft.tags, draft.why_hard, draft.split) == (
            ("model-written",),
            "It is vague",
            "dev",
        )
        assert [check.type for check in draft.rubric.checks] == ["claim"]
    assert suite.cases[0].task.fixtures["a.txt"].text == "Hello"
    assert "It is vague" in notes.page


def test_unfit_drafts_are_left_out_and_counted(notes, model, tmp_path, token):
    (tmp_path / "call.txt").write_text("Write to Mia@shop.test.")
    drafts = [
        case(1),
        case(1),
        case(2, why_hard=None),
        case(3, prompt=f"Use {token}"),
        case(4, prompt="Write to mia@shop.test"),
        case(5, claims=[]),
        case(6, files=[{"path": "../out", "content": "x"}]),
        case(7, files=[{"path": "a", "source": "SKILL.md"}]),
        "text",
    ]
    model.will_say({"cases": drafts})

    result = notes.new("--transcript", tmp_path / "call.txt", "--cases", 9)

    assert [draft["prompt"] for draft in notes.json()["evals"]] == ["Draft 1."]
    assert (
        "Left out: 1 with no why_hard, 1 with what looks like a secret, 1 with an email address "
        "from a transcript, 2 incomplete, 1 already in the suite, 2 that could not be run."
    ) in result.stdout


def test_the_model_is_told_of_dev_cases_and_earlier_drafts_and_never_of_holdout(notes, model):
    notes.write_cases([1, 2])
    notes.write({"split.json": {"train": [1], "test": [2]}})
    model.will_say({"cases": [case(n) for n in range(10)]}, {"cases": [case(10), case(11)]})

    notes.new("--draft", "--cases", 11, "--triggers", 0)

    first, second = model.requests
    assert "Request 1." in first
    assert "Draft 9." in second
    assert "Request 2." not in first + second
    assert len(notes.suite.cases) == 13


@pytest.mark.parametrize(
    ("second", "options", "cause"),
    [("Sorry.", [], "held no cases"), ({"cases": [case(2)]}, ["--max-cost", 0.6], "budget spent")],
)
def test_what_was_paid_for_is_kept_when_drafting_stops(notes, model, second, options, cause):
    model.will_say({"cases": [case(1)]}, second)
    result = notes.new("--draft", *options)
    assert (result.exit_code, len(notes.suite.cases)) == (3, 1)
    assert cause in result.stderr


def test_a_reply_with_nothing_usable_starts_no_suite(notes, model):
    model.will_say({"cases": [case(1, claims=[])]})
    assert (notes.new("--draft", "--cases", 1).exit_code, notes.snapshot()) == (3, {})


@pytest.mark.parametrize("file", ["call.txt", "skills/notes/SKILL.md"])
def test_a_secret_is_not_sent(notes, model, token, file):
    notes.repo.write({"call.txt": "Hello", file: f"Hello\n{token}"})
    result = notes.new("--transcript", "call.txt")
    assert (result.exit_code, model.requests) == (2, [])
    assert f"{file}: line 2" in result.stderr


def test_the_suite_cannot_be_sent_as_a_transcript(notes, model):
    notes.write_cases([1], split="holdout")
    assert "part of the suite" in notes.new("--transcript", notes.evals).stderr
    assert not model.requests


def test_other_files_and_cases_with_a_secret_are_not_sent(notes, model, token):
    notes.repo.write({"skills/notes/a.md": token, "skills/notes/b.md": "Dates are ISO."})
    notes.write_cases([1], prompt=token)
    model.will_say({"cases": [case(1)]})
    notes.new("--draft", "--cases", 1)
    assert "Dates are ISO." in model.requests[0]
    assert token not in model.requests[0]


def test_nothing_is_spent_on_a_dry_run_or_on_drafts_that_could_not_be_stored(notes, model):
    estimate = notes.new("--draft", "--dry-run").stdout
    assert "20 cases and 10 trigger queries" in estimate
    assert "cost unknown" in estimate
    notes.repo.write({".gitignore": "evals/"})
    assert notes.new("--draft").exit_code == 2
    assert (model.requests, notes.snapshot()) == ([], {})


@pytest.mark.slow
def test_claude_drafts_with_no_tools_at_an_estimated_price_and_under_the_cap(notes, monkeypatch):
    options = ("--draft", "--cases", 1, "--model", "claude-sonnet-4-5")
    with ModelServer([Reply(json.dumps({"cases": [case(1)]}))]) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        refused = notes.new(*options, "--max-cost", 0.01)
        result = notes.new(*options)

    assert refused.exit_code == 3
    assert "tokens, $0.02. The cap is $0.01" in refused.stderr
    assert result.exit_code == 0
    [request] = server.requests
    assert not request.tools
    assert notes.suite.cases[0].source == "model: claude-sonnet-4-5"


def test_a_drafted_claim_cannot_become_a_check_of_another_type(notes, model):
    model.will_say({"cases": [case(1, claims=["command_passes:make"])]})
    notes.new("--draft", "--cases", 1)
    assert [check.type for check in notes.suite.cases[0].rubric.checks] == ["claim"]


@pytest.mark.parametrize("readable", [True, False])
def test_drafts_aim_at_the_rules_that_no_case_tests(notes, model, readable):
    notes.repo.write({"skilleval.toml": SETTINGS + SETTINGS.replace("[agent]", "[probes]")})
    notes.write_cases([1, 2])
    notes.write({"split.json": {"train": [1], "test": [2]}})
    rules = [
        {"rule": "Lists actions", "quotation": "List each action", "case": 1},
        {"rule": "Names owners", "quotation": "each action's owner", "case": None},
    ]
    model.will_say({"rules": rules} if readable else "Sorry.", {"cases": [case(1)]})

    result = notes.new("--draft", "--cases", 1)

    reading, drafting = model.requests
    assert (result.exit_code, len(notes.suite.cases)) == (0, 3)
    assert ("Names owners" in drafting, "Lists actions" in drafting) == (readable, False)
    assert "Request 2." not in reading + drafting


def test_all_drafts_for_each_skill_under_one_cap_and_passes_over_a_broken_one(notes, model):
    notes.repo.write({f"skills/{name}/SKILL.md": skill_md(name, "Be brief.") for name in "abz"})
    notes.repo.write({"skills/a/evals/evals.json": "{"})
    model.will_say(*[{"cases": [case(1)]}] * 3)

    result = skilleval("new", "--draft", "--all", "--cases", 1, "--max-cost", 1.2)

    written = sorted(path.parts[-3] for path in notes.repo.root.glob("skills/*/evals/evals.json"))
    assert (result.exit_code, written, len(model.requests)) == (3, ["a", "b", "notes"], 2)
    for said in ("Skipped skills/a", "each of 3 skills", "Drafting for z stopped: budget spent"):
        assert said in result.stderr


@pytest.mark.parametrize("options", [[], ["notes", "--draft"], ["--draft", "--transcript", "a"]])
def test_all_goes_only_with_draft(notes, options):
    assert "--all goes with --draft" in skilleval("new", "--all", *options).stderr
