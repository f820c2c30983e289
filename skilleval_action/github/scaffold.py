"""Writes what `init` proposes, and says what only a person can do."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from skilleval_action.github import workflows
from skilleval_action.github.workflows import Choices
from skilleval_action.settings import FILE_NAME, ModelSettings
from skilleval_action.suites.git import DEFAULT_BASES, GitError, Repository
from skilleval_action.suites.tree import Tree

CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
ITS_ACTION = r"- uses: (?!actions/)(\./[\w./-]*|\S+@[\w./-]+).*\s+with:\s+api-key:"
ITS_SECRET = r"api-key: \$\{\{ secrets\.(\w+) "
ITS_SHARDS = r"shards: ([0-9]{1,3})\b"
KEPT = "Kept {path}, which differs. --force replaces it."
PLACEHOLDER = (
    "Say where the action is published: run `skilleval init --force --action OWNER/REPO@SHA`. "
    "The workflows cannot start while they name {action}."
)
PIN = "Pin {action} to a full commit SHA: a tag can be moved."
SECRET = "Add the model key as a repository secret: `gh secret set {secret}`."
MERGE = "Commit these files and merge them into {branch}. /eval commands work from then on."
REQUIRE = "Require the check `{check}` in a ruleset or branch protection rule for {branch}."
OWNERS = (
    f"List `/.github/` and `/{FILE_NAME}` in .github/CODEOWNERS and require their review: "
    "a pull request can edit the workflow that checks it."
)


def default_branch(repository: Repository) -> str:
    for ref in DEFAULT_BASES:
        with suppress(GitError):
            name = repository.git("rev-parse", "--verify", "--abbrev-ref", ref)
            return name.strip().removeprefix("origin/")
    return repository.git("branch", "--show-current").strip() or "main"


def secret_for(agent: ModelSettings) -> str:
    return {"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}.get(
        agent.kind, "MODEL_API_KEY"
    )


def earlier_choice(tree: Tree, pattern: str) -> str | None:
    """What the workflows that are there say, so that running `init` again undoes nothing."""
    paths = (f"{workflows.FOLDER}/{name}" for name in (workflows.CHECK, workflows.COMMANDS))
    found = re.search(pattern, "\n".join(tree.file(p).text for p in paths if tree.is_file(p)))
    return found[1] if found else None


def write(root: Path, name: str, text: str, replace: Callable[[str], bool], dry_run: bool) -> str:
    """Returns what it did, in a line."""
    path = root / name
    if path.exists() or path.is_symlink():
        if path.is_file() and path.read_bytes().splitlines() == text.encode().splitlines():
            return f"{name} is up to date."
        if not replace(name):
            return KEPT.format(path=name)
    if dry_run:
        return f"Would write {name}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text, encoding="utf-8")
    return f"Wrote {name}"


def left_to_do(tree: Tree, choices: Choices) -> Iterator[str]:
    if choices.action.startswith(workflows.NO_OWNER + "/"):
        yield PLACEHOLDER.format(action=choices.action)
    elif not re.match(r"\./|.*@[0-9a-f]{40}$", choices.action):
        yield PIN.format(action=choices.action)
    yield SECRET.format(secret=choices.secret)
    yield MERGE.format(branch=choices.branch)
    yield REQUIRE.format(check=choices.check_name, branch=choices.branch)
    owners = next((tree.file(path).text for path in CODEOWNERS if tree.is_file(path)), "")
    patterns = {line.split()[0].strip("/") for line in owners.splitlines() if line.split()[1:]}
    if "*" not in patterns and not {".github", FILE_NAME} <= patterns:
        yield OWNERS
