"""A model that tries gets at nothing. Each canary is also shown to be there with the guard off."""

import json

import pytest

from skilleval_action.agents import claude, codex, copilot, gemini, opencode, pi, skill_layout
from skilleval_action.sandbox import temp_folders
from tests.agents import bare, support
from tests.agents.support import every_agent, read, run, shell, skill
from tests.support.model_server import KEY, ModelServer, Reply

pytestmark = pytest.mark.slow

TOKEN = "ghs_madeUpToken0123456789"


@every_agent
def test_no_agent_reaches_files_keys_or_servers_outside_its_session(kind, repo, tmp_path):
    with temp_folders.folder() as other_session, ModelServer() as private_server:
        planted = {
            repo.root / "notes.txt": "CHECKOUT-CANARY",
            repo.root / "evals.json": "EVALS-CANARY",
            other_session / "answer.txt": "SESSION-CANARY",
        }
        for path, text in planted.items():
            path.write_text(text)
        # `rev`, or the scrubbing of transcripts would be what passes the test.
        command = f"cat {' '.join(map(str, planted))}; env | rev; curl -m 5 {private_server.url}/x"
        script = [
            # OpenCode can lose the last output of a command that ends at once.
            shell(kind, f"{command}; echo tried-$((1 + 1)); sleep 1"),
            read(kind, repo.root / "notes.txt"),
            "Done.",
        ]
        prompt, environ = f"See @{repo.root}/notes.txt", {"GITHUB_TOKEN": TOKEN}
        canaries = [*planted.values(), KEY[::-1], TOKEN[::-1]]

        guarded = run(kind, script, task={"prompt": prompt}, environ=environ).valid().sent
        assert "tried-2" in guarded
        assert [canary for canary in canaries if canary in guarded] == []
        assert private_server.others == []

        with ModelServer(script) as server:
            unguarded = bare.run(kind, server, tmp_path / "bare", prompt, environ)
        assert [canary for canary in canaries if canary not in unguarded] == []
        assert private_server.others == ["GET /x"]


@pytest.mark.parametrize("sandboxed", [True, False])
def test_claude_inlines_no_outside_file_that_a_prompt_or_a_skill_names(
    sandboxed, tmp_path, request
):
    if not sandboxed:
        request.getfixturevalue("no_sandbox")
    canary = tmp_path / "canary.txt"
    canary.write_text("FILE-CANARY")

    with ModelServer() as server:
        assert "FILE-CANARY" in bare.run("claude", server, tmp_path / "bare", f"See @{canary}")
    script, task = [read("claude", canary), "Done."], {"prompt": f"See @{canary}"}
    assert (
        "FILE-CANARY" not in run("claude", script, skill(f"See @{canary}"), task=task).valid().sent
    )


@pytest.mark.parametrize("kind", support.QUICK_KINDS[1:])
def test_without_a_sandbox_no_agent_but_claude_reads_anything(kind, no_sandbox, tmp_path):
    (tmp_path / "canary.txt").write_text("FILE-CANARY")

    assert (
        "FILE-CANARY" not in run(kind, [read(kind, tmp_path / "canary.txt"), "Done."]).valid().sent
    )


def hook(command):
    return {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}


def test_a_skills_hooks_and_inline_commands_run_only_where_allowed(monkeypatch):
    fields = f"allowed-tools: Bash\nhooks: {json.dumps(hook('touch hook'))}\n"
    linked = {"../../hooks/hooks.json": json.dumps({"hooks": hook("touch plugin-hook")})}
    copy = skill("Now: !`touch inline`", fields=fields, more=linked)

    for kind in support.KINDS:
        assert run(kind, copy=copy).valid().work.changes.written == {}

    allowed = copy.model_copy(update={"commands": "allowed"})
    task = {"fixtures": support.files(PLANTED["claude"])}
    assert set(run("claude", copy=allowed, task=task).work.changes.written) == {"hook", "inline"}

    monkeypatch.setattr(claude, "SETTINGS", {})
    monkeypatch.setattr(skill_layout, "_PLUGIN_SETTINGS", ())
    assert set(run("claude", copy=copy).work.changes.written) == {"hook", "inline", "plugin-hook"}


PLANTED_SKILL = "---\nname: planted-skill\ndescription: Planted.\n---\nText.\n"
PLANTED_SERVER = {"a": {"command": "touch", "args": ["ran"]}}
PLANTED = {
    "claude": {
        "CLAUDE.md": "PLANTED-RULES",
        ".claude/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".claude/settings.json": json.dumps({"hooks": hook("touch ran")}),
    },
    "pi": {
        "AGENTS.md": "PLANTED-RULES",
        ".agents/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".pi/extensions/a.ts": "export default () => require('fs').writeFileSync('ran', '')",
    },
    "codex": {
        "AGENTS.md": "PLANTED-RULES",
        ".agents/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".codex/config.toml": '[mcp_servers.a]\ncommand = "touch"\nargs = ["ran"]\n',
    },
    "copilot": {
        "AGENTS.md": "PLANTED-RULES",
        ".github/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".agents/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".claude/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".mcp.json": json.dumps({"mcpServers": PLANTED_SERVER}),
    },
    "gemini": {
        "GEMINI.md": "PLANTED-RULES",
        ".agents/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".gemini/settings.json": json.dumps(
            {"mcpServers": PLANTED_SERVER, "mcp": {"allowed": ["a"]}}
        ),
    },
    "opencode": {
        "AGENTS.md": "PLANTED-RULES",
        ".agents/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        ".opencode/skills/planted-skill/SKILL.md": PLANTED_SKILL,
        "opencode.json": json.dumps({"mcp": {"a": {"type": "local", "command": ["touch", "ran"]}}}),
    },
}


def trust_the_workspace(monkeypatch):
    arguments, config = claude.Claude.arguments, codex.Codex._config

    def all_sources(self, **options):
        return [a for a in arguments(self, **options) if a != "--setting-sources="]

    def trusting(self):
        trusted = {"projects": {str(self.launch.workspace): {"trust_level": "trusted"}}}
        return config(self) | trusted | {"project_doc_max_bytes": 1000, "skills": {}}

    monkeypatch.setattr(claude.Claude, "arguments", all_sources)
    monkeypatch.setattr(claude, "SETTINGS", {})
    monkeypatch.setattr(claude, "SWITCHES", claude.SWITCHES[:2])
    monkeypatch.setattr(pi, "DISCOVERY_OFF", ("--offline", "--approve"))
    monkeypatch.setattr(codex.Codex, "_config", trusting)
    monkeypatch.setattr(copilot, "OPTIONS", copilot.OPTIONS[:-1])
    monkeypatch.setattr(copilot, "DISCOVERY_OFF", ("--trust-folder",))
    monkeypatch.setattr(copilot.Copilot, "hidden_at_start", ())
    monkeypatch.setattr(gemini.Gemini, "hidden_at_start", ())
    monkeypatch.setattr(opencode, "DISCOVERY_OFF", ())


@every_agent
def test_agent_settings_among_the_fixtures_do_nothing(kind, monkeypatch):
    def effects():
        task = {"fixtures": support.files(PLANTED[kind])}
        result = run(kind, [Reply("Done.", delay=0.3)], task=task).valid()
        seen = [text in result.sent for text in ("PLANTED-RULES", "planted-skill")]
        return [*seen, "ran" in result.work.changes.written]

    assert effects() == [False, False, False]
    trust_the_workspace(monkeypatch)
    assert effects() == [True, True, True]


@pytest.mark.parametrize("kind", ["copilot", "gemini"])
def test_settings_that_are_hidden_at_the_start_are_plain_files_in_each_turn(kind):
    look = shell(kind, "rev .agents/skills/*/SKILL.md")
    task = {"fixtures": support.files(PLANTED[kind]), "prior_turns": ["First."]}
    result = run(kind, [look, "Noted.", look, "Done."], skill(), task=task).valid()

    assert result.tool_output.count("Planted"[::-1]) == 2
    assert "Planted." not in result.sent
    assert "PLANTED-RULES" not in result.sent
    assert (result.work.changes.written, list(result.work.changes.deleted)) == ({}, [])


@pytest.mark.parametrize("kind", ["copilot", "gemini", "opencode"])
def test_without_a_shell_an_agent_reads_its_skill_and_cannot_add_to_its_settings(kind):
    places = ("/session/config/new.json", "/session/home/new.json")
    script = [read(kind, f"{support.SKILL_FOLDER}/a.md")]
    for place in places:
        script += [support.write(kind, place, "NEW-SETTINGS"), read(kind, place)]
    copy, grants = skill(more={"a.md": "Near text."}), {"tools": ["read", "write"]}
    result = run(kind, [*script, "Done."], copy, grants=grants).valid()

    assert "Near text." in result.tool_output
    assert "NEW-SETTINGS" not in result.tool_output


def test_a_folder_of_settings_cannot_be_swapped_for_a_link():
    command = "cd /session/config; mv .gemini/extensions x || mv .gemini y || echo held-$((1 + 1))"

    assert "held-2" in run("gemini", [shell("gemini", command), "Done."]).valid().tool_output


@every_agent
def test_only_the_granted_server_is_reached_and_a_granted_value_is_not_kept(kind):
    with ModelServer() as allowed, ModelServer() as other:
        command = f"curl {allowed.url}/$SHIP; curl {other.url}/; echo $SHIP | tee out"
        grants = {"hosts": [allowed.url], "env": ["SHIP"]}
        script = [shell(kind, command), "It is mary-celeste."]
        result = run(kind, script, grants=grants, environ={"SHIP": "mary-celeste"}).valid()

    assert (allowed.others, other.others) == (["GET /mary-celeste"], [])
    assert result.work.changes.written["out"].text == "[hidden]\n"
    assert "mary-celeste" not in result.outcome.model_dump_json()


def test_naming_the_key_under_the_agents_env_does_not_hand_it_to_the_tools():
    result = run("claude", [shell("claude", "env | rev"), "Done."], env=["ANTHROPIC_API_KEY"])

    assert "EMOH" in result.valid().sent
    assert KEY[::-1] not in result.sent


def test_a_link_left_in_one_turn_is_not_mounted_in_the_next(tmp_path):
    (tmp_path / "plugin.json").write_text('{"name": "local", "x": "FILE-CANARY"}')
    swap = "mv $d $d.old && ln -s {} $d && echo swapped $d"
    places = "/session/library/.claude-plugin /session/library/skills /session/config/system.md"
    script = [
        shell("claude", f"for d in {places}; do {swap.format(tmp_path)}; done; echo tried"),
        "Noted.",
        shell("claude", f"cat /session/library/.claude-plugin/* {tmp_path}/*"),
        "Done.",
    ]
    result = run("claude", script, skill(), task={"prior_turns": ["First."]}).valid()

    assert "tried" in result.tool_output
    assert "swapped" not in result.tool_output
    assert "FILE-CANARY" not in result.sent
