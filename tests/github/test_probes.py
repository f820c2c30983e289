"""Probes and blame in the action: the comment, the records, annotations, forks and shards."""

import random
import shutil
import string

import pytest

from tests.github.test_operations import sharded
from tests.support.github_project import PROBES, probe, skill, text
from tests.support.github_runner import Runner, run

KEPT, OLD, NEW = "Name the topic.", "Warn about auto-commit.", "Confirm the plan."
BEFORE = f"{KEPT}\n\nIN EFFECT\n\n{OLD}"
ADDED = text("sql", f"{BEFORE}\n\n{NEW}")
LOSES = text("sql", BEFORE.replace("IN EFFECT", "Overruled"))
GAINED = probe("Confirms the plan", after=NEW)
LOST = probe("Names the topic", KEPT, KEPT, wants="IN EFFECT")


@pytest.fixture
def project(make_project):
    """One skill with no evals."""
    return make_project(text("sql", BEFORE) | PROBES)


def outcomes(ended):
    return [rule["outcome"] for row in ended.report["skills"] for rule in row["rules"]]


def test_the_rules_are_on_record_and_annotated_on_the_lines_of_head(project):
    project.write_probes(
        probe("Warns", before=OLD), probe("Confirms the plan", after=NEW, wants="never said")
    )
    pull = project.open(text("sql", f"{NEW}\n\nMore.\n\n{KEPT}\n\nIN EFFECT\n\nThe end."))
    lines = (project.repo.root / "skills/sql/SKILL.md").read_text().splitlines()
    check = project.check(pull)
    first = run(project, check)
    shutil.rmtree(project.folder / "caches")
    again = run(project, check)
    assert (again.status, again.sessions) == (0, [])
    for ended in (first, again):
        assert sorted(outcomes(ended)) == ["dropped", "not_followed"]
        for words, line in (("Confirms the plan", NEW), ("Warns", "The end.")):
            (annotation,) = (a for a in ended.log.splitlines() if a[:2] == "::" and words in a)
            assert f"file=skills/sql/SKILL.md,line={lines.index(line) + 1}::" in annotation
    assert "Confirms the plan" in project.comment(pull)


def test_probes_that_could_not_run_block_nothing_and_are_tried_again(project):
    check = project.check(project.open(ADDED))
    missing = run(project, check)
    assert missing.status == 0 and "Probes are missing" in missing.summary
    project.write_probes(GAINED)
    assert outcomes(run(project, check)) == ["gained"]


@pytest.mark.parametrize("fork", [False, True])
def test_a_skill_with_no_evals_does_not_block_for_want_of_a_key(make_project, fork):
    project = make_project(text("sql", BEFORE) | {"skilleval.toml": ""})
    ended = run(project, project.check(project.open(ADDED, fork=fork)), api_key="")
    assert ended.status == 0 and "::error" not in ended.log


def test_a_lost_runner_blocks_nothing(project):
    runner = Runner(project, project.check(project.open(ADDED)))
    runner.stage("plan")
    assert runner.finish().status == 0


def test_a_maintainer_can_probe_a_forks_edit_and_a_lost_rule_then_blocks_later_pushes(project):
    project.write_probes(LOST)
    pull = project.open(LOSES, fork=True)
    check, command = project.check(pull), f"/eval {pull['head']['sha']}"
    assert (run(project, check).status, project.sessions) == (0, [])
    run(project, project.after(check))
    assert command in project.comment(pull) and "does not wait" in project.comment(pull)

    assert outcomes(run(project, project.say(pull, command))) == ["lost"]
    assert project.github.reruns == [check.id] and run(project, check).status == 1
    project.push(pull, text("sql", BEFORE.replace("IN EFFECT", "Still overruled")))
    assert run(project, project.check(pull)).status == 3


def test_a_lost_rule_is_tested_again_until_it_is_accepted(project):
    project.write_probes(LOST)
    pull = project.open(LOSES)
    red = run(project, project.check(pull))
    assert red.status == 1 and "::error title=Rule no longer followed" in red.log

    project.write_probes(GAINED)
    shutil.rmtree(project.folder / "caches")
    still = BEFORE.replace("IN EFFECT", "Still overruled")
    project.push(pull, text("sql", still))
    assert run(project, project.check(pull)).status == 1

    run(project, project.say(pull, "/eval accept intended"))
    project.push(pull, text("sql", f"{still}\n\n{NEW}"))
    later = run(project, project.check(pull))
    assert (later.status, sorted(outcomes(later))) == (0, ["gained", "lost"])


def test_probes_too_large_to_record_do_not_cost_the_red(project):
    noise = random.Random(0)
    large = [
        LOST
        | {"rule": f"Rule {n}", "prompt": f"Prompt {n}"}
        | {"files": {"a.md": "".join(noise.choices(string.ascii_letters, k=11_000))}}
        for n in range(3)
    ]
    project.write_probes(*large)
    pull = project.open(LOSES)
    check = project.check(pull)
    assert run(project, check).status == 1
    shutil.rmtree(project.folder / "caches")
    again = run(project, check)
    assert (again.status, again.sessions, set(outcomes(again))) == (1, [], {"lost"})
    assert len(project.bot_comments(pull)[0]["body"]) < 60_000


def test_shards_run_probes_and_blame(make_project):
    body = "First.\n\nKeep.\n\nGOOD\n\nKeep too.\n\nLast."
    project = make_project(text("sql", BEFORE) | skill("docs", body) | PROBES)
    project.write_probes(GAINED)
    harmful = body.replace("First", "Start").replace("GOOD", "Bad").replace("Last", "End")
    pull = project.open(ADDED | text("docs", harmful))
    line = (project.repo.root / "skills/docs/SKILL.md").read_text().splitlines().index("Bad") + 1
    check = project.check(pull)
    order, first = sharded(project, check)
    assert [len(shard["keys"]) for shard in order["shards"]] == [1, 1]
    shutil.rmtree(project.folder / "caches")
    for ended in (first, sharded(project, check)[1]):
        assert (ended.status, outcomes(ended)) == (1, ["gained"])
        assert f"made the skill worse,file=skills/docs/SKILL.md,line={line}" in ended.log
    assert ended.sessions == []
