import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from skilleval_action import cli
from skilleval_action.core.outcome import Usage
from skilleval_action.report import output_folder
from tests.report import samples
from tests.report.samples import FINE, FIRST, STATES, changed, report

VERSION_1 = Path(__file__).parent / "version-1"
FILES = [".gitignore", "report.html", "report.json", "report.md", "sessions.jsonl"]


@pytest.fixture(scope="module")
def skilleval():
    app = cli.build()
    return lambda *arguments: CliRunner().invoke(app, ["report", *map(str, arguments)])


@pytest.fixture
def out(tmp_path):
    output_folder.write(STATES["mixed"], tmp_path / "out")
    return tmp_path / "out"


def listed(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("state", STATES)
def test_what_is_written_is_read_back_whole(state, tmp_path):
    output_folder.write(STATES[state], tmp_path)
    assert output_folder.read(tmp_path).model_dump() == STATES[state].model_dump()


def test_report_json_has_the_published_shape(tmp_path):
    output_folder.write(report(changed(FIRST, cost_usd=None)), tmp_path)
    data = json.loads((tmp_path / "report.json").read_text())
    assert (data["version"], data["verdict"], data["cost_usd"]) == (1, "pass", None)
    assert data["sessions"] == {"run": 6, "cached": 4, "invalid": 0}
    (skill,) = data["skills"]
    assert (skill["path"], skill["verdict"]) == ("skills/commit-style", "new")
    assert skill["arms"]["head"]["pass_rate"] == pytest.approx(8 / 9)
    assert skill["arms"]["base"]["pass_rate"] is None
    assert skill["lift"] == {"delta": 0.44, "low": 0.12, "high": 0.7}
    assert (skill["change"], skill["regressed_cases"]) == (None, [])


def test_each_session_is_a_line_with_its_transcript(out):
    lines = [json.loads(line) for line in (out / "sessions.jsonl").read_text().splitlines()]
    assert len(lines) == 47
    assert lines[0]["skill"] == "skills/changelog"
    assert lines[0]["steps"][1]["command"] == "cat schema.sql"


def test_a_folder_that_we_made_keeps_itself_out_of_git(repo):
    output_folder.write(STATES["case"], repo.root / "a" / "out")
    assert listed(repo.root / "a" / "out") == FILES
    assert repo.git("status", "--porcelain") == ""


def test_a_folder_of_the_users_is_not_ignored(tmp_path):
    output_folder.write(STATES["case"], tmp_path)
    assert not (tmp_path / ".gitignore").exists()


def test_nothing_of_an_earlier_run_stays_but_the_users_files_do(tmp_path):
    (tmp_path / "benchmark-mine.json").write_text("{}")
    output_folder.write(report(FIRST, FINE, command="run"), tmp_path)
    assert {"benchmark-1-commit-style.json", "benchmark-2-changelog.json"} < set(listed(tmp_path))
    output_folder.write(STATES["nothing"], tmp_path)
    assert listed(tmp_path) == ["benchmark-mine.json", *FILES[1:]]
    assert (tmp_path / "sessions.jsonl").read_text() == ""


def test_a_symlink_in_the_folder_is_replaced_not_followed(tmp_path):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "report.json").symlink_to("precious")
    output_folder.write(STATES["case"], tmp_path)
    assert (tmp_path / "precious").read_text() == "mine"


def test_run_writes_benchmark_json(tmp_path):
    output_folder.write(STATES["run"], tmp_path)
    data = json.loads((tmp_path / "benchmark.json").read_text())
    assert (data["skill_name"], data["total_runs"]) == ("commit-style", 6)
    summary = data["config_summary"]["with_skill"]
    expected = {"mean": 8 / 9, "stddev": 0.19245, "min": 2 / 3, "max": 1}
    assert summary["pass_rate"] == pytest.approx(expected, abs=1e-5)
    assert summary["duration_ms"] == {"mean": 41_000, "stddev": 1_000}
    assert summary["cost_usd"] == pytest.approx({"mean": 0.04, "total": 0.12})
    (case,) = data["per_eval"]
    run = {"pass_rate": 1 / 3, "duration_ms": 40_000, "tokens": 3400, "cost_usd": 0.04}
    assert (case["eval_name"], case["configurations"]["without_skill"][0]) == ("scope", run)


def test_an_unknown_cost_is_null_in_the_benchmark(tmp_path):
    sessions = [changed(each, usage=Usage(cost_usd=None)) for each in FIRST.sessions]
    output_folder.write(report(changed(FIRST, sessions=tuple(sessions)), command="run"), tmp_path)
    summary = json.loads((tmp_path / "benchmark.json").read_text())["config_summary"]
    assert summary["with_skill"]["cost_usd"] == {"mean": None, "total": None}


def test_text_that_is_not_unicode_loses_no_report(tmp_path, skilleval):
    output_folder.write(samples.saying("a\ud800\x00\uffff\u2028")[0], tmp_path)
    assert output_folder.read(tmp_path).skills[0].sessions[0].steps
    assert (
        ElementTree.fromstring(skilleval(tmp_path, "--format", "junit").stdout).tag == "testsuites"
    )


@pytest.mark.parametrize(("name", "file"), [("md", "report.md"), ("html", "report.html")])
def test_the_command_renders_the_same_again(skilleval, out, name, file):
    result = skilleval(out, "--format", name)
    assert (result.exit_code, result.stdout) == (0, (out / file).read_text())


def test_the_command_rewrites_a_folder_from_report_json_alone(skilleval, out, tmp_path):
    shutil.copy(out / "report.json", tmp_path / "saved.json")
    assert "got worse" in skilleval(tmp_path / "saved.json", "--out", tmp_path / "again").stdout
    assert (tmp_path / "again" / "report.md").read_text() == (out / "report.md").read_text()


@pytest.mark.parametrize("name", ["text", "md", "html", "junit", "json"])
def test_a_version_1_report_still_opens(skilleval, name):
    result = skilleval(VERSION_1, "--format", name)
    assert result.exit_code == 0
    assert "missing index" in result.stdout


def test_a_version_1_report_keeps_its_meaning():
    stored = output_folder.read(VERSION_1)
    (skill,) = stored.skills
    assert (stored.verdict, skill.regressed_cases, skill.causes) == ("fail", ("7",), ("case",))
    assert skill.arm("base").pass_rate == 1
    assert skill.sessions[0].steps[1].command == "cat schema.sql"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_on_windows_opens(out, encoding):
    path = out / "report.json"
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert output_folder.read(path).model_dump() == STATES["mixed"].model_dump()


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("report.json", lambda text: text[:500], "damaged (not valid JSON"),
        ("report.json", lambda text: "", "damaged"),
        ("report.json", lambda text: "[" * 200_000, "damaged"),
        ("report.json", lambda text: "[]", "not a skilleval report"),
        ("report.json", lambda text: '{"evals": []}', "not a skilleval report"),
        ("report.json", lambda text: '{"version": 2}', "version 2 report, from a newer skilleval"),
        ("report.json", lambda text: text.replace('"no_drop"', '"fine"'), "skills.1.verdict"),
        ("report.json", lambda text: text.replace("-0.16", "NaN"), "change.low"),
        ("report.json", lambda text: text.replace("-0.16", "-1e308"), "change.low"),
        ("sessions.jsonl", lambda text: text[:-20], "sessions.jsonl, line 47"),
        ("sessions.jsonl", lambda text: "", "sessions are missing"),
        ("sessions.jsonl", lambda text: text.replace("40.0", "1.0"), "from another run"),
        ("sessions.jsonl", lambda text: text.replace("CREATE", "DROP"), "from another run"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(skilleval, out, file, damage, message):
    (out / file).write_text(damage((out / file).read_text()))
    result = skilleval(out)
    assert result.exit_code == 2
    assert message in result.stderr


def test_no_report_gets_a_clear_error(skilleval, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "skilleval-report: no report there" in skilleval().stderr


@pytest.mark.parametrize(
    ("state", "counts"),
    [
        ("case", ["8", "2", "0", "0"]),
        ("outage", ["2", "0", "1", "1"]),
        ("accepted", ["8", "0", "0", "2"]),
        ("verdict_only", ["1", "1", "0", "0"]),
        ("no_rows_error", ["1", "0", "1", "0"]),
        ("run", ["2", "0", "0", "0"]),
    ],
)
def test_junit_fails_only_where_the_gate_did(skilleval, tmp_path, state, counts):
    output_folder.write(STATES[state], tmp_path)
    root = ElementTree.fromstring(skilleval(tmp_path, "--format", "junit").stdout)
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == counts
