"""The `local` agent: a small model in this process, for trying skilleval without a key."""

import functools
import importlib.metadata
import os
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from skilleval_action.agents import skill_layout
from skilleval_action.agents.agent_config import AgentConfig, AgentRequest
from skilleval_action.agents.base import Agent
from skilleval_action.agents.conversation import AgentSession, SessionSetup
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import AgentInfo, Fault, Reason, Step, Usage
from skilleval_action.skills import frontmatter

MAX_TOKENS = 24
"""Short, so that a whole gate takes a minute or two on two cores."""
TEMPERATURE = 0.7
WEIGHTS = "model.safetensors"
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja"]

NOT_INSTALLED = "The local agent needs its extra. In skilleval's clone: pip install '.[local]'"
CANNOT_LOAD = "The model {model} could not be loaded: {error}"
FIXTURE = "The file {path}:\n{text}"

_lock = threading.Lock()


class Local(Agent):
    kind = "local"
    default_model = "HuggingFaceTB/SmolLM2-360M-Instruct"
    confined = free = True
    cannot_judge = "The local model is too small to judge. Choose another kind for [judge]."

    @classmethod
    def info(cls, request: AgentRequest) -> AgentInfo:
        return AgentInfo(
            kind=cls.kind,
            version=_version(),
            model=request.settings.model or cls.default_model,
            key=digest(MAX_TOKENS, TEMPERATURE),
            detects_triggers=False,
            max_jobs=1,
        )

    @classmethod
    def start(cls, setup: SessionSetup, stack: ExitStack) -> AgentSession:
        return LocalSession(setup)

    @classmethod
    def fetch(cls, config: AgentConfig) -> None:
        _load(str(config.info.model))


class LocalSession(AgentSession):
    """Has no tools, so it gets the skill and the fixtures in its system prompt."""

    def __init__(self, setup: SessionSetup) -> None:
        super().__init__(setup)
        _load(str(self.model))  # before the session's clock starts
        main = setup.skill and setup.skill.files.get(skill_layout.MAIN_FILE)
        body = frontmatter.read(main.text).body.strip() if main else ""
        files = (FIXTURE.format(path=p, text=f.text) for p, f in setup.task.fixtures.items())
        self._system = "\n\n".join(filter(None, (setup.system, body, *files)))

    def answer(self, prompt: str, *, first: bool) -> Fault | None:
        messages = [{"role": "system", "content": self._system}] if self._system else []
        messages += [{"role": step.kind, "content": step.text} for step in self.steps]
        try:
            text, usage = _reply(str(self.model), messages)
        except ValueError as error:
            too_long = "length" in str(error)
            return Fault(Reason.PROMPT_TOO_LONG if too_long else Reason.UNKNOWN, str(error))
        self.usage += usage
        self.steps.append(Step(kind="assistant", text=text))
        return None


def _version() -> str:
    try:
        return importlib.metadata.version("mistralrs")
    except importlib.metadata.PackageNotFoundError:
        raise InputError(NOT_INSTALLED) from None


def _load(model: str) -> Any:
    """Load a model, once, from a folder or by its name on Hugging Face."""
    with _lock:
        return _runner(model)


@functools.cache
def _runner(model: str) -> Any:
    os.environ.setdefault("RUST_LOG", "error")
    import mistralrs

    try:
        which: Any = mistralrs.Which.Plain(_folder(model), dtype=mistralrs.ModelDType.F32)
        return mistralrs.Runner(which=which)
    except Exception as error:  # the hub and the engine raise errors of many unrelated types
        raise InputError(CANNOT_LOAD.format(model=model, error=error)) from None


def _folder(model: str) -> str:
    import huggingface_hub

    if Path(model).is_dir():
        return model
    if isinstance(weights := huggingface_hub.try_to_load_from_cache(model, WEIGHTS), str):
        folder = Path(weights).parent
        if (folder / "tokenizer.json").exists():
            return str(folder)
    return str(huggingface_hub.snapshot_download(model, allow_patterns=MODEL_FILES))


def _reply(model: str, messages: list[dict[str, str]]) -> tuple[str, Usage]:
    """Return the model's reply and usage. Raises ValueError for a prompt that it cannot take."""
    runner = _load(model)
    import mistralrs

    request = mistralrs.ChatCompletionRequest(
        model="default", messages=messages, max_tokens=MAX_TOKENS, temperature=TEMPERATURE
    )
    with _lock:
        response = runner.send_chat_completion_request(request)
    tokens = response.usage
    usage = Usage(input_tokens=tokens.prompt_tokens, output_tokens=tokens.completion_tokens)
    return response.choices[0].message.content or "", usage
