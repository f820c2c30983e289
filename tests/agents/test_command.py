"""The `command` agent, and through it what all sessions have in common."""

import errno
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from skilleval_action.agents import skill_layout
from skilleval_action.core.outcome import Reason, Usage
from skilleval_action.core.settings import AgentSettings, Grants, ModelSettings
from skilleval_action.runner import session
from skilleval_action.sandbox import resource_limits
from skilleval_action.suites.types import Stub, Task
from tests.agents import support
from tests.agents.support import Control, skill


def execute(script, copy=None, *, task=None, control=None, environ=None, grants=None, **settings):
    settings = AgentSettings(kind="command", command=["sh", "./agent.sh"], **settings)
    files = support.files({"agent.sh": script, "rules.md": "Be brief."})
    variables = {**os.environ, **(environ or {})}
    harness = session.prepare(settings, Grants(**grants or {}), files, variables)
    return session.execute(
        harness, copy, Task(**{"prompt": "Hi", **(task or {})}), control or Control()
    )


def reporting(usage):
    return f"cat > $SKILLEVAL_USAGE_FILE <<'END'\n{usage}\nEND\necho Done."


def test_the_prompt_comes_on_stdin_and_the_skill_by_its_folder():
    script = 'cat; echo " ${SKILLEVAL_SKILL_DIR+yes}"; tail -1 "$SKILLEVAL_SKILL_DIR/SKILL.md"; ls'

    assert execute(script, skill()).outcome.answer == f"Hi yes\n{support.BODY}"
    assert execute(script).outcome.answer == "Hi"


def test_a_long_prompt_need_not_be_read():
    assert execute("echo Done.", task={"prompt": "x" * 2_000_000}).outcome.answer == "Done."


def test_only_listed_variables_are_passed_and_their_values_are_not_kept():
    environ = {"MY_KEY": 'made-up-"secret"', "OTHER": "seen", "GITHUB_TOKEN": "made-up-token"}
    script = 'echo "${#MY_KEY} $MY_KEY $OTHER$GITHUB_TOKEN." | tee out "$MY_KEY"'
    work = execute(script, environ=environ, env=["MY_KEY"])

    assert work.outcome.answer == "16 [hidden] ."
    assert {path: file.text for path, file in work.changes.written.items()} == {
        "out": "16 [hidden] .\n",
        "[hidden]": "16 [hidden] .\n",
    }


def test_a_secret_inside_an_office_document_is_not_kept():
    write = (
        "import os, zipfile\n"
        "for name, text in (('a.docx', os.environ['MY_KEY']), ('b.docx', 'plain')):\n"
        "    with zipfile.ZipFile(name, 'w', zipfile.ZIP_DEFLATED) as z:\n"
        "        z.writestr('word/document.xml', f'<w:t>{text}</w:t>' * 2)\n"
        "        z.writestr('word/styles.xml', 'kept')\n"
        "open('cut.zip', 'wb').write(open('b.docx', 'rb').read()[:60])"
    )
    script = f"python3 -c {shlex.quote(write)}; echo Done."
    work = execute(script, environ={"MY_KEY": "made-up-secret"}, env=["MY_KEY"])

    def members(name):
        archive = zipfile.ZipFile(io.BytesIO(work.changes.written[name].data))
        return [archive.read(member).decode() for member in archive.namelist()]

    assert members("a.docx") == ["<w:t>[hidden]</w:t>" * 2, "kept"]
    assert members("b.docx") == ["<w:t>plain</w:t>" * 2, "kept"]
    assert len(work.changes.written["cut.zip"].data) == 60


def test_no_part_of_a_secret_is_left_where_a_long_error_is_cut():
    script = 'for i in $(seq 500); do printf %s "$MY_KEY"; done >&2; exit 1'
    detail = execute(script, environ={"MY_KEY": "Q" * 37}, env=["MY_KEY"]).outcome.detail

    assert "characters left out" in detail
    assert "Q" not in detail


def test_home_and_workspace_are_fresh_each_time():
    script = "ls -A . ~ | grep -c mark; touch mark ~/mark"

    assert [execute(script).outcome.answer for _ in range(2)] == ["0", "0"]


def test_what_is_not_reported_is_unknown():
    outcome = execute("echo Done.").outcome

    assert outcome.usage == Usage(input_tokens=None, output_tokens=None, cost_usd=None)
    assert (outcome.triggered, outcome.tools_hidden) == (None, True)


def test_the_usage_file_is_read_even_when_the_program_fails():
    calls = [{"tool": "Bash", "command": "ls", "input": {"command": "ls"}}]
    usage = {
        "cost_usd": 0.25,
        "input_tokens": 9,
        "triggered": True,
        "model": "m",
        "tool_calls": calls,
    }
    control = Control()
    outcome = execute(reporting("\ufeff" + json.dumps(usage)) + "; exit 3", control=control).outcome

    assert outcome.usage == Usage(input_tokens=9, output_tokens=None, cost_usd=0.25)
    assert (outcome.triggered, outcome.model, outcome.tools_hidden) == (True, "m", False)
    assert [step.command for step in outcome.steps if step.tool] == ["ls"]
    assert (outcome.reason, control.payments) == (Reason.CRASH, [0.25])


@pytest.mark.parametrize(
    ("script", "reason", "detail"),
    [
        ("echo Half; echo Broke >&2; exit 3", Reason.CRASH, "exited with 3: Broke"),
        ("kill -9 $$", Reason.CRASH, "killed by signal 9"),
        ("echo ' '", Reason.EMPTY, "no answer"),
        ("yes", Reason.OUTPUT_LIMIT, "8,000,000 bytes"),
        ("yes >&2", Reason.OUTPUT_LIMIT, "8,000,000 bytes"),
        (reporting('{"cost_usd": -1}'), Reason.CRASH, "cost_usd: Input should be greater"),
        (reporting('{"cost_usd": NaN}'), Reason.CRASH, "cost_usd"),
        (reporting("{"), Reason.CRASH, "SKILLEVAL_USAGE_FILE"),
        ("truncate -s 2G big; sleep 600", Reason.WORKSPACE_LIMIT, "1,000,000,000 bytes"),
    ],
)
def test_a_fault_has_its_reason(script, reason, detail):
    outcome = execute(script).outcome

    assert outcome.reason == reason
    assert detail in outcome.detail


@pytest.mark.parametrize("ending", ["timeout", "cancel", "exit"])
def test_no_child_outlives_the_session(ending):
    seconds, control = support.unique_sleep(), Control()
    script = f"trap '' TERM; (setsid sleep {seconds} &); sleep {seconds} & sleep 0.1; echo Done."
    if ending != "exit":
        script += f"; (cd /; exec setsid sleep {seconds}) & wait"
    if ending == "cancel":
        control.stop_when(lambda: support.running(seconds), Reason.CANCELLED)
    work = execute(script, control=control, timeout=0.5 if ending == "timeout" else 60)

    expected = {"timeout": Reason.TIMEOUT, "cancel": Reason.CANCELLED, "exit": None}
    assert work.outcome.reason == expected[ending]
    assert support.eventually(lambda: not support.running(seconds), 2)


def test_locked_and_very_deep_folders_are_removed(nothing_is_left):
    deep = "/".join(["d"] * 1500)
    execute(f"mkdir -p ~/{deep} ~/locked/in; chmod 0 ~/locked; echo Done.")

    assert list(nothing_is_left.iterdir()) == []


def test_a_disk_that_fills_up_is_named_not_blamed_on_the_skill(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(resource_limits.shutil, "disk_usage", lambda _: usage)

    assert execute("exit 1").outcome.reason == Reason.DISK_FULL


def test_a_disk_that_is_full_from_the_start_is_named(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(skill_layout, "write_files", full)
    outcome = execute("echo Done.").outcome

    assert outcome.reason == Reason.DISK_FULL
    assert tempfile.gettempdir() in outcome.detail


def test_later_turns_get_the_history_and_replies_follow_questions_only():
    script = """case $(cat) in
        First) echo Noted.;;
        Hi) printf 'Which one?\\n';;
        Red) grep -c 'Noted' "$SKILLEVAL_HISTORY_FILE"; printf '```\\na ? b\\n```';;
        *) echo Unasked;;
    esac"""
    work = execute(script, task={"prior_turns": ["First"]}, grants={"replies": ["Red", "Blue"]})

    assert work.outcome.answer == "Which one?\n\n1\n```\na ? b\n```"


def test_instructions_other_skills_and_stubs_are_within_reach():
    task = {"other_skills": {"wave": skill().files}, "stubs": {"gh": Stub(stdout="stubbed")}}
    script = 'cat "$SKILLEVAL_SYSTEM_FILE"; ls "$SKILLEVAL_SKILLS_DIR"; gh pr list'
    work = execute(script, skill(), task=task, instructions=["rules.md"])

    assert work.outcome.answer == "Be brief.greet\nwave\nstubbed"
    assert work.changes.stub_calls == ("gh pr list",)


@pytest.mark.parametrize("name", ["../../escape", "two words", "..", "/etc/x"])
def test_a_skill_and_its_links_stay_inside_the_session_whatever_its_name(name, nothing_is_left):
    far = "../" * 7 + "far.md"
    copy = skill(more={far: "Far text."}).model_copy(update={"name": name})

    assert execute(f'cat "$SKILLEVAL_SKILL_DIR/{far}"', copy).outcome.answer == "Far text."
    assert list(nothing_is_left.iterdir()) == []


def test_set_up_commands_never_run_without_a_sandbox(no_sandbox, tmp_path):
    work = execute("echo Done.", task={"setup_commands": [f"touch {tmp_path}/ran"]})

    assert work.outcome.reason == Reason.NOT_GRANTED
    assert not (tmp_path / "ran").exists()


def test_as_a_judge_it_gets_the_system_text_first():
    judge = session.prepare(
        ModelSettings(kind="command", command=["cat"]), Grants(), {}, os.environ
    )

    assert (
        session.ask(judge, "Judge this.", "An answer.", Control()).answer
        == "Judge this.\n\nAn answer."
    )


@pytest.mark.slow
def test_a_real_disk_that_fills_up_is_named(tmp_path):
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", tmp_path]
    code = (
        "from tests.agents.test_command import execute;"
        "print(execute('cat /dev/zero > big; echo Done.').outcome.reason)"
    )
    done = subprocess.run(
        [*small_disk, sys.executable, "-c", code],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )

    assert done.stdout.strip() == Reason.DISK_FULL, done.stderr


@pytest.mark.slow
def test_the_local_model_answers_for_nothing_and_never_judges():
    harness = session.prepare(AgentSettings(kind="local"), Grants(), {}, os.environ)
    outcome = session.execute(harness, skill(), Task(prompt="Greet Bob."), Control()).outcome
    without = session.execute(harness, None, Task(prompt="Greet Bob."), Control()).outcome

    assert (outcome.reason, outcome.usage.cost_usd) == (None, 0)
    assert outcome.usage.input_tokens != without.usage.input_tokens
    assert session.ask(harness, "Judge.", "This.", Control()).reason == Reason.JUDGE_FAILED
