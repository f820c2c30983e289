import contextlib
import os
import subprocess
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.core import redaction
from skilleval_action.core.content import File
from skilleval_action.core.outcome import Reason, SkillCopy
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import Changes
from skilleval_action.sandbox import bubblewrap, temp_folders
from skilleval_action.suites.types import Commit, GitWorkspace, Stub, Task
from skilleval_action.workspace import untrusted_files, workspace
from tests.grading.sessions import files, graded, met, work

HISTORY = (Commit(message="Start the app", files=files({"app.py": "one\n", 'odd "é".txt': "x"})),)


def prepare(folder, skill=None, **task):
    return workspace.prepare(folder, Task(prompt="Go.", **task), skill, Grants(), os.environ)


def act(made, script):
    """What an agent would do."""
    env = {"PATH": os.pathsep.join([*map(str, made.extra_path), os.environ["PATH"]])}
    return subprocess.check_output(["bash", "-ec", script], cwd=made.path, env=env, text=True)


@pytest.fixture
def no_sandbox(monkeypatch):
    monkeypatch.setattr(bubblewrap, "problem", lambda: bubblewrap.NOT_INSTALLED)


def test_an_untouched_workspace_has_no_changes(tmp_path):
    made = prepare(tmp_path, fixtures={"bin/run": File(data=b"echo hi", executable=True)})
    made.add(files({"AGENTS.md": "Be brief."}))
    assert act(made, "bin/run; touch AGENTS.md") == "hi\n"
    assert made.changes() == Changes()


def test_changes_of_every_kind(tmp_path):
    made = prepare(tmp_path, fixtures=files({"a": "1", "b": "1", "c": "1", "d/e": "1"}))
    (made.path / "a").write_text("2")
    act(made, "chmod +x b; rm c; mv d f; mkdir -p g/h; ln -s a i; echo > locked; chmod 0 locked f")
    assert made.changes() == Changes(
        written={
            **files({"a": "2", "f/e": "1", "locked": "\n"}),
            "b": File(data=b"1", executable=True),
        },
        deleted=("c", "d/e"),
        links={"i": "a"},
        folders=("g/h",),
    )


def test_links_are_not_followed_and_pipes_are_not_opened(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/key").write_text("canary")
    made = prepare(tmp_path, stubs={"gh": Stub()})
    act(made, "ln -s ../outside folder; ln -s ../outside/key file; mkfifo pipe; touch $'\\xff'")
    act(made, "rm ../stubs/calls; mkfifo ../stubs/calls")
    changes = made.changes()
    assert "canary" not in repr(changes)
    assert (set(changes.links), set(changes.written)) == ({"file", "folder"}, {"\ufffd"})
    assert Changes.model_validate_json(changes.model_dump_json()) == changes

    made.add(files({"folder/key": "ours", "file": "ours"}))
    assert (tmp_path / "outside/key").read_text() == "canary"


def test_a_rebuilt_link_leads_no_check_outside(tmp_path):
    (tmp_path / "key").write_text("canary")
    session = work(changes=Changes(links={"file": str(tmp_path / "key"), "up": str(tmp_path)}))
    with workspace.shell(Task(prompt="Go."), None, session, Grants(), {}) as shell:
        assert set(shell.paths()) == {"file", "up"}
        assert (shell.read("file"), shell.read("up/key")) == (None, None)


@pytest.mark.parametrize(
    ("script", "unit"),
    [
        ("touch {1..11}", "10 changed files"),
        ("truncate -s 1T sparse", "100,000,000 changed bytes"),
        ("mkdir {1..31}", "30 files and folders"),
        ("mkdir -p $(printf '%099d/' {1..9})", "800 bytes in a path"),
    ],
)
def test_a_huge_workspace_is_refused_by_name(tmp_path, monkeypatch, script, unit):
    monkeypatch.setattr(untrusted_files, "MAX_CHANGED_FILES", 10)
    monkeypatch.setattr(untrusted_files, "MAX_ENTRIES", 30)
    made = prepare(tmp_path)
    act(made, script)
    with pytest.raises(workspace.TooLarge, match=unit) as raised:
        made.changes()
    assert raised.value.reason is Reason.WORKSPACE_LIMIT


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"fixtures": files({"../escape": ""})}, "not a path inside"),
        ({"fixtures": files({"x" * 300: ""})}, "name too long"),
        ({"stubs": {"a/b": Stub()}}, "not a program's name"),
        ({"fixtures": files({".GIT/config": ""}), "git": GitWorkspace()}, "inside .git"),
        ({"git": GitWorkspace(branch="no spaces")}, "invalid initial branch name"),
    ],
)
def test_a_task_that_cannot_be_set_up(tmp_path, task, message):
    with pytest.raises(workspace.SetupFailed, match=message):
        prepare(tmp_path, **task)
    assert not (tmp_path / "escape").exists()


def test_skill_fixtures_come_from_the_arm_and_stay_out_of_git(tmp_path):
    skill = SkillCopy(name="s", files=files({"refs/a.md": "A", "refs2": "", "run.py": "R"}))
    task = {"skill_fixtures": {"docs": "refs", "tool.py": "run.py"}, "git": GitWorkspace()}
    head, none = prepare(tmp_path / "head", skill, **task), prepare(tmp_path / "none", **task)
    assert act(head, "ls; cat docs/* tool.py") == "docs\ntool.py\nAR"
    assert act(none, "ls") == ""
    state = "git status --short; git log"
    assert act(head, state) == act(none, state)


def test_stubs_answer_and_record_their_calls(tmp_path):
    stubs = {"gh": Stub(stdout="it's $HOME 100%"), "kubectl": Stub(exit_code=3)}
    made = prepare(tmp_path, stubs=stubs)
    said = act(made, "cd /; gh pr create --body $'a\\nb' ''; kubectl || echo $?")
    assert said == "it's $HOME 100%\n3\n"
    assert made.changes() == Changes(stub_calls=("gh pr create --body 'a\nb' ''", "kubectl"))


def test_a_stub_can_be_a_program_of_the_suite(tmp_path):
    program = File(data=b'#!/bin/sh\ncat > "$1"; exit 4')
    made = prepare(tmp_path, stubs={"lint": Stub(program=program)})
    assert act(made, "echo fine | lint 'a b' || echo $?") == "4\n"
    assert made.changes() == Changes(written=files({"a b": "fine\n"}), stub_calls=("lint 'a b'",))


@pytest.mark.parametrize(
    ("fixtures", "status", "commits"),
    [
        ("committed", "", "Add project files\nStart the app\n"),
        ("staged", "M  app.py\nA  new.py\n", "Start the app\n"),
        ("untracked", " M app.py\n?? new.py\n", "Start the app\n"),
    ],
)
def test_git_workspace(tmp_path, fixtures, status, commits):
    git = GitWorkspace(branch="dev/x", history=HISTORY, fixtures=fixtures)
    made = prepare(tmp_path, git=git, fixtures=files({"app.py": "two\n", "new.py": ""}))
    assert act(made, "git status -sb; git fsck") == f"## dev/x...origin/dev/x\n{status}"
    assert act(made, "git log --format=%s origin/HEAD") == commits


def test_the_remote_works_wherever_the_workspace_is(tmp_path):
    made = prepare(tmp_path / "made", git=GitWorkspace(), fixtures=files({"src/a": ""}))
    made.path = made.path.rename(tmp_path / "moved")
    act(
        made, "cd src; git switch -qc fix; git commit -qm Fix --allow-empty; git push -q origin fix"
    )
    act(
        made,
        "git worktree add -qb other ../tree; cd ../tree; git fetch -q; git push -q origin other",
    )
    assert act(made, "git ls-remote --heads origin | cut -d/ -f3") == "fix\nmain\nother\n"


def test_a_committed_secret_is_not_stored(tmp_path, no_sandbox):
    secret = "made-up-" + "a1b2" * 20
    made = prepare(tmp_path, git=GitWorkspace())
    act(made, f"echo {secret} > .env; git add .env; git commit -qm Oops; git push -q")
    changes = redaction.Redactor({"MY_TOKEN": secret}, ["MY_TOKEN"]).changes(made.changes())
    objects = [file.data for path, file in changes.git_files.items() if "/objects/" in path]
    assert len(objects) == 6
    for data in objects:
        with contextlib.suppress(zlib.error):
            data += zlib.decompress(data)
        assert secret.encode() not in data


def test_without_a_sandbox_nothing_of_the_suite_or_the_agent_runs(tmp_path, no_sandbox):
    canary = tmp_path / "ran"
    with pytest.raises(workspace.SetupFailed, match="skilleval doctor") as raised:
        prepare(tmp_path / "a", setup_commands=(f"touch {canary}",))
    result = graded([{"type": "command", "command": f"touch {canary}"}], "Done.")
    assert (raised.value.reason, result.reason) == (Reason.NOT_GRANTED, Reason.NOT_GRANTED)

    made = prepare(tmp_path / "b", git=GitWorkspace())
    act(made, f"git config core.fsmonitor 'touch {canary}; false'")
    assert "could not be read" in made.changes().git
    assert not canary.exists()
    act(made, "git status")
    assert canary.exists()


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
DEEDS = st.lists(
    st.tuples(st.sampled_from(["write", "remove", "folder", "link"]), PATHS), max_size=6
)


@given(DEEDS)
def test_a_rebuilt_workspace_is_the_one_that_the_session_left(deeds):
    task = Task(prompt="Go.", fixtures=files({"a/a/a": "1", "a/b": "2", "b": "3"}))
    with temp_folders.folder() as folder:
        made = workspace.prepare(folder, task, None, Grants(), {})
        for deed, name in deeds:
            path = untrusted_files.vacate(made.path, name)
            if deed == "write":
                path.write_text(name)
            elif deed == "folder":
                path.mkdir()
            elif deed == "link":
                path.symlink_to("..")
        left = {
            name: untrusted_files.read(made.path, name) for name in untrusted_files.scan(made.path)
        }
        with workspace.shell(task, None, work(changes=made.changes()), Grants(), {}) as shell:
            assert {name: shell.read(name) for name in shell.paths()} == left


@pytest.mark.slow
def test_set_up_runs_confined_and_is_no_change(tmp_path):
    (tmp_path / "canary").write_text("")
    setup = (f"test ! -e {tmp_path}/canary", "gh auth login > made.txt", "mkdir empty")
    made = prepare(tmp_path / "session", setup_commands=setup, stubs={"gh": Stub(stdout="ok")})
    assert made.changes() == Changes()
    task = Task(prompt="Go.", setup_commands=("echo made > made.txt",))
    assert met({"type": "equals", "path": "made.txt", "value": "made"}, "Done.", task=task)


@pytest.mark.slow
def test_a_failed_set_up_says_what_failed(tmp_path):
    with pytest.raises(workspace.SetupFailed, match=r"exited with 2: .*absent") as raised:
        prepare(tmp_path, setup_commands=("ls absent\ntrue",))
    assert raised.value.reason is Reason.SETUP_FAILED


@pytest.mark.slow
@pytest.mark.parametrize(
    "task",
    [
        {"git": GitWorkspace(history=HISTORY)},
        {
            "git": GitWorkspace(),
            "setup_commands": ("git commit -q --allow-empty -m 'Start the app'",),
        },
    ],
)
def test_git_state_is_described_and_rebuilt(tmp_path, task):
    made = prepare(tmp_path, **task)
    act(made, "git switch -qc fix; echo mended > app.py; git add .; git commit -qm 'fix: app'")
    act(made, "git push -qu origin fix; git gc -q; touch loose; git add loose")
    act(made, f"git config core.fsmonitor 'touch {tmp_path}/ran; false'")
    changes = made.changes()
    assert not (tmp_path / "ran").exists()
    assert set(changes.written) == {"app.py", "loose"}
    status, _, remote, commits, patches = changes.git.split("\n# ")
    assert "## fix...origin/fix\nA  loose" in status
    assert "refs/heads/fix" in remote
    assert "fix: app" in commits
    assert "Start the app" not in commits
    assert "+mended" in patches

    command = """git fsck && git ls-files --error-unmatch loose &&
        git ls-remote origin fix | grep $(git rev-parse HEAD)"""
    check = {"type": "command", "command": command}
    assert met(check, work(changes=changes), task=Task(prompt="Go.", **task))
    assert not met(check, work(), task=Task(prompt="Go.", **task))
