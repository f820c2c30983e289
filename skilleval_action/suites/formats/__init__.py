"""One reader for each format. Each translates its cases into the native format."""

from typing import Any, Protocol

from skilleval_action.suites.formats import (
    family,
    findings,
    lines,
    plugin,
    promptfoo,
    routing,
    scenarios,
    skillgrade,
    tessl,
    triggers,
    waza,
)
from skilleval_action.suites.source import EvalFile
from skilleval_action.suites.values import Fields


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
    findings,
    lines,
    triggers,
    plugin,
    routing,
    scenarios,
    tessl,
    waza,
    skillgrade,
    promptfoo,
    family,
)
"""The most particular come first."""


def detect(data: Any) -> Reader | None:
    return next((reader for reader in READERS if reader.matches(data)), None)
