"""The hunks that an agent could see."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.changes import edit, visible
from skilleval_action.core.content import File

SKILL = """\
---
name: tea
description: Brews tea.
license: See LICENSE.txt
metadata:
  version: 1.0.0
---
# Tea

Boil the water.

## Serving

Pour slowly.
```sh
# not a heading
pour

```
Add no sugar.
"""
READS_VERSION = "grep version: SKILL.md"


def version(text=SKILL, **others):
    named = {name.replace("__", "/").replace("_", "."): data for name, data in others.items()}
    return {name: File(data=data.encode()) for name, data in {"SKILL.md": text, **named}.items()}


@pytest.mark.parametrize(
    "head",
    [
        version(SKILL.replace("1.0.0", "1.1.0\n  author: Ada")),
        version(SKILL.replace("name: tea", "version: 2\nname: tea")),
        version(SKILL.replace("\n", "\r\n")),
        version(SKILL.replace("water.", "water.  \n\n\n").rstrip()),
        version(README_md="About.", CHANGELOG_md="1.1", LICENSE_txt="MIT"),
    ],
)
def test_what_no_agent_sees_is_no_edit(head):
    assert not edit.between(version(), head)
    assert visible.as_given(head) == visible.as_given(version())


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (version(), version(SKILL.replace("Brews", "Sells"))),
        (version(), version(SKILL.replace("pour\n", "pour \n"))),
        (version(), version(SKILL.replace("pour\n\n", "pour\n"))),
        (version(), version("\n" + SKILL)),
        (version(run_sh="a\n"), version(run_sh="a\r\n")),
        (version(data_bin="\0a"), version(data_bin="\0b")),
        (version("Read README.md.", README_md="a"), version("Read README.md.", README_md="b")),
        (version("See the readme.", README_md="a"), version("See the readme.", README_md="b")),
        (version(), version(templates__README_md="a")),
        (version(), version(readme__layout_md="a")),
        (version(assets__form_md="a\n"), version(assets__form_md="a  \n")),
        (version(a_sh=READS_VERSION), version(SKILL.replace("1.0.0", "2"), a_sh=READS_VERSION)),
        (version(), version(SKILL.replace("1.0.0", "[@me]"))),
    ],
)
def test_what_an_agent_could_see_is_an_edit(base, head):
    found = edit.between(base, head)
    assert len(found.hunks) == 1
    assert visible.as_given(base) != visible.as_given(head)
    assert not edit.between(base, found.undo(found.hunks))


def test_hunks_have_their_lines_and_heading_and_can_be_undone_one_by_one():
    text = SKILL.replace("Boil the water.", "Warm the pot.\nThen boil.")
    found = edit.between(version(), version(text.replace("Add no sugar.\n", "")))
    first, second = found.hunks
    assert (first.base_lines, first.head_lines) == (range(10, 11), range(10, 12))
    assert (first.removed, first.heading) == (("Boil the water.",), "Tea")
    assert (second.base_lines, second.added, second.heading) == (range(20, 21), (), "Serving")
    assert found.undo([second]) == version(text)


def test_mode_and_lines_are_undone_apart():
    found = edit.between(version(a_sh="a"), version() | {"a.sh": File(data=b"b", executable=True)})
    undone = {found.undo([hunk])["a.sh"] for hunk in found.hunks}
    assert undone == {File(data=b"b"), File(data=b"a", executable=True)}


def test_hash_follows_the_change_and_not_its_place():
    def key(text, new):
        return edit.between(version(text), version(text.replace("slowly", new))).key

    assert key(SKILL, "fast") == key(SKILL.replace("# Tea", "# Tea\nMore."), "fast")
    assert key(SKILL, "fast") != key(SKILL, "gently")


LINES = st.lists(st.sampled_from(["a", "b ", "c", "", "", "# h"]), max_size=12).map("\n".join)


@given(LINES, LINES, LINES, LINES)
def test_undoing_every_hunk_gives_base(old, new, old_script, new_script):
    base, head = version(SKILL + old, a_sh=old_script), version(SKILL + new, a_sh=new_script)
    found = edit.between(base, head)
    assert not found or visible.as_given(base) != visible.as_given(head)
    assert visible.as_given(visible.as_given(head)) == visible.as_given(head)
    assert not edit.between(base, found.undo(found.hunks))
    assert found.undo([]) == head
