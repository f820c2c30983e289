"""A throwaway git repository, and the CLI run inside it."""

import json
import subprocess

from typer.testing import CliRunner

from skilleval_action import cli


def skilleval(*args, stdin=None):
    """Run the CLI in this process. The result has exit_code, stdout, stderr and output."""
    return CliRunner().invoke(cli.build(), list(map(str, args)), stdin, catch_exceptions=False)


def skill_md(name, body, description="Use it for tests."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


class Repo:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.root, text=True).strip()

    def write(self, files):
        """Text and bytes are written as they are, None deletes, anything else becomes JSON."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                text = content if isinstance(content, str) else json.dumps(content, indent=2)
                path.write_text(text)

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")
