"""A check pays for the edit: nothing if it is invisible, and the nearest cases if it is small."""

import re

import pytest

from tests.support.project import AGENT, SETTINGS, but, case, skill, suite
from tests.support.repo import skill_md

MAIN = "skills/demo/SKILL.md"
MANY = [f"{letter}{letter}topic" for letter in "abcdefghijklmnopqrstuvwx"]
PACKAGED = skill(1)[MAIN].replace("name:", "license: MIT\nmetadata:\n  release: 1.0.0\nname:")


def topics(served):
    return {line.split()[-1] for line in served}


@pytest.fixture
def large(project):
    project.on_main(skill(1, knows=MANY) | suite(*map(case, MANY)))
    return project


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: PACKAGED.replace("1.0.0", "1.0.1")},
        {MAIN: PACKAGED.replace("\n", "\r\n")},
        {MAIN: PACKAGED.replace("description:", "# x-release-please-version\ndescription:")},
        {MAIN: PACKAGED.replace("alpha.", "alpha.  ") + "\n\n"},
        {"skills/demo/README.md": "About.", "skills/demo/CHANGELOG.md": "1.0.1"},
        {"skills/demo/notes/todo.md": "Later.", "skills/demo/logo.svg": "<svg/>"},
    ],
)
def test_invisible_change_is_free_alone_and_keeps_the_verdict_of_an_edit(project, files):
    ignore = 'ignore = ["*.svg"]\n' + SETTINGS + '[skills.demo]\nignore = ["notes/"]'
    project.on_main({MAIN: PACKAGED, "skilleval.toml": ignore})
    project.repo.write(files)
    alone = project.check()
    assert (alone.exit_code, alone.row["verdict"], project.served()) == (0, "skipped", [])

    project.repo.git("stash", "-uq")
    project.repo.write({MAIN: PACKAGED.replace("knows beta", "forgets beta")})
    red = project.check().row
    project.served()
    project.repo.write(
        {name: text.replace("knows beta", "forgets beta") for name, text in files.items()}
    )
    again = project.check().row
    assert (again["verdict"], again["key"], project.served()) == ("regressed", red["key"], [])


@pytest.mark.parametrize(
    ("file", "text", "is_free"),
    [
        (".gitignore", "Plan.", True),
        ("CONTRIBUTING.md", "Plan.", True),
        ("docs/index.html", "Plan.", True),
        ("art/logo.svg", "Plan.", True),
        ("docs/RELEASE_v6.4.0.md", "Plan.", True),
        ("docs/README.zh-CN.md", "Plan.", True),
        ("docs/RELEASE_CHECKLIST.md", "Plan.", False),
        ("art/unshown.svg", "Plan.", False),
        ("docs/guide.md", "Plan.", False),
        ("CONTRIBUTING.md", "Follow CONTRIBUTING.md.", False),
        ("art/logo.svg", "Pick a picture from art/.", False),
    ],
)
def test_housekeeping_around_a_skill_at_the_root_is_free(project, file, text, is_free):
    files = {"SKILL.md": skill_md("menu", text), "README.md": "![logo](art/logo.svg)", file: "A"}
    project.repo.git("rm", "-rq", "skills")
    project.on_main(files | suite(path="."))
    project.repo.write({file: "B"})
    assert ("menu (dev" not in project.check("--dry-run").stdout) == is_free


@pytest.mark.parametrize(("more", "is_free"), [({}, True), ({"name": "other"}, False)])
def test_a_version_bump_of_a_plugin_at_the_root_is_free(project, more, is_free):
    def manifests(version, **more):
        stated = {"name": "menu", "version": version} | more
        return {f".{agent}-plugin/plugin.json": stated for agent in ("claude", "codex")}

    project.repo.git("rm", "-rq", "skills")
    project.on_main({"SKILL.md": skill_md("menu", "Plan.")} | manifests("1.0.0") | suite(path="."))
    project.repo.write(manifests("1.0.1", **more))
    assert ("menu (dev" not in project.check("--dry-run").stdout) == is_free


@pytest.mark.parametrize(("mark", "is_free"), [("# ", True), ("", False)])
def test_a_version_is_an_edit_only_if_a_script_may_read_it(project, mark, is_free):
    script = {"skills/demo/go.py": f"{mark}open('SKILL.md')\nprint(version)\n"}
    project.on_main(script | {MAIN: skill(1)[MAIN].replace("name:", "version: 1\nname:")})
    project.repo.write({MAIN: skill(1)[MAIN].replace("name:", "version: 2\nname:")})
    assert ("demo (dev" not in project.check("--dry-run").stdout) == is_free


@pytest.mark.parametrize(
    ("file", "script", "text", "is_free"),
    [
        ("LICENSE.txt", "# SPDX-License-Identifier: MIT", "Check the license.", False),
        ("LICENSE.txt", "# SPDX-License-Identifier: MIT\n# See LICENSE.txt", "A license.", True),
        ("LICENSE.txt", "open('../LICENSE.txt')", "", False),
        ("LICENSE-MIT", "", "", True),
        ("LICENSE-APACHE-2.0.txt", "", "", True),
        ("LICENSE-POLICY.md", "", "", False),
        ("README.md", "", "Never trust a package because its README looks fine.", True),
        ("README.md", "", "Update the project's `README.md`.", True),
        ("README.md", "", "This skill is described in its README.md; read it.", False),
        ("README.md", "", "Read the package README.md next to this file.", False),
        ("README.md", "", "This skill's README has the rest.", False),
        ("README.md", "", "详见README。", False),
    ],
)
def test_paperwork_is_free_unless_the_skill_means_its_own(project, file, script, text, is_free):
    file = f"skills/demo/{file}"
    project.on_main({MAIN: skill_md("demo", text), "skills/demo/a/b.py": script, file: "2024"})
    project.repo.write({file: "2025"})
    assert ("demo (dev" not in project.check("--dry-run").stdout) == is_free


@pytest.mark.parametrize(
    "code",
    [
        "Write:\n\n    import a\n\n\n    b = 1\n",
        "1. ```python\n   import a\n\n\n   b = 1\n   ```\n",
        "1. ```sh\n   make\n   ```\n\n```\nimport a\n\n\nb = 1\n```\n",
        "1. Write:\n   ```\nimport a\n\n\nb = 1\n   ```\n",
        "Write:\n    ```\n    import a\n\n\n    b = 1\n    ```\n",
        "<example>\n```\nimport a\n\n\nb = 1\n```\n</example>\n",
    ],
)
def test_blank_lines_in_code_are_an_edit_and_reach_the_agent(project, code):
    agent = 'cat "${SKILLEVAL_SKILL_DIR:-/nowhere}/SKILL.md"; echo the answer about it'
    project.on_main({"agent.sh": agent, MAIN: skill_md("demo", code.replace("\n\n\n", "\n\n"))})
    project.repo.write({MAIN: skill_md("demo", code)})
    sessions = project.check().row["sessions"]
    assert code in next(one["answer"] for one in sessions if one["arm"] == "head")


def test_agent_gets_ignored_files_but_no_package_details(project):
    agent = 'cd "${SKILLEVAL_SKILL_DIR:-/nowhere}" && ls && cat SKILL.md; echo the answer about it'
    settings = 'ignore = ["data.csv"]\n' + SETTINGS
    others = {"skills/demo/README.md": "About.", "skills/demo/data.csv": "1"}
    project.on_main({"agent.sh": agent, "skilleval.toml": settings} | others)
    project.repo.write({MAIN: PACKAGED.replace("version 1", "version 2")})
    answer = next(s["answer"] for s in project.check().row["sessions"] if s["arm"] == "head")
    assert "data.csv" in answer and "description: For tests." in answer
    assert not any(word in answer for word in ("README", "MIT", "1.0.0"))


@pytest.mark.parametrize(
    "settings",
    [
        "enabled = false\n" + SETTINGS,
        "advisory = true\n" + SETTINGS,
        SETTINGS + "[skills.demo]\nenabled = false",
        SETTINGS + "[skills.demo]\nadvisory = true",
    ],
)
def test_only_base_can_keep_a_skill_from_blocking(project, settings):
    project.repo.write(skill(2, knows=but("beta")) | {"skilleval.toml": settings})
    assert project.check().exit_code == 1
    project.on_main(skill(1))
    project.repo.write(skill(2, knows=but("beta")))
    result = project.check()
    verdict = "skipped" if "enabled" in settings else "regressed"
    assert (result.exit_code, result.row["verdict"]) == (0, verdict)


def test_only_base_can_ignore_a_file_and_never_the_main_one(project):
    settings = {"skilleval.toml": 'ignore = ["*.md"]\n' + SETTINGS}
    project.repo.write({"skills/demo/more.md": "More."} | settings)
    assert project.check().row["verdict"] == "no_drop"
    project.on_main(settings)
    project.repo.write(skill(2, knows=but("beta")))
    assert project.check().exit_code == 1


@pytest.mark.parametrize(
    ("text", "is_part"),
    [
        ("For tea, see [other](../other/SKILL.md).", False),
        ("## Related skills\n- [other](../other/): read it for tea", False),
        ("See [other](../other/SKILL.md) first.", True),
        ("Read ../other/SKILL.md.", True),
        ("- Check it with [other](../other/SKILL.md) instead of by hand.", True),
        ("For tea, see\n[other](../other/SKILL.md).", False),
        ("The format is in ../other/SKILL.md.", True),
        ("See [the format](../other/format.md).", True),
    ],
)
def test_see_also_link_does_not_make_another_skill_a_part(project, text, is_part):
    def other(body):
        return {"skills/other/SKILL.md": skill_md("other", body), "skills/other/format.md": body}

    project.on_main({MAIN: skill_md("demo", text)} | other("A."))
    project.repo.write(other("B."))
    assert ("demo (dev" in project.check("--dry-run").stdout) == is_part


def test_large_suite_starts_with_ten_cases_and_runs_whole_on_request(large):
    large.repo.write(skill(2, knows=MANY))
    assert "10 of 24 cases" in large.check("--dry-run").stdout
    sample, served = large.check().row, large.served()
    assert (sample["verdict"], sample["case_count"], sample["suite_cases"]) == ("no_drop", 10, 24)
    assert {one["id"] for one in sample["cases"]} == topics(served)
    assert sum(line.startswith("none") for line in served) == 3
    whole = large.check("--all-cases").row
    assert (whole["case_count"], whole["suite_cases"]) == (24, 0)
    assert whole["key"] != sample["key"]


@pytest.mark.parametrize("broken", [MANY[3], MANY[-1]])
def test_case_nearest_to_the_edit_is_among_the_first(large, broken):
    large.on_main({"skilleval.toml": SETTINGS + "[gate]\ncases = 2"})
    large.repo.write(skill(1, knows=[topic for topic in MANY if topic != broken]))
    assert large.check().row["regressed_cases"] == [broken]


def test_cases_that_the_change_touches_run_as_base_has_them(large):
    large.on_main({"skilleval.toml": SETTINGS + "[gate]\ncases = 2"})
    cases = [case(MANY[5]) | {"prompt": "reworded"}, case("added"), *map(case, MANY[:5] + MANY[7:])]
    large.repo.write(skill(2, knows=MANY) | suite(*cases))
    large.check()
    assert topics(large.served()) >= {MANY[5], MANY[6], "reworded", "added"}


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: skill_md("demo", "Something else.")},
        skill(1, path="new") | suite(*map(case, MANY), path="new"),
    ],
)
def test_rewritten_or_new_skill_runs_whole(large, files):
    large.repo.write(files)
    assert "): 24 cases x" in large.check("--dry-run").stdout


def test_many_skills_get_a_small_look_each_and_the_riskiest_edit_a_larger_one(project):
    paths = [f"skills/s{number}" for number in range(16)]
    for path in paths:
        project.repo.write(skill(1, knows=MANY, path=path) | suite(*map(case, MANY), path=path))
    project.on_main({})
    for path in paths:
        project.repo.write(skill(2, knows=MANY[2:] if path == paths[9] else MANY, path=path))
    first, *others = project.check("--dry-run").stdout.split("\ns")
    assert first.startswith("s9 (dev, command): 5 of 24 cases x repeats")
    assert len(others) == 15
    assert all(
        "2 of 24 cases, a small look" in one and "as in 14 other skills" in one for one in others
    )


def test_shared_file_is_a_small_look_and_is_named(large):
    text = skill(1, knows=MANY)[MAIN] + "Tools are in [a list](../../tools.md).\n"
    large.on_main({MAIN: text, "tools.md": "One."})
    large.repo.write({"tools.md": "One.\nTwo."})
    estimate = large.check("--dry-run").stdout
    assert "3 of 24 cases" in estimate and "1 line changed in tools.md, which it uses" in estimate


def test_file_that_only_leaves_or_joins_the_skill_has_no_changed_lines(project):
    def linking(name):
        return {MAIN: skill(1)[MAIN] + f"Tools are in ../../{name}.\n"}

    project.on_main(linking("old.md") | {"old.md": "One.\nTwo.", "new.md": "Three."})
    project.repo.write(linking("new.md"))
    reason = "2 lines changed in SKILL.md and it now uses new.md and it no longer uses old.md"
    assert reason in project.check("--dry-run").stdout
    project.repo.write({"old.md": None})
    assert "4 lines changed in SKILL.md, old.md and" in project.check("--dry-run").stdout


def test_change_of_mode_has_no_changed_lines(project):
    script = "skills/demo/go.sh"
    project.on_main({script: "true\n" * 50})
    (project.repo.root / script).chmod(0o755)
    estimate = project.check("--dry-run").stdout
    assert "the mode of go.sh changed" in estimate and "changed in" not in estimate
    project.repo.write({script: "true\n" * 51})
    assert "1 line changed in go.sh and the mode" in project.check("--dry-run").stdout


def test_skill_that_others_use_keeps_its_full_look(large):
    for path in (f"skills/user{number}" for number in range(4)):
        text = skill_md(path.split("/")[1], "Read ../demo/SKILL.md first.")
        large.repo.write({f"{path}/SKILL.md": text} | suite(*map(case, MANY), path=path))
    large.on_main({})
    large.repo.write(skill(2, knows=MANY))
    first = large.check("--dry-run").stdout.split("\nuser")[0]
    assert "10 of 24 cases" in first and "other skill" not in first


def test_check_takes_skills_by_name_or_folder(project):
    project.on_main(skill(1, path="other") | suite(path="other"))
    project.repo.write(skill(2) | skill(3, path="other"))
    for argument in ("demo", "skills/demo/", MAIN):
        assert [row["name"] for row in project.check(argument).report["skills"]] == ["demo"]
    unknown = project.check("dmeo")
    assert (unknown.exit_code, "no such skill" in unknown.stderr) == (2, True)


@pytest.fixture
def three_edits(project):
    """Three edited skills, of which `c` has the riskiest edit. Sessions are known to cost $0.10."""
    project.set(cost=0.1)
    for path in "abc":
        project.repo.write(skill(f"{path}1", path=path) | suite(path=path))
    project.on_main({})
    project.run("run", "demo", "--ids", "alpha", "--runs", "1")
    project.served()
    for path in "abc":
        project.repo.write(skill(f"{path}2" + " or so" * (path == "c"), path=path))
    return project


def test_short_cap_finishes_the_riskiest_and_a_higher_one_goes_on(three_edits):
    short = three_edits.check("--max-cost", "1.3")
    verdicts = {row["name"]: row["verdict"] for row in short.report["skills"]}
    assert (short.exit_code, verdicts) == (
        3,
        {"c": "no_drop", "a": "unmeasured", "b": "unmeasured"},
    )
    assert "not reached within the cap of $1.30" in short.report["skills"][1]["why"]
    assert short.report["cost_usd"] <= 1.3 + 1e-9
    assert not any(line.startswith(("a", "b")) for line in three_edits.served())
    assert three_edits.check().exit_code == 0
    assert not any(line.startswith("c") for line in three_edits.served())


def test_cap_that_can_finish_nothing_still_pays_for_a_start(large):
    large.set(cost=0.1)
    large.run("run", "demo", "--ids", MANY[0], "--runs", "1")
    large.repo.write(skill(2, knows=MANY))
    large.served()
    short = large.check("--all-cases", "--max-cost", "3")
    paid = len(large.served())
    assert (short.exit_code, 20 <= paid <= 30) == (3, True)
    finished = large.check("--all-cases")
    assert (finished.exit_code, finished.report["sessions"]["cached"] >= paid) == (0, True)


def test_probes_go_to_the_riskiest_distinct_edits(project):
    edits = {"a": "x", "b": "x", "c": "y y y y y y", "d": "z z z z z", "e": "w w w w"}
    writer = '[probes]\nkind = "command"\ncommand = ["true"]\n'
    judge = '[judge]\nkind = "command"\ncommand = ["true"]\n'
    for name in edits:
        project.repo.write(skill(1, path=name))
    project.on_main({"skilleval.toml": SETTINGS + writer + judge})
    for name, words in edits.items():
        project.repo.write(skill(words, path=name))
    lines = project.check("--dry-run").stdout.splitlines()
    assert [line[0] for line in lines if ", probes: " in line] == ["c", "d", "e"]
    assert [line[0] for line in lines if "Only the 3 riskiest" in line] == ["a", "b"]


def test_shared_file_is_probed_once_and_the_other_skills_say_where(project):
    models = "".join(f'[{n}]\nkind = "command"\ncommand = ["true"]\n' for n in ("probes", "judge"))
    users = {f"{name}/SKILL.md": skill_md(name, "Read ../tools.md.") for name in "ab"}
    project.on_main(users | {"skilleval.toml": SETTINGS + models, "tools.md": "One."})
    project.repo.write({"tools.md": "Two."})
    assert "b: The same edit gets probes in `a`." in project.check("--dry-run").stdout


def test_an_edit_is_probed_in_its_own_skill_and_not_in_one_that_uses_it(project):
    models = "".join(f'[{n}]\nkind = "command"\ncommand = ["true"]\n' for n in ("probes", "judge"))
    user = {"a/SKILL.md": skill_md("a", "Always follow ../b/SKILL.md and ../c/SKILL.md.")}
    project.repo.write(skill(1, path="b") | skill(1, path="c"))
    project.on_main(user | {"skilleval.toml": SETTINGS + models})
    project.repo.write(skill(2, path="b") | skill(3, path="c"))
    lines = project.check("--dry-run").stdout.splitlines()
    assert [line[0] for line in lines if ", probes: " in line] == ["b", "c"]
    assert [line[0] for line in lines if "the skill that it was made in" in line] == ["a"]


def test_the_same_new_paths_in_many_skills_is_tested_in_three(project):
    for name in "abcde":
        project.repo.write(skill(1, path=name) | suite(path=name))
    project.on_main({})
    for name, paths in zip("abcde", ["*.go"] * 4 + ["*.rs"], strict=True):
        [(file, text)] = skill(1, path=name).items()
        project.repo.write({file: text.replace("name:", f'paths: "{paths}"\nname:')})

    def tested(*options):
        said = project.check("--dry-run", *options).stdout
        return "".join(sorted(re.findall(r"^(\w) .*\n.*its `paths` changed", said, re.MULTILINE)))

    assert (tested(), tested("--all-cases")) == ("abce", "abcde")
    assert "d (triggers): Skipped. Its new paths was not tested" in project.check().stdout


def test_sampled_green_does_not_close_a_red_of_a_case_that_it_never_ran(large):
    far = MANY[-1]
    agent = AGENT.replace(
        "stage stumped",
        f"""case "$topic $skill" in {far}*Hurry*) skill="";; esac
stage stumped""",
    )
    large.on_main({"agent.sh": agent})
    large.repo.write(skill(f"1\nHurry with {' '.join(MANY[:8])}", knows=MANY))
    assert (large.check().exit_code, far in topics(large.served())) == (0, False)
    assert large.check("--all-cases").row["regressed_cases"] == [far]
    assert [large.check().row["regressed_cases"] for _ in range(2)] == [[far], [far]]
