"""Pull requests that change the model or the instructions."""

import pytest

from tests.github.test_operations import sharded
from tests.support.github_project import AGENT, SETTINGS, skill, text
from tests.support.github_runner import run

# The model "small" cannot do `sql`, and a model whose name ends in "er" cannot do `css`.
LIMITED = AGENT.replace(
    'echo "Answer',
    'case "$SKILLEVAL_MODEL $prompt" in small*sql* | *er\\ css*) echo No; exit ;; esac\n'
    'echo "Answer',
)


def model(name):
    return {"skilleval.toml": SETTINGS.replace("[forks]", f'model = "{name}"\n[forks]')}


@pytest.fixture
def project(make_project):
    return make_project(skill("sql") | skill("css") | skill("git") | {"agent.sh": LIMITED})


def test_a_worse_model_is_red_is_recorded_and_can_be_accepted(project):
    pull = project.open(model("small"))
    red = run(project, project.check(pull))
    assert (red.status, red.verdicts) == (1, [("set-up", "dev", "regressed")])
    assert "`sql` (100% → 0%)" in project.comment(pull)
    assert "check skilleval.toml" not in project.comment(pull)
    again = run(project, project.check(pull))
    assert (again.status, again.sessions) == (1, [])

    run(project, project.say(pull, "/eval accept it is cheaper"))
    queued = run(project, project.queue(pull))
    assert (queued.status, queued.sessions) == (0, [])
    project.push(pull, model("small-2"))
    assert run(project, project.check(pull)).status == 0
    project.push(pull, model("smaller"))
    red = run(project, project.check(pull))
    assert red.status == 1
    [row] = [row for row in red.report["skills"] if not row["accepted"]]
    assert "`css`" in row["why"] and "`sql`" not in row["why"]


def accepted(project):
    pull = project.open(model("small"))
    run(project, project.check(pull))
    run(project, project.say(pull, "/eval accept it is cheaper"))
    return pull


def test_an_accept_holds_when_main_changes_other_skills_and_only_those_run(project):
    pull = accepted(project)
    project.commit("main", skill("new") | text("git", "GOOD, reworded"))
    project.test_merge(pull)
    ended = run(project, project.check(pull))
    assert (ended.status, {line.split()[0] for line in ended.sessions}) == (0, {"new", "git"})
    assert "it is cheaper" in project.comment(pull)

    project.commit("main", skill("nosql"))
    project.test_merge(pull)
    red = run(project, project.check(pull))
    [row] = [row for row in red.report["skills"] if not row["accepted"]]
    assert (red.status, "`nosql`" in row["why"], "`sql`" in row["why"]) == (1, True, False)
    assert "An earlier accept does not cover this" in project.comment(pull)
    run(project, project.say(pull, "/eval accept that too"))
    project.push(pull, model("small-2"))
    assert run(project, project.check(pull)).status == 0


def test_an_accept_holds_when_a_later_push_edits_the_skills(project):
    pull = accepted(project)
    project.push(pull, text("sql", "GOOD, reworded") | text("css", "GOOD, reworded"))
    assert run(project, project.check(pull)).status == 0
    project.push(pull, text("css", "Bad"))
    assert run(project, project.check(pull)).status == 1


def test_a_set_up_that_is_put_back_is_no_longer_shown_as_accepted(project):
    pull = accepted(project)
    project.push(pull, {"skilleval.toml": SETTINGS} | text("git", "GOOD, reworded"))
    assert run(project, project.check(pull)).verdicts == [("git", "dev", "no_drop")]


def test_a_later_push_mends_it_beside_a_skills_own_row(project):
    pull = project.open(model("small"))
    assert run(project, project.check(pull)).status == 1
    project.push(pull, model("large") | text("git", "GOOD, reworded"))
    ended = run(project, project.check(pull))
    assert (ended.status, sorted(name for name, *_ in ended.verdicts)) == (0, ["git", "set-up"])
    assert run(project, project.push_to_main(model("large"))).status == 0


def test_a_forks_set_up_is_not_run_and_the_report_says_so(project):
    pull = project.open(model("small"), fork=True)
    ended = run(project, project.check(pull))
    assert (ended.status, ended.sessions) == (0, [])
    assert "was not checked" in ended.summary
    assert run(project, project.say(pull, f"/eval {pull['head']['sha']}")).sessions == []


def test_it_takes_a_shard_and_a_share_of_the_limit_like_any_row(project):
    pull = project.open(model("small") | text("git", "GOOD, reworded"))
    order, ended = sharded(project, project.check(pull))
    assert (order["shared_by"], sum(len(one["keys"]) for one in order["shards"])) == (2, 2)
    assert sum(shard["max_cost"] for shard in order["shards"]) == pytest.approx(10)
    assert sorted(ended.verdicts) == [("git", "dev", "no_drop"), ("set-up", "dev", "regressed")]
