"""The model behind the server: it plays the agent and the judge, and keeps the count."""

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

Edition {edition}, of quality {quality}.
"""
PROMPT = "Review migration number {case}. Save the review in " + ANSWER_FILE + ", and give it here."
CLAIM = "Explains the risk around {topic}"
FINDING = "Finding on {topic}"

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
    sent_bytes: int = 0


class Model:
    """A session loads the skill if it is only listed, writes the review, and repeats it."""

    def __init__(
        self, suite: scenarios.Suite, step: str, scale: float, ruling: Callable[[list[bool]], str]
    ) -> None:
        self.tally = Tally()
        self._suite, self._step, self._scale, self._ruling = suite, step, scale, ruling
        self._asked: Counter[tuple[str, int]] = Counter()
        self._judge_rng = random.Random(f"{suite.name} {step}")
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> Reply:
        text = request.text
        with self._lock:
            self.tally.sent_bytes += int(request.headers["content-length"])
            if claimed := [
                topic for topic in scenarios.TOPICS if CLAIM.format(topic=topic) in text
            ]:
                return self._judge(text, claimed)
            return self._act(request, text)

    def _judge(self, text: str, topics: list[str]) -> Reply:
        delay = scenarios.judge_seconds(self._judge_rng) / self._scale
        self.tally.judge_calls.append(Call("judge", 0, time.monotonic(), delay))
        met = [FINDING.format(topic=topic) in text for topic in topics]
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
        case = int(_CASE.search(text)[1])
        self._asked[edition, case] += 1
        label = (self._step, edition, self._asked[edition, case])
        checks, seconds = self._suite.session(quality, case, label)
        delay = seconds / self._scale
        self.tally.sessions.append(Call(edition, case, time.monotonic(), delay, checks))
        found = [
            FINDING.format(topic=topic)
            for topic, met in zip(scenarios.TOPICS, checks, strict=True)
            if met
        ]
        review = "\n".join(["The review.", *found])
        return Reply(tool="Write", input={"file_path": ANSWER_FILE, "content": review}, delay=delay)
