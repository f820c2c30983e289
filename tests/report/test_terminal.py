import re

import pytest

from skilleval_action.report import terminal
from tests.report import samples
from tests.report.samples import STATES

STYLE = re.compile(r"\x1b\[[\d;]*m")
HOSTILE = "[red]x[/blue] :smile: \x1b]8;;http://x\x07 \x9b2J\n::error::no ##[error]"


@pytest.fixture
def on_a_terminal(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


def test_a_pipe_gets_one_plain_line_for_each_row(capsys):
    terminal.show(STATES["case"])
    printed = capsys.readouterr().out.splitlines()
    assert printed[0] == "✗ sql-review got worse: action needed"
    assert (
        "sql-review: case 7 broke; pass rate 69% → 61%; change −8 (−16 to −2); "
        "lift over no skill +36 (+19 to +53); invalid 1 of 27; cost $1.08"
    ) in printed


def test_a_benchmark_names_what_was_missed(capsys):
    terminal.show(STATES["run"])
    expected = "Case 1, scope scored 89%, and missed “Does not rewrite the query”."
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("state", STATES)
def test_every_state_fits_80_columns(on_a_terminal, capsys, state):
    terminal.show(STATES[state])
    assert 0 < max(map(len, STYLE.sub("", capsys.readouterr().out).splitlines())) <= 80


@pytest.mark.parametrize(("no_color", "red"), [("", True), ("1", False)])
def test_a_terminal_gets_a_table_and_no_color_is_honoured(
    on_a_terminal, monkeypatch, capsys, no_color, red
):
    monkeypatch.setenv("NO_COLOR", no_color)
    terminal.show(STATES["case"])
    printed = capsys.readouterr().out
    assert "───" in printed
    assert ("31m" in printed) is red


@pytest.mark.parametrize("is_terminal", ["0", "1"])
def test_text_brings_no_markup_escape_or_workflow_command(monkeypatch, capsys, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    for made in samples.saying(HOSTILE):
        terminal.show(made)
    printed = STYLE.sub("", capsys.readouterr().out)
    assert "[red]x[/blue] :smile:" in printed
    assert not re.search(r"[\x1b\x07\x9b]|^\s*::|##\[", printed, re.MULTILINE)
