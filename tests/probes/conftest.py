import json

import pytest

from tests.support import judge
from tests.support.project import SETTINGS

WRITER = 'cat > "$STAGE/request"; echo asked >> "$STAGE/asked"; cat "$STAGE/reply"\n'
JUDGE = f"[judge]\ncommand = {json.dumps(judge.COMMAND)}\n"
PROBES = '[probes]\ncommand = ["sh", "writer.sh"]\nenv = ["STAGE"]\n'


@pytest.fixture
def probed(project):
    """The project, with a writer that replies with the rules given to `writes`."""

    def writes(*rules):
        project.set(reply=json.dumps({"rules": rules}))

    def settings(probes="", top="", with_judge=True):
        project.on_main({"skilleval.toml": top + SETTINGS + JUDGE * with_judge + PROBES + probes})

    def requests():
        asked = project.stage / "asked"
        return len(asked.read_text().split()) if asked.exists() else 0

    project.writes, project.settings, project.requests = writes, settings, requests
    project.repo.write({"writer.sh": WRITER})
    settings()
    return project


@pytest.fixture
def bare(probed):
    """The same, with no evals."""
    probed.on_main({"skills/demo/evals/evals.json": None})
    return probed
