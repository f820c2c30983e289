"""The files that serve a repository and not the skill at its root, unless the skill names them."""

import re
from collections.abc import Collection

from skilleval_action.core.tree import Tree
from skilleval_action.skills import paperwork, references

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".mp4")
_FOR_MAINTAINERS = re.compile(
    r"\.(git[a-z]+|gitlab-ci\.yml|editorconfig|mailmap|pre-commit-config\.yaml|nojekyll)"
    r"|\.(vscode|idea|devcontainer|husky|githooks|circleci)/.*"
    r"|(CONTRIBUTING|CONTRIBUTORS|CODE_OF_CONDUCT|SECURITY|SUPPORT|AUTHORS|MAINTAINERS|CODEOWNERS)"
    r"([._-]\w{2,5})?(\.md)?|CITATION\.cff"
    r"|(docs/)?CNAME|docs/(index\.html|_config\.yml|\.nojekyll)"
    r"|\.\w+-plugin/(plugin|marketplace)\.json"
    r"|(docs/(README|CHANGELOG)|(docs/)?RELEASE[_-](NOTES|v?\d))[\w.-]*\.md"
)


def find(tree: Tree, files: Collection[str]) -> set[str]:
    """Select tools' settings, manifests, maintainers' notes, a home page and README pictures."""
    found = set(filter(_FOR_MAINTAINERS.fullmatch, files))
    readmes = (path for path in tree.entries if paperwork.kind(path) == "readme")
    shown = {reference.target for path in readmes for reference in references.find(tree, path)}
    return found | {path for path in shown.intersection(files) if path.endswith(_PICTURES)}
