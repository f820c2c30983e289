"""Shortens long text, and marks each cut."""

from collections.abc import Sequence

CUT = " [... {count:,} characters cut ...] "
EVIDENCE = 300


def clip(text: str, limit: int = EVIDENCE) -> str:
    """Keep the start and the end of a text, where conclusions and errors are."""
    text = text.encode(errors="replace").decode()  # JSON can spell half a character
    if len(text) <= limit + len(CUT):
        return text
    tail = limit // 3
    return text[: limit - tail] + CUT.format(count=len(text) - limit) + text[len(text) - tail :]


def allowance(sizes: Sequence[int], room: int) -> int:
    """Find the size limit at which small items stay whole and large ones split what is left."""
    limit = room
    for done, size in enumerate(sorted(sizes)):
        limit = room // (len(sizes) - done)
        if size > limit:
            break
        room -= size
    return limit


def share(texts: Sequence[str], room: int) -> list[str]:
    limit = allowance([len(text) for text in texts], room)
    return [clip(text, limit) for text in texts]


def around(text: str, start: int, end: int) -> str:
    """Quote a match with a few words on each side."""
    return repr(clip(text[max(0, start - 40) : end + 40].strip()))
