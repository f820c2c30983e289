"""An agent with its adapter's options but no sandbox and no relay: the guard, taken off."""

import os
import subprocess

from skilleval_action.agents import registry
from skilleval_action.agents.cli_agent import LaunchConfig
from skilleval_action.agents.plugin_layout import InstalledPlugin
from tests.support.model_server import KEY


def run(kind, server, folder, prompt="Greet Bob.", environ=None):
    agent = registry.get(kind)
    for name in ("workspace", "home", "config", "library/skills"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    launch = LaunchConfig(
        model=agent.default_model,
        thinking=None,
        system="",
        images={},
        judging=False,
        # A pattern makes claude take a list of tools; it will not skip permissions as root.
        tools=("read", "write", "shell", "Bash(true)"),
        mcp_servers={},
        mcp_tools={},
        read_only=False,
        library=folder / "library",
        confined=True,
        workspace=folder / "workspace",
        config=folder / "config",
        skills=folder / "library/skills",
        skill=None,
        other_skills=(),
        stray_skills=(),
        forced=True,
        proxy_url=agent.url(agent.default_model, server.environ()),
        oauth=False,
        environ={},
        variables=(),
        agent_files=agent.program(os.environ).files,
        plugin=InstalledPlugin(),
    )
    adapter = agent(launch)
    for path, content in adapter.files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content) if isinstance(content, str) else path.symlink_to(content)
    variables = {"HOME": str(folder / "home"), "TMPDIR": str(folder), "PATH": os.defpath}
    variables["MODEL_API_KEY"] = KEY  # copilot keeps a provider's own variable from its shell
    variables |= adapter.environ() | {"ANTHROPIC_API_KEY": KEY} | (environ or {})
    argv = [*agent.program(os.environ).argv, *adapter.arguments(resume=False)]
    subprocess.run(
        argv,
        input=prompt,
        cwd=launch.workspace,
        env=variables,
        capture_output=True,
        text=True,
        check=True,
    )
    return "\n".join(request.text for request in server.requests)
