import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.authoring import transcripts
from skilleval_action.core.errors import InputError

SAID = "User: Sum it up\n\nAssistant: Done"


def message(role, text, kind="text"):
    return {"role": role, "content": [{"type": kind, "text": text}]}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(tmp_path, content):
    path = tmp_path / "log.jsonl"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return transcripts.read([path], {})[0].text


LOGS = {
    "claude": lines(
        {"type": "user", "isMeta": True, "message": message("user", "Caveat")},
        {"type": "user", "message": {"role": "user", "content": "Sum it up"}},
        {"type": "user", "message": message("user", "ls output", "tool_result")},
        {"type": "user", "message": message("user", "<system-reminder>Mail</system-reminder>")},
        {"type": "api-request-blob", "message": message("user", "Sum it up")},
        {"type": "assistant", "message": message("assistant", None)},
        {"type": "assistant", "message": message("assistant", "Done")},
    ),
    "pi": lines(
        {"type": "message", "message": message("user", "Sum it up")},
        {"type": "message", "message": message("toolResult", "ls output")},
        {"type": "message", "message": message("assistant", "Done")},
    ),
    "codex": lines(
        {"type": "response_item", "payload": message("developer", "Rules", "input_text")},
        {"payload": message("user", "<environment_context>cwd", "input_text")},
        {"payload": message("user", "# AGENTS.md instructions for /app", "input_text")},
        {"type": "response_item", "payload": message("user", "Sum it up", "input_text")},
        {"type": "response_item", "payload": message("assistant", "Done", "output_text")},
    ),
    "chat": json.dumps(
        {"messages": [message("user", "Sum it up"), message("assistant", "Done")]}, indent=2
    ),
}


@pytest.mark.parametrize("log", LOGS)
def test_only_what_was_said_is_read(tmp_path, log):
    assert read(tmp_path, LOGS[log]) == SAID


def test_a_log_saved_on_windows_or_cut_off_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + LOGS["pi"].replace("\n", "\r\n") + '{"type": "mes') == SAID


def test_a_ticket_that_quotes_a_message_is_read_whole(tmp_path):
    ticket = "It fails on this:\n" + lines(message("user", "Sum it up")) + "Please mend it."
    assert read(tmp_path, ticket) == ticket


@given(st.text('ab{}[]":,\n1', min_size=1).filter(str.strip))
def test_other_text_is_read_whole(tmp_path_factory, text):
    assert read(tmp_path_factory.mktemp("log"), text) == text


def test_a_folder_gives_its_transcripts_once(tmp_path):
    for name in ("b.txt", "a.md", "photo.png", ".hidden.txt"):
        (tmp_path / name).write_text("Hello")
    assert [t.name for t in transcripts.read([tmp_path, tmp_path / "a.md"], {})] == [
        "a.md",
        "b.txt",
    ]


def test_a_secret_in_a_message_is_refused_by_its_line(tmp_path, token):
    with pytest.raises(InputError, match=r"log\.jsonl:4, in a message.*GitHub token"):
        read(tmp_path, LOGS["pi"] + lines(message("user", token)))


def test_a_secret_in_tool_output_is_never_read(tmp_path, token):
    assert read(tmp_path, LOGS["pi"] + lines(message("toolResult", token))) == SAID


@pytest.mark.parametrize(
    ("content", "cause"),
    [(" \n", "is empty"), ("Hi".encode("utf-16"), "UTF-8"), ("a" * 300_001, "limit of 300,000")],
    ids=["empty", "utf-16", "long"],
)
def test_what_cannot_be_used_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(tmp_path, content)
