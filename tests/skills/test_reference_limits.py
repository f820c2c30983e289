"""What a skill's links and mentions do not bring in."""

import pytest

from tests.support.repo import skill_md, skilleval

MAIN = "skills/demo/SKILL.md"
NOTES = {"skills/demo/HISTORY.md": "See [the release](../../docs/far.md)."}


def affected(project, text, files, edited):
    project.on_main({MAIN: skill_md("demo", text), edited: "Before."} | files)
    project.repo.commit({edited: "After."})
    return "skills/demo" in [row["path"] for row in project.check().report["skills"]]


@pytest.mark.parametrize("text, expected", [("Be brief.", False), ("Read HISTORY.md.", True)])
def test_a_skills_notes_lead_on_only_if_it_mentions_them(project, text, expected):
    assert affected(project, text, NOTES, "docs/far.md") is expected


@pytest.mark.parametrize("name", ["ARCHITECTURE.md", "llms.txt", "mise.toml"])
def test_a_file_that_any_project_may_have_is_the_users(project, name):
    assert not affected(project, f"Write `{name}`.", {}, name)


@pytest.mark.parametrize(
    "target, expected",
    [("skills/b/SKILL.md", False), ("tests/golden.md", False), ("skills/b/facts.md", True)],
)
def test_a_shared_page_leads_to_no_other_skill_and_no_tests(project, target, expected):
    files = {"docs/a.md": f"See [this](../{target}).", "skills/b/SKILL.md": skill_md("b", "B.")}
    assert affected(project, "See [a](../../docs/a.md).", files, target) is expected


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ("请先阅读../../shared/a.md再回答。", "shared/a.md"),
        ("먼저 ../../shared/a.md를 읽는다.", "shared/a.md"),
        ("まず../../shared/b.mdと../../shared/a.mdを読む。", "shared/a.md"),
        ("请先阅读共享/规则.md再回答。", "共享/规则.md"),
        ("请先阅读../../shared/里的文件。", "shared/a.md"),
        ("Read ..\\..\\shared\\a.md.", "shared/a.md"),
    ],
)
def test_a_path_is_followed_amid_unspaced_text_and_with_backslashes(project, text, file):
    assert affected(project, text, {}, file)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('"""Usage: check.py skills/b/SKILL.md"""', False),
        ("def f():\n    '''Try\n    skills/b/SKILL.md\n    '''", False),
        ("# Such as skills/b/SKILL.md", False),
        ('# Reads skills/b/SKILL.md\nopen("skills/b/SKILL.md")', True),
        ('ask(\n    """Read skills/b/SKILL.md"""\n)', True),
    ],
)
def test_another_skill_that_is_an_example_in_a_comment_is_no_part(project, script, expected):
    files = {"tools/check.py": script}
    assert affected(project, "Run ../../tools/check.py.", files, "skills/b/SKILL.md") is expected


@pytest.mark.parametrize(("count", "expected"), [(2, True), (5, False)])
def test_an_inventory_of_skills_leads_to_none_of_them(project, count, expected):
    listed = {f"skills/s{n}/SKILL.md": skill_md(f"s{n}", "A.") for n in range(count)}
    files = listed | {"all.json": list(listed)}
    assert affected(project, "Read ../../all.json.", files, "skills/s0/SKILL.md") is expected


def test_links_that_install_a_skill_for_an_agent_are_no_skills(repo):
    repo.commit({MAIN: skill_md("demo", "Be brief.")})
    for name in ("demo", "moved"):
        (folder := repo.root / ".gemini" / "skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").symlink_to(f"../../../skills/{name}/SKILL.md")
    result = skilleval("validate")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (
        0,
        "1 skill, 0 errors, 0 warnings.",
    )


def test_400_skills_without_evals_fit_on_one_screen(repo):
    repo.commit(
        {f"skills/s{n}/SKILL.md": skill_md(f"Skill (v{'i' * n})", "A.") for n in range(400)}
    )
    assert len(skilleval("validate").stdout.splitlines()) <= 10


def test_a_folder_that_a_page_at_the_root_describes_is_named_and_not_taken_in(project):
    layout = {"LAYOUT.md": "The site is in `site/`."}
    assert not affected(project, "See [it](../../LAYOUT.md).", layout, "site/index.md")
    assert "(site)" in skilleval("validate").stdout
