"""Which lines differ between two versions of a file, in time that grows with their length."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

MAX_COMPARISONS = 250_000
"""difflib is quadratic or worse, so it gets no stretch with more pairs of lines than this."""


class _Matcher(difflib.SequenceMatcher[str]):
    """Cuts long files at lines that occur once in each, and leaves the stretches to difflib."""

    def __init__(self, before: Sequence[str], after: Sequence[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[difflib.Match]:
        before, after = self._before, self._after
        is_short = len(before) * len(after) <= MAX_COMPARISONS
        pairs: list[tuple[int, int]] = []
        i = j = 0
        for a, b in (*([] if is_short else _anchors(before, after)), (len(before), len(after))):
            pairs += ((i + x, j + y) for x, y in _equal_lines(before[i:a], after[j:b]))
            pairs.append((a, b))
            i, j = a + 1, b + 1
        blocks: list[difflib.Match] = []
        for a, b in pairs[:-1]:
            if blocks and (last := blocks[-1]).a + last.size == a and last.b + last.size == b:
                blocks[-1] = last._replace(size=last.size + 1)
            else:
                blocks.append(difflib.Match(a, b, 1))
        return [*blocks, difflib.Match(len(before), len(after), 0)]


def _anchors(before: Sequence[str], after: Sequence[str]) -> list[tuple[int, int]]:
    """Find the positions of the longest ordered run of lines that each side has once."""
    once_before, once_after = Counter(before), Counter(after)
    position = {line: at for at, line in enumerate(after) if once_after[line] == 1}
    ends: list[int] = []
    ranked = []
    for a, line in enumerate(before):
        if once_before[line] == 1 and (b := position.get(line)) is not None:
            rank = bisect.bisect_left(ends, b)
            ends[rank : rank + 1] = [b]
            ranked.append((rank, a, b))
    run: list[tuple[int, int]] = []
    for rank, a, b in reversed(ranked):
        if rank == len(ends) - len(run) - 1:
            run.append((a, b))
    return run[::-1]


def _equal_lines(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[int, int]]:
    if len(before) * len(after) <= MAX_COMPARISONS:
        blocks = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
        yield from ((a + n, b + n) for a, b, size in blocks for n in range(size))
        return
    # Line against line: from the top, and then from the bottom as far as they agree.
    shorter, tail = min(len(before), len(after)), 0
    while tail < shorter and before[-1 - tail] == after[-1 - tail]:
        tail += 1
    yield from ((n, n) for n in range(shorter - tail) if before[n] == after[n])
    yield from ((len(before) - n, len(after) - n) for n in range(tail, 0, -1))


def unified(before: Sequence[str], after: Sequence[str], name: str) -> Iterator[str]:
    """Yield the lines of a unified diff."""
    for number, group in enumerate(_Matcher(before, after).get_grouped_opcodes()):
        if number == 0:
            yield from (f"--- a/{name}", f"+++ b/{name}")
        yield f"@@ -{_range(group[0][1], group[-1][2])} +{_range(group[0][3], group[-1][4])} @@"
        for tag, i1, i2, j1, j2 in group:
            if tag == "equal":
                yield from (f" {line}" for line in before[i1:i2])
            else:
                yield from (f"-{line}" for line in before[i1:i2])
                yield from (f"+{line}" for line in after[j1:j2])


def _range(start: int, end: int) -> str:
    return f"{end}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def changed_lines(before: Sequence[str], after: Sequence[str]) -> set[int]:
    """Find the numbers, from 1, of the lines of `after` that are new or edited."""
    steps = _Matcher(before, after).get_opcodes()
    return {n + 1 for tag, _, _, start, end in steps if tag != "equal" for n in range(start, end)}


def differences(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Yield the indexes, in each version, of every stretch of lines that differs."""
    for tag, i1, i2, j1, j2 in _Matcher(before, after).get_opcodes():
        if tag != "equal":
            yield range(i1, i2), range(j1, j2)
