"""An edit among many, or a slight one, runs head alone until it misses a check."""

import pytest

from tests.support.project import AGENT, SETTINGS, TOPICS, but, case, skill, suite

PATHS = [f"skills/s{number}" for number in range(5)]
MAIN = "skills/demo/SKILL.md"
MANY = [f"{letter}{letter}topic" for letter in "abcdefghijklmnopqrstuvwx"]
TABLE = """
| Tool | Use |
|---|---|
| saw | cuts, see https://saws.example |

Two short
lines.
- one
- two, fenced with ~~~ or not
```
ls
pwd
```"""
PROBES = (
    '[probes]\nkind = "command"\ncommand = ["true"]\n[judge]\nkind = "command"\ncommand = ["true"]'
)


@pytest.fixture
def many(project):
    """Five skills, each with the same edit."""
    for path in PATHS:
        project.repo.write(skill(1, path=path) | suite(path=path))
    project.on_main({})
    for path in PATHS:
        project.repo.write(skill(2, path=path))
    return project


def test_skills_that_meet_every_check_take_two_sessions_each_and_say_so(many):
    result = many.check()
    served = many.served()
    assert (result.exit_code, [line.split()[0] for line in served]) == (0, ["2"] * 10)
    for row in result.report["skills"]:
        assert (row["verdict"], row["small_look"], row["case_count"]) == ("no_drop", True, 2)
        assert row["arms"]["head"]["pass_rate"] == 1
        assert (row["arms"]["base"]["pass_rate"], row["change"], row["detectable_drop"]) == (
            None,
        ) * 3
    said = " ".join(result.stdout.split())
    assert "small look, 2 of 4 cases" in said and "can miss a general drop" in said
    assert "rules out" not in said
    assert "| `s0` | After |" in (many.out / "report.md").read_text()
    assert (many.check().report["skills"][0]["small_look"], many.served()) == (True, [])


def test_broken_case_in_a_small_look_is_red_with_both_figures(many):
    many.repo.write(skill(2, knows=but("beta"), path=PATHS[0]))
    many.repo.write(skill("2" + " and more" * 9, knows=(), path=PATHS[1]))
    many.repo.write(skill(2, knows=but("gamma"), path=PATHS[2]))
    rows = {row["name"]: row for row in many.check().report["skills"]}
    assert (rows["s0"]["regressed_cases"], rows["s2"]["regressed_cases"]) == (["beta"], ["gamma"])
    assert (rows["s0"]["small_look"], rows["s0"]["arms"]["base"]["pass_rate"]) == (False, 1)
    assert rows["s3"]["verdict"] == "no_drop"


def test_small_look_in_which_nothing_works_is_not_green(many):
    many.set(stumped=1)
    result = many.check()
    assert (result.exit_code, {row["verdict"] for row in result.report["skills"]}) == (
        3,
        {"unmeasured"},
    )


def test_all_cases_runs_both_versions_and_pays_for_nothing_twice(many):
    small = many.check().row
    many.served()
    whole = many.check("--all-cases").row
    assert (whole["small_look"], whole["change"]["delta"], whole["case_count"]) == (False, 0, 4)
    assert whole["key"] != small["key"]
    assert sum(line.startswith("2") for line in many.served()) == len(PATHS) * (len(TOPICS) - 2)
    again = many.check().report
    assert (again["sessions"], many.served()) == ({"run": 0, "cached": 10, "invalid": 0}, [])


@pytest.mark.parametrize(
    ("old", "new", "is_slight"),
    [
        ("| Tool | Use |\n|---|---|", "| Tool   | Use |\n| ------ | :-- |", True),
        ("https://saws.example", "<https://saws.example>", True),
        ("Two short\nlines.", "Two short lines.", True),
        ("description: For tests.", "description: >-\n  For other\n  tests.", True),
        ("Two short", "Two **short**", False),
        ("\nlines.", "\n  lines.", True),
        ("\n- two", "\n  - two", False),
        ("ls\npwd", "ls pwd", False),
        ("\nlines.", "\n    lines.", False),
        ("| saw | cuts,", "| saw cuts, |", False),
        ("description: For tests.", "description: New.\nallowed-tools: Read", False),
    ],
)
def test_layout_or_description_alone_gets_a_small_look_and_no_probes(project, old, new, is_slight):
    text = skill(1)[MAIN] + TABLE
    project.on_main({MAIN: text, "skilleval.toml": SETTINGS + PROBES})
    project.repo.write({MAIN: text.replace(old, new)})
    lines = project.check("--dry-run").stdout.splitlines()
    dev = next(line for line in lines if "(dev" in line)
    has_probes = any("Probes:" in line for line in lines)
    assert ("a small look" in dev, has_probes) == (is_slight, not is_slight)


@pytest.mark.parametrize(("version", "is_small"), [(1, False), (2, True)])
def test_borrowed_queries_get_both_versions_when_the_description_is_the_edit(
    project, version, is_small
):
    project.repo.write(skill(version, description="Something else."))
    lines = project.check("--dry-run").stdout.splitlines()
    assert ("a small look" in next(line for line in lines if "(triggers" in line)) == is_small


def test_reference_edit_is_a_small_look_only_beside_a_riskier_edit(project):
    large = suite(*map(case, MANY), path="other")
    project.on_main(skill(1, path="other") | large | {"other/notes.md": "One."})
    project.repo.write({"other/notes.md": "Two."})
    assert "other (dev, command): 10 of 24 cases x" in project.check("--dry-run").stdout
    project.repo.write(skill(2, knows=but("beta")))
    assert "other (dev, command): 3 of 24 cases, a small" in project.check("--dry-run").stdout


def test_new_skill_runs_whole_and_ten_cases_without_it(project):
    project.on_main({"skills/demo/evals/evals.json": None})
    project.repo.write(skill(2, knows=MANY[1:], path="new") | suite(*map(case, MANY), path="new"))
    result = project.check()
    arms = result.row["arms"]
    assert (result.row["verdict"], arms["head"]["sessions"], arms["none"]["sessions"]) == (
        "new",
        24,
        10,
    )
    assert result.row["lift"]["delta"] == pytest.approx(0.9)
    assert "On 10 cases that also ran without the skill, it scored 90% against 0%" in " ".join(
        result.stdout.split()
    )


def test_estimate_counts_a_case_with_edited_checks_once(project):
    def likely(cases):
        project.repo.write(skill(2) | suite(*cases))
        return int(project.check("--dry-run").stdout.split("Likely:")[1].split()[0])

    stricter = [case(t, assertions=[{"type": "contains", "value": t}] * 2) for t in TOPICS]
    reworded = [one | {"prompt": f"{one['prompt']} again"} for one in stricter]
    assert likely(reworded) - likely(stricter) == 2 * len(TOPICS)
    assert project.check().exit_code == 0
    assert len([line for line in project.served() if line.startswith("2")]) == len(TOPICS)


@pytest.mark.parametrize(("lost", "status"), [(1, 0), (12, 1)])
def test_new_skill_that_loses_cases_names_them_red_or_not(project, lost, status):
    agent = AGENT.replace("if says knows", 'if [ -z "$skill" ] || says knows')
    project.on_main({"agent.sh": agent})
    cases = [case(t, assertions=[{"type": "contains", "value": f"answer about {t}"}]) for t in MANY]
    project.repo.write(skill(2, knows=MANY[lost:], path="new") | suite(*cases, path="new"))
    result = project.check()
    said = " ".join(result.stdout.split())
    assert (result.exit_code, f"case {MANY[0]}" in said) == (status, True)
    assert ("worth a look" in said and "seems worse than no skill" in said) == (not status)
