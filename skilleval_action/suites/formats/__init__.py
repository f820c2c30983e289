"""One reader for each format. Each translates its cases into the native format."""

import functools
import importlib
from typing import Any, Protocol

from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.loose_values import Fields

FORMATS = (
    "expected_json",
    "cases_jsonl",
    "trigger_sets",
    "claude_plugin_eval",
    "routing_tables",
    "dotnet",
    "tessl",
    "waza",
    "skillgrade",
    "promptfoo",
    "evals_json",
)
"""The modules of this package that are a `Reader`. The first that matches a file reads it."""


class Reader(Protocol):
    @property
    def TOP_KEYS(self) -> frozenset[str]:
        """The top-level keys that it understands."""

    def matches(self, data: Any) -> bool:
        """Whether a document is in this format, going by its keys."""

    def entries(self, source: EvalFile) -> list[Any]:
        """List the file's cases, as they are written."""

    def translate(self, entry: Any, source: EvalFile) -> Fields:
        """Translate one case into the native format."""


@functools.cache
def _readers() -> list[Reader]:
    return [importlib.import_module(f"{__name__}.{name}") for name in FORMATS]


def detect(data: Any) -> Reader | None:
    return next((reader for reader in _readers() if reader.matches(data)), None)
