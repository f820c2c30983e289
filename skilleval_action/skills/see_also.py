"""Tells a see-also link to another skill from an instruction to use that skill's text."""

import posixpath
import re

from skilleval_action.core.tree import Tree, inside, parent
from skilleval_action.skills.references import MAIN_FILE, PROSE, is_skill

_RELIES_ON = re.compile(
    r"\b(read|load|open|follow|apply|obey|run|invoke|consult|import|includ|inherit|extend|requir"
    r"|depend|defin)(e|es|s|ed|ing)?\b"
    r"|\b(must|first|before|always|cat|prerequisites?|comes? from)\b",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(r"\b(see|related|further|instead|also|install)\b|^\s*[|*-]", re.I)
_SEE_ALSO_HEADING = re.compile(r"#+ .*\b(see also|related|further reading|other skills)\b", re.I)


def is_pointer(tree: Tree, file: str, target: str) -> bool:
    """Whether `file` names another skill as a whole, and only as a place to look further."""
    skill = parent(target) if posixpath.basename(target) == MAIN_FILE else target
    if not (file.endswith(PROSE) and is_skill(tree, skill)) or inside(file, skill):
        return False
    if (real := tree.resolve(file)) is None or real not in tree.entries:
        return False
    mention, heading, found = f"/{posixpath.basename(skill)}", "", False
    for line in tree.blob(real).decode(errors="replace").split("\n"):
        heading = line if line.startswith("#") else heading
        if mention not in line:
            continue
        found = True
        # The words of a path, such as `run-workflow`, say nothing of how it is used.
        words = " ".join(word for word in line.split() if "/" not in word)
        relies = _RELIES_ON.search(f"{heading} {words}") or not _ELSEWHERE.search(words)
        if relies and not _SEE_ALSO_HEADING.match(heading):
            return False
    return found
