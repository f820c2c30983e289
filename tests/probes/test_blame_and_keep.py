"""What follows a check's probes: blame for a lost rule, and `new --keep`."""

import pytest

from tests.blame.test_blame import named, reworded, version
from tests.probes.test_probes import broken, rule
from tests.support.project import AGENT, TOPICS, case, skill, suite
from tests.support.repo import skilleval


def test_a_lost_rule_names_the_hunk_that_broke_it_in_a_skill_with_no_evals(bare):
    bare.on_main(version())
    head = {
        name: text.replace("Note 3 is new.", "crashes beta.") for name, text in reworded().items()
    }
    bare.repo.write(head)
    bare.writes(rule("beta", "both"))

    first = bare.check()

    assert (first.row["causes"], named(first.row, head)) == (["rule_lost"], ["crashes beta."])
    assert first.report["sessions"]["run"] == len(bare.served())
    assert (bare.check().row["blame"], bare.served()) == (first.row["blame"], [])


def test_a_rule_is_lost_when_the_edit_makes_its_document_unreadable(bare):
    fake = 'grep -qs "Saves text" "$SKILLEVAL_SKILL_DIR/SKILL.md" && echo Hello > a.docx\n'
    bare.on_main({**version(), "agent.sh": fake + AGENT})
    head = {
        name: text.replace("Note 3 is new.", "Saves text.") for name, text in reworded().items()
    }
    bare.repo.write(head)
    bare.writes(rule("beta", "both", claims=['The document gives "the answer".']))

    row = bare.check().row
    assert (row["causes"], named(row, head)) == (["rule_lost"], ["Saves text."])


def test_a_kept_probe_turns_red_when_its_rule_is_deleted(bare):
    bare.repo.write(skill(2, knows=[*TOPICS, "omega"]))
    bare.writes(rule("omega", "head"))
    assert "--keep" in bare.check().stdout

    assert "Added 1 case" in skilleval("new", "demo", "--keep", "--report", bare.out).stdout
    assert "--keep" not in bare.check().stdout

    bare.on_main({})
    bare.writes()
    bare.repo.write(skill(2))
    result = bare.check()
    assert (result.exit_code, result.row["regressed_cases"][0][:6]) == (1, "probe-")
    assert [one["side"] for one in result.row["blame"]] == ["base"]


def test_a_lone_hunk_is_named_when_a_lost_rule_names_the_case_that_broke(probed):
    probed.repo.write(broken(1, "beta"))
    probed.writes(rule("beta", "both", case="beta"))
    result = probed.check()
    [blame] = result.row["blame"]
    assert (result.exit_code, blame["undone"]) == (1, result.row["rules"][0]["before"])


@pytest.mark.parametrize(
    ("most", "cut"), [(9, "probes_note"), (14, "probes_note"), (36, "blame_note")]
)
def test_max_sessions_counts_probes_and_blame(probed, most, cut):
    probed.on_main(version() | suite(case("alpha"), case("gamma"), case("delta")))
    probed.settings(f"[gate]\nmax_sessions = {most}\n")
    probed.repo.write(reworded(beta="It still, as ever,  knows  "))
    probed.writes(rule("beta", "both"))
    row = probed.check().row
    assert (len(probed.served()) <= most, "`max_sessions`" in row[cut]) == (True, True)


def test_a_probe_about_a_template_can_be_kept(bare):
    bare.repo.write(skill(2, knows=[*TOPICS, "{{title}}"]))
    bare.writes(rule("{{title}}", "head"))
    assert "--keep" in bare.check().stdout

    assert "Added 1 case" in skilleval("new", "demo", "--keep", "--report", bare.out).stdout

    result = bare.check()
    assert (result.exit_code, [one["prompt"] for one in result.row["cases"]]) == (0, ["{{title}}"])


@pytest.mark.parametrize(("runnable", "said"), [([], "1 of 1 case"), (["beta"], "1 of 2 cases")])
def test_a_green_check_says_how_many_cases_could_not_run(probed, runnable, said):
    probed.on_main(suite(case("alpha", files=["absent.pdf"]), *map(case, runnable)))
    probed.repo.write(skill(2, knows=[*TOPICS, "omega"]))
    probed.writes(rule("omega", "head"))

    result = probed.check()

    assert result.exit_code == 0 and f"{said} could not run" in result.stdout
    assert "absent.pdf. The base branch" in result.row["problems"][0]["message"]
