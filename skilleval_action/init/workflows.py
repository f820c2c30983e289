"""Renders the workflows that `init` writes."""

import json
import re
from dataclasses import dataclass

import jinja2

from skilleval_action import __version__
from skilleval_action.core.errors import InputError

NO_OWNER = "YOUR_ORG"
ACTION = f"{NO_OWNER}/skilleval-action@v{__version__}"
"""Where the action is published. `init --action` overrides it."""
FOLDER = ".github/workflows"
CHECK = "skilleval.yml"
COMMANDS = "skilleval-commands.yml"
BASELINE = "skilleval-baseline.yml"
# zizmor would have `$/`, which actionlint and act do not know yet.
LOCAL = " # zizmor: ignore[self-repository]"
BAD_ACTION = "--action: {action!r} is not OWNER/REPO@REF, or ./PATH for a copy in this repository."
BAD_SECRET = "--secret: {secret!r} is not a name that GitHub allows. Use letters, digits and _."


@dataclass(frozen=True)
class Choices:
    action: str = ACTION
    secret: str = "ANTHROPIC_API_KEY"
    branch: str = "main"
    tags: tuple[str, ...] = ("v*",)
    shards: int = 1
    baseline: bool = False
    keyless: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\./[\w./-]*|[\w.-]+/[\w./-]+@[\w./-]+", self.action, re.ASCII):
            raise InputError(BAD_ACTION.format(action=self.action))
        if not re.fullmatch(r"(?!GITHUB_)[A-Z_]\w*", self.secret, re.ASCII | re.IGNORECASE):
            raise InputError(BAD_SECRET.format(secret=self.secret))

    @property
    def check_name(self) -> str:
        """The check's name, as branch protection lists it."""
        return "skilleval / report" if self.shards > 1 else "skilleval"


def render(choices: Choices) -> dict[str, str]:
    """Return each workflow's text, by its path from the repository's root."""
    # GitHub's own expressions use Jinja's usual braces.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skilleval_action.init"),
        block_start_string="[%",
        block_end_string="%]",
        variable_start_string="[[",
        variable_end_string="]]",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    names = [CHECK, COMMANDS, "skilleval-follow-up.yml", "skilleval-release.yml"]
    names += ["skilleval-shards.yml"] if choices.shards > 1 else []
    names += [BASELINE] if choices.baseline else []
    values = vars(choices) | {
        "action": choices.action + (LOCAL if choices.action.startswith("./") else ""),
        "local": LOCAL,
        "branches": json.dumps([choices.branch]),
        "tags": json.dumps(choices.tags),
    }
    return {
        f"{FOLDER}/{name}": environment.get_template(f"{name}.jinja").render(values)
        for name in names
    }
