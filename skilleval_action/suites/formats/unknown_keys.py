"""What the name of a key that no reader knows says about it."""

import re

STARTER = re.compile(
    r"(?:scaffold|fixtures?|starter|repo|repository|workspace|workdir|cwd)"
    r"(?:_(?:dir|directory|folder|path|project|name|template|root))?"
    r"|(?:project|template|input|working|seed|context|base)_(?:dir|directory|folder|path|root)"
    r"|\w+_(?:fixture|scaffold)|(?:project|app)_template"
    r"|(?:sample|test|seed|base|starter|starting|initial)_(?:project|repo|app|code)|codebase"
)
"""Its value names the folder that the workspace starts as."""
MAYBE_STARTER = frozenset({"template", "project"})
"""The same if there is such a folder, and otherwise only a label."""

_SET_UP = re.compile(
    r"(?:^|[._])(?:set_?up|scaffold|fixtures?|prerequisites?|preconditions?|mocks?|stubs?"
    r"|attachments?|mcp_servers|system_prompt|history_file|conversation_history)(?:$|[._])"
    r"|^(?:env|environment|env_vars|before|before_each|before_all|hooks|history|messages|images?)$"
    r"|^(?:input|context|seed|initial|starter|workspace|project|repo|source)_(?:files?|state|data)$"
)
_ABOUT_THE_RESULT = re.compile(r"(?:^|[._])(?:expect|expected|post|cleanup|teardown)(?:$|[._])")
_CHECK_LIST = re.compile(r"\w+_(?:assertions|expectations|checks|criteria|claims|rubric)")
_INVERTED = re.compile(r"negative|forbid|anti|fail|reject|not_|non_|bad|disallow|prohibit|skip")
_NOTE = re.compile(
    r"[_$#/].*|(?:.*[._])?(?:schema|version|notes?|comments?|description|authors?|owners?|license|title"
    r"|purpose|rationale|summary|created|updated|generated|date|iteration|priority|severity"
    r"|difficulty|classification|focus|status|labels?|covers|covered|coverage|failure_modes?)"
    r"(?:_(?:at|by|on))?"
    r"|skill_(?:path|dir|file)|total(?:_\w+)?"
)
_RUNNER_SETTING = re.compile(
    r"(?:config|defaults)\.(?:runs|trials\w*|parallel|workers|executor|model|agent|provider|threshold)"
    r"|benchmark_config\.(?:runs_per_configuration|configurations|model|\w*preset\w*)"
    r"|metrics|scoring|providers|default_model|evaluate_options|\w*threshold|trials|runs_per_\w+"
)


def is_runner_setting(key: str) -> bool:
    """Whether it tells another tool how to run a suite, as skilleval.toml does here."""
    return bool(_RUNNER_SETTING.fullmatch(key))


def is_set_up(key: str) -> bool:
    """Whether a case that is run without the key would not start as its author meant."""
    return bool(STARTER.fullmatch(key) or _SET_UP.search(key)) and not (
        _ABOUT_THE_RESULT.search(key) or _CHECK_LIST.fullmatch(key) or key.startswith("_")
    )


def is_check_list(key: str) -> bool:
    """Whether it lists what must be true. `negative_assertions` may list what must not."""
    return bool(_CHECK_LIST.fullmatch(key)) and not _INVERTED.search(key)


def is_note(key: str) -> bool:
    """Whether it only describes a file or a case."""
    return bool(_NOTE.fullmatch(key)) and not is_set_up(key) and not key.startswith("expect")
