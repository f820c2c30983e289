import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilleval_action.core import documents
from skilleval_action.skills import frontmatter
from skilleval_action.suites import eval_file
from tests.suites import samples
from tests.suites.reading import EVALS, SKILL, case, checks, evals, messages, only, read

YAML = f"{SKILL}/evals/evals.yaml"
CLEAN = json.dumps({"evals": [case(split="holdout")]}, indent=2)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"holdout"', '" HoldOut"'),
        CLEAN.replace('"id": 1', '"id": "1"'),
        CLEAN.replace('"id": 1', '"id": 1, "files": null, "name": null, "tags": [null]'),
        CLEAN.replace('"prompt"', '"Prompt"'),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    assert read({EVALS: content}) == read({EVALS: CLEAN})


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("name", ["lines", "plugin"])
def test_line_endings_change_no_case(name, ending):
    files = samples.ALL[name]
    read_as_text = [p for p in files if p.endswith((".jsonl", ".md", ".yaml")) and "SKILL" not in p]
    saved = files | {path: files[path].replace("\n", ending) for path in read_as_text}
    assert read(saved).cases == read(files).cases != ()


def test_a_list_saved_as_json_lines_is_told_so():
    suite = read({f"{SKILL}/evals/evals.jsonl": json.dumps([case()], indent=2)})
    assert "one whole case on each line" in suite.errors[0].message


def test_yaml_scalars_stay_as_they_were_typed():
    values = ["1.10", "no", "010", "12:30", "2026-01-01", "True"]
    listed = ", ".join(f"{{type: contains, value: {value}}}" for value in values)
    one = only({YAML: f"- {{id: 007, prompt: yes, no_tools: yes, assertions: [{listed}]}}"})
    assert (one.id, one.task.prompt, one.task.no_tools) == ("007", "yes", True)
    assert [fields["value"] for _, fields in checks(one)] == values


def test_yaml_anchors_and_merges_work():
    suite = read({YAML: "- &a {id: 1, prompt: P, assertions: [C]}\n- {<<: *a, id: 2}"})
    assert [(one.id, one.line, checks(one)) for one in suite.cases] == [
        ("1", 1, ["C"]),
        ("2", 2, ["C"]),
    ]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    "path, content, line, cause",
    [
        (EVALS, '{"evals": [\n{"prompt": "P",}]}', 2, "comma"),
        (EVALS, {"evals": [case(prompt="😀\ud83d")]}, 5, "half of a character"),
        (EVALS, {"preamble": "a" * 10**6, "evals": [{}] * 99}, None, "once for each case"),
        (EVALS, "", 1, "The file is empty"),
        (EVALS, "// Cases\n{}", 1, "JSON has no comments"),
        (EVALS, "```json\n{}\n```", 1, "Markdown fence"),
        (YAML, "evals:\n\t- prompt: P", 2, "not tabs"),
        (EVALS, '{"evals": [\n{"prompt": "P", "prompt": "Q"}]}', 2, "same key twice"),
        (EVALS, CLEAN.encode("utf-16"), 1, "not UTF-8"),
        (EVALS, "[" * 100_000, 1, "nested more than"),
        (EVALS, b" " * (documents.MAX_BYTES + 1), None, "larger than the limit"),
        (EVALS, {"evals": {"a": 1}}, None, "must be a list"),
        (EVALS, {"evalz": []}, None, "no cases were found"),
        (EVALS, {"skilleval": 2, "evals": []}, None, "later release"),
        (EVALS, {"evals": [{}] * 10_001}, None, "limit of 10,000 cases"),
        (EVALS, {"evals": [case(), case(id="1")]}, 10, "that of an earlier case"),
        (EVALS, {"evals": [case(split="holdot")]}, 3, "`split` must be"),
        (EVALS, {"evals": [{"id": 1, "assertions": ["C"]}]}, 3, "no `prompt`"),
        (EVALS, {"evals": [case(prompt=" ")]}, 3, "`prompt` is empty"),
        (EVALS, {"evals": [case(assertions=[{"type": "regex"}])]}, 3, "needs a `value`"),
        (EVALS, {"evals": [case(assertions=[{"text": "C", "weight": -1}])]}, 3, "weights"),
        (EVALS, {"evals": [case(should_trigger="maybe")]}, 3, "true or false"),
        (f"{SKILL}/evals/cases.jsonl", '{"input": "P", "claims": ["C"]}\n{', 2, "not valid JSON"),
        (YAML, "evals:\n- prompt: a: b", 2, "not valid YAML"),
        (YAML, "- prompt: P\n  assertions:\n  - Says this: that", 1, "quotes"),
        (YAML, "- !!python/object/apply:os.getcwd []", 1, "not valid YAML"),
        (YAML, "[" * 100_000, 1, "nest"),
        (YAML, "&a [*a]", 1, "nested more than"),
        (YAML, BOMB, 8, "aliases expand"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_bad_input_gets_its_file_line_and_cause(path, content, line, cause):
    suite = read({path: content, f"{SKILL}/evals/more.json": [case(prompt="Another.")]})
    (error,) = suite.errors
    assert (error.file, error.line) == (path, line)
    assert cause in error.message
    assert "more/1" in [one.id for one in suite.cases]


def test_fixtures_have_a_limit(monkeypatch):
    monkeypatch.setattr(eval_file, "MAX_SUITE_BYTES", 1000)
    suite = read(evals(case(files=["evals/a.bin"])) | {f"{SKILL}/evals/a.bin": b"a" * 1001})
    assert "fixtures pass the limit" in messages(suite.errors)


def test_a_broken_split_json_lets_no_case_pass_for_dev():
    suite = read(evals(case()) | {f"{SKILL}/evals/split.json": "{"})
    assert suite.errors and [one.split for one in suite.cases] == ["holdout"]


@pytest.mark.parametrize(
    "keys",
    [
        {"files": ["SECRET.sql"]},
        {"prompt": "{{SECRET}}"},
        {"stubs": {"SECRET/": ""}},
        {"stubs": {"SECRET": {"exit_code": -1}}},
        {"timeout": "SECRET"},
        {"max_turns": "SECRET"},
        {"assertions": [{"type": "contains", "value": "a", "the SECRET is": 1}]},
        {"id": None, "name": "SECRET", "prompt": ""},
    ],
)
def test_problems_never_quote_a_holdout_case(keys):
    problems = read(evals(case(split="holdout", **keys))).problems
    assert problems and "secret" not in messages(problems).lower()


JUNK = st.recursive(
    st.sampled_from(
        [None, True, 0, -1, 1.5, 1e308, "", " ", "a", ".", "..", "/", "a.md", "\0", "\ud800"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "path", "text", "value", "x"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)
NATIVE = evals(
    case(
        files=[{"path": "a", "content": "b"}],
        git={"history": [{"message": "m", "files": []}]},
        stubs={"gh": {"stdout": ""}},
        needs={"tools": ["shell"]},
        setup=["ls"],
        tags=["t"],
        context="c",
        expected="e",
        assertions=[{"type": "grader", "command": "a", "files": []}, {"text": "T", "weight": 1}],
    ),
    defaults={"timeout": 1},
    triggers=[{"query": "Q", "should_trigger": True}],
)


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@settings(max_examples=300)
@given(st.data())
def test_no_value_in_any_format_crashes_a_reader(data):
    files = data.draw(st.sampled_from([NATIVE, *samples.ALL.values()]))
    path = data.draw(st.sampled_from([path for path in files if path.endswith(documents.SUFFIXES)]))
    text = files[path] if isinstance(files[path], str) else json.dumps(files[path])
    lines = path.endswith(".jsonl")
    parsed = (
        [json.loads(line) for line in text.splitlines()] if lines else documents.parse_yaml(text)
    )
    holder, key = data.draw(st.sampled_from(list(places(parsed))))
    holder[key] = data.draw(JUNK)
    suite = read(files | {path: samples.jsonl(*parsed) if lines else parsed})
    assert all(one.rubric.checks and one.task.key and one.rubric.key for one in suite.cases)


@pytest.mark.parametrize(
    "text, line, cause",
    [
        ("# Title", 1, "no frontmatter"),
        ("---\nname: a\n", 1, "no closing"),
        ("---\nname: a\ndescription: Use it: now\n---\n", 3, "not valid YAML"),
        ("---\n- a\n---\n", 1, "`key: value`"),
    ],
)
def test_bad_frontmatter(text, line, cause):
    header = frontmatter.read(text)
    assert cause in header.error and header.line == line


def test_frontmatter_as_windows_saves_it():
    header = frontmatter.read(
        "\ufeff---\r\nname: no\r\ndescription: >\r\n  A\r\n  b\r\n--- \r\nBody\r\n"
    )
    assert (header.name, header.description, header.body) == ("no", "A b", "Body\n")
