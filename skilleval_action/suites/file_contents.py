"""What a parsed file of any format seems to hold: test prompts, or the results of a run."""

import re
from typing import Any

from skilleval_action.suites import eval_paths, loose_values

_RESULT_KEYS = frozenset(
    {"passed", "pass", "pass_rate", "trigger_rate", "actual_output", "actual", "duration_ms"}
    | {"total_tokens", "run_id", "trial_id", "started_at", "finished_at"}
)
_PROMPT_KEY = re.compile(
    r"(?:(?:user|test|input|eval)_)?(?:prompts?|quer(?:y|ies)|questions?|requests?|utterances?)"
    r"|user(?:_(?:says|message|input))?|ask"
)
_SENTENCE = re.compile(r"\w \S+ \S|[^\x00-\u2e7f]{4}")
_DEPTH = 4


def has_results(data: Any, path: str) -> bool:
    """Whether a document records how a run went, though it may repeat the run's cases."""
    lists = data.values() if isinstance(data, dict) else [data]
    records = [found for found in lists if isinstance(found, list) and found]
    # A suite that is named as one may note its last pass rate.
    records += [] if eval_paths.is_named_as_test_cases(path) else [[data]]
    return any(all(loose_values.keys(item) & _RESULT_KEYS for item in items) for items in records)


def has_prompts(data: Any, path: str) -> bool:
    """Whether a document has sentences under a key such as `prompt`, or in a file so named."""
    named = bool(re.search(r"prompts|queries", path.rpartition("/")[2]))
    return _has_prompts(data, named, _DEPTH) and not has_results(data, path)


def _has_prompts(value: Any, are_prompts: bool, depth: int) -> bool:
    if isinstance(value, str):
        return are_prompts and bool(_SENTENCE.search(value))
    if not depth:
        return False
    if isinstance(value, dict):
        return any(
            _has_prompts(
                item, are_prompts or bool(_PROMPT_KEY.fullmatch(loose_values.snake(key))), depth - 1
            )
            for key, item in value.items()
        )
    return isinstance(value, list) and any(_has_prompts(v, are_prompts, depth - 1) for v in value)
