"""The agents that skilleval drives through their own command lines."""

from skilleval_action.agents.base import CliAgent
from skilleval_action.agents.claude import Claude
from skilleval_action.agents.codex import Codex
from skilleval_action.agents.pi import Pi

BY_KIND: dict[str, type[CliAgent]] = {"claude": Claude, "pi": Pi, "codex": Codex}
