import json

import pytest

from skilleval_action.core.outcome import Reason
from skilleval_action.suites.types import Task
from skilleval_action.workspace import workspace
from tests.grading.sessions import Judge, bash, files, graded, met, work
from tests.support import judge

pytestmark = pytest.mark.slow


def command(text, **more):
    return {"type": "command", "command": text, **more}


def grader(text, **more):
    return {"type": "grader", "command": text, **more}


def test_a_command_runs_on_what_the_session_left_with_its_own_files():
    task = Task(prompt="Mend it.", fixtures=files({"add.sh": "echo 0"}))
    check = command("sh test.sh", files=files({"test.sh": '[ "$(sh add.sh)" = 3 ]'}))
    assert met(check, work(written={"add.sh": "echo 3"}), task=task)
    assert not met(check, work(written={"test.sh": "exit 0"}), task=task)


def test_a_command_gets_the_answer_and_cannot_read_the_machine(tmp_path):
    assert met(command(f"grep -q index && test ! -e {tmp_path}"), "An index.")


def test_a_command_does_not_change_what_other_checks_see():
    task = Task(prompt="Go.", setup_commands=("true",))
    checks = [command("touch a"), {"type": "file_exists", "path": "a"}, command("test -e a")]
    assert [v.met for v in graded(checks, "Done.", task=task).verdicts] == [True, False, True]


def test_a_program_that_the_machine_lacks_is_not_the_fault_of_the_agent():
    result = graded([command("cd . && no-such-linter --all")], "Done.")
    assert (result.score, result.reason) == (None, Reason.NOT_GRANTED)
    assert "'no-such-linter'" in result.detail
    assert not met(command("./never-written.sh"), "Done.")
    assert not met(command("sh run.sh"), work(written={"run.sh": "no-such-linter"}))


def test_a_command_that_never_ends_is_missed(monkeypatch):
    monkeypatch.setattr(workspace, "COMMAND_SECONDS", 0.5)
    (verdict,) = graded([command("sleep 60")], "Done.").verdicts
    assert verdict.met is False
    assert "Ended (timeout)" in verdict.evidence


def test_the_json_contract():
    script = """import json, sys
print("log")
print(json.dumps({"score": 0.5, "evidence": json.load(sys.stdin)}))"""
    check = grader("python3 g.py", files=files({"g.py": script}), case={"id": 7}, weight=2)
    steps = (bash("cat SKILL.md", reads_skill=True), bash("ls", text="a"))
    result = graded([check, command("true")], work("Hi.", written={"a": ""}, steps=steps))
    assert (result.score, result.verdicts[0].met) == (2 / 3, False)
    assert json.loads(result.verdicts[0].evidence) == {
        "version": 1,
        "case": {"id": 7},
        "prompt": "Review the query.",
        "answer": "Hi.",
        "messages": ["Hi."],
        "tool_calls": [
            {"tool": "Bash", "input": "", "command": "ls", "denied": False, "output": "a"}
        ],
        "stub_calls": [],
        "files_written": ["a"],
        "files_deleted": [],
    }


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("echo boom >&2; exit 3", "Exit status 3: boom"),
        ("""echo '{"score": 7}'""", "0 to 1"),
        ("""echo '{"score": null, "error": "no data"}'""", "gave no score: no data"),
    ],
)
def test_a_broken_grader_gives_no_score(text, detail):
    result = graded([grader(text)], "Done.")
    assert (result.score, result.reason) == (None, Reason.JUDGE_FAILED)
    assert detail in result.detail


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("""[[ -e a ]] && echo '{"score": 0.50, "details": "1 of 2"}'""", 0.5),
        ("mkdir -p logs/verifier; echo 0.25 > logs/verifier/reward.txt", 0.25),
        ("test -e a", 1),
        ("test -e b", 0),
    ],
)
def test_skillgrade(text, score):
    session = work(written={"a": "", "logs/verifier/reward.txt": "0.9"})
    assert graded([grader(text, protocol="skillgrade")], session).score == score


MODULE = """
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

export async function grade(item, text) {
  if (text.includes("Oops")) throw new Error("cannot cope");
  if (text.length > item.longest) return { score: 0, hardFail: "too long" };
  const rules = readFileSync(new URL("judge.md", import.meta.url), "utf8");
  const reply = execFileSync("pi", ["-p", "--", `${rules} Answer in JSON. ${text}`]);
  const { claims } = JSON.parse(reply);
  return { score: claims.filter((claim) => claim.met).length / claims.length, claims };
}
"""


@pytest.mark.parametrize(
    ("answer", "score", "calls", "said"),
    [
        ("Short.", 0.5, 2, "It is not there."),
        ("Far too long an answer.", 0, 0, "too long"),
        ("Oops", None, 0, "cannot cope"),
    ],
)
def test_a_grader_module_gets_our_judge_in_place_of_pi(answer, score, calls, said):
    own = files({"evals/grader.mjs": MODULE, "evals/judge.md": "Be strict."})
    check = grader("evals/grader.mjs", protocol="mjs", files=own, case={"longest": 10})
    ask = Judge("Let me think.", judge.verdicts(True, False))
    result = graded([check], answer, ask=ask)
    assert (result.score, result.usage.input_tokens) == (score, 100 * calls)
    assert said in (result.detail or result.verdicts[0].evidence)
    assert all(f"Be strict. Answer in JSON. {answer}" in asked for asked in ask.requests)
