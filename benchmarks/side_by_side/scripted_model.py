"""The model behind the server: it plays agent, judge and probe writer, and keeps the count."""

import json
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.side_by_side import scenarios
from tests.support.model_server import Reply, Request

SKILL = "schema-review"
ANSWER_FILE = "answer.md"
SKILL_MD = """---
name: {name}
description: Reviews a database migration. Use it when asked to review one.
---
Review the migration for locking, rollback, indexes and backfill.

Say which locks each statement takes, and for how long it holds them on a large table.
Say how the migration is undone, and what data would be lost on the way back.
Name each index that is missing, unused or built in a way that blocks writes.
Say whether old rows are filled in batches, and what happens if that stops halfway.

Edition {edition}, of quality {quality}.
"""
PROMPT = "Review migration number {case}. Save the review in " + ANSWER_FILE + ", and give it here."
CLAIM = "Explains the risk around {topic}"
FINDING = "Finding on {topic}"

ADDED_RULE = "End the review with a verdict."
"""What every edit adds. The agent follows it exactly when it has loaded it."""
VERDICT = "Verdict: safe to run"
PROBE_CLAIM = "Closes by saying whether to go ahead"
PROBE = {
    "rule": "Ends the review with a verdict",
    "before": None,
    "after": ADDED_RULE,
    "prompt": f"Review the migration that adds a column. Save the review in {ANSWER_FILE}.",
    "claims": [PROBE_CLAIM],
}
PROBE_CASE = -1
"""Stands for the case in a probe's session."""

_ASKS_FOR_PROBES = "Write probes for at most"
_EDITION = re.compile(r"Edition (\w+), of quality ([\w-]+)\.")
_CASE = re.compile(r"Review migration number (\d+)\.")
_LISTED = re.compile(rf"^- ((?:[\w-]+:)?{SKILL}):", re.MULTILINE)


@dataclass(frozen=True)
class Call:
    edition: str
    case: int
    started: float
    seconds: float
    checks: scenarios.Checks = ()


@dataclass
class Tally:
    sessions: list[Call] = field(default_factory=list)
    judge_calls: list[Call] = field(default_factory=list)
    writer_calls: list[Call] = field(default_factory=list)
    sent_bytes: int = 0

    @property
    def probe_sessions(self) -> int:
        return sum(call.case == PROBE_CASE for call in self.sessions)


class Model:
    """A session loads the skill if it is only listed, writes the review, and repeats it."""

    def __init__(
        self, suite: scenarios.Suite, step: str, scale: float, ruling: Callable[[list[bool]], str]
    ) -> None:
        self.tally = Tally()
        self._suite, self._step, self._scale, self._ruling = suite, step, scale, ruling
        self._probe = scenarios.suite(f"{suite.name} probe", 1)
        self._asked: Counter[tuple[str, int]] = Counter()
        self._judge_rng = random.Random(f"{suite.name} {step}")
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> Reply:
        text = request.text
        with self._lock:
            self.tally.sent_bytes += int(request.headers["content-length"])
            if _ASKS_FOR_PROBES in text:
                return self._write_probe()
            if PROBE_CLAIM in text:
                return self._judge([VERDICT in text])
            if claimed := [
                topic for topic in scenarios.TOPICS if CLAIM.format(topic=topic) in text
            ]:
                return self._judge([FINDING.format(topic=topic) in text for topic in claimed])
            return self._act(request, text)

    def _write_probe(self) -> Reply:
        delay = scenarios.WRITER_SECONDS / self._scale
        self.tally.writer_calls.append(Call("writer", 0, time.monotonic(), delay))
        return Reply(json.dumps({"rules": [PROBE]}), delay=delay)

    def _judge(self, met: list[bool]) -> Reply:
        delay = scenarios.judge_seconds(self._judge_rng) / self._scale
        self.tally.judge_calls.append(Call("judge", 0, time.monotonic(), delay))
        return Reply(self._ruling(met), delay=delay)

    def _act(self, request: Request, text: str) -> Reply:
        calls = {
            block["name"]: block["input"]
            for message in request.body["messages"]
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_use"
        }
        if "Write" in calls:
            return Reply(calls["Write"]["content"])
        loaded = _EDITION.search(text)
        if not loaded and not calls and (listed := _LISTED.search(text)):
            return Reply(tool="Skill", input={"skill": listed[1]})
        edition, quality = loaded.groups() if loaded else ("none", "none")
        case = PROBE_CASE if PROBE["prompt"] in text else int(_CASE.search(text)[1])
        self._asked[edition, case] += 1
        label = (self._step, edition, self._asked[edition, case])
        suite, number = (self._probe, 0) if case == PROBE_CASE else (self._suite, case)
        checks, seconds = suite.session(quality, number, label)
        delay = seconds / self._scale
        self.tally.sessions.append(Call(edition, case, time.monotonic(), delay, checks))
        found = [
            FINDING.format(topic=topic)
            for topic, met in zip(scenarios.TOPICS, checks, strict=True)
            if met
        ]
        review = "\n".join(["The review.", *found, *([VERDICT] if ADDED_RULE in text else [])])
        return Reply(tool="Write", input={"file_path": ANSWER_FILE, "content": review}, delay=delay)
