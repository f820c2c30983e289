"""A quotation may differ from the skill in spacing and marks, but not in words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.core.content import File
from skilleval_action.probes.quotations import Locator, Place

TEXT = """\
# Steps
1. **Never** run `git push --force`,
   unless the user's branch is theirs.
2. Read [the guide](references/guide.md) first.

> Keep retries <= 3 and
> wait_seconds at 10.
| 提交前必须确认计划 | unsafe |
Keep retries <= 3.
"""
FILES = {"SKILL.md": File(data=TEXT.encode()), "a.py": File(data=b"x = 1\nexit(2)\n")}


@pytest.mark.parametrize(
    ("quotation", "first", "last"),
    [
        ("Never run git push --force, unless the user’s branch is theirs", 2, 3),
        ("is theirs. Read the guide first.", 3, 4),
        ("2. Read [the guide](references/guide.md)", 4, 4),
        ("keep retries <= 3 and `wait_seconds` at 10", 6, 7),
        ("必须确认", 8, 8),
    ],
)
def test_spacing_and_marks_do_not_matter(quotation, first, last):
    assert Locator(FILES).find(quotation) == Place("SKILL.md", range(first, last + 1))


@pytest.mark.parametrize(
    "quotation",
    [
        "Always run git push",
        "Never ... force",
        "retries >= 3",
        "at 1",
        "safe",
        "不必确认",
        "",
        "`*`",
    ],
)
def test_other_words_are_not_found(quotation):
    assert Locator(FILES).find(quotation) is None


def test_changed_line_and_other_files_are_found():
    changed = Place("SKILL.md", range(9, 10))
    assert Locator(FILES, [changed]).find("Keep retries <= 3") == changed
    assert Locator(FILES).find("exit(2)") == Place("a.py", range(2, 3))


@given(st.lists(st.text(st.sampled_from("ab1 *_`>+-.=[]()é计"), max_size=12), max_size=5))
def test_any_line_with_a_word_is_found(lines):
    locator = Locator({"SKILL.md": File(data="\n".join(lines).encode())})
    assert all(locator.find(line) for line in lines if any(map(str.isalnum, line)))


@pytest.mark.parametrize(
    ("text", "same", "other"),
    [("कीमत रुपये में लिखें।", "रुपये में", "रुपया मैं"), ("Le re\u0301sume\u0301", "résumé", "resume")],
)
def test_vowel_signs_and_accents_count_however_they_are_encoded(text, same, other):
    locator = Locator({"SKILL.md": File(data=text.encode())})
    assert (bool(locator.find(same)), locator.find(other)) == (True, None)
