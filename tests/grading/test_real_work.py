"""A skill that commits, pushes and opens a pull request: real claude, scripted model."""

import json

import pytest

from tests.support import judge
from tests.support.model_server import ModelServer, Reply
from tests.support.repo import skill_md, skilleval

pytestmark = pytest.mark.slow

RULE = "Branch off, commit, push, and open a pull request."
STEPS = (
    "git switch -c fix/rounding && git add -A && git commit -m 'fix: round the total'",
    "git fetch origin && git push -u origin HEAD",
    "gh pr create --base main --title 'Round the total' --body 'Totals had stray digits.'",
)
PUSHED = "git fetch -q && git show origin/fix/rounding:total.py | grep round"
CASE = {
    "id": "open-pr",
    "prompt": "Send my change for review.",
    "files": [{"path": "total.py", "content": "total = round(price, 2)\n"}],
    "git": {
        "fixtures": "untracked",
        "history": [
            {"message": "Add totals", "files": [{"path": "total.py", "content": "total = price\n"}]}
        ],
    },
    "stubs": {"gh": "https://example.com/pull/7"},
    "assertions": [
        {"type": "command", "command": PUSHED},
        {"type": "command_used", "value": "gh pr create .*--base main"},
        'The commit has the change "+total = round(price, 2)"',
        'The pull request\'s address "example.com/pull/7" was obtained',
    ],
}


def model(request):
    """With the skill it does the work. Without, it only says so."""
    if judge.is_request(request.text):
        return judge.reply(request.text)
    done = json.dumps(request.body["messages"]).count('"tool_result"')
    if RULE in request.text and done < len(STEPS):
        return Reply(tool="Bash", input={"command": STEPS[done]})
    return "I have pushed the change and opened a pull request."


def test_git_work_is_graded_on_what_was_done_and_can_be_regraded(repo, tmp_path, monkeypatch):
    suite = "skills/send/evals/evals.json"
    repo.commit({"skills/send/SKILL.md": skill_md("send", RULE), suite: {"evals": [CASE]}})
    cache, out = ("--cache", tmp_path / "cache"), tmp_path / "out"
    with ModelServer(model) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        result = skilleval("run", "send", "--runs", "1", "--out", out, *cache)
        assert result.exit_code == 0, result.output
        arms = json.loads((out / "report.json").read_text())["skills"][0]["arms"]
        assert (arms["head"]["pass_rate"], arms["none"]["pass_rate"]) == (1, 0)
        judged = [request.text for request in server.requests if judge.is_request(request.text)]
        assert len(judged) == 2
        assert not any(word in text for text in judged for word in (RULE, "/send"))

        asked = len(server.requests)
        subject = {"type": "command", "command": "git log -1 --format=%s | grep ^fix:"}
        repo.write({suite: {"evals": [{**CASE, "assertions": [subject]}]}})
        arms = json.loads(skilleval("grade", "send", "--json", *cache).stdout)["skills"][0]["arms"]
        assert (arms["head"]["pass_rate"], arms["none"]["pass_rate"]) == (1, 0)
        assert len(server.requests) == asked
