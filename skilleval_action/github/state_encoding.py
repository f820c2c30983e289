"""Packs a pull request's state into text that fits in a comment or a link, and unpacks it."""

import base64
import zlib
from collections.abc import Iterator, Sequence

from skilleval_action.github.pr_state import Drop, PrState
from skilleval_action.github.records import Record, blocks
from skilleval_action.probes.types import WrittenRule

MAX_PACKED = 28_000
MAX_UNPACKED = 20_000_000
_BULKY = ("regression", "untested")
"""The first details to go. An open regression is also kept as a drop."""


def pack(state: PrState, limit: int = MAX_PACKED) -> str:
    """Encode as base64, which Markdown leaves alone. What matters least is cut to fit `limit`."""
    # Drops may take half the room.
    while (state.drops or state.looks) and len(_encode(state.only(()))) > limit // 2:
        state = _with_less_history(state)
    for records in _shrinking(state.records):
        if len(packed := _encode(state.replace(records=records))) <= limit:
            break
    return packed


def unpack(packed: str) -> PrState:
    text = zlib.decompressobj().decompress(base64.b64decode(packed), MAX_UNPACKED)
    return PrState.model_validate_json(text)


def _with_less_history(state: PrState) -> PrState:
    """Cut the holdout counts, or else the largest probe, or else closed and old drops."""
    if state.looks:
        return state.replace(looks={})
    probes = [rule for drop in state.drops for rule in drop.regression.rules]
    if largest := max(probes, key=lambda rule: len(rule.model_dump_json()), default=None):
        return state.replace(drops=[_without_probe(drop, largest) for drop in state.drops])
    drops = sorted(state.drops, key=lambda drop: (drop.open, drop.at))
    return state.replace(drops=drops[len(drops) // 20 + 1 :])


def _without_probe(drop: Drop, probe: WrittenRule) -> Drop:
    rules = tuple(rule for rule in drop.regression.rules if rule != probe)
    return drop.replace(regression=drop.regression.model_copy(update={"rules": rules}))


def _encode(state: PrState) -> str:
    text = state.model_dump_json(exclude_defaults=True)
    return base64.b64encode(zlib.compress(text.encode(), 9)).decode()


def _shrinking(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Yield ever smaller lists: details go first, then earlier versions, and regressions last."""
    yield records
    yield [r if r.current else r.replace(details={}) for r in records]
    records = [
        r.replace(details={k: v for k, v in r.details.items() if r.current and k not in _BULKY})
        for r in records
    ]
    yield records
    yield [r if r.current and blocks(r) else r.replace(details={}) for r in records]
    kept = [r.replace(details={}) for r in records]
    kept.sort(key=lambda r: (r.verdict == "regressed", r.current, r.accepted is not None))
    while kept:
        yield kept
        kept = kept[len(kept) // 20 + 1 :]
    yield []
