"""Which skills a change touches, and what each is made of."""

import pytest

from skilleval_action.changes import changed_skills
from skilleval_action.core import git, settings
from skilleval_action.skills import catalog
from tests.support.project import skill, suite
from tests.support.repo import skill_md


def changed(repo, toml=""):
    repository = git.Repository(repo.root)
    base = repository.at(repository.merge_base("main"))
    found = changed_skills.find(base, repository.working_tree(), settings.parse(toml.encode()))
    return [(c.base and c.base.path, c.head and c.head.path) for c in found]


def files_of(repo, path, toml=""):
    tree = git.Repository(repo.root).working_tree()
    return set(catalog.load(tree, path, settings.parse(toml.encode())).files)


def branch_from(repo, files):
    repo.commit(files)
    repo.git("checkout", "-q", "-b", "pr")


@pytest.mark.parametrize("path", ["one", "plugins/x/skills/deep", "my skills/café", ".claude/s"])
@pytest.mark.parametrize("committed", [True, False])
def test_skill_at_any_depth_with_any_name(repo, path, committed):
    branch_from(repo, skill(1, path=path) | skill(1, path="other"))
    (repo.commit if committed else repo.write)({f"{path}/notes/naïve file.txt": "New."})
    assert changed(repo) == [(path, path)]


def test_main_moving_ahead_changes_nothing(repo):
    branch_from(repo, skill(1, path="a") | skill(1, path="b"))
    repo.commit(skill(2, path="a"))
    repo.git("checkout", "-q", "main")
    repo.commit(skill(2, path="b"))
    repo.git("checkout", "-q", "pr")
    assert changed(repo) == [("a", "a")]


def test_ignored_files_results_and_reformatted_evals_are_no_change(repo):
    branch_from(repo, skill(1) | suite() | {".gitignore": "*.log"})
    evals = repo.root / "skills/demo/evals/evals.json"
    evals.write_text(evals.read_text() + "\n\n")
    repo.write({"skills/demo/a.log": "x", "skills/demo/benchmarks/1/benchmark.json": "{}"})
    assert changed(repo) == []


def test_line_endings_that_git_converts_are_no_change(repo):
    branch_from(repo, skill(1) | {".gitattributes": "* text eol=crlf"})
    repo.write({"skills/demo/SKILL.md": None, "notes.txt": "x"})
    repo.git("checkout", "skills")
    assert b"\r\n" in (repo.root / "skills/demo/SKILL.md").read_bytes()
    assert changed(repo) == []


def test_rename_is_found_by_its_cases_and_an_unrelated_skill_is_new(repo):
    branch_from(repo, skill(1) | suite() | {"old/SKILL.md": skill_md("old", "Old words.")})
    repo.git("mv", "skills/demo", "skills/next")
    repo.git("rm", "-rq", "old")
    repo.write({"skills/next/SKILL.md": skill_md("next", "All rewritten.")})
    repo.write({"new/SKILL.md": skill_md("new", "New words.")})
    assert changed(repo) == [(None, "new"), ("skills/demo", "skills/next"), ("old", None)]


@pytest.mark.parametrize("others", [0, 60], ids=["few skills", "many skills"])
@pytest.mark.parametrize("edit", ["Edited.", None], ids=["edited", "deleted"])
def test_file_elsewhere_is_part_of_the_skills_that_reach_it(repo, edit, others):
    files = {
        "shared/style guide.md": "Shared.",
        "s/link/SKILL.md": skill_md("link", "See [style](../../shared/style%20guide.md#top)."),
        "s/quoted/SKILL.md": skill_md("quoted", "Read `../../shared/style guide.md`."),
        "s/symlink/SKILL.md": skill_md("symlink", "Read refs."),
        "s/named/SKILL.md": skill_md("named", "Nothing."),
        "s/apart/SKILL.md": skill_md("apart", "See [the root](../../)."),
    } | {f"t/{n}/SKILL.md": skill_md(n, "Nothing.") for n in range(others)}
    repo.write(files)
    (repo.root / "s/symlink/refs").symlink_to("../../shared")
    branch_from(repo, {"shared/other.txt": "Stays."})
    repo.write({"shared/style guide.md": edit})
    found = changed(repo, '[skills.named]\ndepends_on = ["shared"]')
    assert [head for _, head in found] == ["s/link", "s/named", "s/quoted", "s/symlink"]


def test_no_link_reaches_evals_or_leaves_the_repository(repo, tmp_path):
    (tmp_path / "outside.txt").write_text("Private.")
    text = "[a](../other/evals/evals.json) [b](../../../outside.txt) [c](../other/)"
    repo.write({"s/one/SKILL.md": skill_md("one", text), "s/one/references/evals/how.md": "How."})
    repo.write(skill(1, path="s/other") | suite(path="s/other") | suite(path="s/one"))
    (repo.root / "s/one/answers.json").symlink_to("evals/evals.json")
    (repo.root / "s/one/outside.txt").symlink_to(tmp_path / "outside.txt")
    (repo.root / "s/one/loop").symlink_to(".")
    (repo.root / "s/one/ring").symlink_to("ring")
    assert files_of(repo, "s/one") == {"SKILL.md", "references/evals/how.md", "../other/SKILL.md"}


def test_skill_at_the_root_leaves_out_what_serves_the_repository(repo):
    chores = ["README.md", "LICENSE", ".github/workflows/a.yml", "skilleval.toml"]
    root = {"SKILL.md": skill_md("root", "See README.fr.md."), "README.fr.md": "", "a/b.py": ""}
    branch_from(repo, root | dict.fromkeys(chores, "") | suite(path="."))
    assert files_of(repo, ".") == set(root)
    repo.write(dict.fromkeys(chores, "# Edited"))
    assert changed(repo) == []
    repo.write({"a/b.py": "edited"})
    assert changed(repo) == [(".", ".")]


def test_skill_md_among_fixtures_is_not_a_skill(repo):
    repo.write(skill(1) | {"skills/demo/evals/fixtures/sample/SKILL.md": skill_md("sample", "")})
    assert catalog.find(git.Repository(repo.root).working_tree()) == ["skills/demo"]


def test_link_from_the_repositorys_root(repo):
    branch_from(repo, {"s/SKILL.md": skill_md("s", "See [it](/docs/a.md)."), "docs/a.md": "A."})
    repo.write({"docs/a.md": "B."})
    assert changed(repo) == [("s", "s")]


def test_edit_that_git_was_told_to_overlook_is_a_change(repo):
    branch_from(repo, skill(1))
    repo.git("update-index", "--assume-unchanged", "skills/demo/SKILL.md")
    assert changed(repo) == []
    repo.write(skill(2))
    assert changed(repo) == [("skills/demo", "skills/demo")]


def test_committed_files_are_read_through_their_filter(repo):
    for step in ("clean", "smudge"):
        repo.git("config", f"filter.turn.{step}", "tr a-z n-za-m")
    repo.commit({".gitattributes": "*.dat filter=turn", "a.dat": b"hello\xff", "b.txt": "hello"})
    repository = git.Repository(repo.root)
    for tree in (repository.at("main"), repository.working_tree()):
        assert (tree.file("a.dat").data, tree.file("b.txt").data) == (b"hello\xff", b"hello")


def test_lfs_pointer_is_never_taken_for_the_file(project):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:abc\nsize 9\n"
    project.repo.commit({"skills/demo/form.pdf": pointer})
    result = project.check()
    assert (result.exit_code, "git lfs pull" in result.output) == (2, True)


@pytest.mark.parametrize("table", ["demo", "next"])
def test_renamed_skill_keeps_what_it_depends_on(repo, table):
    branch_from(repo, skill(1) | {"shared.md": "Shared."})
    repo.git("mv", "skills/demo", "skills/next")
    repository = git.Repository(repo.root)
    parsed = settings.parse(f'[skills.{table}]\ndepends_on = ["shared.md"]'.encode())
    [change] = changed_skills.find(repository.at("main"), repository.working_tree(), parsed)
    assert set(change.base.skill.files) == {"SKILL.md", "../../shared.md"}
    assert change.head.skill.files == change.base.skill.files


@pytest.mark.parametrize("path", [".", "skills/linking"])
def test_another_skills_suite_is_never_content(repo, path):
    cases = {"evals": [{"prompt": "p", "files": ["fixtures/a.txt"], "assertions": ["a"]}]}
    text = skill_md("first", "See [the other](../demo/).")
    branch_from(repo, {f"{path}/SKILL.md": text, "skills/demo/evals.json": cases, **skill(1)})
    repo.commit({"skills/demo/fixtures/a.txt": "Fixture."})
    repo.git("branch", "-f", "main")
    cases["evals"][0]["prompt"] = "edited"
    repo.write({"skills/demo/evals.json": cases, "skills/demo/fixtures/a.txt": "Edited."})
    assert changed(repo) == [("skills/demo", "skills/demo")]


def test_verbose_says_which_file_picked_a_skill_and_how_it_is_reached(repo, caplog):
    files = {"docs/a.md": "See [b](b.md).", "docs/b.md": "Before."}
    branch_from(repo, files | {"skills/x/SKILL.md": skill_md("x", "See [a](../../docs/a.md).")})
    repo.commit({"docs/b.md": "After."})
    with caplog.at_level("DEBUG", "skilleval_action.changes"):
        changed(repo)
    chain = "docs/b.md changed, named by docs/a.md, named by skills/x/SKILL.md, in its folder"
    assert f"Picked skills/x: {chain}" in caplog.messages


def test_a_large_repository_follows_paths_written_from_a_symlinks_place(repo):
    many = {f"skills/big/references/{n}.md": "Text." for n in range(250)} | {
        "skills/big/SKILL.md": skill_md("big", "B.")
    }
    repo.write({"skills/x/SKILL.md": skill_md("x", "X."), "page.md": "See [f](../../facts.md)."})
    (repo.root / "skills/x/page.md").symlink_to("../../page.md")
    branch_from(repo, many | {"facts.md": "Before."})
    repo.commit({"facts.md": "After."})
    assert changed(repo) == [("skills/x", "skills/x")]
