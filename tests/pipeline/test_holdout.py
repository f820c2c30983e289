"""Holdout stays unseen."""

import pytest

from tests.support.project import TOPICS, case, skill, suite

UNSEEN = ("canaryone", "canarytwo", "canarythree")


@pytest.fixture
def split(project):
    hidden = [case(topic, split="holdout") for topic in UNSEEN]
    project.on_main(suite(*map(case, TOPICS), *hidden) | skill(1, knows=()))
    return project


def everything_kept(project, result):
    files = [path for folder in (project.out, project.cache) for path in folder.rglob("*")]
    return result.output + "".join(path.read_text() for path in files if path.is_file())


@pytest.mark.parametrize("outage", [False, True])
@pytest.mark.parametrize("command", [["check"], ["run", "demo"]])
def test_only_aggregates_come_out(split, command, outage):
    split.repo.write(skill(2))
    if outage:
        split.set(outage=1)
    result = split.run(*command, "--include-holdout")
    holdout = result.report["skills"][1]
    assert (holdout["split"], holdout["case_count"]) == ("holdout", 3)
    assert holdout["arms"]["head"]["sessions"] >= 3
    assert "2 canaryone" in split.served()
    kept = everything_kept(split, result)
    assert "alpha" in kept
    assert "canary" not in kept


def test_verdict_is_kept_and_looks_are_counted(split):
    split.on_main(skill(1, knows=[*TOPICS, *UNSEEN]))
    split.repo.write(skill(2, knows=[*TOPICS, *UNSEEN[1:]]))
    for _ in range(2):
        split.served()
        result = split.check("--include-holdout")
        row = result.report["skills"][1]
        assert (result.exit_code, row["regressed_cases"], row["holdout_looks"]) == (1, [], 1)
    assert split.served() == []
    split.repo.write(skill(3, knows=[*TOPICS, *UNSEEN]))
    assert split.check("--include-holdout").report["skills"][1]["holdout_looks"] == 2


def test_under_three_cases_only_the_verdict(project):
    project.on_main(suite(case("alpha"), case("beta", split="holdout")))
    project.repo.write(skill(2))
    row = project.check("--include-holdout").report["skills"][1]
    assert (row["verdict"], row["change"], row["lift"]) == ("no_drop", None, None)
    assert {(arm["pass_rate"], arm["sessions"]) for arm in row["arms"].values()} == {(None, 0)}


@pytest.mark.parametrize("skill_version", [1, 2])
@pytest.mark.parametrize("moved", [case(UNSEEN[0]), case(UNSEEN[0], prompt="canary edited")])
def test_moving_a_case_out_of_holdout_does_not_run_it(split, moved, skill_version):
    split.repo.write(skill(skill_version, knows=()) | suite(*map(case, TOPICS), moved))
    result = split.check()
    assert "canary" not in " ".join(split.served()) + everything_kept(split, result)


def test_suite_moved_into_the_skill_is_not_shown_or_given_to_the_agent(split):
    split.repo.git("mv", "skills/demo/evals/evals.json", "skills/demo/old-notes.txt")
    split.repo.write(suite() | skill(2))
    assert "canary" not in everything_kept(split, split.check())
