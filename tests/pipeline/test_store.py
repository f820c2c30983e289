"""Nothing is paid for twice, and nothing stale is trusted."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from skilleval_action.core.outcome import Outcome, Reason
from skilleval_action.core.work import Work
from skilleval_action.runner.store import Entry, Store
from tests.support import judge
from tests.support.project import AGENT, SETTINGS, TOPICS, but, case, skill, suite

NOTE = Entry("note", str)


def versions(project):
    return {line.split()[0] for line in project.served()}


def start_check(project, *args):
    command = [sys.executable, "-m", "skilleval_action", "check", *project.options(), *args]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for_sessions(project, number):
    while len(list(project.cache.glob("*/sessions/*/*.json"))) < number:
        time.sleep(0.01)


def test_merged_head_serves_as_base_and_none_serves_every_version(project):
    project.repo.commit(skill(2))
    project.check()
    project.served()
    project.on_main({})
    project.repo.commit(skill(3))
    result = project.check()
    assert versions(project) == {"3"}
    assert result.row["arms"]["base"]["pass_rate"] == 1
    assert result.row["lift"]["delta"] > 0


def test_red_never_rests_on_stored_base_sessions(project):
    project.run("run", "demo")
    project.served()
    project.repo.commit(skill(2, knows=()))
    assert project.check().exit_code == 1
    assert versions(project) == {"1", "2"}


def test_sessions_older_than_a_week_do_not_stand_for_base(project, monkeypatch):
    project.run("run", "demo")
    project.served()
    later = time.time() + 8 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    project.repo.commit(skill(2))
    result = project.check()
    assert (result.report["sessions"]["cached"], "none" in versions(project)) == (0, True)


def test_new_check_or_judge_reruns_no_agent(project):
    project.run("run", "demo")
    project.served()
    claims = [case(topic, assertions=['Says "the answer"']) for topic in TOPICS]
    settings = f"{SETTINGS}[judge]\ncommand = {list(judge.COMMAND)}\n"
    project.repo.write({"skilleval.toml": settings, **suite(*claims)})
    result = project.run("run", "demo", "--runs", "1")
    assert (result.row["arms"]["head"]["pass_rate"], project.served()) == (1, [])


@pytest.mark.parametrize(
    "edit",
    [
        {"agent.sh": AGENT + "# edited\n"},
        {"skilleval.toml": SETTINGS + 'model = "other"'},
        {"skilleval.toml": SETTINGS + 'thinking = "high"'},
        {"skilleval.toml": SETTINGS + '[grants]\nhosts = ["example.com"]'},
        {"skills/demo/references/more.md": "More."},
        suite(case("alpha", files=[{"path": "a.txt", "content": "a"}])),
    ],
)
def test_whatever_can_affect_a_session_is_in_its_key(project, edit):
    arguments = ("run", "demo", "--ids", "alpha", "--runs", "1")
    project.run(*arguments)
    project.served()
    project.repo.write(edit)
    project.run(*arguments)
    assert "1 alpha" in project.served()


def test_more_repeats_add_to_the_stored_ones(project):
    project.run("run", "demo", "--runs", "1")
    assert project.run("run", "demo", "--runs", "3").report["sessions"]["run"] == 2 * 2 * 4


def test_alias_that_now_means_another_model_is_a_miss(project):
    project.set(model="model-1")
    project.run("run", "demo")
    project.served()
    project.set(model="model-2")
    project.repo.commit(skill(2))
    result = project.check()
    assert result.row["agent"]["model"] == "model-2"
    assert "none" in versions(project)
    assert project.check().report["sessions"]["run"] == 0


def test_damaged_entries_are_misses(project):
    project.repo.commit(skill(2, knows=but("beta")))
    project.check()
    entries, dice = sorted(project.cache.rglob("*.json")), random.Random(0)
    contents = [path.read_bytes() for path in entries]
    for path, content in zip(entries, contents, strict=True):
        flipped = content.replace(b"no idea", b"the answer about").replace(b"false", b"true")
        cut = content[: len(content) // 2]
        path.write_bytes(dice.choice([b"", b"\xff\x00", cut, flipped, dice.choice(contents)]))
    assert project.check().row["regressed_cases"] == ["beta"]


def test_no_cache_stores_nothing(project):
    project.repo.commit(skill(2))
    assert project.check("--no-cache").exit_code == 0
    assert not project.cache.exists()


def test_least_recently_used_entries_go_when_the_store_is_full(tmp_path):
    store = Store(tmp_path, max_bytes=3500)
    for number in range(6):
        store.put(NOTE, str(number), "x" * 1000)
    for path in tmp_path.rglob("*.json"):
        os.utime(path, (1, 1))
    assert store.get(NOTE, "0") and store.get(NOTE, "4")
    store.prune()
    assert store.get(NOTE, "0") and store.get(NOTE, "4")
    assert len(list(tmp_path.rglob("*.json"))) == 3


def test_decisions_do_not_depend_on_jobs(project):
    project.repo.commit(skill(2, knows=but("beta")))
    seen = []
    for jobs in (1, 8):
        row = project.check("--no-cache", "--jobs", jobs).row
        seen.append((row["change"], row["breaks"], sorted(project.served())))
    assert seen[0] == seen[1]


def test_report_counts_what_a_random_agent_really_served(project):
    project.on_main(skill(1, knows=TOPICS[:1], shaky=TOPICS[1:]))
    project.repo.commit(skill(2, knows=(), shaky=TOPICS[2:]))
    first = project.check()
    assert first.report["sessions"]["run"] == len(project.served())
    second = project.check()
    assert (second.row["change"], project.served()) == (first.row["change"], [])


def test_killed_run_repeats_no_finished_session(project):
    project.repo.commit(skill(2, knows=but("beta")))
    whole = project.check("--no-cache").report["sessions"]["run"]
    project.set(delay=0.05)
    with start_check(project, "--jobs", "1") as process:
        wait_for_sessions(project, 5)
        process.kill()
    finished = len(list(project.cache.glob("*/sessions/*/*.json")))
    project.set(delay=None)
    result = project.check()
    assert 5 <= finished < whole
    assert result.report["sessions"] == {"run": whole - finished, "cached": finished, "invalid": 0}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_cancelled_run_writes_a_partial_report(project, number):
    project.repo.commit(skill(2, knows=but("beta"), hangs=["beta"]))
    with start_check(project) as process:
        wait_for_sessions(project, 1)
        process.send_signal(number)
    [row] = project.report()["skills"]
    assert (process.returncode, row["verdict"]) == (3, "unmeasured")
    assert "cancelled" in row["why"]


def test_store_that_another_run_makes_at_the_same_moment_is_used(project, monkeypatch):
    make = Path.mkdir

    def just_too_late(folder, *args, **options):
        if folder == project.cache:
            make(folder, exist_ok=True)
        make(folder, *args, **options)

    monkeypatch.setattr(Path, "mkdir", just_too_late)
    project.repo.commit(skill(2))
    assert project.check().exit_code == 0


def test_two_processes_share_a_store(project):
    project.repo.commit(skill(2, knows=but("beta")))
    other_out = str(project.stage / "other")
    with start_check(project) as first, start_check(project, "--out", other_out) as second:
        pass
    assert (first.returncode, second.returncode) == (1, 1)
    project.served()
    assert (project.check().exit_code, project.served()) == (1, [])


def test_time_out_under_a_shorter_default_limit_is_a_miss(project):
    def stored_after(seconds):
        store = Store(project.cache)
        late = Work(outcome=Outcome(reason=Reason.TIMEOUT, seconds=seconds))
        for group in (project.cache / "v1/sessions").iterdir():
            store.put_session(group.name, store.repeats(group.name)[0], (late,), settled=True)
        return project.run(*arguments).report["sessions"]["cached"]

    arguments = ("run", "demo", "--ids", "alpha", "--runs", "1")
    project.run(*arguments)
    assert (stored_after(300.1), stored_after(1200.1)) == (0, 2)
