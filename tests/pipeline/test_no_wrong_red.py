"""Faults that base has too are reported, and the rest of the suite still gates."""

import pytest

from tests.support.project import SETTINGS, TOPICS, but, case, skill, suite

FAULTY = {
    "missing fixture": case("faulty", files=["evals/gone.txt"]),
    "bad regex": case("faulty", assertions=[{"type": "regex", "value": "("}]),
    "wrong known answer": case("faulty", good_answers=["nothing"]),
}


@pytest.mark.parametrize("faulty", FAULTY.values(), ids=FAULTY)
def test_case_that_is_faulty_in_base_too_is_named_and_the_rest_gates(project, faulty):
    project.on_main(suite(*map(case, TOPICS), faulty))
    project.repo.write(skill(2))
    result = project.check()
    assert (result.exit_code, result.row["case_count"]) == (0, 4)
    assert "faulty" in result.stdout
    project.repo.write(skill(3, knows=but("gamma")))
    assert project.check().row["regressed_cases"] == ["gamma"]


@pytest.mark.parametrize("faulty", FAULTY.values(), ids=FAULTY)
def test_fault_that_the_change_makes_blocks(project, faulty):
    project.repo.write(skill(2) | suite(*map(case, TOPICS), faulty))
    assert project.check().exit_code == 2


def test_faulty_case_in_base_is_no_way_to_drop_its_sound_ones(project):
    project.on_main(suite(*map(case, TOPICS), FAULTY["bad regex"]))
    project.repo.write(skill(2, knows=but("gamma")) | suite(*map(case, but("gamma"))))
    assert project.check().row["regressed_cases"] == ["gamma"]


@pytest.mark.parametrize("text", ["{", '{"scenarios": []}'])
def test_suite_that_never_ran_blocks_no_edit_and_is_reported(project, text):
    project.on_main({"skills/demo/evals/evals.json": text})
    project.repo.write(skill(2))
    result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (0, "skipped")
    assert "evals.json" in result.stdout


def test_case_that_crashes_in_both_arms_is_named_and_the_rest_gates(project):
    project.on_main(skill(1, crashes=["beta", "delta"]))
    project.repo.write(skill(2, crashes=["beta", "delta"]))
    result = project.check()
    assert (result.exit_code, "case `beta`, case `delta`" in result.row["notes"][0]) == (0, True)
    project.repo.write(skill(3, knows=but("gamma"), crashes=["beta", "delta"]))
    assert project.check().row["regressed_cases"] == ["gamma"]


def test_suite_that_mostly_crashes_in_both_arms_is_not_measured(project):
    project.on_main(skill(1, crashes=but("alpha")))
    project.repo.write(skill(2, crashes=but("alpha")))
    assert project.check().exit_code == 3


def test_time_limit_that_both_arms_hit_is_paid_for_once(project):
    project.on_main(skill(1, hangs=["beta"]) | {"skilleval.toml": SETTINGS + "timeout = 3\n"})
    project.repo.write(skill(2, hangs=["beta"]))
    assert project.check().exit_code == 0
    assert sorted(line for line in project.served() if "beta" in line) == ["1 beta", "2 beta"]


def test_what_most_cases_need_is_said_before_anything_is_spent(project):
    needy = [case(topic, needs={"env": ["DATABASE_URL"]}) for topic in but("alpha")]
    project.on_main(suite(case("alpha"), *needy))
    project.repo.write(skill(2))
    assert "DATABASE_URL" in project.check("--dry-run").stdout
    result = project.check()
    assert (result.exit_code, "DATABASE_URL" in result.row["why"]) == (3, True)
    assert project.served() == []


def test_check_on_the_skill_itself_is_left_out_of_the_lift(project):
    project.set(tells=1)
    checks = [{"type": "contains", "value": "about"}, {"type": "skill_fired"}]
    cases = [case("alpha", assertions=checks)]
    project.on_main(skill(1, description="about alpha.") | suite(*cases))
    project.repo.write(skill(2, description="about alpha."))
    row = project.check().row
    assert (row["arms"]["head"]["pass_rate"], row["lift"]["delta"]) == (1, 0)
