"""One faulty case, or one file that cannot be read, leaves the rest of a suite whole."""

import pytest

from tests.suites.reading import EVALS, MAIN, SKILL, case, evals, messages, read
from tests.support.repo import skilleval

YAML = f"{SKILL}/evals/eval.yaml"


@pytest.mark.parametrize(
    "keys",
    [
        {"files": ["absent.sql"]},
        {"prompt": " "},
        {"assertions": [{"type": "regex"}]},
        {"stage_files": "maybe"},
        {"force_skill_invocation": "maybe"},
        {"id": 1},
    ],
)
def test_a_faulty_case_is_named_in_words_that_do_not_depend_on_its_line(keys):
    faulty = case(**{"id": 2} | keys)
    suite = read(evals(case(), faulty))
    (error,) = suite.errors
    assert [one.id for one in suite.cases] == ["1"]
    assert [one.id for one in suite.skipped] == [error.case] == [str(faulty["id"])]
    assert messages(read(evals(case(id=0), case(), faulty)).errors) == error.message


@pytest.mark.parametrize(
    "top",
    [{"tasks": ["tasks/*.yaml"]}, {"providers": [], "tests": ["tasks/a.yaml", "tasks/b.yaml"]}],
)
def test_an_included_file_that_cannot_be_read_loses_no_other(top):
    said = {"inputs": {"prompt": "P"}} if "tasks" in top else {"vars": {"prompt": "P"}}
    good = {"id": "a", "assert": [{"type": "contains", "value": "x"}]} | said
    tasks = {f"{SKILL}/evals/tasks/a.yaml": good, f"{SKILL}/evals/tasks/b.yaml": "a: b: c"}
    suite = read({YAML: top} | tasks)
    (error,) = suite.errors
    assert [one.id for one in suite.cases] == ["a"]
    assert error.case and "tasks/b.yaml" in error.message


@pytest.mark.parametrize("text", ["scenarios: []", "name: x\nstimuli:", "# To do", "{}", "[]"])
def test_a_placeholder_is_no_error(repo, text):
    repo.write(MAIN | {YAML: text})
    result = skilleval("validate")
    assert result.exit_code == 0 and "no cases yet" in result.stdout


@pytest.mark.parametrize(
    "files",
    [
        evals(case(id="slow-join"), holdout_evals=["slow-joins"]),
        evals(case(id="slow-join"), benchmark_config={"holdout_eval": ["slow-joins"]}),
        evals(case(id="slow-join")) | {f"{SKILL}/evals/split.json": {"test": ["slow-joins"]}},
    ],
)
def test_a_misspelt_holdout_id_is_an_error_and_the_case_is_not_dev(repo, files):
    repo.write(MAIN | files)
    result = skilleval("validate")
    assert result.exit_code == 2 and "slow-joins" in result.stdout
    assert [one.split for one in read(files).cases] == ["holdout"]


def test_the_id_of_a_faulty_holdout_case_is_not_written_out(repo):
    hidden = case(id=None, name="canary", split="holdout", prompt="")
    repo.write(MAIN | {EVALS: {"evals": [case(), hidden]}})
    result = skilleval("validate", "--json")
    assert result.exit_code == 2 and "canary" not in result.stdout


def test_a_holdout_case_with_no_id_stays_held_out_when_it_is_reworded(repo):
    (old,) = read(evals(case(id=None))).cases
    split = {f"{SKILL}/evals/split.json": {"train": [1], "test": [old.id]}}
    repo.write(MAIN | split | evals(case(), case(id=None, prompt="Please review it.")))
    result = skilleval("validate")
    assert result.exit_code == 0 and "2 cases (1 holdout)" in result.stdout
