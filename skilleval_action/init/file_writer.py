"""Writes what `init` proposes, and says what only a person can do."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from skilleval_action.agents import registry
from skilleval_action.core import atomic_files
from skilleval_action.core.git import REMOTE_DEFAULT, USUAL_BASES, GitError, Repository
from skilleval_action.core.settings import FILE_NAME, ModelSettings
from skilleval_action.core.tree import Tree
from skilleval_action.init import workflows
from skilleval_action.init.workflows import Choices

CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
ACTION_LINE = r"- uses: (?!actions/)(\./[\w./-]*|\S+@[\w./-]+).*\s+with:\s+api-key:"
SECRET_LINE = r"api-key: \$\{\{ secrets\.(\w+) "
SHARDS_LINE = r"shards: ([0-9]{1,3})\b"
ANY_PLACEHOLDER = rf"{workflows.NO_OWNER}/[\w./@-]+"
UPDATED = "Set the action and the secret in {path}, and kept the rest. --force replaces it."
WOULD_UPDATE = "Would set the action and the secret in {path}, and keep the rest."
KEPT = "Kept {path}, which differs. --force replaces it."
PLACEHOLDER = (
    "Say where the action is published: run `skilleval init --action OWNER/REPO@SHA`. "
    "The workflows cannot start while they name {action}."
)
PIN = "Pin {action} to a full commit SHA: a tag can be moved."
SECRET = "Add the model key as a repository secret: `gh secret set {secret}`."
KEYLESS = (
    "In the Claude Console, add a federation rule for this repository. Then set the repository "
    "variables ANTHROPIC_FEDERATION_RULE_ID, ANTHROPIC_ORGANIZATION_ID and "
    "ANTHROPIC_SERVICE_ACCOUNT_ID, with `gh variable set`."
)
MERGE = "Commit these files and merge them into {branch}. /eval commands work from then on."
TRY = "Open a pull request that edits a skill. Its comment shows what the edit changes."
REQUIRE = "Require the check `{check}` in a ruleset or branch protection rule for {branch}."
OWNERS = (
    f"List `/.github/` and `/{FILE_NAME}` in .github/CODEOWNERS and require their review: "
    "a pull request can edit the workflow that checks it."
)


def default_branch(repository: Repository) -> str:
    for ref in (REMOTE_DEFAULT, *USUAL_BASES):
        with suppress(GitError):
            name = repository.git("rev-parse", "--verify", "--abbrev-ref", ref)
            return name.strip().removeprefix("origin/")
    return repository.git("branch", "--show-current").strip() or "main"


def secret_for(agent: ModelSettings) -> str:
    return registry.get(agent.kind).secret_name


def earlier_choices(tree: Tree, defaults: Choices) -> Choices:
    """Read the choices from the existing workflows, so that a second `init` undoes nothing."""
    paths = (f"{workflows.FOLDER}/{name}" for name in (workflows.CHECK, workflows.COMMANDS))
    text = "\n".join(tree.file(path).text for path in paths if tree.is_file(path))
    action, secret, shards = (re.search(p, text) for p in (ACTION_LINE, SECRET_LINE, SHARDS_LINE))
    return dataclasses.replace(
        defaults,
        action=action[1] if action else defaults.action,
        secret=secret[1] if secret else defaults.secret,
        shards=int(shards[1]) if shards else defaults.shards,
        baseline=tree.is_file(f"{workflows.FOLDER}/{workflows.BASELINE}"),
        keyless="ANTHROPIC_FEDERATION_RULE_ID" in text,
    )


def write_workflows(
    root: Path, earlier: Choices, choices: Choices, replace: Callable[[str], bool], dry_run: bool
) -> Iterator[str]:
    """Write the workflows. In one that the user has edited, set only the action and the secret."""
    unedited = workflows.render(earlier)
    for name, text in workflows.render(choices).items():
        present = _read(root / name)
        if present is None or _same(present, text, unedited.get(name, text)) or replace(name):
            yield write(root, name, text, dry_run)
        elif (updated := _with_choices(present, earlier, choices)) != present:
            write(root, name, updated, dry_run)
            yield (WOULD_UPDATE if dry_run else UPDATED).format(path=name)
        else:
            yield KEPT.format(path=name)


def _with_choices(text: str, earlier: Choices, choices: Choices) -> str:
    action = rf"""(uses:\s*["']?)(?:{re.escape(earlier.action)}|{ANY_PLACEHOLDER})(?![\w./-])"""
    text = re.sub(action, rf"\g<1>{choices.action}", text)
    # Where it is used, and where a workflow that others call declares it.
    secret = rf"(api-key: \$\{{\{{ secrets\.|\n +secrets:\s+){earlier.secret}\b"
    return re.sub(secret, rf"\g<1>{choices.secret}", text)


def _read(path: Path) -> str | None:
    """Read a file. Return None if it is absent or empty, so that writing it would lose nothing."""
    if path.is_file():
        return path.read_bytes().decode(errors="replace") or None
    return "" if path.is_symlink() else None


def _same(text: str, *others: str) -> bool:
    return text.splitlines() in map(str.splitlines, others)


def write(root: Path, name: str, text: str, dry_run: bool) -> str:
    """Write the whole file or none of it, and say in a line what was done."""
    path = root / name
    if _same(_read(path) or "", text):
        return f"{name} is up to date."
    if dry_run:
        return f"Would write {name}"
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic_files.write(path, text)
    return f"Wrote {name}"


def left_to_do(tree: Tree, choices: Choices) -> Iterator[str]:
    if choices.action.startswith(workflows.NO_OWNER + "/"):
        yield PLACEHOLDER.format(action=choices.action)
    elif not re.match(r"\./|.*@[0-9a-f]{40}$", choices.action):
        yield PIN.format(action=choices.action)
    yield KEYLESS if choices.keyless else SECRET.format(secret=choices.secret)
    yield MERGE.format(branch=choices.branch)
    yield TRY
    yield REQUIRE.format(check=choices.check_name, branch=choices.branch)
    owners = next((tree.file(path).text for path in CODEOWNERS if tree.is_file(path)), "")
    patterns = {line.split()[0].strip("/") for line in owners.splitlines() if line.split()[1:]}
    if "*" not in patterns and not {".github", FILE_NAME} <= patterns:
        yield OWNERS
