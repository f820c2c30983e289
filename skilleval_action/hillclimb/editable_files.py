"""The files and settings that a patch may change. Evals, graders and the judge never are."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import FILE_NAME, Grants, ModelSettings
from skilleval_action.core.tree import inside
from skilleval_action.hillclimb.types import Allowed, Part
from skilleval_action.pipeline import agent_setup
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.skills import catalog

NOTHING_TO_EDIT = "--edit {part}: there is nothing of that kind to edit. {cure}"
REMEDIES: dict[Part, str] = {
    "skill": "The skill has no UTF-8 text file of its own.",
    "system-prompt": f"Set agent.system_prompt in {FILE_NAME}.",
    "instructions": f"Set agent.instructions in {FILE_NAME}.",
    "tools": f"No server under grants.mcp_servers in {FILE_NAME} runs a file of this repository.",
    "model": "Say what may be tried, with --try-models or --try-thinking.",
    "harness": "Only a `command` agent has harness files, apart from those that the judge uses.",
}


@dataclass(frozen=True)
class EditableFiles:
    allowed: Allowed
    parts: Mapping[str, Part]
    """Each editable file, by its own path in the repository, the skill's main file first."""
    texts: Mapping[str, str]
    folder: str | None
    """Where new files may go."""


def _paths(variant: LoadedSkill) -> dict[Part, Iterable[str]]:
    """List each part's files, most restricted first: a file in two parts counts as the first."""
    tree, agent, skill = variant.tree, variant.agent_settings, variant.skill
    program = ModelSettings(command=agent.command, files=agent.files)
    main = tree.resolve(posixpath.join(skill.path, catalog.MAIN_FILE)) or skill.path
    # What it takes in from elsewhere may serve other skills too, and those are not measured.
    own = sorted(path for path in skill.sources if inside(path, skill.path))
    return {
        "system-prompt": tree.walk(agent.system_prompt) if agent.system_prompt else (),
        "instructions": [path for name in agent.instructions for path in tree.walk(name)],
        "tools": agent_setup.named_files(ModelSettings(), variant.settings.grants, tree),
        "harness": agent_setup.named_files(program, Grants(), tree),
        "skill": [main, *own],
    }


def find(variant: LoadedSkill, allowed: Allowed) -> EditableFiles:
    tree = variant.tree
    barred = set(map(tree.resolve, (FILE_NAME, *variant.suite.files, *variant.judge_files)))
    kinds: dict[str, Part] = {}
    for part, paths in _paths(variant).items():
        for path in filter(None, map(tree.resolve, paths)):
            kinds.setdefault(path, part)
    texts = {}
    for path, part in sorted(kinds.items(), key=lambda pair: pair[1] != "skill"):
        if part in allowed.parts and path not in barred:
            file = tree.file(path)
            # Writing back text that was not decoded whole would damage the file.
            if "\ufffd" not in file.text and "\0" not in file.text:
                texts[path] = file.text.replace("\r\n", "\n")
    parts = {path: kinds[path] for path in texts}
    offered = {*parts.values(), *(["model"] if allowed.models or allowed.thinking else [])}
    for part in allowed.parts:
        if part not in offered:
            raise InputError(NOTHING_TO_EDIT.format(part=part, cure=REMEDIES[part]))
    return EditableFiles(
        allowed, parts, texts, variant.skill.path if "skill" in allowed.parts else None
    )
