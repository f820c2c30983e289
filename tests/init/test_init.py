import math
import re
import resource
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from skilleval_action.init import workflows
from tests.support.downloads import ROOT
from tests.support.github_project import ACTION, skill, suite, text
from tests.support.repo import skilleval

CHECK = ".github/workflows/skilleval.yml"


def test_it_finds_the_skills_writes_the_files_and_lists_what_is_left(repo, monkeypatch, tmp_path):
    repo.commit(skill("sql", cases=suite("sql", cases=12)) | text("bare", "No evals"))
    result = skilleval("init", "--action", ACTION)
    assert result.exit_code == 0
    for told in ("skills/sql: 12 cases", "skilleval new skills/bare", "ANTHROPIC_API_KEY"):
        assert told in result.output
    assert "Require the check `skilleval`" in result.output and "CODEOWNERS" in result.output
    assert f"uses: {ACTION}" in (repo.root / CHECK).read_text()

    cap = tomllib.loads((repo.root / "skilleval.toml").read_text())["max_cost"]
    repo.commit()
    repo.write(text("sql", "Edited"))
    monkeypatch.setenv("SKILLEVAL_TOOLS", str(tmp_path / "tools"))
    estimate = skilleval("check", "--dry-run", "--no-cache").output
    at_most = float(re.search(r"would cost \$(\d+\.\d+)", estimate)[1])
    assert cap == math.ceil(at_most) > 10


def test_it_overwrites_nothing_unasked(repo):
    own = {CHECK: "mine", "skilleval.toml": "max_cost = 1 # mine"}
    repo.commit(skill("sql") | own | {"CODEOWNERS": "* @owner"})
    result = skilleval("init")
    assert {name: (repo.root / name).read_text() for name in own} == own
    assert "--force replaces it" in result.output and "would not cover" in result.output
    assert "CODEOWNERS" not in result.output and "--action OWNER/REPO@SHA" in result.output

    skilleval("init", "--force")
    assert workflows.ACTION in (repo.root / CHECK).read_text()
    assert (repo.root / "skilleval.toml").read_text() == own["skilleval.toml"]
    assert skilleval("init", "--model", "another").exit_code == 2


def test_choices_reach_the_files_from_any_folder_of_an_empty_repository(repo, monkeypatch):
    repo.git("checkout", "-qb", "trunk")
    (repo.root / "deep").mkdir()
    monkeypatch.chdir("deep")
    assert skilleval("init", "--dry-run").exit_code == 0
    assert repo.git("status", "--porcelain") == ""

    result = skilleval("init", "--agent=codex", "--model=a,b", "--shards=3", "--baseline")
    assert "`skilleval / report`" in result.output
    assert "secrets.OPENAI_API_KEY" in (repo.root / CHECK).read_text()
    assert '["trunk"]' in (repo.root / workflows.FOLDER / "skilleval-follow-up.yml").read_text()
    agents = tomllib.loads((repo.root / "skilleval.toml").read_text())["agent"]
    assert agents == [{"kind": "codex", "model": "a"}, {"kind": "codex", "model": "b"}]


def test_running_it_again_keeps_the_earlier_choices(repo):
    skilleval("init", "--action", ACTION, "--secret=OURS", "--shards=3", "--baseline")
    repo.commit()
    again = skilleval("init", "--force")
    assert repo.git("status", "--porcelain") == ""
    assert again.output.count("is up to date") == 6 and workflows.NO_OWNER not in again.output


def test_it_sets_up_a_repository_where_no_skill_has_evals(repo):
    repo.commit(text("bare", "No evals"))
    result = skilleval("init")
    assert result.exit_code == 0 and "skilleval new skills/bare" in result.output
    assert (repo.root / CHECK).exists()


@pytest.mark.parametrize("edit", ["", "# Ours\n"])
def test_a_later_action_and_secret_reach_every_workflow_and_edits_stay(repo, edit):
    skilleval("init", "--baseline")
    paths = sorted((repo.root / workflows.FOLDER).iterdir())
    repo.commit({path: edit + path.read_text() for path in paths})
    assert skilleval("init", "--action", ACTION, "--secret=OURS", "--dry-run").exit_code == 0
    assert repo.git("status", "--porcelain") == ""

    skilleval("init", "--action", ACTION, "--secret=OURS")
    wanted = workflows.render(workflows.Choices(ACTION, "OURS", baseline=True))
    assert [path.read_text() for path in paths] == [edit + wanted[name] for name in sorted(wanted)]


@pytest.mark.parametrize("shards", [1, 3])
def test_keyless_reaches_each_job_that_asks_the_model_and_is_kept(repo, shards):
    result = skilleval("init", "--keyless", "--baseline", "--shards", shards)
    assert "gh variable set" in result.output and "gh secret set" not in result.output
    skilleval("init", "--force")
    texts = (path.read_text() for path in (repo.root / workflows.FOLDER).iterdir())
    jobs = [job for text in texts for job in yaml.safe_load(text)["jobs"].values()]
    for job in (job for job in jobs if "steps" in job):
        paying = [step for step in job["steps"] if "api-key" in step.get("with", {})]
        assert ("id-token" in job["permissions"]) == bool(paying)
        assert all("ANTHROPIC_FEDERATION_RULE_ID" in step["env"] for step in paying)


def test_later_shards_reach_an_unedited_workflow(repo):
    skilleval("init")
    skilleval("init", "--shards=3")
    assert "shards: 3" in (repo.root / CHECK).read_text()


@pytest.mark.parametrize("room", [0, 100])
def test_a_write_that_fails_loses_nothing_and_the_next_init_mends_it(repo, room):
    repo.commit({CHECK: "mine"})
    failed = subprocess.run(
        [sys.executable, "-B", "-m", "skilleval_action", "init", "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
    )
    assert (failed.returncode, (repo.root / CHECK).read_text()) == (2, "mine")

    repo.write({CHECK: ""})
    skilleval("init")
    written = {f"{workflows.FOLDER}/{p.name}": p.read_text() for p in Path(CHECK).parent.iterdir()}
    assert written == workflows.render(workflows.Choices())


@pytest.mark.parametrize("option", ["--action=no-ref/here", "--secret=A B", "--agent=nobody"])
def test_a_bad_choice_writes_nothing(repo, option):
    assert skilleval("init", option).exit_code == 2
    assert repo.git("status", "--porcelain") == ""


def test_this_repository_uses_the_workflows_that_init_writes():
    for name, content in workflows.render(workflows.Choices("./", baseline=True)).items():
        assert (ROOT / name).read_text() == content, (
            "run: skilleval init --force --baseline --action ./"
        )


def test_the_action_hands_each_input_on_and_pins_what_it_uses():
    """act would hide a missing mapping, since it gives a composite's steps every input."""
    source = (ROOT / "action.yml").read_text()
    code = "".join(path.read_text() for path in (ROOT / "skilleval_action/github").rglob("*.py"))
    read = {name.upper().replace("-", "_") for name in re.findall(r'\.input\("([\w-]+)"\)', code)}
    assert read == set(re.findall(r"SKILLEVAL_(\w+):", source)) - {"BASE_PYTHON"}
    assert set(re.findall(r"inputs\.([\w-]+)", source)) == set(yaml.safe_load(source)["inputs"])
    assert all(re.fullmatch(r"[0-9a-f]{40}", ref) for ref in re.findall(r"uses: \S+@(\S+)", source))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shards", "options"), [(None, []), (1, []), (3, []), (1, ["--keyless"]), (3, ["--keyless"])]
)
def test_actionlint_zizmor_and_the_schemas_are_clean(repo, shards, options):
    """With no shards, on this repository's own workflows."""
    if shards:
        skilleval("init", "--action", ACTION, "--baseline", "--shards", shards, *options)
    folder, tools = repo.root if shards else ROOT, Path(sys.executable).parent
    files = sorted((folder / workflows.FOLDER).iterdir())
    for command in (
        ["actionlint", *files],
        [tools / "zizmor", "--offline", "--strict-collection", *files, ROOT / "action.yml"],
        [tools / "check-jsonschema", "--builtin-schema=vendor.github-workflows", *files],
        [tools / "check-jsonschema", "--builtin-schema=vendor.github-actions", ROOT / "action.yml"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
