import inspect
import subprocess
import sys

import pytest

from skilleval_action.agents import registry


@pytest.mark.parametrize("kind", registry.KINDS)
def test_each_listed_agent_is_complete_and_knows_its_kind(kind):
    agent = registry.get(kind)

    assert agent.kind == kind
    assert not inspect.isabstract(agent)
    assert set(agent.install_scripts) <= agent.packages.keys()


def test_reading_the_settings_imports_no_agent():
    code = (
        "import sys; from skilleval_action.core import settings;"
        "settings.from_options(agent='codex');"
        "print(*(name for name in sys.modules if name.startswith('skilleval_action.agents.')))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)

    assert done.stdout.split() == ["skilleval_action.agents.registry"]
