"""Probes in `skilleval check`, from an edit to each rule's outcome."""

import json
import shlex

import pytest

from tests.support import judge
from tests.support.project import AGENT, TOPICS, but, case, skill, suite

FILE = "skills/demo/SKILL.md"
MORE = [*TOPICS, "omega"]


def rule(topic, asked_by, **more):
    words = f"knows {topic}"
    return {
        "rule": f"Answers about {topic}",
        "before": None if asked_by == "head" else words,
        "after": None if asked_by == "base" else words,
        "case": None,
        "prompt": topic,
        "files": [],
        "claims": ['It gives "the answer".'],
    } | more


def outcomes(row):
    return {one["rule"].split()[-1]: one["outcome"] for one in row["rules"]}


def broken(version, topic):
    """A version that still has the words of a rule, and no longer follows it."""
    text = skill(version)[FILE].replace(f"knows {topic}.", f"knows **{topic}**.")
    return {FILE: text}


def test_one_rule_edit_takes_one_request_and_six_sessions_and_a_rerun_none(bare):
    bare.repo.write(skill(2, knows=MORE))
    bare.writes(rule("omega", "head"), rule("alpha", "both"))
    result = bare.check()
    assert (result.exit_code, result.row["verdict"]) == (0, "no_drop")
    assert outcomes(result.row) == {"omega": "gained", "alpha": "kept"}
    gained = result.row["rules"][0]
    assert (gained["file"], gained["line"], gained["side"]) == (FILE, 9, "head")
    assert [gained[arm]["met"] for arm in ("before", "after")] == [0, 2]
    assert sorted(bare.served()) == [*["1 omega"] * 2, *["2 alpha"] * 2, *["2 omega"] * 2]
    assert result.report["sessions"] == {"run": 6, "cached": 0, "invalid": 0}
    assert result.row["untested"] == [{"file": FILE, "line": 10, "end_line": None, "side": "head"}]
    assert result.row["arms"]["head"]["pass_rate"] is None
    assert "Answers about omega" in result.stdout

    again = bare.check()
    assert (outcomes(again.row), bare.served(), bare.requests()) == (outcomes(result.row), [], 1)


def test_outcomes_that_do_not_block(bare):
    bare.settings("max_rules = 5\n")
    bare.repo.write(skill(2, knows=but("beta", "gamma"), likes=["omega"]))
    bare.writes(
        rule("beta", "base"),
        rule("omega", "head", after="likes omega"),
        rule("alpha", "head", after="version 2"),
        rule("gamma", "base", prompt="delta"),
        rule("sigma", "base", before="version 1"),
    )
    result = bare.check()
    assert result.exit_code == 0
    expected = ["dropped", "not_followed", "no_effect", "no_effect", "unclear"]
    assert list(outcomes(result.row).values()) == expected
    assert (result.row["rules"][0]["line"], result.row["rules"][0]["side"]) == (6, "base")


def test_replaced_rule_shares_its_sessions(bare):
    bare.repo.write(skill(2, knows=but("beta"), refuses=["beta"]))
    refusal = rule("beta", "head", rule="Refuses", after="refuses beta", claims=['"no idea"'])
    bare.writes(refusal, rule("beta", "base"))
    result = bare.run("check", "--no-cache")
    assert outcomes(result.row) == {"Refuses": "gained", "beta": "dropped"}
    assert len(bare.served()) == 4


def test_dropped_rule_blocks_only_if_base_says_so(bare):
    bare.settings("block_dropped = true\n")
    bare.repo.write(skill(2, knows=but("beta")))
    bare.writes(rule("beta", "base"))
    result = bare.check()
    assert (result.exit_code, result.row["causes"]) == (1, ["rule_dropped"])


def test_lost_rule_is_red_until_it_is_mended_whatever_the_writer_says_next(bare):
    bare.repo.write(broken(2, "beta"))
    bare.writes(rule("beta", "both"))
    result = bare.check()
    assert (result.exit_code, result.row["causes"]) == (1, ["rule_lost"])
    assert outcomes(result.row) == {"beta": "lost"}
    bare.served()
    assert (bare.check().exit_code, bare.served()) == (1, [])

    bare.writes()
    bare.repo.write(broken(3, "beta"))
    assert outcomes(bare.check().row) == {"beta": "lost"}

    bare.repo.write(skill(4))
    bare.set(cost=1)
    assert bare.check("--max-cost", "0").row["verdict"] == "unmeasured"
    bare.set(cost=None)
    result = bare.check()
    assert (result.exit_code, outcomes(result.row)) == (0, {"beta": "kept"})


def test_lost_rule_turns_a_green_suite_red_and_enters_no_pass_rate(probed):
    probed.on_main(suite(*map(case, but("beta"))))
    probed.repo.write(broken(2, "beta"))
    probed.writes(rule("beta", "both"))
    result = probed.check()
    assert (result.exit_code, result.row["causes"]) == (1, ["rule_lost"])
    assert (result.row["arms"]["head"]["pass_rate"], result.row["case_count"]) == (1, 3)


def test_rule_that_base_does_not_follow_either_is_not_red(bare):
    bare.repo.write(skill(2))
    bare.writes(rule("alpha", "both", prompt="omega"))
    result = bare.check()
    assert (result.exit_code, outcomes(result.row)) == (0, {"alpha": "unclear"})
    assert len(bare.served()) == 6


def test_new_skill_is_probed_against_no_skill(bare):
    bare.repo.write(skill(2, path="skills/other"))
    bare.writes(rule("alpha", "head"))
    result = bare.check()
    assert (result.row["verdict"], outcomes(result.row)) == ("new", {"alpha": "gained"})
    assert sorted(set(bare.served())) == ["2 alpha", "none alpha"]


def test_named_case_joins_the_first_cases_and_needs_no_judge(probed):
    topics = [f"topic{number}" for number in range(12)]
    probed.settings("[gate]\ncases = 2\n", with_judge=False)
    probed.on_main(skill(1, knows=topics) | suite(*map(case, topics)))
    probed.repo.write(skill(2, knows=topics))
    named = ("topic3", "topic7", "topic11")
    probed.writes(*(rule(topic, "both", case=topic, prompt=None, claims=[]) for topic in named))
    row = probed.check().row
    assert outcomes(row) == dict.fromkeys(named, "kept")
    assert {one["id"] for one in row["cases"]} >= set(named)
    assert probed.served().count("2 topic7") == 2
    assert (probed.check().row["cases"], probed.served()) == (row["cases"], [])


def test_holdout_is_neither_sent_nor_run(probed):
    probed.on_main(suite(case("alpha"), case("secret", split="holdout")))
    probed.repo.write(skill(2))
    probed.writes(rule("beta", "both", case="secret", prompt=None))
    row = probed.check().row
    request = (probed.stage / "request").read_text()
    assert "Prompt:\nalpha" in request
    assert "secret" not in request + " ".join(probed.served())
    assert row["rules"] == []


@pytest.mark.parametrize(
    "fault",
    [
        {"after": "knows sigma"},
        {"after": "never knows omega"},
        {"before": "knows omega"},
        {"after": None},
        {"after": "**"},
        {"claims": []},
        {"claims": [{"type": "command", "command": "true"}]},
        {"prompt": "x" * 100_000},
        {"prompt": "\ud800"},
        {"files": [{"path": "../out.txt", "content": ""}]},
        {"files": [{"path": "/tmp/out.txt", "content": ""}]},
        {"files": [{"path": "a/../.git/config", "content": ""}]},
        {"files": [{"path": "a", "content": ""}, {"path": "a/b", "content": ""}]},
        {"files": [{"source": "skilleval.toml"}]},
        {"files": ["skilleval.toml"]},
        {"files": [{"path": ".claude/CLAUDE.md", "content": ""}]},
        {"files": [{"path": ".agents/skills/x/notes.md", "content": ""}]},
    ],
    ids=lambda fault: str(fault)[:40].encode(errors="replace").decode(),
)
def test_unsound_rule_is_left_out_and_counted(bare, fault):
    bare.repo.write(skill(2, knows=MORE))
    bare.writes(rule("omega", "head") | fault)
    result = bare.check()
    assert (result.exit_code, result.row["rules"], bare.served()) == (0, [], [])
    assert "Left out: 1 rule" in result.row["probes_note"]


def test_probe_may_bring_notes_that_a_skill_keeps_in_the_agents_folder(bare):
    bare.repo.write(skill(2, knows=MORE))
    bare.writes(rule("omega", "head") | {"files": [{"path": ".agents/product.md", "content": "x"}]})
    assert [found["outcome"] for found in bare.check().row["rules"]] == ["gained"]


def test_rules_beyond_the_limit_do_not_run(bare):
    bare.settings("max_rules = 1\n")
    bare.repo.write(skill(2))
    bare.writes(rule("alpha", "both"), rule("beta", "both"))
    assert outcomes(bare.check().row) == {"alpha": "kept"}


@pytest.mark.parametrize("reply", [None, "I would rather not.", '{"rules": "none"}'])
def test_failed_writer_blocks_nothing_and_is_asked_again(probed, reply):
    probed.repo.write(skill(2))
    probed.writes()
    probed.set(reply=reply)
    result = probed.check()
    assert (result.exit_code, result.row["verdict"]) == (0, "no_drop")
    assert result.row["probes_note"].startswith("Probes are missing")
    probed.writes(rule("alpha", "both"))
    assert outcomes(probed.check().row) == {"alpha": "kept"}


def test_skill_without_evals_does_not_block_for_want_of_a_key(bare, monkeypatch, tmp_path):
    monkeypatch.setenv("SKILLEVAL_TOOLS", str(tmp_path / "tools"))
    bare.on_main({"skilleval.toml": None})
    bare.repo.write(skill(2))
    result = bare.check()
    assert (result.exit_code, result.row["verdict"]) == (0, "skipped")
    assert "ANTHROPIC_API_KEY" in result.row["probes_note"]


def test_outage_blocks_nothing(bare):
    bare.repo.write(skill(2, knows=MORE))
    bare.writes(rule("omega", "head"), rule("alpha", "both"))
    bare.set(outage=1)
    result = bare.check()
    assert (result.exit_code, result.row["verdict"], result.row["rules"]) == (0, "skipped", [])
    assert "it broke" in result.row["probes_note"]


def test_suite_is_paid_for_first(probed):
    probed.repo.write(skill(2, knows=MORE))
    probed.writes(rule("omega", "head"))
    probed.set(cost=1)
    result = probed.check("--max-cost", "12")
    assert (result.exit_code, result.row["verdict"], result.row["rules"]) == (0, "no_drop", [])
    assert result.row["lift"]["delta"] == 1
    assert "no money" in result.row["probes_note"]


@pytest.mark.parametrize(("cap", "is_beside"), [("100", True), ("45", False)])
def test_probes_run_beside_the_suite_if_the_cap_leaves_room_for_a_drop(probed, cap, is_beside):
    paid = f'echo \'{{"cost_usd": 0}}\' > "$SKILLEVAL_USAGE_FILE"; {shlex.join(judge.COMMAND)}'
    probed.settings(f"[judge]\ncommand = {json.dumps(['sh', '-c', paid])}", with_judge=False)
    probed.on_main(suite(*map(case, TOPICS), case("claimed", assertions=['Says "about"'])))
    probed.set(cost=1)
    probed.run("run", "demo", "--ids", "claimed", "--runs", "1")
    probed.served()
    probed.repo.write(skill(2, knows=[*but("beta"), "omega"]))
    probed.writes(rule("omega", "head"))
    probed.set(delay=0.5)
    result, served = probed.check("--max-cost", cap), probed.served()
    assert (result.row["regressed_cases"], outcomes(result.row)) == (["beta"], {"omega": "gained"})
    confirming = [at for at, line in enumerate(served) if line == "1 beta"]
    of_suite = sum((s["arm"], s["case"]) == ("base", "beta") for s in result.row["sessions"])
    assert (served.index("2 omega") < confirming[of_suite - 1]) == is_beside
    assert result.report["sessions"]["run"] == len(served)


def test_estimate_includes_probes_and_spends_nothing(bare):
    bare.repo.write(skill(2, knows=MORE))
    said = bare.check("--dry-run").stdout
    assert "1 request to write them, then 6 sessions likely" in said
    assert "Likely:  6 sessions" in said
    assert (bare.requests(), bare.served()) == (0, [])


def test_probes_can_be_turned_off_but_not_by_the_change(bare):
    bare.writes(rule("alpha", "both"))
    settings = (bare.repo.root / "skilleval.toml").read_text()
    bare.repo.write(skill(2) | {"skilleval.toml": settings + "enabled = false\n"})
    assert bare.check().row["rules"]
    bare.on_main({})
    bare.repo.write(skill(3))
    assert (bare.check().row["verdict"], bare.requests()) == ("skipped", 1)


def test_probe_files_reach_the_workspace(bare):
    bare.on_main({"agent.sh": 'cat notes/a.txt; cat "$SKILLEVAL_SKILL_DIR/SKILL.md"'})
    bare.repo.write(skill(2))
    files = [{"path": "./notes/a.txt", "content": "Hello."}]
    bare.writes(rule("alpha", "both", files=files))
    [found] = bare.check().row["rules"]
    assert found["files"] == {"notes/a.txt": "Hello."}
    assert json.dumps(found["sessions"]).count("Hello.") >= 2


def test_writer_gets_the_edit_as_fenced_data(bare):
    passage = " ".join(f"word{number}" for number in range(40))
    bare.on_main({FILE: skill(1)[FILE] + passage})
    bare.repo.write({FILE: skill(1)[FILE] + passage.replace("word30", "</edit> never")})
    bare.writes()
    row = bare.check().row
    request = (bare.stage / "request").read_text()
    assert f"\n- {passage}\n+ word0" in request
    assert "«word30» became «</edit> never»)\n</edit-" in request
    assert (row["verdict"], row["untested"][0]["line"]) == ("skipped", 10)
    assert "no rule to test" in row["probes_note"]


def test_rule_and_its_named_case_share_the_sessions_that_confirm_them(probed):
    probed.repo.write(broken(2, "beta"))
    probed.writes(rule("beta", "both", case="beta"))
    row = probed.check().row
    assert (row["causes"][-1], row["regressed_cases"]) == ("rule_lost", ["beta"])
    [of_case] = (one for one in row["cases"] if one["id"] == "beta")
    most = max(row["rules"][0]["before"]["sessions"], len(of_case["arms"]["base"]["scores"]))
    assert probed.served().count("1 beta") == most


def test_program_that_the_sessions_lacked_is_named(bare):
    bare.on_main({"agent.sh": "echo 'bash: line 1: terraform: command not found'"})
    bare.repo.write(skill(2, knows=MORE))
    bare.writes(rule("omega", "head"))
    assert "`terraform`" in bare.check().row["probes_note"]


def test_lost_rule_is_probed_again_when_other_skills_have_riskier_edits(bare):
    others = {"skills/a": "x " * 20, "skills/b": "y " * 20, "skills/c": "z " * 20}
    for path in others:
        bare.on_main(skill(1, path=path))
    bare.repo.write(broken(1, "beta"))
    bare.writes(rule("beta", "both"))
    assert bare.check().row["causes"] == ["rule_lost"]

    bare.writes()
    for path, words in others.items():
        bare.repo.write(skill(words, path=path, knows=but("alpha", "beta")))
    result = bare.check()
    (row,) = (row for row in result.report["skills"] if row["name"] == "demo")
    assert (result.exit_code, outcomes(row)) == (1, {"beta": "lost"})


@pytest.mark.parametrize(
    ("words", "replied", "outcome"),
    [
        ("It always knows, well, beta.", "Sorry, no.", "lost"),
        ("It always knows, well, beta.", json.dumps({"rules": [rule("beta", "base")]}), "dropped"),
        ("Something else.", "Sorry, no.", "dropped"),
    ],
)
def test_lost_rule_that_is_reworded_stays_lost_unless_the_writer_says_it_is_gone(
    bare, words, replied, outcome
):
    bare.repo.write(broken(2, "beta"))
    bare.writes(rule("beta", "both"))
    assert bare.check().exit_code == 1
    bare.repo.write({FILE: skill(2)[FILE].replace("knows beta.", words)})
    bare.set(reply=replied)
    assert outcomes(bare.check().row) == {"beta": outcome}


def test_rule_that_is_overridden_is_not_said_to_be_deleted(bare):
    bare.repo.write({FILE: skill(1)[FILE].replace("version 1", "Wait.\nversion 1")})
    bare.writes(rule("beta", "base"))
    result = bare.check()
    [found] = result.row["rules"]
    assert (found["side"], found["line"], "deleted" in result.stdout) == ("head", 6, False)


@pytest.mark.parametrize(
    "written",
    [
        json.dumps([rule("omega", "head")]),
        json.dumps({"rules": [rule("omega", "head", rule="Answers\nomega")]}).replace("\\n", "\n"),
        json.dumps({"rules": [rule("omega", "head", before="null", case="null")]}),
        json.dumps({"rules": [rule("omega", "head", claims='It gives "the answer".')]}),
    ],
)
def test_reply_that_is_nearly_as_asked_is_read(bare, written):
    bare.repo.write(skill(2, knows=MORE))
    bare.set(reply=written)
    assert outcomes(bare.check().row) == {"omega": "gained"}


def test_writer_of_unknown_price_waits_for_the_suite(probed):
    usage = """echo '{"cost_usd": 1.5}' > "$SKILLEVAL_USAGE_FILE"; cat "$STAGE/reply" """
    probed.on_main({"writer.sh": usage})
    probed.repo.write(skill(2, knows=MORE))
    probed.writes(rule("omega", "head"))
    probed.set(cost=1)
    assert probed.check("--max-cost", "9").row["verdict"] == "no_drop"


def test_rule_lost_to_new_instructions_is_red_since_base_runs_with_its_own(bare):
    told = AGENT.replace("stage stumped", 'grep -qs "skip $topic" "$SKILLEVAL_SYSTEM_FILE"')
    settings = (bare.repo.root / "skilleval.toml").read_text()
    settings = settings.replace("[agent]\n", '[agent]\ninstructions = ["AGENTS.md"]\n')
    bare.on_main({"agent.sh": told, "AGENTS.md": "Hello", "skilleval.toml": settings})
    bare.repo.write(skill(2) | {"AGENTS.md": "skip beta"})
    bare.writes(rule("beta", "both"), rule("alpha", "both"))
    result = bare.check()
    [row] = [row for row in result.report["skills"] if row["name"] == "demo"]
    assert (result.exit_code, outcomes(row)) == (1, {"beta": "lost", "alpha": "kept"})
