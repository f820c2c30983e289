import json
import tomllib

import pytest

from tests.hillclimb.support import EVALS, HOLDOUT, HOLDOUT_WORDS, SKILL, TRAIN, adding, suite
from tests.support.model_server import ModelServer
from tests.support.repo import skill_md

pytestmark = pytest.mark.slow


@pytest.mark.timeout(1500)
def test_with_the_local_model_only_the_real_patch_is_kept(hill):
    body = "You answer questions about our shop, in five words or fewer."
    train = ["What is the shop called?", "What is the name of your shop?", "Name the shop."]
    holdout = ["Tell me the shop's name.", "Which name does the shop have?", "The shop is called?"]
    hill.repo.commit(
        {
            SKILL: skill_md("notes", body),
            EVALS: suite(train, holdout, expected=["Marigold"]),
            "skilleval.toml": '[agent]\nkind = "local"\n',
        }
    )
    hill.proposes(
        adding("Be friendly.", body),
        adding(f'If asked "{train[0]}", say Marigold.', body),
        adding("Our shop goes by the name Marigold.", body),
    )

    hill.climb("--rounds", 3, "--min-gain", 0.3, "--runs", 6)

    record = hill.record
    assert hill.verdicts == ["stall", "refused", "kept"]
    assert record["final"]["splits"]["holdout"]["gain"]["delta"] > 0
    diff = hill.repo.git("diff", "main", record["branch"])
    added = [line for line in diff.splitlines() if line.startswith("+") and line[1] != "+"]
    assert added == ["+Our shop goes by the name Marigold."]


def test_claude_as_proposer_is_sent_nothing_of_holdout(hill, monkeypatch):
    cases = suite()
    for case, word in zip(cases["evals"][len(TRAIN) :], HOLDOUT_WORDS, strict=True):
        case["id"] = f"{word}-id"
        case["expected_output"] = f"A {word} reference"
        case["files"] = [{"path": f"{word}.txt", "content": f"A {word} fixture"}]
        case["assertions"] = [*case["assertions"], {"type": "contains", "value": word}]
    hill.repo.commit({EVALS: cases})
    patches = [
        adding("Be warm when it is about fruit."),
        adding(f"If told: {HOLDOUT[1]}, sign off.", change=HOLDOUT[2]),
        adding("Be nice."),
        adding("Be brief."),
        {"failures": [{"id": 1, "kind": "real_gap"}]},
    ]
    with ModelServer([f"```json\n{json.dumps(patch)}\n```" for patch in patches]) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        hill.climb("--proposer", "claude")

    assert hill.verdicts == ["overfit", "refused", "stall", "stall"]
    assert any(prompt in HOLDOUT for prompt in hill.sessions)
    assert len(server.requests) == len(patches)
    for request in server.requests:
        sent = json.dumps([request.body, request.headers])
        assert TRAIN[0] in sent
        assert not [word for word in HOLDOUT_WORDS if word in sent]
        assert request.tools == []


def test_a_cheaper_model_is_kept_only_if_quality_holds(hill, monkeypatch):
    models = {"tested": "claude-opus-4-5", "poor": "claude-haiku-4-5", "good": "claude-sonnet-4-5"}
    hill.repo.commit({"skilleval.toml": f'[agent]\nmodel = "{models["tested"]}"\n'})
    hill.proposes(*({"change": "Use less", "model": models[name]} for name in ("poor", "good")))
    aim = ("--goal", "cost", "--margin", 0.45, "--runs", 3, "--rounds", 2, "--max-cost", 100)
    choices = ("--edit", "model", "--try-models", f"{models['poor']},{models['good']}")

    def answer(request):
        return "No." if request.model == models["poor"] else "Note: done. Regards"

    with ModelServer(answer) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        hill.climb(*aim, *choices)

    record = hill.record
    assert (hill.verdicts, record["advice"]) == (["worse", "kept"], "merge")
    assert record["final"]["splits"]["holdout"]["gain"]["delta"] == pytest.approx(0.4)
    settings = tomllib.loads(hill.repo.git("show", f"{record['branch']}:skilleval.toml"))
    assert settings["skills"] == {"skills/notes": {"agent": {"model": models["good"]}}}
