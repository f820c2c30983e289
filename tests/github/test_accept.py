"""An accept outlasts later pushes, unless something else breaks."""

import shutil

import pytest

from tests.support.github_project import evals, skill, suite, text
from tests.support.github_runner import run
from tests.support.repo import skill_md

WORDS = ("ONE", "TWO", "THREE", "FOUR")
CASES = [suite("sql", wants=word, cases=4)[n] for n, word in enumerate(WORDS)]
REWRITTEN = [suite("sql", wants="NEW")[0], *CASES[1:]]


@pytest.fixture
def project(make_project):
    return make_project(skill("sql", "ONE TWO THREE FOUR", CASES))


def push(project, pull, files):
    project.push(pull, files)
    return run(project, project.check(pull))


def accepted(project, files):
    pull = project.open(files)
    assert run(project, project.check(pull)).status == 1
    run(project, project.say(pull, "/eval accept ONE is retired"))
    return pull


def test_a_version_bump_and_a_harmless_edit_stay_green_and_another_break_is_red(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    bumped = skill_md("sql", "TWO THREE FOUR").replace("---\n", "---\nversion: 2\n", 1)
    ended = push(project, pull, {"skills/sql/SKILL.md": bumped})
    assert (ended.status, ended.sessions) == (0, [])

    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 0
    assert "ONE is retired" in project.comment(pull)
    assert "the accepted version" in project.comment(pull)

    red = push(project, pull, text("sql", "THREE FOUR"))
    assert red.status == 1
    assert [r["regressed_cases"] for r in red.report["skills"] if not r["accepted"]] == [["dev1"]]

    run(project, project.say(pull, "/eval accept TWO too"))
    assert push(project, pull, text("sql", "THREE FOUR, reworded")).status == 0
    assert "ONE is retired" in project.comment(pull) and "TWO too" in project.comment(pull)


def test_it_holds_through_a_rebase_a_lost_cache_and_the_queue(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 0
    project.commit("main", {"README.md": "Main moves on"})
    project.rebase(pull)
    shutil.rmtree(project.folder / "caches")
    for job in (project.check(pull), project.queue(pull)):
        ended = run(project, job)
        assert (ended.status, ended.sessions) == (0, [])


def test_where_the_accepted_version_fails_most_cases_the_rest_still_gate(project):
    pull = accepted(project, text("sql", "FOUR"))
    assert push(project, pull, text("sql", "FOUR, reworded")).status == 0
    assert push(project, pull, text("sql", "Nothing")).status == 1


def test_it_does_not_cover_cases_that_stop_working_for_every_version(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    shutil.rmtree(project.folder / "caches")
    (project.lab / "hook").write_text("echo The server is missing; exit 0")
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 3


def test_it_lapses_when_the_base_branch_changes_the_suite(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    project.commit("main", evals("sql", CASES[:3]))
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 1
    assert "An earlier accept does not cover this" in project.comment(pull)


def test_it_follows_a_renamed_skill(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    gone = dict.fromkeys(skill("sql"))
    assert push(project, pull, gone | skill("query", "TWO THREE FOUR", CASES)).status == 0
    assert "ONE is retired" in project.comment(pull)
    assert push(project, pull, text("query", "THREE FOUR")).status == 1
    assert "An earlier accept" not in project.comment(pull)


@pytest.mark.parametrize("kept", ["", ", reworded"], ids=["undone", "mended in the same line"])
def test_a_drop_that_is_gone_is_no_longer_shown(project, kept):
    pull = accepted(project, text("sql", "NEW TWO THREE FOUR") | evals("sql", REWRITTEN))
    files = text("sql", f"ONE TWO THREE FOUR{kept}") | evals("sql", CASES)
    project.push(pull, files | {"skills/sql/notes.md": "Harmless"})
    for _ in ("measured", "from the records"):
        ended = run(project, project.check(pull))
        assert (ended.status, ended.verdicts) == (0, [("sql", "dev", "no_drop")])
        assert "ONE is retired" not in project.comment(pull)
        assert ("against the accepted version" in project.comment(pull)) == bool(kept)
        shutil.rmtree(project.folder / "caches", ignore_errors=True)


def test_a_rewritten_case_takes_the_place_of_the_one_whose_drop_was_accepted(project):
    pull = accepted(project, text("sql", "NEW TWO THREE FOUR") | evals("sql", REWRITTEN))
    assert "The expected behaviour of `sql` changed, and that was" in project.comment(pull)
    later = push(project, pull, text("sql", "NEW TWO THREE FOUR, reworded")).report["skills"][-1]
    assert (later["arms"]["head"]["pass_rate"], later["case_count"]) == (1, 4)
    assert "Not measured" not in project.comment(pull)
    red = push(project, pull, text("sql", "TWO THREE FOUR"))
    assert (red.status, red.report["skills"][-1]["regressed_cases"]) == (1, ["dev0"])


@pytest.mark.parametrize("checks", [["LAST"], []], ids=["eased", "deleted"])
def test_a_rewritten_case_gates_as_it_was_accepted(make_project, checks):
    def version(*words):
        wanted = [{"type": "contains", "value": word} for word in words]
        first = [CASES[0] | {"assertions": wanted}] if words else []
        return skill("sql", " ".join([*words, *WORDS[1:]]), [*first, *CASES[1:]])

    project = make_project(version("ONE", "MIDDLE", "LAST"))
    pull = accepted(project, version("MIDDLE", "LAST"))
    red = push(project, pull, version(*checks))
    assert (red.status, red.report["skills"][-1]["regressed_cases"]) == (1, ["dev0"])
    assert run(project, project.say(pull, "/eval accept and MIDDLE")).status == 0
    assert push(project, pull, {"skills/sql/notes.md": "Harmless"}).status == 0


@pytest.mark.parametrize("also_breaks", [False, True])
def test_eval_all_keeps_an_accept_and_runs_the_rest(make_project, also_breaks):
    cases = [
        {"id": n, "prompt": f"q{n}", "assertions": [{"type": "contains", "value": "GOOD"}]}
        for n in range(30)
    ]
    project = make_project(text("sql", "GOOD") | evals("sql", cases))

    def breaks(*prompts):
        is_edited = 'grep -qs HURRY "$SKILLEVAL_SKILL_DIR/SKILL.md"'
        answer = f'case "$prompt" in {"|".join(prompts)}) echo no; exit 0;; esac'
        (project.lab / "hook").write_text(f"{is_edited} && {answer}")

    breaks("q1")
    pull = project.open(text("sql", "GOOD\nHURRY q1"))
    first = run(project, project.check(pull))
    run(project, project.say(pull, "/eval accept q1 is retired"))
    far = next(case["prompt"] for case in cases if case["prompt"] not in first.sessions)
    breaks("q1", *[far] * also_breaks)

    run(project, project.say(pull, "/eval all"))
    whole = run(project, project.check(pull))

    assert (far in whole.sessions, "q1" in whole.sessions) == (True, False)
    assert (first.status, whole.status) == (1, also_breaks)
    assert "q1 is retired" in project.comment(pull)
    if also_breaks:
        run(project, project.say(pull, "/eval accept that one too"))
    assert push(project, pull, text("sql", "GOOD\nHURRY q1, reworded")).status == 0
    assert "An earlier accept" not in project.comment(pull)


def test_the_command_to_repeat_a_broken_case_has_its_id_in_the_suite(project):
    extra = {"assertions": [*CASES[0]["assertions"], {"type": "contains", "value": "EXTRA"}]}
    project.commit("main", text("sql", "ONE TWO THREE FOUR EXTRA"))
    pull = project.open(skill("sql", "ONE TWO THREE FOUR", [CASES[0] | extra, *CASES[1:]]))
    [row] = run(project, project.check(pull)).report["skills"]
    assert row["regressed_cases"] == ["dev0 (edited)"]
    assert "skilleval run skills/sql --ids=dev0\n" in project.comment(pull)


def test_accepted_pruning_is_not_called_worse_and_asks_for_nothing(project):
    pull = accepted(project, evals("sql", CASES[:1]))
    run(project, project.check(pull))
    said = project.comment(pull)
    assert "`sql` lost most of its evals, and that was accepted" in said
    assert "/eval accept" not in said


@pytest.mark.parametrize("command", ["/eval budget 5", "/eval sql"])
def test_what_was_waived_is_measured_when_a_maintainer_asks(project, command):
    pull = project.open(text("sql", "TWO THREE FOUR"))
    (project.lab / "hook").write_text("exit 1")
    assert run(project, project.check(pull)).status == 3
    run(project, project.say(pull, "/eval accept later"))
    (project.lab / "hook").unlink()
    waived = run(project, project.check(pull))
    assert (waived.status, waived.sessions) == (0, [])
    run(project, project.say(pull, command))
    assert run(project, project.check(pull)).status == 1


def test_a_red_that_was_not_accepted_is_no_earlier_version(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    assert push(project, pull, text("sql", "THREE FOUR")).status == 1
    assert push(project, pull, text("sql", "THREE FOUR, reworded")).status == 1


def test_a_forks_later_edit_still_waits_for_a_maintainer(project):
    pull = project.open(text("sql", "TWO THREE FOUR"), fork=True)
    run(project, project.check(pull))
    run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    run(project, project.say(pull, "/eval accept intended"))
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 3
    assert run(project, project.say(pull, f"/eval {pull['head']['sha']}")).status == 0
    assert run(project, project.check(pull)).status == 0
