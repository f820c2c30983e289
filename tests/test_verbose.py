"""`--verbose` explains a run on stderr, and gives nothing away."""

import logging
import re

import pytest
from typer.main import get_command

from skilleval_action import cli
from skilleval_action.pipeline import trust
from tests.support.project import SETTINGS, TOPICS, but, case, skill, suite
from tests.support.repo import skilleval

HOLDOUT = ("zeppelin", "yodelling", "xylophone")
KEY = "a-made-up-key-0123456789abcdef"


def logged(result):
    return [line for line in result.stderr.splitlines() if line.startswith("[")]


@pytest.fixture
def say(repo, monkeypatch):
    """Has `validate` log the given (logger, text) pairs."""
    lines, read_settings = [], trust.read_settings

    def logging_first(tree):
        for name, text in lines:
            logging.getLogger(name).debug("%s", text)
        return read_settings(tree)

    repo.commit({**skill(1), **suite()})
    monkeypatch.setattr(trust, "read_settings", logging_first)
    return lambda text, name="skilleval_action.test": lines.append((name, text))


def test_every_command_takes_it():
    for name, command in get_command(cli.build()).commands.items():
        assert any("--verbose" in option.opts for option in command.params), name


def test_it_is_on_before_or_after_the_command_or_by_the_debug_switch(say, monkeypatch):
    say("hello")
    for args in ("--verbose validate", "validate --verbose", "--verbose validate --verbose"):
        result = skilleval(*args.split())
        assert logged(result).count("[test] hello") == 1
        assert "hello" not in result.stdout
    assert logged(skilleval("validate")) == []
    monkeypatch.setenv("RUNNER_DEBUG", "1")
    assert "[test] hello" in logged(skilleval("validate"))


def test_lines_are_our_own_inert_and_redacted(say, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    say(f"a\n::error::b \x1b[2J ##[error]c {KEY}")
    say("a library's request", name="urllib3")
    result = skilleval("validate", "--verbose")
    assert "[test] a\\n::error::b \ufffd[2J ## [error]c [hidden]" in logged(result)
    assert "library" not in result.output


def test_a_check_says_why_and_shows_no_secret_or_holdout(project, monkeypatch):
    # Its name does not look like a secret's, so the handler's own redaction cannot hide it.
    monkeypatch.setenv("SHOP_LOGIN", KEY)
    hidden = [case(topic, split="holdout") for topic in HOLDOUT]
    project.on_main(
        {
            "skilleval.toml": SETTINGS.replace('"STAGE"', '"STAGE", "SHOP_LOGIN"'),
            **skill(1, knows=(*TOPICS, *HOLDOUT)),
            **suite(*map(case, TOPICS), *hidden),
        }
    )
    project.repo.write(skill(2, knows=but("alpha"), crashes=["zeppelin"]))
    result = project.check("--verbose", "--include-holdout")
    assert "2 zeppelin" in project.served()
    lines = "\n".join(logged(result))
    assert "Picked skills/demo: skills/demo/SKILL.md changed" in lines
    assert re.search(r"Starting sh, .*SHOP_LOGIN", lines)
    assert re.search(r"demo \(dev.* sessions: some cases look worse", lines)
    assert not [word for word in (*HOLDOUT, KEY) if word in result.stderr]
