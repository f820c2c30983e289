import pytest

from skilleval_action.core.settings import Settings
from skilleval_action.skills import catalog
from skilleval_action.suites import discovery
from tests.suites.reading import MAIN, SKILL, case, found, read, tree
from tests.support.repo import skill_md

TWO = MAIN | {"skills/style/SKILL.md": skill_md("house-style", "Write plainly.")}
SUITE = {"evals": [case()]}


@pytest.mark.parametrize(
    "path",
    [
        f"{SKILL}/evals/evals.json",
        f"{SKILL}/evals/scenarios/one.json",
        f"{SKILL}/evaluations/one.json",
        f"{SKILL}/eval.yaml",
        f"{SKILL}/tests/evals.json",
        "evals/sql-review/evals.json",
        "evals/sql-review-evals.json",
        "evals/per-skill/sql-review.json",
        "examples/sql-review/evals/evals.json",
        "tests/plugin/sql-review/eval.yaml",
        "tasks/sql-review_joins.yml",
    ],
)
def test_the_usual_layouts(path):
    assert found(TWO | {path: SUITE}) == {SKILL: [path], "skills/style": []}


@pytest.mark.parametrize(
    "path",
    [
        f"{SKILL}/evals/files/evals.json",
        f"{SKILL}/evals/results/one.json",
        f"{SKILL}/evals/iteration-1/eval-0/eval_metadata.json",
        f"{SKILL}/evals/benchmark.json",
        f"{SKILL}/benchmarks/2026-01-01T10/evals.json",
        f"{SKILL}/references/evals/evals.json",
        f"{SKILL}/assets/evals.json",
        ".github/workflows/evals.yml",
    ],
)
def test_fixtures_results_and_content_are_not_suites(path):
    assert found(MAIN | {path: SUITE}) == {SKILL: []}


def test_a_file_may_say_whose_it_is():
    files = TWO | {"evals/a.json": SUITE | {"skill_name": "house-style"}}
    assert found(files) == {SKILL: [], "skills/style": ["evals/a.json"]}


@pytest.mark.parametrize("path", ["evals/review/cases.jsonl", "tasks/joins.json"])
def test_a_broken_file_outside_the_skill_is_still_its_error(path):
    broken = '{"input": "P", "claims": ["C"], "setup": {"skills": ["skills/sql-review"]},}'
    assert [error.file for error in read(TWO | {path: broken}).errors] == [path]


def test_one_file_may_hold_the_cases_of_several_skills():
    shared = {"evals/evals.json": [case(skill="style"), case(id=2, skill="sql-review")]}
    assert [one.id for one in read(TWO | shared).cases] == ["2"]


def test_a_lone_skill_owns_the_evals_and_two_do_not_share_them():
    files = {"evals/evals.json": SUITE}
    assert found(MAIN | files) == {SKILL: ["evals/evals.json"]}
    assert discovery.find_evals(tree(TWO | files), [SKILL], Settings()) == {SKILL: []}


def test_skills_of_one_name_each_get_their_own():
    files = {}
    for plugin in ("a", "b"):
        files[f"plugins/{plugin}/skills/x/SKILL.md"] = skill_md("x", "X")
        files[f"tests/{plugin}/x/eval.yaml"] = SUITE
    assert found(files) == {f"plugins/{p}/skills/x": [f"tests/{p}/x/eval.yaml"] for p in "ab"}


@pytest.mark.parametrize(
    "toml",
    [
        '[skills.sql-review.suite]\nevals = "qa/sql-review/a.json"',
        '[skills.sql-review.suite]\nevals = ["qa/**/a.*"]',
        '[suite]\nevals = ["qa/"]',
    ],
)
def test_settings_select_files(toml):
    files = TWO | {"qa/sql-review/a.json": SUITE, f"{SKILL}/evals/evals.json": SUITE}
    assert found(files, toml)[SKILL] == ["qa/sql-review/a.json"]


def test_files_whose_paths_say_enough_are_not_opened():
    made = tree(TWO | {f"{SKILL}/evals/evals.json": SUITE, "evals/style/evals.json": SUITE})
    made.blob = None
    assert all(discovery.find_evals(made, catalog.find(made), Settings()).values())
