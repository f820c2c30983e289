"""A confirmed drop is carried from push to push until one mends it, or it is accepted."""

import json

import pytest

from tests.support.github_project import SETTINGS, evals, skill, suite, text
from tests.support.github_runner import Runner, run

HARMFUL, REWORDED = text("sql", "Bad"), text("sql", "Bad, reworded")
WITH_HOLDOUT = skill("sql", "GOOD RARE", suite("sql") + suite("sql", "holdout", "RARE"))


def earlier_drops(project, job):
    """The earlier drops that a job's plan hands to its runners."""
    runner = Runner(project, job)
    runner.stage("plan")
    order = json.loads((runner.exchange / "order.json").read_text())
    return [(one["path"], one["split"]) for one in order["target"]["regressions"]]


def push(project, pull, files):
    project.push(pull, files)
    return run(project, project.check(pull))


@pytest.fixture
def red(project):
    pull = project.open(HARMFUL)
    assert run(project, project.check(pull)).status == 1
    return pull


@pytest.mark.parametrize("detour", ["undone", "evals only", "outage waived", "expiry"])
def test_a_drop_stays_open_through(project, red, detour):
    if detour == "undone":
        assert push(project, red, text("sql", "GOOD")).status == 0
    elif detour == "evals only":
        assert push(project, red, skill("sql", cases=suite("sql", cases=4))).status == 0
    elif detour == "outage waived":
        (project.lab / "hook").write_text("exit 1")
        assert push(project, red, text("sql", "Bad again")).status == 3
        run(project, project.say(red, "/eval accept the provider is down"))
    else:
        project.github.pass_time(days=91)
    project.push(red, REWORDED)
    assert earlier_drops(project, project.check(red)) == [("skills/sql", "dev")]


def test_a_mend_closes_a_drop_and_going_back_opens_it_again(project, red):
    assert push(project, red, text("sql", "GOOD, mended")).status == 0
    assert earlier_drops(project, project.check(red)) == []
    assert push(project, red, HARMFUL).sessions == []
    project.push(red, REWORDED)
    assert earlier_drops(project, project.check(red)) == [("skills/sql", "dev")]


def test_an_accept_closes_a_drop(project, red):
    run(project, project.say(red, "/eval accept intended"))
    project.push(red, REWORDED)
    assert earlier_drops(project, project.check(red)) == []


def test_the_runner_that_measures_is_given_the_open_drop(make_project):
    cases = [suite("sql", wants=word)[n] for n, word in enumerate(("ONE", "TWO", "THREE"))]
    project = make_project(skill("sql", "ONE TWO THREE", cases))
    pull = project.open(HARMFUL)
    (first,) = run(project, project.check(pull)).report["skills"]
    (second,) = push(project, pull, text("sql", "ONE TWO")).report["skills"]
    assert first["regression"]["drop"] > 0.5
    assert second["regression"]["drop"] == first["regression"]["drop"]


def test_a_holdout_red_still_counts_after_a_rewording(make_project):
    project = make_project(WITH_HOLDOUT)
    pull = project.open(text("sql", "GOOD"))
    assert run(project, project.say(pull, "/eval holdout")).status == 1
    waiting = push(project, pull, text("sql", "GOOD, reworded"))
    assert waiting.status == 3 and "`/eval holdout`" in project.comment(pull)
    assert not any("holdout" in session for session in waiting.sessions)

    push(project, pull, text("sql", "GOOD RARE, mended"))
    assert run(project, project.say(pull, "/eval holdout")).status == 0
    assert push(project, pull, text("sql", "GOOD RARE, polished")).status == 0


def test_the_next_tag_is_earlier_drops_a_failed_tags_drop(make_project):
    project = make_project(WITH_HOLDOUT)
    project.tag("v1")
    project.commit("main", text("sql", "GOOD"))
    assert run(project, project.tag("v2")).status == 1
    project.commit("main", text("sql", "GOOD, reworded"))
    assert earlier_drops(project, project.tag("v2.1")) == [("skills/sql", "holdout")]


@pytest.mark.parametrize("fork", [False, True])
def test_removing_most_cases_takes_an_accept(make_project, fork):
    project = make_project(skill("sql", cases=suite("sql", cases=6)))
    pull = project.open(evals("sql", suite("sql", cases=1)), fork=fork)
    check = project.check(pull)
    red = run(project, check)
    assert red.status == 1 and "not paid for again" not in red.summary
    commit = pull["head"]["sha"] if fork else ""
    run(project, project.say(pull, f"/eval accept {commit} they were duplicates"))
    assert run(project, check).status == 0


def test_accepting_removed_cases_does_not_accept_a_drop_for_the_release(make_project):
    cases = suite("sql", cases=9) + suite("sql", "holdout", "RARE")
    project = make_project(skill("sql", "GOOD RARE", cases))
    project.tag("v1")
    pull = project.open(skill("sql", "GOOD", cases[8:]))
    check = project.check(pull)
    assert run(project, check).verdicts == [("sql", "dev", "no_drop"), ("sql", "dev", "regressed")]
    run(project, project.say(pull, "/eval accept they were duplicates"))
    assert run(project, check).status == 0
    project.merge(pull)
    assert ("sql", "holdout", "regressed") in run(project, project.tag("v2")).verdicts


@pytest.mark.parametrize("breaks_it", ["HURRY", "q29"])
def test_going_back_to_a_sample_that_passed_runs_the_case_that_broke(make_project, breaks_it):
    check = {"type": "contains", "value": "GOOD"}
    cases = [{"id": n, "prompt": f"q{n}", "assertions": [check]} for n in range(30)]
    project = make_project(text("sql", "GOOD") | evals("sql", cases))
    has_word = f'grep -qs {breaks_it} "$SKILLEVAL_SKILL_DIR/SKILL.md"'
    (project.lab / "hook").write_text(f'{has_word} && [ "$prompt" = q29 ] && echo no && exit 0')
    first = "GOOD\nHURRY q1 q2 q3 q4 q5 q6"
    pull = project.open(text("sql", first))
    assert run(project, project.check(pull)).status == 0
    assert push(project, pull, text("sql", f"{first} q29")).status == 1

    back = push(project, pull, text("sql", first))
    again = run(project, project.check(pull))

    assert (back.status, "q29" in back.sessions) == (breaks_it == "HURRY", True)
    assert (again.status, again.sessions) == (back.status, [])


@pytest.mark.parametrize("meanwhile", ["agent", "case", "folder"])
def test_a_drop_stays_open_through_a_change_on_the_base_branch(make_project, meanwhile):
    cases = [*suite("sql", wants="RARE", cases=1), *suite("sql", cases=4)[1:]]
    project = make_project(skill("sql", "GOOD RARE", cases))
    pull = project.open(text("sql", "GOOD"))
    assert run(project, project.check(pull)).status == 1
    top = "library" if meanwhile == "folder" else "skills"
    project.repo.git("checkout", "-q", "main")
    if meanwhile == "folder":
        project.repo.git("mv", "skills", top)
    changes = {
        "agent": {"skilleval.toml": SETTINGS.replace("[agent]", "[agent]\ntimeout = 900")},
        "case": evals("sql", [case | {"timeout": 600} for case in cases]),
    }
    project.repo.commit(changes.get(meanwhile, {}))
    project.repo.git("checkout", "-q", pull["head"]["ref"])
    project.repo.git("merge", "-q", "--no-edit", "main")

    def reworded(body):
        return {f"{top}/sql/SKILL.md": text("sql", body)["skills/sql/SKILL.md"]}

    is_first = 'grep -qs lucky "$SKILLEVAL_SKILL_DIR/SKILL.md" && mkdir "$LAB/once" 2> /dev/null'
    lucky = f'[ "$prompt" = "{cases[0]["prompt"]}" ] && {is_first} && echo RARE'
    (project.lab / "hook").write_text(lucky)
    assert push(project, pull, reworded("GOOD, lucky")).status == 1
    assert (project.lab / "once").exists()
    run(project, project.say(pull, "/eval accept RARE is retired"))
    assert push(project, pull, reworded("GOOD, again")).status == 0
