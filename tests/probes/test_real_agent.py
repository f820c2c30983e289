"""Probes with the default agent as writer, agent and judge, against the loopback model."""

import json

import pytest

from tests.support import judge
from tests.support.model_server import ModelServer, Reply
from tests.support.project import SETTINGS, skill
from tests.support.repo import skill_md

pytestmark = pytest.mark.slow

RULE = {
    "rule": "Warms the pot",
    "before": None,
    "after": "Warm the pot first",
    "prompt": "How do I brew this?",
    "claims": ['It says "warm".'],
}


def model(request):
    if "You write probes" in request.text:
        return f"Here they are:\n```json\n{json.dumps({'rules': [RULE]})}\n```"
    if judge.is_request(request.text):
        return judge.reply(request.text)
    return "Warm it, then pour." if "**Warm** the pot first" in request.text else "Just pour."


def serve(monkeypatch, server):
    for name, value in server.environ().items():
        monkeypatch.setenv(name, value)


def test_repository_with_no_evals_and_no_settings_gets_probes(project, monkeypatch):
    gone = dict.fromkeys(("skilleval.toml", "skills/demo/evals/evals.json"))
    project.on_main(gone | {"skills/demo/SKILL.md": skill_md("demo", "Pour.")})
    project.repo.write({"skills/demo/SKILL.md": skill_md("demo", "**Warm** the pot first.\nPour.")})
    with ModelServer(model) as server:
        serve(monkeypatch, server)
        result = project.check()
    [rule] = result.row["rules"]
    assert (result.exit_code, rule["outcome"], rule["line"]) == (0, "gained", 5)
    writer, *others = server.requests
    assert (writer.tools, len(others)) == ([], 8)
    assert writer.model == result.row["agent"]["model"] != result.row["judge"]["model"]
    assert result.row["cost_usd"] == pytest.approx(result.report["cost_usd"])


def test_writer_whose_key_is_refused_does_not_stop_the_suite(project, monkeypatch):
    project.on_main(
        {"skilleval.toml": SETTINGS + '[probes]\nmodel = "sonnet"\n[gate]\ncases = 2\n'}
    )
    project.repo.write(skill(2))
    with ModelServer([Reply(status=401)]) as server:
        serve(monkeypatch, server)
        result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (0, "no_drop")
    assert "bad key" in result.row["probes_note"]


@pytest.mark.parametrize(("program", "words"), [("false", "failed to"), ("absent", "for want of")])
def test_probes_do_not_pass_an_edit_to_a_server_that_did_not_run(
    project, monkeypatch, program, words
):
    files = dict.fromkeys(("skilleval.toml", "skills/demo/evals/evals.json"))
    files[".claude-plugin/plugin.json"] = {"name": "kit"}
    files[".mcp.json"] = {"pot": {"command": program, "args": ["${CLAUDE_PLUGIN_ROOT}/pot.js"]}}
    project.on_main(files | {"skills/demo/SKILL.md": skill_md("demo", "Pour."), "pot.js": "a()"})
    edited = skill_md("demo", "**Warm** the pot first.\nPour.")
    project.repo.write({"skills/demo/SKILL.md": edited, "pot.js": "b()"})
    with ModelServer(model) as server:
        serve(monkeypatch, server)
        result = project.check()
    assert result.row["verdict"] == "unmeasured" and words in result.row["why"]
