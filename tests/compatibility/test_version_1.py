"""What version 1 stored opens whole. The samples are its own output: see write_samples.sh.

Only the command line is driven, so that these tests hold however the code is arranged.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.repo import skilleval

SAMPLES = Path(__file__).parent / "testdata" / "version-1"
COMMIT_DATE = "1735732800 +0000"
STORE = ("--cache", "../store")
REPORTS = {"notes": "report", "every-key": "report-every-key"}


def read(path):
    text = Path(path).read_text()
    return list(map(json.loads, text.splitlines())) if path.suffix == ".jsonl" else json.loads(text)


def part_like(new, old):
    """`new` without the keys that `old` lacks, since later versions may add some."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: part_like(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(part_like, new, old))
    return new


def succeeds(*args):
    result = skilleval(*args)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(autouse=True)
def stored(repo, tmp_path, monkeypatch):
    """The sample's repository and store, an hour after they were written."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", COMMIT_DATE)
    shutil.copytree(SAMPLES / "project", repo.root, dirs_exist_ok=True, copy_function=shutil.copy)
    repo.commit(message="Start")
    subprocess.run(["tar", "-xzf", SAMPLES / "store.tar.gz", "-C", tmp_path], check=True)
    now = time.time
    age = now() - (tmp_path / "store" / "v1").stat().st_mtime
    monkeypatch.setattr(time, "time", lambda: now() - age + 3600)


def test_suites_and_settings_are_valid():
    assert "not understood" not in succeeds("validate").output.lower()


def test_the_settings_that_init_wrote_are_valid():
    shutil.copy(SAMPLES / "written-by-init.toml", "skilleval.toml")
    succeeds("validate", "notes")


@pytest.mark.parametrize("skill", REPORTS)
def test_a_run_reuses_every_stored_session_and_grades_it_as_before(skill, tmp_path):
    def graded(folder):
        return {
            (s["case"], s["arm"]): (
                s["answer"],
                s["files"],
                s["score"],
                [c["met"] for c in s["checks"]],
            )
            for s in read(folder / "sessions.jsonl")
        }

    out = tmp_path / "out"
    succeeds("run", skill, "--runs", 1, *STORE, "--out", out)
    assert all(session["reused"] for session in read(out / "sessions.jsonl"))
    assert read(out / "report.json")["cost_usd"] == 0
    assert graded(out) == graded(SAMPLES / REPORTS[skill])


def test_the_split_is_kept():
    path = Path("skills/notes/evals/split.json")
    succeeds("split", "notes")
    assert read(path) == read(SAMPLES / "project" / path)


def test_grade_reads_the_store_and_the_known_answers():
    found = json.loads(succeeds("grade", "notes", "--known", "--json", *STORE).stdout)["skills"][0]
    before = read(SAMPLES / "report" / "report.json")["skills"][0]["arms"]
    for arm in ("head", "none"):
        assert found["arms"][arm]["pass_rate"] == before[arm]["pass_rate"]
    assert (found["known"]["right"], found["known"]["undecided"]) == (2, 0)
    assert found["agreement"]["verdicts"]["hits"] == found["agreement"]["verdicts"]["total"] == 6


@pytest.mark.parametrize(("skill", "folder"), REPORTS.items())
def test_a_report_opens_whole(skill, folder, tmp_path):
    succeeds("report", SAMPLES / folder, "--out", tmp_path / "out")
    for name in ("report.json", "sessions.jsonl"):
        before = read(SAMPLES / folder / name)
        assert part_like(read(tmp_path / "out" / name), before) == before
    for view in ("text", "md", "html", "junit"):
        assert skill in succeeds("report", SAMPLES / folder, "--format", view).stdout


def test_a_climb_goes_on_from_its_journal(repo, tmp_path):
    before = read(SAMPLES / "hillclimb" / "hillclimb.json")
    shutil.copytree(SAMPLES / "journals", ".git/skilleval/hillclimb")
    branch = (SAMPLES / "hillclimb" / "branch.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=branch, check=True)

    def climb(rounds):
        options = ("--rounds", rounds, "--proposer-command", "cat patch.json")
        succeeds("hillclimb", "notes", *options, *STORE, "--out", tmp_path / "out")
        return read(tmp_path / "out" / "hillclimb.json")

    assert part_like(climb(1), before) == before
    further = climb(2)
    assert further["branch"] == before["branch"]
    assert part_like(further["rounds"][:1], before["rounds"]) == before["rounds"]
    assert further["known_cost_usd"] == before["known_cost_usd"]
    assert "sign off" in repo.git("show", f"{before['branch']}:skills/notes/SKILL.md")
