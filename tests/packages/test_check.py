"""Packages as `skilleval check` and a real agent meet them."""

import pytest

from skilleval_action.core.git import Repository
from skilleval_action.core.settings import Settings
from skilleval_action.pipeline import plan
from tests.agents import support
from tests.support.project import AGENT as PLAIN_AGENT
from tests.support.project import skill, suite

pytestmark = pytest.mark.slow

REQUIREMENTS = "skills/demo/requirements.txt"
AGENT = """
topic=$(cat)
version=$(sed -n 's/^version //p' "$SKILLEVAL_SKILL_DIR/SKILL.md")
said=$(/usr/bin/python3 -m tides 2>&1) && echo "the answer about $topic"
echo "$said"
echo "${version:-none} $said" >> "$STAGE/served"
"""


@pytest.fixture
def project(project, registry):
    registry.add_wheel("tides", "1.0")
    registry.add_wheel("tides", "2.0")
    project.on_main({"agent.sh": AGENT, REQUIREMENTS: "tides==1.0"})
    return project


def test_each_arm_gets_its_own_versions_packages_and_none_gets_heads(project):
    project.repo.write({**skill(2), REQUIREMENTS: "tides==2.0"})

    assert project.check().exit_code == 0
    assert set(project.served()) == {"1 tides 1.0", "2 tides 2.0", "none tides 2.0"}


def test_requirements_saved_as_utf_16_are_installed(project):
    project.repo.write({**skill(2), REQUIREMENTS: "tides==2.0\r\n".encode("utf-16")})

    assert project.check().exit_code == 0
    assert "2 tides 2.0" in project.served()


def test_scripts_that_pin_different_versions_each_get_their_own(project, registry):
    registry.add_wheel("tides", "3.0")
    script = '# /// script\n# dependencies = ["tides=={}"]\n# ///\nimport tides'
    runs = (
        'cd "$SKILLEVAL_SKILL_DIR"; for s in a.py more/a.py; do /usr/bin/python3 $s; done | xargs'
    )
    project.on_main({"agent.sh": AGENT.replace('none} $said"', f'none}} $said $({runs})"')})
    scripts = {"skills/demo/a.py": script.format(2), "skills/demo/more/a.py": script.format(3)}
    project.repo.write({**skill(2), **scripts})
    result = project.check()

    assert result.exit_code == 0, result.output
    assert "2 tides 1.0 tides 2.0 tides 3.0" in project.served()


def test_no_skill_sessions_are_not_reused_for_other_packages(project):
    assert project.run("run", "demo", "--runs", "1").exit_code == 0
    project.served()
    project.repo.write({REQUIREMENTS: "tides==2.0"})
    project.run("run", "demo", "--runs", "1")

    assert set(project.served()) == {"1 tides 2.0", "none tides 2.0"}


def test_a_package_that_does_not_exist_costs_no_session_and_no_other_skill(project):
    other = {"skills/other/requirements.txt": "tides==1.0", **suite(path="skills/other")}
    project.on_main({**skill(7, path="skills/other"), **other})
    project.repo.write({**skill(2), REQUIREMENTS: "tydes", **skill(8, path="skills/other")})
    result = project.check()

    assert [row["verdict"] for row in result.report["skills"]] == ["unmeasured", "no_drop"]
    assert "Could not install pypi:tydes: No matching distribution" in result.row["why"]
    assert {line.split()[0] for line in project.served()} == {"7", "8", "none"}


def test_a_change_that_mends_the_packages_can_pass(project):
    project.on_main({REQUIREMENTS: "tydes"})
    project.repo.write({**skill(2), REQUIREMENTS: "tides==2.0"})
    result = project.check()

    assert result.exit_code == 0
    assert "earlier version ran with this version's packages" in " ".join(result.row["notes"])


def test_a_package_that_base_lacks_too_is_reported_and_the_suite_still_gates(project):
    project.on_main({REQUIREMENTS: "tydes", "agent.sh": PLAIN_AGENT})
    project.repo.write(skill(2, knows=[]))
    result = project.check()

    assert result.exit_code == 1
    assert "they declare. Could not install pypi:tydes" in " ".join(result.row["notes"])


def test_a_dropped_requirement_is_red_and_the_line_that_is_given_mends_it(project):
    project.repo.write({**skill(2), REQUIREMENTS: None})
    result = project.check()

    assert result.exit_code == 1
    assert '`packages = ["pypi:tides"]`' in " ".join(result.row["notes"])
    settings = (project.repo.root / "skilleval.toml").read_text()
    project.repo.write({"skilleval.toml": f'{settings}[grants]\npackages = ["pypi:tides"]\n'})
    assert project.check().exit_code == 0


def test_a_fork_gets_bases_packages(project):
    project.repo.commit({**skill(2), REQUIREMENTS: "strangers-choice"})
    repository = Repository(project.repo.root)
    trees = [repository.at(repository.commit(ref)) for ref in ("main", "pr")]
    for fork, packages in ((True, "pypi:tides==1.0"), (False, "pypi:strangers-choice")):
        (planned,) = plan.plan_check(*trees, Settings(), plan.Scope(fork=fork)).comparisons
        assert planned.head.packages == (packages,)


@pytest.mark.parametrize("kind", support.KINDS)
def test_a_real_agents_own_install_succeeds_and_changes_no_file(kind, registry):
    registry.add_wheel("tides")
    registry.add_node("knots")
    command = "pip install tides && python3 -m tides && npm i knots && node -e 'require(\"knots\")'"
    copy = support.skill().model_copy(update={"packages": ("pypi:tides",)})
    script = [support.shell(kind, command), "Done."]
    result = support.run(kind, script, copy, grants={"packages": ["npm:knots"]}).valid()

    assert "tides 1.0" in result.tool_output and "knots 1.0.0" in result.tool_output
    assert not result.work.changes.written
