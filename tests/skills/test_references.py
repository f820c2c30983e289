"""`skilleval check` on skills that use files outside their folder, and on odd repositories."""

import os
import subprocess

import pytest

from tests.support.project import SETTINGS, TOPICS, but, case, skill, suite
from tests.support.repo import Repo, skill_md, skilleval

MAIN = "skills/demo/SKILL.md"
RIGHT, WRONG = "the answer about it\n", "no idea\n"
# Runs what the skill's `run:` line says, from the working folder.
RUNNER = """cat > /dev/null; D=$SKILLEVAL_SKILL_DIR
[ -n "$D" ] && eval "$(sed -n 's/^run: `\\(.*\\)`$/\\1/p' "$D/SKILL.md")"; echo done
"""
OTHERS = {f"library/s{n}/{name}": "Plain." for n in range(70) for name in ("SKILL.md", "a.md", "b")}


def runs(command):
    return {MAIN: skill_md("demo", f"run: `{command}`"), "agent.sh": RUNNER}


WAYS = {
    "plugin root": runs("cat ${CLAUDE_PLUGIN_ROOT}/shared/facts.txt"),
    "from the root": runs("cat shared/facts.txt"),
    "sourced": runs("sh $D/scripts/go.sh")
    | {
        "skills/demo/scripts/go.sh": 'H=$(dirname "$0"); . "$H/../../../lib/common.sh"',
        "lib/common.sh": 'cat "$H/../../../$(echo shared)/facts.txt" # ../shared/facts.txt',
    },
    "imported": runs("python3 $D/scripts/go.py")
    | {
        "skills/demo/scripts/go.py": "import sys, pathlib\n"
        'sys.path.insert(0, str(pathlib.Path(__file__).parents[3] / "lib"))\n'
        "from tools import say\n",
        "lib/tools/__init__.py": "",
        "lib/tools/say.py": "from .read import text\nprint(text)",
        "lib/tools/read.py": "import pathlib\n"
        'text = (pathlib.Path(__file__).parents[2] / "shared" / "facts.txt").read_text()',
    },
    "run as a module": runs("python3 -m tools.say")
    | {"tools/__init__.py": "", "tools/say.py": 'print(open("shared/facts.txt").read())'},
    "linked with a space": runs("cd $D/../..; cat s?ared/f?cts.txt")
    | {
        "skills/demo/more.md": "See [a].\n\n[a]: <../../docs/my notes.md>\n",
        "docs/my notes.md": "See [b](../docs/all facts.md).",
        "docs/all facts.md": "See [facts](../shared/facts.txt).",
    },
    "two links away": runs("cat $D/../../docs/a.md; cd $D/../..; cat s?ared/f?cts.txt")
    | {"docs/a.md": "See [b](b.md).", "docs/b.md": "See [facts](../shared/facts.txt)."},
}


@pytest.mark.parametrize("way", WAYS)
def test_harm_to_a_file_that_the_skill_reaches_is_red(project, way):
    project.on_main(WAYS[way] | {"shared/facts.txt": RIGHT})
    project.repo.commit({"shared/facts.txt": WRONG})
    result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (1, "regressed")


@pytest.mark.parametrize("way", WAYS)
def test_a_large_repository_is_searched_with_the_same_result(project, way):
    project.on_main(WAYS[way] | OTHERS | {"shared/facts.txt": RIGHT, "shared/unused.txt": ""})
    project.on_main({"skills/demo/evals/evals.json": None})
    project.repo.commit({"shared/unused.txt": "Edited."})
    assert project.check().report["skills"] == []
    project.repo.commit({"shared/facts.txt": WRONG})
    assert [row["path"] for row in project.check().report["skills"]] == ["skills/demo"]


def test_moving_a_helper_out_of_the_skill_is_green(project):
    go, helper = "skills/demo/scripts/go.sh", f"echo {RIGHT}"
    before = {go: '. "$(dirname "$0")/help.sh"', "skills/demo/scripts/help.sh": helper}
    project.on_main(runs("sh $D/scripts/go.sh") | before)
    project.repo.commit({"skills/demo/scripts/help.sh": None, "lib/help.sh": helper})
    project.repo.commit({go: '. "$(dirname "$0")/../../../lib/help.sh"'})
    row = project.check().row
    assert (row["verdict"], row["arms"]["head"]["pass_rate"]) == ("no_drop", 1)


def test_a_pointer_to_another_skill_or_to_a_project_file_brings_nothing_more(project):
    text = "See [other](../other/SKILL.md), and the user's `package.json` and **README.md**."
    other = {"skills/other/SKILL.md": skill_md("other", "Read [a](references/a.md).")}
    edited = dict.fromkeys(("skills/other/references/a.md", "package.json", "README.md"), "A.")
    project.on_main({MAIN: skill_md("demo", text)} | other | edited)
    project.repo.commit(dict.fromkeys(edited, "B."))
    assert [row["path"] for row in project.check().report["skills"]] == ["skills/other"]


def test_no_link_puts_an_agents_settings_in_the_workspace(project):
    planted = ("AGENTS.md", ".codex/config.toml", "docs/b.md")
    page = {"docs/a.md": " ".join(f"[a](../{name})" for name in planted)}
    only_the_page = f"test -f docs/a.md -a $(find . -type f | wc -l) = 2 && echo {RIGHT}"
    project.on_main(page | dict.fromkeys(planted, "# A") | runs("true"))
    project.repo.commit(runs(only_the_page.strip()))
    assert project.check().row["arms"]["head"]["pass_rate"] == 1


def test_losing_the_description_blocks_without_evals_too(project):
    project.on_main({"bare/SKILL.md": skill_md("bare", "Body.")})
    project.repo.commit({"bare/SKILL.md": "Body."})
    assert project.check().exit_code == 2


def test_a_folder_that_cannot_be_followed_is_named_until_it_is_a_dependency(project):
    project.on_main({MAIN: skill_md("demo", "Pick from `house/styles/`."), "house/styles/a.md": ""})
    assert "(house/styles)" in skilleval("validate").stdout
    project.repo.commit({"house/styles/a.md": "Edited."})
    (note,) = project.check().report["notes"]
    assert "house/styles" in note and "depends_on" in note
    project.on_main({"skilleval.toml": SETTINGS + '[skills.demo]\ndepends_on = ["house/styles"]'})
    assert "depends_on" not in skilleval("validate").stdout


@pytest.mark.parametrize("checked_out", [True, False])
def test_harm_in_a_submodule_is_never_green(project, tmp_path, checked_out):
    library = Repo(tmp_path / "library")
    library.commit({"facts.txt": RIGHT})
    add = "-c", "protocol.file.allow=always", "submodule", "add", "-q"
    project.repo.git(*add, str(library.root), "vendor")
    project.on_main(runs("cat $D/../../vendor/facts.txt"))
    library.commit({"facts.txt": WRONG})
    project.repo.git("-C", "vendor", "pull", "-q")
    project.repo.commit()
    if not checked_out:
        project.repo.git("submodule", "deinit", "-q", "vendor")
    result = project.check()
    assert result.row["verdict"] == ("regressed" if checked_out else "unmeasured")
    assert checked_out or "submodules: recursive" in result.output


def test_a_linked_file_that_is_also_a_fixture_is_part_of_the_skill(project):
    cases = suite(*(case(topic, files=["../../shared/facts.txt"]) for topic in TOPICS))
    project.on_main(runs("cat $D/../../shared/facts.txt") | cases | {"shared/facts.txt": RIGHT})
    project.repo.commit({"shared/facts.txt": WRONG})
    assert project.check().row["verdict"] == "regressed"


def with_sample(path):
    return suite(*(case(t, files=[{"source": path, "path": "in.txt"}]) for t in TOPICS))


def test_easing_a_sample_does_not_hide_harm_to_the_skill(project):
    sample = "skills/demo/samples/in.txt"
    project.on_main(runs("tr x e < in.txt") | with_sample("samples/in.txt"))
    project.on_main({sample: RIGHT.replace("e", "x")})
    project.repo.commit(runs("cat in.txt") | {sample: RIGHT})
    assert project.check().row["verdict"] == "regressed"


def test_moving_a_sample_among_the_evals_is_green(project):
    sample = "skills/demo/samples/in.txt"
    project.on_main(runs("cat in.txt") | with_sample("samples/in.txt") | {sample: RIGHT})
    moved = {sample: None, "skills/demo/evals/files/in.txt": RIGHT}
    project.repo.commit(moved | with_sample("evals/files/in.txt"))
    assert project.check().exit_code == 0


@pytest.mark.parametrize("checkout", [(), ("--detach",), ("-b", "mine")])
def test_a_clone_of_a_checkout_is_compared_with_main(project, tmp_path, monkeypatch, checkout):
    project.repo.commit(skill(2, knows=but("gamma")))
    project.repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    project.repo.git("-C", str(tmp_path / "clone"), "checkout", "-q", *checkout)
    monkeypatch.chdir(tmp_path / "clone")
    assert project.check().exit_code == 1


def test_a_clone_of_a_checkout_without_main_asks_for_its_base(project, tmp_path, monkeypatch):
    project.repo.commit(skill(2, knows=but("gamma")))
    project.repo.git("branch", "-m", "main", "trunk")
    project.repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    result = project.check()
    assert (result.exit_code, "--base" in result.output) == (2, True)
    assert project.check("--base", "origin/trunk").exit_code == 1


def test_an_unrelated_skill_from_the_same_template_is_new(project):
    template = "# Steps\nRead the request.\nBe brief.\nCheck your work.\n"
    project.on_main({MAIN: skill_md("demo", template + "knows alpha.")})
    project.repo.git("rm", "-rq", "skills/demo")
    tea = {"skills/tea/SKILL.md": skill_md("tea", template + "knows green.")}
    project.repo.commit(tea | suite(case("green"), case("black"), path="skills/tea"))
    verdicts = {row["path"]: row["verdict"] for row in project.check().report["skills"]}
    assert verdicts == {"skills/tea": "new", "skills/demo": "skipped"}


def test_skills_that_moved_together_each_keep_their_own_base(project):
    groups = [f"{group}/setup" for group in "abc"]
    project.on_main({f"old/{g}/SKILL.md": skill_md("setup", "The same.") for g in groups})
    project.repo.git("mv", "old", "new")
    assert project.check().report["skills"] == []


@pytest.mark.parametrize(
    "header",
    [
        "---\nname: demo\ndescription: Brews. Use for: green.\n---\n",
        "---\nname: demo\ndescription: Brews.\nmetadata:\n  words: [tea, @kettle]\n---\n",
        "---\nname: demo\ndescription: Brews.\n--- # Tea\n",
        "# Tea\n",
    ],
)
def test_a_skill_that_the_agent_loads_is_measured(project, header):
    body = "".join(f"knows {topic}.\n" for topic in TOPICS)
    project.on_main({MAIN: header + body})
    assert skilleval("validate").exit_code == 0
    project.repo.commit({MAIN: header + body.replace("gamma", "nothing")})
    assert project.check().row["regressed_cases"] == ["gamma"]


@pytest.mark.parametrize(
    "agent, header, cause",
    [
        ("claude", "name: demo", "finds no description"),
        ("claude", "description: D.\nmetadata:\n  words: [@a]", "finds no description"),
        ("pi", "description: Use for: tea", "no longer loads"),
        ("codex", "description: D.\ndescription: E.", "no longer loads"),
    ],
)
def test_an_edit_that_hides_the_skill_from_its_agent_blocks(project, agent, header, cause):
    project.on_main({"skilleval.toml": f'[agent]\nkind = "{agent}"'})
    project.repo.commit({MAIN: f"---\n{header}\n---\nBody."})
    result = project.check()
    assert result.exit_code == 2 and cause in " ".join(result.output.split())


@pytest.mark.parametrize(
    "path",
    [
        "plugins/x/.claude-plugin/plugin.json",
        "agents/reviewer.md",
        "plugins/x/commands/go.md",
        "hooks/guard.sh",
        ".mcp.json",
        "packages/a/AGENTS.md",
        ".claude/settings.json",
    ],
)
def test_a_changed_agent_file_that_no_skill_uses_is_named(project, path):
    text = '{"name": "kit"}' if path.endswith("plugin.json") else "{}"
    project.repo.commit({path: text, "src/commands/go.md": "", "tests/fixtures/CLAUDE.md": ""})
    result = project.check()
    assert (result.exit_code, result.report["unchecked"]) == (0, [path])
    assert path in result.stdout


@pytest.mark.parametrize("in_a_job", [True, False])
def test_only_a_jobs_own_checkout_may_belong_to_another_user(project, monkeypatch, in_a_job):
    project.repo.commit({"notes.txt": "Edited."})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    workspace = project.repo.root if in_a_job else project.stage
    monkeypatch.setenv("GITHUB_WORKSPACE", os.fspath(workspace))
    assert subprocess.run(["git", "status"], capture_output=True).returncode != 0
    result = project.check()
    assert (result.exit_code, "dubious" in result.output) == ((0, False) if in_a_job else (2, True))
