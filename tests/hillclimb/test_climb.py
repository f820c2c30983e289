import json
import subprocess
import sys
import time

import pytest

from tests.hillclimb.support import (
    AGENT,
    BODY,
    EVALS,
    HOLDOUT,
    HOLDOUT_WORDS,
    SKILL,
    TRAIN,
    adding,
    suite,
)
from tests.support.repo import skill_md

REAL = adding("Always sign off.", change="Have notes sign off")
USELESS = adding("Be nice.")
OVERFIT = adding("Be warm when it is about fruit.")


def mentions_holdout(text):
    return any(word in text for word in HOLDOUT_WORDS)


def test_only_the_real_patch_is_kept_and_the_users_work_is_untouched(hill):
    repo = hill.repo
    repo.commit({"staged.txt": "one"})
    repo.write({"staged.txt": "two"})
    repo.git("add", "staged.txt")
    repo.write({"staged.txt": "three", "private.txt": "mine"})
    repo.write({SKILL: skill_md("notes", f"{BODY}\nA draft line.")})
    hook = repo.root / ".git/hooks/post-checkout"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)

    def state():
        commands = (["status", "--porcelain"], ["diff"], ["diff", "--cached"], ["log", "-1"])
        return [repo.git(*command) for command in (*commands, ["worktree", "list"])]

    before = state()
    hill.proposes(USELESS, adding(f"If told: {HOLDOUT[0]}, sign off."), OVERFIT, REAL)

    result = hill.climb()

    record = hill.record
    assert (result.exit_code, record["advice"], record["stop"]) == (0, "merge", "headroom")
    assert hill.verdicts == ["stall", "refused", "overfit", "kept"]
    assert [round_["sessions"] for round_ in record["rounds"]][:2] == [len(TRAIN), 0]
    assert record["final"]["splits"]["holdout"]["gain"]["delta"] == 0.5
    assert record["holdout_looks"] == 3
    assert record["sessions"] == len(hill.sessions)
    assert "+Always sign off." in result.output
    assert f"git cherry-pick {record['start'][:12]}..{record['branch']}" in result.output

    assert state() == before
    subjects = repo.git("log", "--format=%s", f"main..{record['branch']}").splitlines()
    assert subjects == ["Have notes sign off", "Take in uncommitted work on notes"]
    assert repo.git("diff", "--name-only", "main", record["branch"]) == SKILL
    assert "Always sign off.\nA draft line." in repo.git("show", f"{record['branch']}:{SKILL}")

    places = (hill.cache, hill.out, repo.root / ".git/skilleval")
    stored = [path.read_text() for place in places for path in place.rglob("*") if path.is_file()]
    assert all(TRAIN[0] in request for request in hill.requests)
    assert not mentions_holdout("".join([result.output, *stored, *hill.requests]))

    ran = len(hill.sessions)
    assert hill.climb().exit_code == 0
    assert (hill.record, len(hill.sessions), len(hill.requests)) == (record, ran, 4)


def test_after_three_stalls_nothing_is_edited_and_failures_are_sorted(hill):
    flaky = 'case $prompt in *apricot*) mkdir "$SESSION_LOG.once" 2>&- && echo Regards ;; esac\n'
    crashing = "case $prompt in *damson*) exit 1 ;; esac\n"
    cases = suite([*TRAIN, "Announce the damson tool", "Announce the elder tool"])
    hill.repo.commit({"agent.sh": AGENT + flaky + crashing, EVALS: cases})
    kinds = ("real_gap", "ambiguous_case", "grader_error")
    classes = [{"id": n, "kind": kind, "why": "So."} for n, kind in enumerate(kinds, 1)]
    hill.proposes(*(adding(f"Be {word}.") for word in "ABC"), {"failures": classes})

    result = hill.climb("--min-gain", "0.3")

    record = hill.record
    assert (result.exit_code, record["stop"], hill.verdicts) == (0, "stalls", ["stall"] * 3)
    assert {failure["case"]: failure["kind"] for failure in record["failures"]} == {
        "1": "variance",
        "2": "real_gap",
        "3": "ambiguous_case",
        "4": "plumbing",
        "5": "grader_error",
    }
    assert not mentions_holdout("".join(hill.sessions))
    assert hill.repo.git("branch", "--format=%(refname:short)") == "main"


def test_a_killed_climb_goes_on_without_paying_again(hill):
    # Holdout's last three cases hang, until the test has killed the climb.
    pause, late = hill.folder / "pause", [f"Announce the late {word}" for word in "ABC"]
    wait = f"case $prompt in *late*) while [ -e {pause} ]; do sleep 0.05; done ;; esac\n"
    hill.repo.commit({"agent.sh": AGENT + wait, EVALS: suite(holdout=[*HOLDOUT, *late])})
    hill.proposes(REAL)
    pause.touch()

    def first_cases_are_summed():
        journals = hill.repo.root.glob(".git/skilleval/hillclimb/*/journal.json")
        return any(json.loads(path.read_text())["sums"] for path in journals)

    command = [sys.executable, "-m", "skilleval_action", *hill.arguments("--rounds", 1)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as climb:
        while climb.poll() is None and not first_cases_are_summed():
            time.sleep(0.02)
        second = hill.climb("--rounds", 1)
        climb.kill()
    pause.unlink()
    assert "already running" in second.stderr

    result = hill.climb("--rounds", 1)

    assert (result.exit_code, hill.verdicts, hill.record["advice"]) == (0, ["kept"], "merge")
    baseline, patched, one_look, last_comparison = 3, 1, 4, 6
    assert {hill.sessions.count(p) for p in TRAIN} == {baseline + patched + last_comparison}
    assert {hill.sessions.count(p) for p in HOLDOUT} == {one_look + last_comparison}
    assert len(hill.requests) == 1
    assert len(hill.repo.git("worktree", "list").splitlines()) == 1


def test_the_cap_covers_the_whole_climb_and_a_higher_one_goes_on(hill):
    hill.proposes(REAL)

    short = hill.climb("--max-cost", "0.3")

    assert (short.exit_code, hill.record["stop"]) == (3, "budget")
    assert hill.record["known_cost_usd"] == pytest.approx(0.12)
    assert not mentions_holdout("".join(hill.sessions))
    assert hill.climb("--max-cost", "1", "--rounds", 1).exit_code == 0
    assert (hill.verdicts, len(hill.requests)) == (["kept"], 1)
    assert len(hill.sessions) == 9 + 3 + 12 + 36

    ran, again = len(hill.sessions), hill.climb("--max-cost", "0.3", "--restart")
    assert (again.exit_code, len(hill.sessions)) == (3, ran)
    assert "Raise --max-cost" in again.output


def test_a_gain_that_fresh_sessions_do_not_show_is_advised_against(hill):
    luck_runs_out = '[ $(wc -l < "$SESSION_LOG") -gt 24 ] && skill=\necho "Note'
    hill.repo.commit({"agent.sh": AGENT.replace('echo "Note', luck_runs_out)})
    hill.proposes(REAL)

    result = hill.climb("--rounds", 1)

    assert (hill.verdicts, hill.record["advice"]) == (["kept"], "do_not_merge")
    assert "Do not merge: the gain is within noise" in result.output
    assert "git merge" not in result.output


def test_length_is_cut_only_while_quality_holds(hill):
    hill.repo.commit({SKILL: skill_md("notes", "Write at length, and sign off.")})

    def dropping(words):
        return {"change": "Cut", "edits": [{"path": SKILL, "old": words, "new": ""}]}

    hill.proposes(dropping("at length, and sign off"), dropping("at length"))

    hill.climb("--goal", "length", "--margin", "0.4", "--rounds", 2, "--runs", 4)

    record = hill.record
    assert (hill.verdicts, record["advice"]) == (["worse", "kept"], "merge")
    final = record["final"]["splits"]["holdout"]
    assert 0.6 < final["gain"]["delta"] < 0.8
    assert final["quality"]["delta"] == 0


def test_noise_larger_than_the_gain_stops_it_before_any_patch(hill):
    coin = 'mkdir "$SESSION_LOG.${#prompt}" 2>&- && echo Regards\ntrue\n'
    hill.repo.commit({"agent.sh": AGENT + coin})

    result = hill.climb()

    assert (result.exit_code, hill.record["stop"], hill.requests) == (3, "noise", [])
    assert len(hill.sessions) == 3 * len(TRAIN)
    assert "Any of these would do: --runs " in result.output


def test_an_agent_that_gives_no_answers_is_not_a_baseline(hill):
    hill.repo.commit({"agent.sh": "exit 1"})
    result = hill.climb()
    assert (result.exit_code, hill.record["baseline"]) == (3, None)
    assert "Too few sessions on train had a grade (9 crash)" in result.output


def test_a_dry_run_estimates_and_leaves_nothing(hill):
    result = hill.climb("--dry-run")
    assert result.exit_code == 0
    assert "Baseline: 9 sessions" in result.output
    assert (hill.sessions, hill.out.exists()) == ([], False)
    assert hill.repo.git("branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({EVALS: suite(holdout=[])}, [], "Run `skilleval split skills/notes` first"),
        ({EVALS: suite(holdout=HOLDOUT[:2])}, [], "3 train and 2 holdout cases"),
        ({EVALS: None}, [], "has no evals"),
        ({EVALS: json.dumps(suite())[:-9]}, [], "skilleval validate"),
        ({}, ["--min-gain", "10"], "such as 0.1 for 10 points"),
        ({}, ["--margin", "nan"], "--margin: give a fraction"),
        ({}, ["--edit", "evals"], "'evals' cannot be edited"),
        ({}, ["--edit", "system-prompt"], "Set agent.system_prompt"),
        ({}, ["--edit", "model"], "--try-models"),
        ({}, ["--try-models", "a"], "need `model` in --edit"),
        ({}, ["--model", "a,b"], "A climb tests one model"),
        ({}, ["--proposer", "clod"], "--proposer"),
    ],
)
def test_bad_input_is_named_before_anything_runs(hill, files, options, message):
    hill.repo.write(files)
    result = hill.climb(*options)
    assert (result.exit_code, hill.sessions) == (2, [])
    assert message in result.stderr


def test_a_failed_proposer_costs_no_round_and_a_commit_of_the_users_is_never_lost(hill):
    failed = hill.climb()
    assert (failed.exit_code, hill.verdicts) == (3, [])
    assert "The proposer could not go on" in failed.output

    branch = hill.record["branch"]
    mine = hill.repo.git("commit-tree", "-p", "main", "-m", "Mine", "main^{tree}")
    hill.repo.git("branch", branch, mine)
    refused = hill.climb()
    assert (refused.exit_code, hill.repo.git("rev-parse", branch)) == (2, mine)
    assert "commits that this climb did not make" in refused.stderr

    hill.proposes("", "I would add a rule.")
    hill.climb("--restart", "--rounds", 1)
    assert (hill.verdicts, len(hill.sessions)) == (["refused"], 9)
    assert hill.repo.git("rev-parse", branch) == mine


def test_a_command_agent_climbs_on_cases_that_need_a_host(hill):
    cases = [case | {"needs": {"hosts": ["example.com"]}} for case in suite()["evals"]]
    hill.repo.commit({EVALS: {"evals": cases}})
    hill.proposes(adding("Always sign off."))
    result = hill.climb("--rounds", 1)
    assert result.exit_code == 0, result.output
    assert hill.verdicts == ["kept"]


def test_cases_that_cannot_run_are_not_blamed_on_the_size_of_the_suite(hill):
    cases = [case | {"needs": {"env": ["TIDE_URL"]}} for case in suite()["evals"]]
    hill.repo.commit({EVALS: {"evals": cases}})
    result = hill.climb()
    assert result.exit_code == 2 and "TIDE_URL" in result.output
    assert "Add cases" not in result.output


@pytest.mark.slow
def test_a_patch_whose_answers_cannot_be_graded_is_not_kept(hill):
    """It gains on the cases that are graded, and breaks the grader on the others."""
    grader = {"type": "grader", "command": "sh evals/grade.sh"}
    cases = suite(train=[*TRAIN, *(f"Announce damson {n}" for n in range(3))])
    for case in cases["evals"][3:6]:
        case["assertions"] = [grader]
    script = """case $(cat) in *Regards*) exit 1 ;; esac; echo '{"score": 0.5}'"""
    hill.repo.commit({EVALS: cases, "skills/notes/evals/grade.sh": script})
    hill.proposes(adding("Always sign off."))
    result = hill.climb("--rounds", 1)
    assert hill.verdicts == ["worse"], result.output
