import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.core.settings import Settings
from skilleval_action.suites import json_schema, migration, native_format
from tests.suites import samples
from tests.suites.reading import EVALS, MAIN, SKILL, case, evals, found, read, tree
from tests.support.repo import skill_md, skilleval

SCHEMA = jsonschema.Draft202012Validator(json.loads(json_schema.FILE.read_text()))


def meaning(suite):
    every = (*suite.cases, *suite.triggers, *suite.ground_truth_cases)
    return {one.id: one.model_dump(exclude={"file", "line", "split_file"}) for one in every}


def assert_round_trip(files):
    plan = migration.plan(tree(MAIN | files), SKILL, found(MAIN | files)[SKILL], Settings())
    migrated = files | {EVALS: plan.text}
    before, after = read(files), read(migrated)
    assert meaning(before) and meaning(after) == meaning(before)
    assert len(after.counted) == len(before.counted)
    assert after.files >= before.files
    SCHEMA.validate(json.loads(plan.text))
    assert (
        migration.plan(tree(MAIN | migrated), SKILL, found(MAIN | migrated)[SKILL], Settings())
        is None
    )
    gone = set(plan.replaces)
    assert meaning(read({p: c for p, c in migrated.items() if p not in gone})) == meaning(before)


@pytest.mark.parametrize("name", samples.ALL)
def test_every_format_migrates(name):
    assert_round_trip(samples.ALL[name])


def test_a_file_that_only_repeats_another_is_replaced_too():
    same = {"evals": [{"prompt": "a", "expectations": ["b"]}], "preamble": "c"}
    assert_round_trip({f"{SKILL}/evals/more.json": same, "evals/sql-review/evals.json": same})


# Two words, since one such as `a.md` names a file.
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="{"), max_size=12).map("a {}".format)
CHECK = st.one_of(
    TEXT,
    st.fixed_dictionaries(
        {"text": TEXT}, optional={"weight": st.sampled_from(["core", "nice", 3])}
    ),
    st.fixed_dictionaries(
        {
            "type": st.sampled_from(["contains", "not-icontains", "content_regex", "equals"]),
            "value": TEXT,
        },
        optional={"hard": st.booleans(), "id": TEXT},
    ),
    st.just({"type": "grader", "command": "sh evals/grade.sh"}),
)
CASE = st.fixed_dictionaries(
    {
        "prompt": TEXT | st.sampled_from(["/sql-review go", "Read /in/q.sql"]),
        "expectations": st.lists(CHECK, min_size=1, max_size=3),
        "expected_output": TEXT,
    },
    optional={
        "name": TEXT,
        "context": TEXT,
        "files": st.lists(st.sampled_from(["files/q.sql", "SKILL.md"]), unique=True),
        "split": st.sampled_from(["Train", "test", "adversarial", None]),
        "should_trigger": st.booleans(),
        "stage_files": st.booleans(),
        "timeout": st.sampled_from([30, "2m", 60000]),
        "category": TEXT,
        "unheard_of": TEXT,
    },
)


@given(
    st.dictionaries(
        st.sampled_from([EVALS, f"{SKILL}/evals/more.json", "evals/sql-review/evals.json"]),
        st.fixed_dictionaries(
            {"evals": st.lists(CASE, min_size=1, max_size=3)}, optional={"preamble": TEXT}
        ),
        min_size=1,
    )
)
def test_any_suite_round_trips(files):
    stored = (
        f"{SKILL}/evals/files/q.sql",
        "evals/sql-review/files/q.sql",
        f"{SKILL}/evals/grade.sh",
    )
    assert_round_trip(files | {path: path for path in stored})


def test_the_command_shows_the_diff_and_writes(repo):
    repo.commit(MAIN | evals({"id": 1, "query": "P", "expectations": ["C"], "odd": 1}, author="Me"))
    result = skilleval("migrate", "--dry-run")
    assert '-      "query": "P",' in result.stdout and '+      "prompt": "P",' in result.stdout
    assert repo.git("status", "--short") == ""
    assert f"Wrote {EVALS}." in skilleval("migrate", SKILL).stdout
    written = json.loads((repo.root / EVALS).read_text())
    assert written["evals"] == [{"id": 1, "prompt": "P", "assertions": ["C"], "odd": 1}]
    assert written["metadata"] == {"evals/evals.json": {"author": "Me"}}
    assert "already in the native format" in skilleval("migrate").stdout


def test_the_diff_leaves_out_holdout_cases(repo):
    repo.commit(MAIN | evals(case(), case(id=2, prompt="SECRET", split="test")))
    result = skilleval("migrate")
    assert "SECRET" not in result.output and "1 holdout case, not shown" in result.stdout
    assert "SECRET" in (repo.root / EVALS).read_text()


@pytest.mark.parametrize(
    "files, cause",
    [
        (evals(case(), case(id=2, files=["gone.sql"])), "mend that first"),
        (
            {
                f"{SKILL}/evals/{name}.json": {
                    "skill_name": name,
                    "evals": [case(prompt=f"/{name} go")],
                }
                for name in "ab"
            },
            "case b/1 would not stay the same",
        ),
        ({"qa/a.json": [case()], "skilleval.toml": '[suite]\nevals = "qa"'}, "would not be read"),
        ({"evals/a.json": [case()], EVALS: "Mine", ".gitignore": EVALS}, "Nothing was migrated"),
    ],
)
def test_it_refuses_rather_than_lose_anything(repo, files, cause):
    repo.commit(MAIN | files)
    result = skilleval("migrate")
    assert result.exit_code == 2 and cause in result.stderr
    assert repo.git("status", "--short") == ""


def test_the_published_schema_is_the_readers():
    assert SCHEMA.schema == json_schema.generate(), (
        "Run: python -m skilleval_action.suites.json_schema"
    )
    SCHEMA.check_schema(SCHEMA.schema)
    assert (
        SCHEMA.schema["$defs"]["Case"]["properties"].keys()
        >= native_format.Case.model_fields.keys()
    )


@pytest.mark.parametrize(
    "kind", [kind for kinds in json_schema.SHORT_FORMS.values() for kind in kinds]
)
def test_each_short_form_in_the_schema_is_read(kind):
    check = {"type": kind, "path": "a"} | ({} if "exists" in kind else {"value": "b"})
    files = evals(case(assertions=[check]))
    assert SCHEMA.is_valid(files[EVALS]) and read(files).problems == ()


@pytest.mark.parametrize(
    "wrong",
    [{"id": 1}, case(split="later"), case(assertions=[{"type": "contains"}]), case(files=[1])],
)
def test_schema_and_reader_refuse_alike(wrong):
    assert not SCHEMA.is_valid({"evals": [wrong]}) and read(evals(wrong)).errors


def test_a_split_file_that_skills_share_is_not_offered_for_deletion(repo):
    cases = [{"id": name, "prompt": name, "assertions": ["C"]} for name in "ab"]
    split = {"holdout": ["sql-review/b", "style/a"]}
    suites = {f"evals/{name}/evals.json": cases for name in ("sql-review", "style")}
    style = {"skills/style/SKILL.md": skill_md("style", "Write plainly.")}
    repo.commit(MAIN | style | suites | {"evals/split.json": split})
    said = skilleval("migrate", SKILL).stdout
    assert "It replaces evals/sql-review/evals.json." in said and "1 holdout case" in said
