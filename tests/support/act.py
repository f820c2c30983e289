"""Runs a job's real workflow and the real action.yml under act, with no network but the fake."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support import downloads, github_openapi
from tests.support.github_project import ACTION, KEY, MAINTAINER
from tests.support.github_server import REPOSITORY

STANDINS = Path(__file__).parent / "standins"
ACT = Path(sys.executable).with_name("act")
# act opens a socket to the internet as it starts, so it only ever runs in a network namespace.
# The fake is reached through a Unix socket, under the same port as outside.
ISOLATED = """
ip link set lo up
socat "TCP-LISTEN:$1,bind=127.0.0.1,fork,reuseaddr" "UNIX-CONNECT:$2" &
bridge=$!
shift 2
"$@"
status=$?
kill $bridge
exit $status
"""


@dataclass
class Ended:
    passed: bool
    log: str
    steps: dict
    """Seconds, by name."""
    artifacts: Path
    sessions: list
    requests: list

    @property
    def report(self):
        return json.loads((self.artifacts / "skilleval-report/report.json").read_text())


class Act:
    def __init__(self, folder):
        """`folder` holds a copy of the action, as another repository, and the tool cache."""
        self.folder, self.action = folder, folder / "action"
        package = "skilleval_action"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(downloads.ROOT / package, self.action / package, ignore=ignored)
        for name in ("action.yml", "requirements.lock"):
            shutil.copy(downloads.ROOT / name, self.action)

    def start(self, project, job, **variables):
        github = project.github
        work = Path(tempfile.mkdtemp(dir=project.folder, prefix="act-"))
        for name, content in project.workflows.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_text(content)
        (work / "event.json").write_text(json.dumps(job.payload))
        (work / "bin").mkdir()
        (work / "bin/python3").symlink_to(variables.pop("python", downloads.BASE_PYTHON))
        readable, writable = project.caches(job)
        environment = {
            "GITHUB_API_URL": github.api_url,
            "GITHUB_SERVER_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_REF": job.ref,
            "SHA_REF": job.sha,
            "GITHUB_RUN_ID": job.id,
            "GITHUB_RUN_ATTEMPT": job.attempt,
            "GITHUB_TRIGGERING_ACTOR": MAINTAINER,
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": downloads.wheels(),
            "UV_OFFLINE": 1,
            "UV_FIND_LINKS": downloads.wheels(),
            "LAB": project.lab,
            "LAB_ORIGIN": github.bare,
            "LAB_PYTHON": downloads.BASE_PYTHON,
            "LAB_ARTIFACTS": project.folder / "artifacts" / str(job.id),
            "LAB_READABLE_CACHES": ":".join(map(str, readable)),
            "LAB_WRITABLE_CACHE": writable or "",
            **variables,
        }
        sources = "".join([(self.action / "action.yml").read_text(), *project.workflows.values()])
        nested = set(re.findall(r"uses: actions/([\w-]+)[\w/]*@(\w+)", sources))
        command = [
            *("unshare", "--map-root-user", "--net", "sh", "-c", ISOLATED, "-"),
            *(github.port, github.unix_socket, ACT, job.event, "--json"),
            f"--eventpath={work / 'event.json'}",
            f"--workflows=.github/workflows/{job.workflow}",
            "--platform=ubuntu-latest=-self-hosted",
            "--container-daemon-socket=-",
            "--action-offline-mode",
            "--no-skip-checkout",
            "--no-cache-server",
            f"--action-cache-path={self.folder / 'act'}",
            f"--secret=GITHUB_TOKEN={github.token(project.permissions(job))}",
            *([] if job.untrusted else [f"--secret=ANTHROPIC_API_KEY={KEY}"]),
            *(f"--env={name}={value}" for name, value in environment.items()),
            f"--local-repository={ACTION}={self.action}",
            *(f"--local-repository=actions/{n}@{ref}={STANDINS / n}" for n, ref in nested),
        ]
        clean = {
            "HOME": str(work / "home"),
            "PATH": f"{work / 'bin'}:/usr/bin:/bin:/usr/sbin:/sbin",
            "ACT_DISABLE_VERSION_CHECK": "1",
        }
        return Running(project, job, list(map(str, command)), work, clean)

    def run(self, project, job, **variables):
        return self.start(project, job, **variables).wait()


class Running:
    def __init__(self, project, job, command, folder, environment):
        self._project, self._job, self._log = project, job, folder / "log"
        self._since = len(project.sessions), len(project.github.requests)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT
            )

    def wait(self):
        project, (sessions, requests) = self._project, self._since
        passed = self.process.wait() == 0
        project.finish(self._job, passed)
        artifacts = project.folder / "artifacts" / str(self._job.id)
        for folder in artifacts.glob("skilleval-sessions-*"):
            project.github.add_artifact(self._job.id, folder.name, folder)
        lines = self._log.read_text().splitlines()
        entries = [json.loads(line) if line.startswith("{") else {"msg": line} for line in lines]
        timed = (entry for entry in entries if "executionTime" in entry)
        for request in project.github.requests[requests:]:
            github_openapi.validate(request)
        return Ended(
            passed,
            "\n".join(entry["msg"].rstrip() for entry in entries),
            {re.sub(r".*? - | \[[^[]*$", "", e["msg"]): e["executionTime"] / 1e9 for e in timed},
            artifacts,
            project.sessions[sessions:],
            project.github.requests[requests:],
        )
