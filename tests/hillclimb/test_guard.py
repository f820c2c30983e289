import codecs
import os
import tomllib

import pytest

from skilleval_action.core.settings import ModelSettings, Settings
from skilleval_action.hillclimb import editable_files, patch_guard, patches, preparation
from skilleval_action.hillclimb.keep_rule import Objective
from skilleval_action.hillclimb.types import Allowed, Patch, Round
from tests.hillclimb.support import BODY, EVALS, HOLDOUT, SETTINGS, SKILL, TRAIN, adding
from tests.support.repo import skill_md

EVERYTHING = Allowed(
    parts=("skill", "system-prompt", "instructions", "tools", "model", "harness"),
    models=("small",),
    thinking=("low",),
)
MORE_SETTINGS = """\
system_prompt = "prompt.md"
instructions = ["AGENTS.md"]
files = ["shared.sh"]

[judge]
kind = "command"
command = ["sh", "judge.sh"]
files = ["shared.sh"]

[grants.mcp_servers.db]
command = ["python3", "tools/server.py"]
"""
MORE_FILES = {
    "skilleval.toml": SETTINGS + MORE_SETTINGS,
    "prompt.md": "Be exact.",
    "AGENTS.md": "Use tabs.",
    "judge.sh": "cat",
    "shared.sh": "true",
    "answers.md": "Regards",
    "tools/server.py": 'tool(description="Finds", limit=1)',
}


class Guard:
    def __init__(self, allowed=None):
        proposer = ModelSettings(kind="command", command=("cat",))
        request = preparation.ClimbOptions(
            "notes", Objective(), allowed or Allowed(), 1, Settings(), proposer
        )
        self.setup = preparation.prepare(request, os.environ)
        self.surface = editable_files.find(self.setup.baseline, request.allowed)

    def __call__(self, patch, rounds=()):
        climb = self.setup.climb.model_copy(update={"rounds": rounds})
        patch = Patch.model_validate(patch)
        return patch_guard.inspect(patch, self.setup, climb, self.setup.baseline, self.surface, [])


def writing(path, new="Other text.", old=""):
    return {"change": "Edit", "edits": [{"path": path, "old": old, "new": new}]}


def test_by_default_only_the_skill_can_be_patched(hill):
    hill.repo.commit(MORE_FILES)
    inspect = Guard()
    outside = [
        *MORE_FILES,
        "agent.sh",
        EVALS,
        "skills/notes/evals/more.json",
        "skills/notes/../other/SKILL.md",
        "skills/notes/inner/SKILL.md",
        "skills/notes/.gitattributes",
        "skills/notes/SKILL.md/below",
        "skills/notes",
        "../elsewhere.md",
        "/elsewhere.md",
    ]
    for path in outside:
        assert inspect(writing(path)).why == patches.OUTSIDE.format(path=path)
    refusals = [
        (adding("See [this](../../answers.md)."), patches.REACHES_OUT),
        (writing(SKILL, "name: other", "name: notes"), patches.BREAKS_HEADER),
        (writing(SKILL, "No frontmatter."), patches.BREAKS_HEADER),
        (writing(SKILL, "x", "not there"), patches.NOT_ONCE.format(count=0, path=SKILL)),
        (writing(SKILL, BODY, BODY), patches.NO_CHANGE),
        (
            {"change": "Go", "model": "big"},
            patches.NOT_OFFERED.format(setting="model", value="big"),
        ),
    ]
    for patch, why in refusals:
        assert inspect(patch).why == why
    added = inspect(writing("skills/notes/references/style.md"))
    assert added.variant.skill.files["references/style.md"].text == "Other text."


def test_a_wider_surface_never_takes_in_the_judge_or_the_settings(hill):
    hill.repo.commit(MORE_FILES)
    inspect = Guard(EVERYTHING)
    assert set(inspect.surface.texts) == {
        SKILL,
        "prompt.md",
        "AGENTS.md",
        "tools/server.py",
        "agent.sh",
    }
    for patch in (writing("prompt.md"), writing("tools/server.py", "Seeks", "Finds")):
        assert inspect(patch).variant.agent.info.key != inspect.setup.baseline.agent.info.key
    assert "only the descriptions" in inspect(writing("tools/server.py", "2", "1")).why


@pytest.mark.parametrize(
    "overrides",
    [
        "",
        "[skills.other.agent]\ntimeout = 9\n",
        "[skills.notes.gate]\nseed = 1\n",
        '[skills."skills/notes/"]\nagent = { model = "big", timeout = 9 }\n',
        '[skills]\nnotes.agent.model = "big"\nnotes.gate.seed = 1\n',
        "[skills]\nnotes = { gate = { seed = 1 } }\n",
    ],
)
def test_a_model_is_changed_for_this_skill_alone_and_the_file_keeps_its_form(hill, overrides):
    hill.repo.commit({"skilleval.toml": SETTINGS + overrides})
    inspect = Guard(Allowed(parts=("model",), models=("small",), thinking=("low",)))

    patched = inspect({"change": "Use less", "model": "small", "thinking": "low"}).variant

    text, before = patched.tree.file("skilleval.toml").text, inspect.setup.baseline
    changed = {"model": "small", "thinking": "low"}
    assert patched.agent_settings == before.agent_settings.model_copy(update=changed)
    assert patched.settings.gate == before.settings.gate
    assert text.startswith(SETTINGS)
    assert "model" not in tomllib.loads(text)["agent"]


def test_a_refusal_tells_the_proposer_nothing_of_holdout(hill):
    inspect = Guard()
    train, holdout = (inspect(adding(f"For: {prompts[0]}.")) for prompts in (TRAIN, HOLDOUT))
    assert (train.verdict, train.feedback) == (holdout.verdict, holdout.feedback)
    assert "apricot" in train.why
    assert "apricot" in train.diff
    assert "zeppelin" not in holdout.model_dump_json()
    quoting = inspect(adding("Be nice.", change=HOLDOUT[0]))
    assert quoting.patch.change == patch_guard.UNTITLED


def test_a_patch_gets_one_try(hill):
    inspect, patch = Guard(), adding("Be nice.")
    tried = Round(number=1, verdict="overfit", why="", diff=inspect(patch).diff)
    assert inspect(patch, (tried,)).why == patch_guard.REPEATED.format(number=1)


def test_a_file_keeps_its_line_endings_and_byte_order_mark(hill):
    def saved(body):
        return codecs.BOM_UTF8 + skill_md("notes", body).replace("\n", "\r\n").encode()

    hill.repo.commit({SKILL: saved(f"{BODY}  \nBe brief.")})
    patched = Guard()(adding("Be nice.", old=f"{BODY}\nBe brief.")).variant
    assert patched.skill.files["SKILL.md"].data == saved(f"{BODY}\nBe brief.\nBe nice.")
