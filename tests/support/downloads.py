"""What the slow GitHub tests need from package registries. It is fetched once, into .tools/."""

import hashlib
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
OPENAPI = "@octokit/openapi@24.0.0"
LOCKS = (ROOT / "requirements.lock", ROOT / "skilleval_action/github/bootstrap/uv.txt")
BASE_PYTHON = Path(sys.base_prefix, "bin", "python3")
# Taken before any test hides the settings of this machine's registries.
ENVIRON = dict(os.environ)


def _once(name, fetch):
    path = TOOLS / name
    if not path.exists():
        TOOLS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
            fetched = fetch(Path(scratch))
            if not path.exists():
                fetched.rename(path)
    return path


def openapi():
    """GitHub's description of its REST API."""

    def fetch(scratch):
        subprocess.run(["npm", "pack", "--silent", OPENAPI], cwd=scratch, env=ENVIRON, check=True)
        with tarfile.open(next(scratch.glob("*.tgz"))) as archive:
            content = archive.extractfile("package/generated/api.github.com.json").read()
        (scratch / "api.json").write_bytes(content)
        return scratch / "api.json"

    return _once(f"github-openapi-{OPENAPI.rpartition('@')[2]}.json", fetch)


def wheels():
    """All that the action installs, since it runs without a network."""

    def fetch(scratch):
        options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--dest", scratch / "wheels"]
        locks = [f"--requirement={lock}" for lock in LOCKS]
        command = [BASE_PYTHON, "-m", "pip", "download", *options, *locks]
        subprocess.run(command, env=ENVIRON, check=True)
        return scratch / "wheels"

    content = b"".join(lock.read_bytes() for lock in LOCKS) + sys.version.encode()
    return _once(f"wheels-{hashlib.sha256(content).hexdigest()[:12]}", fetch)


def wheel_folder(*requirements):
    """The wheels of some packages, for the Python of the sandbox."""

    def fetch(scratch):
        options = ["--quiet", "--only-binary", ":all:", "--dest", scratch / "wheels"]
        command = [BASE_PYTHON, "-m", "pip", "download", *options, *requirements]
        subprocess.run(command, env=ENVIRON, check=True)
        return scratch / "wheels"

    return _once(f"wheels-{re.sub(r'[^A-Za-z0-9.]+', '-', ' '.join(requirements))}", fetch)
