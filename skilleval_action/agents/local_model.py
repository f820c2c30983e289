"""A small language model that runs in this process, for trying skilleval without a key."""

import functools
import importlib.metadata
import os
import threading
from pathlib import Path
from typing import Any

from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Usage

MAX_TOKENS = 24
"""Short, so that a whole gate takes a minute or two on two cores."""
TEMPERATURE = 0.7
WEIGHTS = "model.safetensors"
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja"]

NOT_INSTALLED = "The local agent needs its extra. In skilleval's clone: pip install '.[local]'"
CANNOT_LOAD = "The model {model} could not be loaded: {error}"

_lock = threading.Lock()


def version() -> str:
    try:
        return importlib.metadata.version("mistralrs")
    except importlib.metadata.PackageNotFoundError:
        raise InputError(NOT_INSTALLED) from None


def load(model: str) -> Any:
    """From a folder, or from Hugging Face by name. Only the first call takes time."""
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


def reply(model: str, messages: list[dict[str, str]]) -> tuple[str, Usage]:
    """Raises ValueError for a prompt that the model cannot take."""
    runner = load(model)
    import mistralrs

    request = mistralrs.ChatCompletionRequest(
        model="default", messages=messages, max_tokens=MAX_TOKENS, temperature=TEMPERATURE
    )
    with _lock:
        response = runner.send_chat_completion_request(request)
    tokens = response.usage
    usage = Usage(input_tokens=tokens.prompt_tokens, output_tokens=tokens.completion_tokens)
    return response.choices[0].message.content or "", usage
