"""Chooses what a model may read of a skill and its suite: no secret, and only dev cases."""

import posixpath

from skilleval_action.authoring import secret_detection
from skilleval_action.core.content import Files
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Grants
from skilleval_action.coverage import sections
from skilleval_action.coverage.reading import Reader
from skilleval_action.pipeline import agent_setup
from skilleval_action.pipeline.loaded_skill import LoadedSkill
from skilleval_action.probes import request
from skilleval_action.runner.store import Store
from skilleval_action.skills.references import MAIN_FILE

MAX_SKILL_CHARACTERS = 100_000
LONG_SKILL = f"{{file}}: longer than the {MAX_SKILL_CHARACTERS:,} characters that a model is sent."


def documents(skill: LoadedSkill) -> Files:
    """Return SKILL.md, and then as much of the skill's other Markdown as fits."""
    main, where = skill.skill.files[MAIN_FILE], posixpath.normpath(f"{skill.path}/{MAIN_FILE}")
    room = MAX_SKILL_CHARACTERS - len(main.text)
    if room < 0:
        raise InputError(LONG_SKILL.format(file=where))
    secret_detection.refuse(main.text, where, skill.environ, done="sent")
    chosen = {MAIN_FILE: main}
    for name, file in sections.other_documents(skill.skill.files).items():
        if len(file.data) <= room and not secret_detection.found_in(file.text, skill.environ):
            room -= len(file.data)
            chosen[name] = file
    return chosen


def coverage_reader(skill: LoadedSkill, store: Store) -> Reader | None:
    """Set up the probe writer to read the skill's coverage. None if its agent has no writer."""
    if not (writer := agent_setup.writer_settings(skill.settings, skill.agent_settings)):
        return None
    files = agent_setup.named_files(writer, Grants(), skill.tree)
    model = agent_setup.writer_with(writer, files, skill.environ)
    cases = [
        case
        for case in skill.suite.cases
        if case.split == "dev"
        and not secret_detection.found_in(request.described(case), skill.environ)
    ]
    return Reader(documents(skill), cases, model, store)
