"""Changes that do harm, or that nothing tested, and that must not pass."""

import pytest

from skilleval_action.core import git
from skilleval_action.core.settings import Settings
from skilleval_action.pipeline import plan
from tests.support.judge import COMMAND as JUDGE
from tests.support.project import AGENT, SETTINGS, TOPICS, but, case, skill, suite
from tests.support.repo import skilleval

NO_ERROR = {"type": "not_contains", "value": "Traceback"}
SIBLING = "skills/other"


def heading(result):
    return result.stdout.splitlines()[0]


def by_split(result):
    return {row["split"]: row["verdict"] for row in result.report["skills"]}


def test_judge_that_fails_only_on_heads_answers_is_red(project):
    judge = '[judge]\ncommand = ["sh", "judge.sh"]\n'
    reply = f"exec {' '.join(JUDGE)}"
    script = f'text=$(cat); case "$text" in *"no idea"*) exit 1;; esac; echo "$text" | {reply}'
    cases = [case(topic, assertions=['Gives "the answer"']) for topic in TOPICS]
    project.on_main({"skilleval.toml": SETTINGS + judge, "judge.sh": script, **suite(*cases)})
    project.repo.write(skill(2, knows=but("gamma")))
    result = project.check()
    assert (result.exit_code, result.row["causes"]) == (1, ["faults"])


@pytest.mark.parametrize("harmless", [NO_ERROR, {"type": "regex", "value": "^[^!]*$"}])
def test_suite_that_only_meets_what_an_empty_answer_meets_is_not_measured(project, harmless):
    checks = [{"type": "contains", "value": "report.docx is ready"}, harmless]
    agent = "echo \"ModuleNotFoundError: No module named 'docx'\""
    project.on_main({"agent.sh": agent, **suite(*(case(t, assertions=checks) for t in TOPICS))})
    project.repo.write(skill(2))
    result = project.check()
    assert (result.exit_code, result.row["detectable_drop"]) == (3, None)
    assert "the Python package `docx`" in result.row["why"]
    assert project.run("run", "demo", "--runs", "1").exit_code == 3


def test_one_case_that_no_arm_can_do_is_named_and_the_rest_gates(project):
    checks = [{"type": "contains", "value": "never said"}, NO_ERROR]
    project.on_main(suite(*map(case, TOPICS), case("hard", assertions=checks)))
    project.repo.write(skill(2))
    result = project.check()
    assert (result.exit_code, "Not measured: case `hard`" in result.row["notes"][0]) == (0, True)


def test_one_negative_trigger_does_not_hide_a_broken_description(project):
    project.set(tells=1)
    cases = [*map(case, TOPICS), {"id": "no", "prompt": "weather", "should_trigger": False}]
    project.on_main(skill(1, description="about alpha.") | suite(*cases))
    project.repo.write(skill(1, description="about nothing."))
    assert by_split(project.check())["triggers"] == "regressed"


def test_case_that_hands_off_to_another_skill_need_not_fire(project):
    project.set(tells=1)
    handing_off = case("alpha", expected_output="Should defer to the billing skill.")
    project.on_main(skill(1, description="about alpha.") | suite(handing_off, case("beta")))
    project.repo.write(skill(1, description="about beta."))
    assert project.check().exit_code == 0


@pytest.fixture
def with_sibling(project):
    project.set(tells=1)
    queries = [{"query": "omega", "should_trigger": True}]
    sibling = skill(1, path=SIBLING, description="about omega.")
    project.on_main(sibling | suite(case("omega"), triggers=queries, path=SIBLING))
    return project


@pytest.mark.parametrize("path", ["skills/demo", "skills/new"])
def test_description_that_takes_a_siblings_queries_is_red(with_sibling, path):
    with_sibling.repo.write(skill(1, path=path, description="about omega."))
    result = with_sibling.check()
    [row] = [row for row in result.report["skills"] if row["verdict"] == "regressed"]
    assert (result.exit_code, row["split"]) == (1, "triggers")
    assert "leaves this to other" in result.stdout.replace("`", "")


@pytest.mark.parametrize("path", ["skills/demo", "skills/new"])
def test_description_that_leaves_a_siblings_queries_alone_passes(with_sibling, path):
    with_sibling.repo.write(skill(1, path=path, description="about nothing."))
    assert with_sibling.check().exit_code == 0


def test_skill_may_take_the_queries_of_a_sibling_that_it_replaces(with_sibling):
    with_sibling.repo.git("rm", "-rq", SIBLING)
    with_sibling.repo.write(skill(1, description="about omega."))
    assert with_sibling.check().exit_code == 0


@pytest.mark.parametrize(
    ("evals", "status", "removed"),
    [
        ({"skills/demo/evals/evals.json": None}, 1, "4 cases removed"),
        (suite(case("alpha")), 1, "3 cases removed"),
        (suite(*map(case, but("beta"))), 0, "1 case removed"),
        (suite(holdout_evals=but("beta")), 1, "lost most of its evals"),
        ({"skills/demo/evals/split.json": {"test": TOPICS}}, 1, "lost most of its evals"),
        (suite(*(case(t, split="adversarial") for t in TOPICS)), 1, "lost most of its evals"),
        (suite(holdout_evals=["beta"]), 0, "demo"),
    ],
)
def test_removed_cases_are_counted_and_most_of_a_suite_takes_an_accept(
    project, evals, status, removed
):
    project.repo.write(evals)
    result = project.check()
    assert (result.exit_code, removed in heading(result)) == (status, True)
    assert ("/eval accept" in result.stdout) == bool(status)


def test_rewording_every_prompt_removes_nothing(project):
    project.repo.write(suite(*(case(topic, prompt=f"{topic} ") for topic in TOPICS)))
    assert "removed" not in heading(project.check())


@pytest.mark.parametrize(
    "loosened",
    [
        '[suite]\nexclude_ids = ["gamma"]',
        '[skills.demo.suite]\nexclude_ids = ["gamma"]',
        "[gate]\nmargin = 0.99",
        '[skills."skills/demo".gate]\nmargin = 0.99',
    ],
)
@pytest.mark.parametrize("base_has_settings", [True, False])
def test_working_tree_cannot_loosen_the_local_gate(project, loosened, base_has_settings):
    if not base_has_settings:
        project.on_main({"skilleval.toml": None})
    project.repo.write(skill(2, knows=but("gamma")) | {"skilleval.toml": SETTINGS + loosened})
    result = project.check()
    assert (result.exit_code, result.row["regressed_cases"]) == (1, ["gamma"])
    assert "differs from base's" in result.stdout


def test_local_agent_still_comes_from_the_working_tree(project):
    mine = {"mine.sh": AGENT, "agent.sh": "exit 1"}
    project.repo.write(
        skill(2) | mine | {"skilleval.toml": SETTINGS.replace("agent.sh", "mine.sh")}
    )
    result = project.check()
    assert (result.exit_code, result.report["notes"]) == (0, [])


def test_one_lucky_look_does_not_clear_a_confirmed_drop(project):
    # It answers well the first time that it meets a version, and never again.
    lucky = 'says lucky && mkdir "$STAGE/lucky$version" 2> /dev/null && skill="knows $topic."\n'
    project.on_main({"agent.sh": AGENT.replace("stage stumped", lucky + "stage stumped")})
    project.repo.commit(skill(2, knows=but("gamma")))
    assert project.check().exit_code == 1
    project.repo.commit(skill(3, knows=but("gamma"), lucky=["gamma"]))
    assert project.check().exit_code == 1
    project.repo.commit(skill(4))
    assert project.check().exit_code == 0
    project.served()
    assert (project.check().exit_code, project.served()) == (0, [])
    project.repo.commit(skill(5))
    project.check()
    assert sorted(project.served()) == sorted(f"5 {topic}" for topic in TOPICS)


def test_drop_on_one_branch_costs_another_branch_nothing(project):
    project.repo.commit(skill(2, knows=but("gamma")))
    project.check()
    project.repo.git("checkout", "-q", "-b", "other", "main")
    project.repo.commit(skill(3))
    project.served()
    project.check()
    assert len(project.served()) == len(TOPICS)


def test_lift_is_measured_again_when_the_model_has_changed(project):
    knows_all = 'stage clever && skill="knows $topic."\nstage stumped'
    project.on_main({"agent.sh": AGENT.replace("stage stumped", knows_all)})
    project.on_main(skill(1, knows=["alpha", "beta"]))
    project.set(clever=1)
    project.run("run", "demo")
    project.set(clever=None)
    project.repo.write(skill(2, knows=["alpha", "beta"]))
    row = project.check().row
    assert (row["arms"]["none"]["pass_rate"], row["lift"]["delta"]) == (0, 0.5)


def test_fork_runs_no_stub_program(project):
    project.on_main({"skilleval.toml": ""})
    stubbed = case("stubbed", stubs={"gh": {"script": "echo hi"}})
    files = suite(case("plain"), stubbed, path="new")
    project.repo.commit(skill(1, path="new") | files)
    repository = git.Repository(project.repo.root)
    trees = repository.at("main"), repository.at("HEAD")
    planned = plan.plan_check(*trees, Settings(), plan.Scope(fork=True))
    assert [c.id for c in planned.comparisons[0].cases] == ["plain"]


def test_evals_that_are_not_understood_are_named_in_the_report(project):
    project.on_main(skill(1, path="skills/new") | {"skills/new/evals/test_it.py": "pass"})
    project.repo.commit(skill(2, path="skills/new"))
    assert "it looks like evals" in project.check().stdout


def test_branch_is_compared_with_a_local_main_that_is_ahead_of_origin(project):
    project.repo.git("update-ref", "refs/remotes/origin/main", "main")
    project.repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    project.on_main(skill(2, knows=[*TOPICS, "omega"]) | suite(*map(case, [*TOPICS, "omega"])))
    project.repo.write(skill(1))
    assert project.check().row["regressed_cases"] == ["omega"]


def test_doctor_names_a_probe_writer_that_is_missing(project):
    project.repo.write({"skilleval.toml": SETTINGS + '[probes]\ncommand = ["sh", "gone.sh"]\n'})
    result = skilleval("doctor")
    assert (result.exit_code, "gone.sh" in result.output) == (2, True)


@pytest.mark.parametrize(("after", "is_said"), [("haiku", True), ("opus", False)])
def test_change_of_the_skills_own_model_is_said_to_be_untested(project, after, is_said):
    def with_model(version, model):
        files = skill(version).items()
        return {path: text.replace("\nname:", f"\nmodel: {model}\nname:") for path, text in files}

    project.on_main(with_model(1, "opus"))
    project.repo.write(with_model(2, after))
    assert ("in its frontmatter was not tested" in project.check().stdout) == is_said


@pytest.mark.parametrize(
    ("said", "words", "verdict"),
    [
        ("No module named 'tabulate'", ["about", "RESULT"], "unmeasured"),
        ("No module named 'tabulate'", ["about", "answer", "RESULT"], "no_drop"),
        ("Hm.", ["about", "RESULT"], "no_drop"),
    ],
)
def test_work_that_stops_half_way_for_want_of_a_package_is_unmeasured(
    project, said, words, verdict
):
    checks = [{"type": "contains", "value": word} for word in words]
    cases = (case(topic, assertions=checks) for topic in TOPICS)
    project.on_main({"agent.sh": f'{AGENT}echo "{said}"\n', **suite(*cases)})
    project.repo.write(skill(2))
    row = project.check().row
    assert (row["verdict"], "pypi:tabulate" in row["why"]) == (verdict, verdict == "unmeasured")


def test_a_holdout_case_that_gets_a_new_id_does_not_become_a_dev_case(project):
    split = "skills/demo/evals/split.json"
    project.on_main({split: {"train": but("beta"), "test": ["beta"]}})
    project.repo.write(suite(*map(case, but("beta")), case("beta", id="second")))
    result = project.check()
    assert (result.exit_code, "has a new id" in result.output, project.served()) == (2, True, [])
    project.repo.write({split: {"train": but("beta"), "test": ["second"]}})
    assert project.check().exit_code == 0
    assert not any("beta" in line for line in project.served())


@pytest.mark.parametrize(
    ("dev", "holdout"), [("train", "tset"), ("train", "unseen"), ("dev", "Test"), ("trian", "test")]
)
def test_a_misspelt_key_of_split_json_gives_the_split_that_was_meant(project, dev, holdout):
    listed = {dev: but("beta"), holdout: ["beta"], "notes": ["By hand."]}
    project.repo.write({"skills/demo/evals/split.json": listed})
    assert project.run("run", "demo", "--runs", "1").exit_code == 0
    assert {line.split()[1] for line in project.served()} == set(but("beta"))


def test_paths_in_frontmatter_is_a_change_of_routing(project):
    tells = AGENT.replace('says "description: about"', '[ -n "$skill" ] && ! says_paths')
    says_paths = 'says_paths() { case "$skill" in *"paths:"*) true ;; *) false ;; esac; }\n'
    project.on_main({"agent.sh": says_paths + tells})
    project.set(tells=1)
    [(path, text)] = skill(1).items()
    project.repo.write({path: text.replace("description:", 'paths: "*.sql"\ndescription:')})
    assert by_split(project.check()) == {"dev": "no_drop", "triggers": "regressed"}


@pytest.mark.parametrize(("ids", "status"), [(but("beta"), 1), (["beta"], 0)])
def test_settings_that_leave_most_cases_out_take_an_accept(project, ids, status):
    project.repo.write({"skilleval.toml": f"{SETTINGS}[suite]\nexclude_ids = {ids}"})
    result = project.check()
    assert (result.exit_code, "3 cases removed" in result.stdout) == (status, bool(status))


def test_a_split_file_above_the_suite_cannot_take_its_cases_out_of_the_gate(project):
    [(path, cases)] = suite().items()
    project.on_main({path: None, "evals/cases/demo/evals.json": cases})
    project.repo.write({"evals/split.json": {"holdout": [f"demo/{t}" for t in but("beta")]}})
    result = project.check()
    assert (result.exit_code, "lost most of its evals" in result.output) == (1, True)
