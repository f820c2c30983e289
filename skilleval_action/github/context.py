"""Reads the action's inputs and GitHub's variables from the job's environment."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from skilleval_action.core import settings
from skilleval_action.core.errors import InputError

NOT_ON_GITHUB = (
    "{name} is not set. `skilleval github` is what the action runs; "
    "on your own machine, use `skilleval check`."
)
BAD_COST = "The action's `max-cost` input is {given!r}. Give US dollars, such as 10 or 2.50."
PLAN_INPUTS = ("agent", "model", "judge-model", "max-cost", "holdout-path")


def _input_variable(name: str) -> str:
    return "SKILLEVAL_" + name.upper().replace("-", "_")


@dataclass(frozen=True)
class Context:
    environ: Mapping[str, str]

    def variable(self, name: str) -> str:
        if not (value := self.environ.get(name)):
            raise InputError(NOT_ON_GITHUB.format(name=name))
        return value

    def input(self, name: str) -> str:
        """Return one of the action's inputs, which action.yml maps to a variable."""
        return self.environ.get(_input_variable(name), "").strip()

    @property
    def plan_inputs(self) -> dict[str, str]:
        """The inputs that shape a plan. The plan carries them, so that every runner agrees."""
        return {name: self.environ.get(name, "") for name in map(_input_variable, PLAN_INPUTS)}

    def with_inputs(self, plan_inputs: Mapping[str, str]) -> "Context":
        return Context({**self.environ, **plan_inputs})

    @property
    def agent_environ(self) -> dict[str, str]:
        """The environment without the action's secrets, and with a folder to install agents in."""
        hidden = (_input_variable("token"), _input_variable("api-key"))
        tools = Path(self.variable("RUNNER_TOOL_CACHE"), "skilleval", "agents")
        kept = {name: value for name, value in self.environ.items() if name not in hidden}
        return {"SKILLEVAL_TOOLS": str(tools)} | kept

    @cached_property
    def event(self) -> Any:
        return json.loads(Path(self.variable("GITHUB_EVENT_PATH")).read_bytes())

    @property
    def repository(self) -> str:
        return self.variable("GITHUB_REPOSITORY")

    @property
    def workspace(self) -> Path:
        return Path(self.variable("GITHUB_WORKSPACE"))

    @property
    def action_in_workspace(self) -> str | None:
        """The action's folder in the repository, if the workflow uses a copy from there."""
        action = Path(self.environ.get("GITHUB_ACTION_PATH", "/")).resolve()
        workspace = self.workspace.resolve()
        return str(action.relative_to(workspace)) if action.is_relative_to(workspace) else None

    @property
    def attempt(self) -> int:
        return int(self.environ.get("GITHUB_RUN_ATTEMPT") or 1)

    @property
    def run_url(self) -> str:
        server, run = self.variable("GITHUB_SERVER_URL"), self.variable("GITHUB_RUN_ID")
        return f"{server}/{self.repository}/actions/runs/{run}"

    @property
    def folder(self) -> Path:
        """The folder for this job's files: outside the checkout, so a pull request can add none."""
        return Path(self.variable("RUNNER_TEMP"), "skilleval")

    @property
    def exchange(self) -> Path:
        """The folder that stages hand on. Between runners it travels as artifacts."""
        return self.folder / "exchange"

    @property
    def cache(self) -> Path:
        return Path.home() / ".cache" / "skilleval-action" / self.repository

    def defaults(self) -> settings.Settings:
        """Build settings from the inputs. The base commit's skilleval.toml overrides them."""
        given = self.input("max-cost")
        try:
            max_cost = float(given.removeprefix("$")) if given else None
        except ValueError:
            raise InputError(BAD_COST.format(given=given)) from None
        return settings.from_options(
            agent=self.input("agent"),
            model=self.input("model"),
            judge_model=self.input("judge-model"),
            max_cost=max_cost,
        )
