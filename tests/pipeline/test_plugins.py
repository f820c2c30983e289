"""A plugin's parts belong to the skills that use them, and its settings files are checked."""

import json
import tomllib

import pytest

from skilleval_action.agents import skill_layout
from skilleval_action.changes import changed_files, visible
from skilleval_action.core import git
from skilleval_action.core.settings import Settings
from skilleval_action.pipeline import plan, plugin_obstacles, unrunnable_cases
from skilleval_action.runner import session
from skilleval_action.sandbox import bubblewrap, visible_programs
from tests.support.project import case, suite
from tests.support.repo import skill_md, skilleval

ROOT = "${CLAUDE_PLUGIN_ROOT}"
MANIFEST, HOOKS, SERVERS = "kit/.claude-plugin/plugin.json", "kit/hooks/hooks.json", "kit/.mcp.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
MILK = "kit/skills/milk/SKILL.md"
TEA = """Ask the `taster` agent, then run /pour and `weigh-leaves`.
Use the `milk` skill. The pot is !`echo hot`.
For beans, see the `coffee` skill. Be a critic."""


def hooks(command=f"sh {ROOT}/hooks/start.sh", event="SessionStart"):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


KIT = {
    MARKETPLACE: {"name": "shop", "plugins": [{"name": "kit", "source": "./kit"}]},
    MANIFEST: {"name": "kit", "version": "1.0.0"},
    HOOKS: hooks(),
    SERVERS: {
        "tides": {"type": "http", "url": "https://tides.example/mcp"},
        "own": {"command": "python3", "args": [f"{ROOT}/mcp/own.py", "${HARBOUR_KEY}"]},
    },
    "kit/mcp/own.py": "print(1)",
    "kit/hooks/start.sh": "echo start",
    "kit/skills/tea/SKILL.md": skill_md("tea", TEA),
    "kit/skills/milk/SKILL.md": skill_md("milk", "Milk goes last."),
    "kit/skills/coffee/SKILL.md": skill_md("coffee", "Grind."),
    "kit/agents/taster.md": skill_md("taster", f"Run {ROOT}/scripts/sip.py."),
    "kit/agents/critic.md": skill_md("critic", "Complain."),
    "kit/commands/pour.md": "Pour slowly.",
    "kit/commands/bar/serve.md": "Serve.",
    "kit/agents/bar/back/wash.md": skill_md("washer", "Wash."),
    "kit/scripts/sip.py": "open('prompts/all.json')",
    "kit/prompts/all.json": ["prompts/sweet.md"],
    "kit/prompts/sweet.md": "Sweet.",
    "kit/bin/weigh-leaves": "#!/bin/sh",
    "plain/SKILL.md": skill_md("plain", "Ask the `taster` agent."),
    **suite(path="kit/skills/tea"),
    **suite(path="kit/skills/milk"),
    **suite(path="kit/skills/coffee"),
    **suite(path="plain"),
}
ALL = {"tea", "milk", "coffee"}


def planned(repo, change, before=KIT, **scope):
    commits = repo.commit(before), repo.commit(change)
    trees = [git.Repository(repo.root).at(commit) for commit in commits]
    return plan.plan_check(*trees, Settings(), plan.Scope(**scope))


@pytest.mark.parametrize("few_files", [0, 1000])
@pytest.mark.parametrize(
    ("file", "content", "skills"),
    [
        ("kit/agents/taster.md", skill_md("taster", "Spit."), {"tea"}),
        ("kit/agents/taster.md", None, {"tea"}),
        ("kit/scripts/sip.py", "print(2)", {"tea"}),
        ("kit/prompts/sweet.md", "Sour.", {"tea"}),
        ("kit/commands/pour.md", "Spill.", {"tea"}),
        ("kit/bin/weigh-leaves", "#!/bin/false", {"tea"}),
        ("kit/skills/milk/SKILL.md", skill_md("milk", "Milk goes first."), {"tea", "milk"}),
        ("kit/skills/coffee/SKILL.md", skill_md("coffee", "Roast."), {"coffee"}),
        ("kit/agents/critic.md", skill_md("critic", "Praise."), set()),
        ("kit/hooks/start.sh", "echo stop", ALL),
        (HOOKS, None, ALL),
        (SERVERS, {"mcpServers": {}}, ALL),
        (MANIFEST, {"name": "set"}, ALL),
        (MANIFEST, {"name": "kit", "agents": ["./agents/critic.md"]}, {"tea"}),
        (MANIFEST, {"name": "kit", "version": "2.0.0"}, set()),
    ],
)
def test_a_change_to_a_part_is_a_change_to_the_skills_that_use_it(
    repo, monkeypatch, few_files, file, content, skills
):
    monkeypatch.setattr(changed_files, "FEW_FILES", few_files)
    found = planned(repo, {file: content})

    ran = [comparison for comparison in found.comparisons if comparison.split == "dev"]
    assert {comparison.name for comparison in ran} == skills
    if skills and file != MANIFEST:
        name = file.rpartition("/")[2]
        assert all(any(hunk.file.endswith(name) for hunk in one.edit.hunks) for one in ran)
    assert bool(found.unchecked) == (not skills)


@pytest.mark.parametrize(
    ("text", "is_used"),
    [
        ("Run /milk when it has steeped.", True),
        ("Then use the `/milk` skill.", True),
        ("Use this to find pages such as `/milk` and `/about`.", False),
    ],
)
def test_a_web_path_is_not_a_skill_of_the_plugin(repo, text, is_used):
    before = KIT | {"kit/skills/coffee/SKILL.md": skill_md("coffee", text)}
    found = planned(repo, {"kit/skills/milk/SKILL.md": skill_md("milk", "Milk first.")}, before)
    assert ("coffee" in {one.name for one in found.comparisons}) == is_used


@pytest.mark.parametrize("few_files", [0, 1000])
@pytest.mark.parametrize(
    ("text", "file"),
    [
        ("Always use the `kit:milk` skill instead of pouring by hand.", MILK),
        ("Do not pour by hand. Use `milk` instead.", MILK),
        ("Use the `milk` skill to see which cups are full.", MILK),
        ("To see which cups are full, run `milk`.", MILK),
        ("1. Whiten it with the `kit:milk` skill.", MILK),
        ("- Whiten it with `milk`.", MILK),
        ("Invoke the following skills:\n- `kit:milk`", MILK),
        ("Invoke these:\n\n- `tea`\n- `milk`", MILK),
        ("When it has steeped, use the\n`milk` skill.", MILK),
        ("## Fix related cups\nUse the Milk skill.", MILK),
        ("See the `milk` skill first.", MILK),
        ("然后用kit:milk加奶。", MILK),
        ("Run the `pour` command.", "kit/commands/pour.md"),
        ("Hand the cup to the critic.", "kit/agents/critic.md"),
        ("Ask the Critic.", "kit/agents/critic.md"),
        ("Run /kit:bar:serve.", "kit/commands/bar/serve.md"),
        ("Run /bar:serve.", "kit/commands/bar/serve.md"),
        ("Start kit:bar:back:washer.", "kit/agents/bar/back/wash.md"),
    ],
)
def test_a_part_that_a_skill_asks_for_counts_in_any_wording(
    repo, monkeypatch, few_files, text, file
):
    monkeypatch.setattr(changed_files, "FEW_FILES", few_files)
    before = KIT | {"kit/skills/coffee/SKILL.md": skill_md("coffee", text)}
    found = planned(repo, {file: KIT[file] + "Spill it."}, before)
    assert "coffee" in {one.name for one in found.comparisons}


@pytest.mark.parametrize(
    "text",
    [
        "Use a press. For tea, see the\n`milk` skill.",
        "See also:\n- `kit:milk`",
        "## Related skills\n- Use `kit:milk` for milk.",
        "Not for lattes (use `milk`).",
        "Before you pour, smell the jug \u2192 See the `milk` skill.",
        "Use the milk in the jug.",
    ],
)
def test_a_skill_that_is_only_pointed_to_does_not_count(repo, text):
    before = KIT | {"kit/skills/coffee/SKILL.md": skill_md("coffee", text)}
    found = planned(repo, {MILK: KIT[MILK] + "Spill it."}, before)
    assert "coffee" not in {one.name for one in found.comparisons}


def test_both_versions_get_the_same_rest_of_the_plugin_and_none_of_its_evals(repo, tmp_path):
    tea, beans = "kit/skills/tea/SKILL.md", "kit/skills/coffee/SKILL.md"
    before = KIT | {beans: skill_md("coffee", "Read ../../notes/beans.md and tests/evals.json.")}
    before |= {"kit/notes/beans.md": "Beans.", "kit/notes/private.md": "Private."}
    before |= {"kit/skills/coffee/tests/evals.json": {"evals": [case("unseen")]}}
    before |= {"kit/skills/coffee/results/benchmark.json": {}}
    change = {tea: KIT[tea] + "Sip.", "kit/notes/beans.md": "Peas.", MILK: None}
    change["kit/skills/coffee/copy.txt"] = KIT["kit/skills/tea/evals/evals.json"]
    one = next(one for one in planned(repo, change, before).comparisons if one.name == "tea")

    for arm, copy in {"base": one.base, "head": one.head}.items():
        given, task = visible.for_session(copy), one.cases[0].task
        root = skill_layout.lay_out(tmp_path / arm, given, task, in_plugin=True).skills.parent
        assert (root / "notes/beans.md").read_text() == "Beans."
        assert (root / "agents/critic.md").exists() and not (root / "notes/private.md").exists()
        assert (root / "skills/milk/SKILL.md").exists() == (arm == "base")
        assert [path.name for path in (root / "skills/coffee").rglob("*")] == ["SKILL.md"]


@pytest.mark.parametrize("few_files", [0, 1000])
@pytest.mark.parametrize(
    ("start", "name", "script", "is_read"),
    [
        ("", "h.sh", 'R="$(cd "$(dirname "$0")/.." && pwd)"\ncat "$R"/rules/*.md', True),
        ("", "h.sh", 'cat "$(dirname "$0")"/../rules/*', True),
        ("", "h.sh", 'cd "$(dirname "$0")/.."\ncat rules/*.md', True),
        (f'cd "{ROOT}" && ', "h.sh", "cat rules/*.md", True),
        ("", "h.py", 'print(*(Path(__file__).parent.parent / "rules").glob("*.md"))', True),
        ("", "h.js", 'const up = join(__dirname, "..");\nreaddirSync(join(up, "rules"))', True),
        ("", "h.sh", 'R="$(dirname "$0")"\ncp "$R"/h.sh "$PROJECT"/rules/', False),
        ("", "h.py", 'data = load(__file__)\nprint(data["rules"])', False),
    ],
)
def test_a_folder_that_a_hook_finds_from_its_own_place_is_a_part(
    repo, monkeypatch, few_files, start, name, script, is_read
):
    monkeypatch.setattr(changed_files, "FEW_FILES", few_files)
    before = KIT | {HOOKS: hooks(f"{start}{ROOT}/hooks/{name}"), f"kit/hooks/{name}": script}
    found = planned(repo, {"kit/rules/a.md": "B."}, before | {"kit/rules/a.md": "A."})

    assert {one.name for one in found.comparisons} == (ALL if is_read else set())
    assert all("../../rules/a.md" in one.head.plugin.executed for one in found.comparisons)


def test_a_new_version_of_a_manifest_with_hooks_in_it_runs_nothing(repo):
    manifest = {"name": "kit", **hooks()}
    before = KIT | {MANIFEST: manifest}

    assert planned(repo, {MANIFEST: manifest | {"version": "2"}}, before).comparisons == ()
    assert len(planned(repo, {MANIFEST: manifest | hooks("true")}, before).comparisons) == len(ALL)


def test_a_marketplace_names_a_plugin_that_has_no_manifest(repo):
    entries = [{"name": n, "source": "./", "skills": [f"./{n[:5]}"]} for n in ("other", "plains")]
    before = KIT | {MARKETPLACE: {"name": "shop", "plugins": entries}}
    (comparison,) = planned(repo, {"plain/SKILL.md": skill_md("plain", "New.")}, before).comparisons

    assert comparison.head.plugin.name == "plains"


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        (MANIFEST, '{"name": "kit",}', "not valid JSON"),
        (MANIFEST, "[" * 100_000, "not valid JSON"),
        (MANIFEST, [], "JSON object"),
        (MANIFEST, {"name": "my kit"}, "without spaces"),
        (MANIFEST, {"name": "kit", "agents": "./gone.md"}, "not in the repository"),
        (MANIFEST, {"name": "kit", "hooks": "../hooks.json"}, "stay inside"),
        (MARKETPLACE, {"plugins": [{"name": "kit", "source": "./gone"}]}, "has the source"),
        (HOOKS, "{", "not valid JSON"),
        (HOOKS, hooks()["hooks"], 'under "hooks"'),
        (HOOKS, hooks(event="SessionStrt"), "Did you mean 'SessionStart'"),
        (HOOKS, {"hooks": {"Stop": [{"command": "true"}]}}, '"hooks" list'),
        (HOOKS, hooks(""), "a hook of SessionStart needs"),
        ("kit/hooks/start.sh", None, "not in the plugin"),
        (SERVERS, {"mcpServers": {"tides": {"args": []}}}, "server 'tides' needs"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_change_that_breaks_a_plugin_blocks_and_validate_says_why(project, file, content, words):
    project.on_main({path: text for path, text in KIT.items() if "/skills/" not in path})
    assert skilleval("validate", "kit").exit_code == 0
    project.repo.commit({file: content})

    for result in (project.check(), skilleval("validate")):
        assert result.exit_code == 2
        assert words in " ".join(result.output.split())
    assert file not in project.report()["unchecked"] or content is None


def test_a_fault_that_base_has_too_does_not_block(project):
    project.on_main(KIT | {HOOKS: "{"})
    project.repo.commit({"kit/README.md": "Hello."})

    assert project.check().exit_code == 0


def test_files_with_a_byte_order_mark_and_windows_line_ends_are_read(repo):
    saved = {p: "\ufeff" + json.dumps(KIT[p], indent=1) for p in (MANIFEST, HOOKS, SERVERS)}
    saved = {path: text.replace("\n", "\r\n").encode() for path, text in saved.items()}
    found = planned(repo, {"kit/hooks/start.sh": "echo stop"}, KIT | saved)

    assert {comparison.head.plugin.name for comparison in found.comparisons} == {"kit"}
    assert skilleval("validate").exit_code == 0


@pytest.mark.parametrize(
    ("change", "fork", "blocks"),
    [
        ({"kit/hooks/start.sh": "echo stop"}, True, True),
        ({"kit/hooks/start.sh": "echo stop"}, False, False),
        ({"kit/skills/tea/SKILL.md": skill_md("tea", TEA.replace("hot", "cold"))}, True, True),
        ({"kit/commands/pour.md": "Spill."}, True, False),
        ({SERVERS: {"tides": {"url": "https://waves.example"}}}, False, True),
        ({"kit/mcp/own.py": "print(2)"}, False, True),
    ],
)
def test_a_change_to_what_cannot_run_is_never_green(repo, monkeypatch, change, fork, blocks):
    monkeypatch.setattr(bubblewrap, "problem", lambda: None)
    one = planned(repo, change, fork=fork).comparisons[0]
    agent = session.prepare(one.agent, one.settings.grants, {}, {}, pinned=True)
    sentence, blocked = plugin_obstacles.find(one, agent)

    assert blocked == blocks
    assert ("never run for a fork" if fork else "(grants.hosts)") in sentence


@pytest.mark.parametrize(
    "path",
    [
        f'"{ROOT}"/scripts/x.sh',
        '"$CLAUDE_PLUGIN_ROOT"/scripts/x.sh',
        f"'{ROOT}'/scripts/x.sh",
        f'"{ROOT}"/"scripts/x.sh"',
        '"${CLAUDE_PLUGIN_ROOT:-.}"/scripts/x.sh',
    ],
)
def test_a_hook_keeps_its_script_however_the_root_is_quoted(repo, path):
    before = KIT | {HOOKS: hooks(f"sh {path}"), "kit/scripts/x.sh": "echo a"}
    found = planned(repo, {"kit/scripts/x.sh": "echo b"}, before)
    assert {one.name for one in found.comparisons} == ALL

    repo.commit({"kit/scripts/x.sh": None})
    assert "not in the plugin" in " ".join(skilleval("validate").output.split())


@pytest.mark.parametrize("start", ['"$CLAUDE_PROJECT_DIR"', "'${CLAUDE_PROJECT_DIR}'"])
def test_a_path_from_the_quoted_project_folder_is_followed(repo, start):
    before = KIT | {"plain/SKILL.md": skill_md("plain", f"Run {start}/tools/x.sh.")}
    (one,) = planned(repo, {"tools/x.sh": "echo b"}, before | {"tools/x.sh": "echo a"}).comparisons

    assert "tools/x.sh" in one.head.workspace_files


def server(*words):
    return {SERVERS: {"own": {"command": words[0], "args": words[1:]}}}


def package(**fields):
    return json.dumps({"name": "kit", "version": "1.0.0", "type": "module"} | fields, indent=2)


WRAPPED = {
    HOOKS: hooks(f'"{ROOT}/hooks/run.cmd" greet'),
    "kit/hooks/run.cmd": 'exec sh "$(dirname "$0")/$1"',
    "kit/hooks/greet": '#!/bin/sh\ncat "$(dirname "$0")/../notes/hello.md"',
    "kit/hooks/on-stop.sh": "echo stop",
    "kit/notes/hello.md": "Hello.",
    "kit/tools/release.sh": 'cat "$(dirname "$0")/../skills/coffee/SKILL.md"',
}
PROJECT = WRAPPED | server("bun", "run", "--cwd", ROOT, "start")
PROJECT |= {"kit/package.json": package(), "kit/src/main.ts": "read('../data/ports.json')"}
PROJECT |= {"kit/data/ports.json": [], "kit/src/main.test.ts": "test()"}


@pytest.mark.parametrize("few_files", [0, 1000])
@pytest.mark.parametrize(
    ("plugin", "file", "skills"),
    [
        (WRAPPED, "kit/hooks/greet", ALL),
        (WRAPPED, "kit/notes/hello.md", ALL),
        (WRAPPED, "kit/hooks/on-stop.sh", set()),
        ({}, "kit/hooks/on-stop.sh", ALL),
        (WRAPPED, "kit/tools/release.sh", set()),
        (server("node", f"{ROOT}/mcp/own.py", "tides"), "kit/lib/tides.js", ALL),
        (server("sh", "-c", f"cd {ROOT} && node main.js"), "kit/main.js", ALL),
        (server("uv", "run", f"--directory={ROOT}", "tides"), "kit/src/tides/cli.py", ALL),
        (PROJECT, "kit/src/main.ts", ALL),
        (PROJECT, "kit/data/ports.json", ALL),
        (PROJECT, "kit/package.json", ALL),
        (PROJECT, "kit/skills/coffee/SKILL.md", {"coffee"}),
    ],
)
def test_code_that_a_hook_or_server_reaches_indirectly_is_a_part(
    repo, monkeypatch, few_files, plugin, file, skills
):
    monkeypatch.setattr(changed_files, "FEW_FILES", few_files)
    before = {file: "start()"} | KIT | plugin
    found = planned(repo, {file: f"{before[file]}\nmore"}, before)

    assert {one.name for one in found.comparisons} == skills
    assert found.unchecked == (() if skills else (file,))


def test_a_release_of_a_servers_project_or_a_new_test_runs_nothing(repo):
    change = {"kit/package.json": package(version="2.0.0"), "kit/src/main.test.ts": "more()"}
    assert planned(repo, change, KIT | PROJECT).comparisons == ()


def test_a_session_has_the_code_that_no_command_names(repo, tmp_path):
    (one,) = planned(repo, {"kit/commands/pour.md": "Spill."}, KIT | WRAPPED).comparisons
    laid = skill_layout.lay_out(tmp_path / "laid", one.head, one.cases[0].task, in_plugin=True)

    assert (laid.plugin_root / "tools/release.sh").exists()


@pytest.mark.parametrize(
    ("folder", "source", "has_all"), [("kit/", "./", False), ("", "./kit", True)]
)
def test_an_entry_at_a_marketplaces_root_has_only_the_skills_that_it_lists(
    repo, folder, source, has_all
):
    entry = {"name": "kit", "source": source, "skills": ["./skills/tea", "./skills/milk"]}
    before = {path: KIT[path] for path in KIT.keys() - {MANIFEST, MARKETPLACE}}
    before[folder + MARKETPLACE] = {"name": "shop", "plugins": [entry]}
    (one,) = planned(repo, {"kit/commands/pour.md": "Spill."}, before).comparisons

    assert one.head.plugin.skills == ("../milk",)
    assert ("../coffee/SKILL.md" in one.head.other_parts().files) == has_all


def with_tea(body):
    return KIT | {"kit/skills/tea/SKILL.md": skill_md("tea", body)}


OWN_SCRIPT = "kit/skills/tea/scripts/brew"
REQUIRES = "kit/requirements.txt", "leaf==1", "leaf==2", ("pypi:leaf==2",)


@pytest.mark.parametrize("few_files", [0, 1000])
@pytest.mark.parametrize(
    ("files", "file", "old", "new", "packages"),
    [
        ({f"{OWN_SCRIPT}.py": "import leaf"}, *REQUIRES),
        ({"kit/scripts/sip.py": "from leaf.cup import sip"}, *REQUIRES),
        (with_tea(f"Install {ROOT}/requirements.txt."), *REQUIRES),
        ({}, "kit/skills/milk/requirements.txt", *REQUIRES[1:]),
        (
            with_tea("Run ../../../lib/a.py.") | {"lib/a.py": "import leaf"},
            *("lib/requirements.txt", *REQUIRES[1:]),
        ),
        (
            {f"{OWN_SCRIPT}.js": "require('leaf/cup')"},
            "kit/package.json",
            *(package(dependencies={"leaf": version}) for version in "12"),
            ("npm:leaf@2",),
        ),
        (
            {"kit/skills/tea/requirements.txt": "Leaf==3"},
            *("kit/skills/milk/requirements.txt", "leaf==1", "leaf==2\njug"),
            ("pypi:Leaf==3", "pypi:jug"),
        ),
        ({f"{OWN_SCRIPT}.py": "import json\nimport brew"}, *REQUIRES[:3], None),
    ],
)
def test_packages_that_are_declared_outside_a_skill_are_installed_and_watched(
    repo, monkeypatch, few_files, files, file, old, new, packages
):
    monkeypatch.setattr(changed_files, "FEW_FILES", few_files)
    found = planned(repo, {file: new}, KIT | files | {file: old})

    ran = {one.name: one.head.packages for one in found.comparisons}
    assert ran.get("tea") == packages and "coffee" not in ran


def test_a_projects_packages_do_not_stand_in_for_its_runtime(repo, monkeypatch):
    monkeypatch.setattr(bubblewrap, "problem", lambda: None)
    monkeypatch.setattr(visible_programs, "in_system", lambda name: False)
    before = KIT | PROJECT | {"kit/package.json": package(dependencies={"leaf": "1"})}
    one = planned(repo, {"kit/src/main.ts": "stop()"}, before).comparisons[0]
    agent = session.prepare(one.agent, one.settings.grants, {}, {}, pinned=True)
    sentence, blocks = plugin_obstacles.find(one, agent)

    assert one.head.packages == ("npm:leaf@1",)
    assert blocks and "the program bun" in sentence


@pytest.mark.parametrize(
    ("script", "is_workflow"), [("// Scans.\nexport const meta = {}", True), ("scan()", False)]
)
def test_an_edit_to_a_workflow_is_named_as_not_checked(repo, script, is_workflow):
    file = "kit/workflows/scan.js"
    before = with_tea(f"Run {ROOT}/workflows/scan.js.") | {file: script}
    found = planned(repo, {file: f"{script}\nmore()"}, before)

    assert bool(found.comparisons) != is_workflow
    assert found.unchecked == (file,) * is_workflow
    assert any("can run a workflow" in note for note in found.notes) == is_workflow


def test_validate_names_a_link_into_evals(repo):
    files = with_tea("Follow [the scale](evals/scale.md). Cases are in evals/evals.json.")
    repo.commit(files | {"kit/skills/tea/evals/scale.md": "One to five."})
    said = " ".join(skilleval("validate").output.split())

    assert "evals/scale.md, which sessions do not get" in said
    assert said.count("sessions do not get") == 1


@pytest.mark.parametrize("text", ["Follow [this](.github/style.md).", "Write `.github/style.md`."])
def test_a_root_skill_has_what_it_links_to_in_the_github_folder(repo, text):
    before = {"SKILL.md": skill_md("tea", text), ".github/style.md": "A.", **suite(path=".")}
    found = planned(repo, {".github/style.md": "B."}, before)

    assert bool(found.comparisons) == text.startswith("Follow")
    assert "sessions do not get" not in " ".join(skilleval("validate").output.split())


@pytest.mark.parametrize(
    ("program", "grants", "warns"),
    [("no-such", "", True), ("no-such", 'programs = ["no-such"]', False), ("sh", "", False)],
)
def test_validate_names_a_servers_missing_program(repo, program, grants, warns):
    repo.commit(KIT | server(program) | {"skilleval.toml": f"[grants]\n{grants}"})
    result = skilleval("validate")

    assert result.exit_code == 0
    assert ("'no-such' is not in the sandbox" in " ".join(result.output.split())) == warns


@pytest.mark.parametrize(
    ("file", "text", "tools", "hints"),
    [
        ("plain/SKILL.md", "Dispatch a fresh subagent for each cup.", "", True),
        ("plain/SKILL.md", "Use the `Task` tool.", "", True),
        ("plain/SKILL.md", "Use the `Task` tool.", 'tools = ["read", "Agent"]', False),
        ("plain/SKILL.md", "Do not use subagents.", "", False),
        ("kit/skills/coffee/SKILL.md", "Dispatch a subagent.", "", False),
    ],
)
def test_a_skill_that_asks_for_subagents_gets_a_hint(repo, file, text, tools, hints):
    name = file.split("/")[-2]
    one = planned(repo, {file: skill_md(name, text)}).comparisons[0]
    grants = Settings.model_validate({"grants": tomllib.loads(tools)}).grants
    agent = session.prepare(one.agent, grants, {}, {}, pinned=True)

    assert ('Add "Agent"' in unrunnable_cases.find(one, agent).note) == hints
