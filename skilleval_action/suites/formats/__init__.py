"""One reader for each format. Each translates its cases into the native format."""

from typing import Any, Protocol

from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import (
    cases_jsonl,
    claude_plugin_eval,
    dotnet,
    evals_json,
    expected_json,
    promptfoo,
    routing_tables,
    skillgrade,
    tessl,
    trigger_sets,
    waza,
)
from skilleval_action.suites.loose_values import Fields


class Reader(Protocol):
    @property
    def TOP_KEYS(self) -> frozenset[str]:
        """The top-level keys that it understands."""

    def matches(self, data: Any) -> bool:
        """Whether a document is in this format, going by its keys."""

    def entries(self, source: EvalFile) -> list[Any]:
        """The file's cases, as they are written."""

    def translate(self, entry: Any, source: EvalFile) -> Fields:
        """One of them, in the native format."""


READERS: tuple[Reader, ...] = (
    expected_json,
    cases_jsonl,
    trigger_sets,
    claude_plugin_eval,
    routing_tables,
    dotnet,
    tessl,
    waza,
    skillgrade,
    promptfoo,
    evals_json,
)
"""The most particular come first."""


def detect(data: Any) -> Reader | None:
    return next((reader for reader in READERS if reader.matches(data)), None)
