import difflib
import random
import re

import pytest

from skilleval_action.changes import line_diff


def patched(before, diff):
    after, at = [], 0
    for line in diff[2:]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(hunk[1]) - (not hunk[2])
            after, at = after + before[at:start], start
            continue
        if line[0] != "+":
            assert before[at] == line[1:]
            at += 1
        if line[0] != "-":
            after.append(line[1:])
    return after + before[at:]


@pytest.mark.parametrize("seed", range(30))
def test_a_diff_turns_the_old_lines_into_the_new(seed):
    rng = random.Random(seed)
    size, kinds = rng.choice([0, 5, 100, 1500]), rng.choice([3, 300, 10**6])
    before = [str(rng.randrange(kinds)) for _ in range(size)]
    after = list(before)
    for _ in range(rng.randrange(20)):
        at = rng.randrange(len(after) + 1)
        after[at : at + rng.randrange(4)] = [str(rng.randrange(kinds))] * rng.randrange(4)
    diff = list(line_diff.unified(before, after, "f"))
    assert patched(before, diff) == after
    if size <= 100:
        assert diff == list(difflib.unified_diff(before, after, "a/f", "b/f", lineterm=""))
