"""Follows the `@path` imports of an instruction file, as an agent does for its own."""

import re

from skilleval_action.core.content import File
from skilleval_action.core.tree import Tree, join, parent

MAX_DEPTH = 5
MAX_FILES = 200
_IMPORT = re.compile(r"^ *```(?s:.*?)^ *```|`[^`\n]*`|(?<!\S)@([\w./-]*\w)", re.MULTILINE)


def sources(tree: Tree, path: str) -> list[str]:
    """List the real paths of a file and of all that it imports, each once."""
    depths = {path: 0}
    waiting = [path]
    while waiting and len(depths) < MAX_FILES:
        page = waiting.pop(0)
        is_page = page.lower().endswith(".md") and depths[page] < MAX_DEPTH
        for name in filter(None, _IMPORT.findall(tree.file(page).text) if is_page else ()):
            place = join(parent(page), name)
            real = tree.resolve(place) if place and tree.is_file(place) else None
            if real and real not in depths and b"\0" not in tree.file(real).data:
                depths[real] = depths[page] + 1
                waiting.append(real)
    return list(depths)


def expanded(tree: Tree, path: str) -> File:
    """Return a file with the text of its imports after its own."""
    own, *imported = map(tree.file, sources(tree, path))
    texts = (file.text.strip() for file in (own, *imported))
    return File(data="\n\n".join(texts).encode()) if imported else own
