"""Long text made short, with every cut named."""

from collections.abc import Sequence

CUT = " [... {count:,} characters cut ...] "
EVIDENCE = 300


def clip(text: str, limit: int = EVIDENCE) -> str:
    """Its start and its end, where conclusions and errors are."""
    text = text.encode(errors="replace").decode()  # JSON can spell half a character
    if len(text) <= limit + len(CUT):
        return text
    tail = limit // 3
    return text[: limit - tail] + CUT.format(count=len(text) - limit) + text[len(text) - tail :]


def allowance(sizes: Sequence[int], room: int) -> int:
    """The most that each may take of `room`: small ones stay whole, large ones split the rest."""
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
    """A match, with a few words on each side."""
    return repr(clip(text[max(0, start - 40) : end + 40].strip()))
