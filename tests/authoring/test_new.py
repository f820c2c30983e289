import json
import os
import pty
import subprocess
import sys

import cmarkgfm
import pytest

from tests.support.repo import skill_md, skilleval

CASE = ("--prompt", "Ana sends the deck.", "--claim", "Names Ana")
COMMAND = [sys.executable, "-m", "skilleval_action", "new", "notes"]


def test_a_starter_has_no_case_that_could_pass(notes, tmp_path):
    result = notes.new()

    assert result.exit_code == 0
    assert "measures nothing yet" in result.stdout
    [skill] = json.loads(skilleval("validate", "--json").stdout)["skills"]
    assert (skill["cases"], skill["triggers"]) == (0, 0)
    assert any("no cases yet" in problem["message"] for problem in skill["problems"])


def test_a_case_and_trigger_queries_come_from_options(notes, tmp_path):
    (tmp_path / "call.txt").write_text("Ana: I will.\n")
    result = notes.new(
        *CASE,
        *("--contains", "deck", "--file", tmp_path / "call.txt", "--tag", "owners"),
        *("--name", "the deck", "--why-hard", "The owner is implied", "--source", "ticket: 88"),
        *("--should-trigger", "Who does what?", "--should-not-trigger", "Book a room"),
    )

    assert "Added 1 case and 2 trigger queries" in result.stdout
    suite = notes.suite
    [case] = suite.cases
    assert (case.id, case.source, case.tags) == ("1", "ticket: 88", ("owners",))
    assert [check.type for check in case.rubric.checks] == ["contains", "claim"]
    assert case.task.fixtures["call.txt"].text == "Ana: I will.\n"
    assert [query.should_trigger for query in suite.triggers] == [True, False]
    assert not suite.problems
    for shown in (
        "Case 1: the deck",
        "Ana sends",
        "ticket: 88",
        "The owner is implied",
        "I will",
        "Book a room",
    ):
        assert shown in notes.page


def test_a_file_among_the_evals_is_referred_to_and_may_be_binary(notes):
    notes.write({"fixtures/a.png": b"\x89PNG\0"})
    notes.new(*CASE, "--file", "skills/notes/evals/fixtures/a.png")
    assert notes.json()["evals"][0]["files"] == [
        {"path": "a.png", "source": "evals/fixtures/a.png"}
    ]
    assert notes.suite.cases[0].task.fixtures["a.png"].data == b"\x89PNG\0"


def test_adding_keeps_every_byte_of_the_suite(notes):
    start = '\ufeff{"skill_name":"notes",\r\n\t"evals": [{"id":7, "prompt":"A", "claims":["B"]}'
    notes.write({"evals.json": (start + "]}").encode()})
    notes.new(*CASE)
    assert (notes.evals / "evals.json").read_bytes().startswith(start.encode())
    assert list(notes.splits) == ["7", "8"]


@pytest.mark.parametrize(
    "files",
    [
        {"eval.yaml": "scenarios:\n- {name: old, prompt: Do it, rubric: [Is right]}\n"},
        {"evals.json": [{"id": 1, "prompt": "Do it", "assertions": ["Is right"]}]},
        {"evals.json": {"evals": [{"prompt": "Do it", "expected_json": {"overall_verdict": "a"}}]}},
    ],
)
def test_a_suite_in_another_format_gets_a_file_beside_it(notes, files):
    notes.write(files)
    before = notes.snapshot()
    notes.new(*CASE)
    notes.new("--prompt", "Bo books a room.", "--claim", "Names Bo")
    assert before.items() < notes.snapshot().items()
    assert len(notes.json("added.json")["evals"]) == len(notes.suite.cases) - 1 == 2


def test_a_new_case_does_not_inherit_the_split_of_a_removed_one(notes):
    notes.write_cases([1, 2])
    notes.write({"split.json": {"train": [1, 2], "test": [3], "seed": 99}})
    assert "skilleval split" not in notes.new(*CASE).stdout
    assert notes.splits["4"] == "dev"


def test_a_new_case_does_not_inherit_the_known_answers_of_a_removed_one(notes):
    notes.write_cases([1])
    notes.write({"known-answers.json": {"answers": [{"case": "12", "answer": "A", "good": True}]}})
    notes.new(*CASE)
    assert list(notes.splits) == ["1", "13"]


def test_commands_that_run_at_once_lose_no_case(notes):
    runs = [
        subprocess.Popen(
            [*COMMAND, "--prompt", f"Do {n}", "--claim", "A"], stdout=subprocess.DEVNULL
        )
        for n in range(3)
    ]
    assert [run.wait() for run in runs] == [0] * 3
    assert list(notes.splits) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--prompt", "Do it"], "at least one --claim"),
        (["--claim", "Is right"], "its --prompt too"),
        ([*CASE, "--prompt", "Another"], "one --prompt at a time"),
        ([*CASE, "--contains", " "], "cannot be empty"),
        ([*CASE, "--file", "missing.txt"], "no such file"),
        ([*CASE, "--draft"], "one at a time"),
        (["--cases", "5"], "add --draft"),
        (["--prompt", "request  1.", "--claim", "Other"], "has this case already"),
        (["--prompt", "Greet {{NAME}}", "--claim", "Greets"], "placeholder"),
        (["--prompt", "Do it\udcff", "--claim", "Is right"], "UTF-8"),
    ],
)
def test_bad_input_changes_nothing(notes, args, cause):
    notes.write_cases([1])
    before = notes.snapshot()
    result = notes.new(*args)
    assert (result.exit_code, notes.snapshot()) == (2, before)
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"skills/notes/evals/evals.json": '{"evals": ['}, "mend the suite first"),
        ({"skills/notes/evals/evals.json": "mine", ".gitignore": "evals/"}, ".gitignore:1:evals/"),
        ({".gitignore": "evals/"}, ".gitignore:1:evals/"),
        ({"skilleval.toml": '[suite]\nevals = ["elsewhere"]\n'}, "under [suite]"),
    ],
)
def test_a_suite_that_would_not_be_read_is_never_written(notes, files, cause):
    notes.repo.write(files)
    before = notes.snapshot()
    result = notes.new(*CASE)
    assert (result.exit_code, notes.snapshot()) == (2, before)
    assert cause in result.stderr


def test_nothing_is_written_through_a_link_that_leaves_the_repository(notes, tmp_path):
    (tmp_path / "outside").mkdir()
    notes.evals.symlink_to(tmp_path / "outside")
    assert "leads out of the repository" in notes.new(*CASE).stderr
    assert not list((tmp_path / "outside").iterdir())


@pytest.mark.parametrize(
    "option", ["--claim", "--contains", "--why-hard", "--source", "--should-trigger", "--file"]
)
def test_a_secret_is_neither_stored_nor_printed(notes, tmp_path, token, option):
    (tmp_path / "env.txt").write_text(token)
    result = notes.new(*CASE, option, tmp_path / "env.txt" if option == "--file" else token)
    assert (result.exit_code, notes.snapshot()) == (2, {})
    assert "a GitHub token" in result.stderr
    assert token not in result.output


def test_a_secret_that_is_in_the_suite_is_pointed_out_and_not_copied(notes, token):
    notes.write_cases([1], prompt=f"Use {token}")
    assert "looks like a secret" in notes.new("--review").stdout
    assert "Case 1" in notes.page
    assert token not in notes.page


def test_a_dry_run_writes_nothing(notes):
    assert "Would add 1 case" in notes.new(*CASE, "--dry-run").stdout
    assert "Would start" in notes.new("--dry-run").stdout
    assert not notes.snapshot()


def test_the_page_shows_nothing_of_holdout(notes):
    notes.write_cases(["hidden"], split="holdout", why_hard="hidden", source="hidden")
    notes.new(*CASE)
    assert "1 holdout input" in notes.page
    assert "hidden" not in notes.page


def test_the_page_shows_markup_as_text(notes):
    markup = "```\n# Title\n<img src=x> ![a](b.png) [c](d)\x1b[2J"
    notes.new("--prompt", markup, "--claim", markup, "--why-hard", markup, "--source", markup)
    html = cmarkgfm.github_flavored_markdown_to_html(notes.page)
    assert html.count("&lt;img src=x&gt; ![a](b.png)") == 4
    assert html.count("<h1>") == 1
    assert "\x1b" not in html


def test_a_page_that_someone_else_wrote_is_left_alone(notes):
    notes.write({"inputs.md": "Mine"})
    assert "left alone" in notes.new(*CASE).stdout
    assert notes.page == "Mine"


def test_a_terminal_is_asked_and_what_it_finished_is_kept(notes, token):
    typed = [
        *("Ana sends", "the deck.", "", "missing.txt", "", "Names Ana", '"deck"', "", "Two lines"),
        *(token, "", "", "Is right", "", ""),
        *("", "Who does what?", "", "Book a room"),
    ]
    ours, theirs = pty.openpty()
    os.write(ours, "\n".join([*typed, "\x04"]).encode())
    done = subprocess.run(COMMAND, stdin=theirs, capture_output=True, text=True, timeout=60)
    os.close(ours)
    os.close(theirs)

    assert done.returncode == 0
    assert "no such file" in done.stderr
    assert "a GitHub token" in done.stderr
    [case] = notes.json()["evals"]
    assert (case["prompt"], case["why_hard"]) == ("Ana sends\nthe deck.", "Two lines")
    assert case["assertions"] == [{"type": "contains", "value": "deck"}, "Names Ana"]
    assert [query["should_trigger"] for query in notes.json()["triggers"]] == [True, False]


@pytest.mark.parametrize("skill", ["own", ".claude/skills/own", ".claude/skills/own/SKILL.md"])
def test_an_ignored_skill_is_named_with_its_rule_and_works_once_that_is_gone(notes, skill):
    main = skill_md("own", "Be brief.")
    notes.repo.write({".claude/skills/own/SKILL.md": main, ".gitignore": "*.log\n.claude/\n"})
    result = skilleval("new", skill, *CASE)
    assert result.exit_code == 2 and ".gitignore:2:.claude/" in result.output

    notes.repo.write({".gitignore": "*.log\n*.json\n!evals.json\n"})
    assert skilleval("new", skill, *CASE).exit_code == 0


def test_an_ignored_fixture_is_named_with_its_rule(notes):
    notes.repo.write({".gitignore": "*.log", "skills/notes/evals/run.log": "Started"})
    result = notes.new(*CASE, "--file", "skills/notes/evals/run.log")
    assert result.exit_code == 2 and ".gitignore:1:*.log" in result.output
