"""Holdout stays unseen."""

from dataclasses import dataclass

import pytest

from skilleval_action.core.settings import GateSettings
from skilleval_action.gate.types import Decision
from skilleval_action.pipeline import holdout
from skilleval_action.pipeline.verdict_text import Evidence
from skilleval_action.report.schema import Break, CaseReport, Regression, SessionReport, SkillReport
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
    row = result.report["skills"][1]
    assert (row["split"], row["case_count"]) == ("holdout", 3)
    assert row["arms"]["head"]["sessions"] >= 3
    assert "2 canaryone" in split.served()
    kept = everything_kept(split, result)
    assert "alpha" in kept
    assert "canary" not in kept


def test_the_boundary_drops_every_field_that_it_does_not_list():
    class LaterSession(SessionReport):
        later: str = "canary"

    class LaterRow(SkillReport):
        later: str = ""

    @dataclass(frozen=True)
    class LaterEvidence(Evidence):
        later: str = ""

    texts = dict.fromkeys(("case", "repeat", "detail", "answer", "model"), "canary")
    sessions = (LaterSession(arm="head", reason="crash", files={"canary": "canary"}, **texts),)
    cases = (CaseReport(id="canary", prompt="canary", checks=("canary",)),)
    drops = Regression(path="demo", split="holdout", agent="a", drop=0.61, cases={"canary": 1})
    row = LaterRow(
        name="demo",
        path="demo",
        verdict="regressed",
        case_count=3,
        why="canary",
        later="canary",
        regressed_cases=("canary",),
        cases=cases,
        sessions=sessions,
        regression=drops,
        breaks=(Break(case="canary", before=1, after=0, checks=(0,), sessions=4),),
    )
    figures = Decision("regressed"), GateSettings(), 3, 5.0, None, None
    evidence = LaterEvidence(*figures, "canary", cases, sessions, later="canary")
    row, evidence = holdout.redact(row, evidence)
    assert "canary" not in repr((row, evidence))
    assert (row.name, row.verdict, row.regression.drop) == ("demo", "regressed", 0.25)
    assert [session.reason for session in evidence.sessions] == ["crash"]


def test_a_red_and_its_log_name_no_holdout_case(project):
    hidden = [case(topic, id=f"canary-{topic}", split="holdout") for topic in TOPICS[1:]]
    project.on_main(suite(case("alpha"), *hidden))
    project.repo.write(skill(2, knows=TOPICS[:-1]))
    said = everything_kept(project, project.check("--include-holdout", "--verbose"))
    assert "planned demo (holdout" in said
    assert "A holdout case got worse." in said
    assert "canary" not in said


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


@pytest.mark.parametrize("needy", [1, 3])
def test_what_a_holdout_case_lacks_is_not_named(project, needy):
    needs = {"env": ["CANARY_VARIABLE"]}
    hidden = [
        case(topic, split="holdout", **({"needs": needs} if at < needy else {}))
        for at, topic in enumerate(UNSEEN)
    ]
    project.on_main(suite(*map(case, TOPICS), *hidden))
    project.repo.write(skill(2, knows=(*TOPICS, *UNSEEN[1:])))
    result = project.check("--include-holdout")
    assert "of 3 cannot run here" in " ".join(result.output.split())
    assert "CANARY_VARIABLE" not in everything_kept(project, result)
