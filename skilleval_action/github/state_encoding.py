"""Packs a pull request's state into text that fits in a comment or a link, and unpacks it."""

import base64
import zlib
from collections.abc import Iterator, Sequence

from skilleval_action.github.pr_state import PrState
from skilleval_action.github.records import Record, blocks

MAX_PACKED = 28_000
MAX_UNPACKED = 20_000_000


def pack(state: PrState, limit: int = MAX_PACKED) -> str:
    """Encode as base64, which Markdown leaves alone. What matters least is cut to fit `limit`."""
    # Drops may take half the room. Holdout counts go first, then closed drops, then the oldest.
    while (state.drops or state.looks) and len(_encode(state.only(()))) > limit // 2:
        drops = sorted(state.drops, key=lambda drop: (drop.open, drop.at))
        fewer = drops[len(drops) // 20 + 1 :]
        state = state.replace(looks={}) if state.looks else state.replace(drops=fewer)
    for records in _shrinking(state.records):
        if len(packed := _encode(state.replace(records=records))) <= limit:
            break
    return packed


def unpack(packed: str) -> PrState:
    text = zlib.decompressobj().decompress(base64.b64decode(packed), MAX_UNPACKED)
    return PrState.model_validate_json(text)


def _encode(state: PrState) -> str:
    text = state.model_dump_json(exclude_defaults=True)
    return base64.b64encode(zlib.compress(text.encode(), 9)).decode()


def _shrinking(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Yield ever smaller lists: details go first, then earlier versions, and regressions last."""
    yield records
    yield [r if r.current else r.replace(details={}) for r in records]
    yield [r if r.current and blocks(r) else r.replace(details={}) for r in records]
    kept = [r.replace(details={}) for r in records]
    kept.sort(key=lambda r: (r.verdict == "regressed", r.current, r.accepted is not None))
    while kept:
        yield kept
        kept = kept[len(kept) // 20 + 1 :]
    yield []
