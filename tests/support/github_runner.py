"""Runs a job's `skilleval github` stages in this process, as action.yml would, and far sooner."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tests.support.github_project import KEY, MAINTAINER
from tests.support.github_server import REPOSITORY
from tests.support.repo import skilleval


@dataclass
class Ended:
    status: int
    log: str
    summary: str
    outputs: dict
    sessions: list
    requests: list

    @property
    def report(self):
        return json.loads(Path(self.outputs["report-path"], "report.json").read_text())

    @property
    def verdicts(self):
        return sorted((row["name"], row["split"], row["verdict"]) for row in self.report["skills"])


class Runner:
    """A fresh machine, with a depth-1 checkout that holds no credentials."""

    def __init__(self, project, job, *, permissions=None, **inputs):
        self.project, self.job, github = project, job, project.github
        self.folder = Path(tempfile.mkdtemp(dir=project.folder, prefix="runner-"))
        self.workspace = self.folder / "workspace"
        self.exchange = self.folder / "temp/skilleval/exchange"
        self.cache = self.folder / "home/.cache/skilleval-action" / REPOSITORY
        self.log, self._since = "", (len(project.sessions), len(github.requests))
        checkout = (
            'git init -q --template= "$1" && cd "$1" && git remote add origin "$2" && '
            'git fetch -q --no-tags --depth=1 "$3" "$4" && git checkout -q FETCH_HEAD'
        )
        places = (self.workspace, f"{github.url}/{REPOSITORY}", github.bare, job.sha)
        subprocess.run(["sh", "-c", checkout, "-", *places], check=True)
        (self.folder / "event.json").write_text(json.dumps(job.payload))
        for name in ("output", "summary"):
            (self.folder / name).touch()
        defaults = {
            "token": github.token(permissions or project.permissions(job)),
            "api_key": "" if job.untrusted else KEY,
            "check_workflow": "skilleval.yml",
        }
        self.environ = {
            f"SKILLEVAL_{name.upper()}": str(value)
            for name, value in (defaults | job.inputs | inputs).items()
        } | {
            "GITHUB_API_URL": github.api_url,
            "GITHUB_SERVER_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_EVENT_NAME": job.event,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_SHA": job.sha,
            "GITHUB_REF": job.ref,
            "GITHUB_RUN_ID": str(job.id),
            "GITHUB_RUN_ATTEMPT": str(job.attempt),
            "GITHUB_TRIGGERING_ACTOR": MAINTAINER,
            "GITHUB_WORKSPACE": str(self.workspace),
            "GITHUB_OUTPUT": str(self.folder / "output"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary"),
            "RUNNER_TEMP": str(self.folder / "temp"),
            "RUNNER_TOOL_CACHE": str(self.folder / "tools"),
            "HOME": str(self.folder / "home"),
            "LAB": str(project.lab),
        }
        readable, self._writable = project.caches(job)
        if restored := next(filter(Path.exists, readable), None):
            shutil.copytree(restored, self.cache)

    @property
    def outputs(self):
        pairs = re.findall(
            r"(?ms)^([\w-]+)<<(\w+)\n(.*?)\n\2$", (self.folder / "output").read_text()
        )
        return {name: value for name, _, value in pairs}

    def stage(self, *name):
        with mock.patch.dict(os.environ, self.environ):
            result = skilleval("github", *name)
        self.log += result.output
        return result.exit_code

    def stage_apart(self, name):
        """In a process of its own, so that it can run while another stage does."""
        command = [sys.executable, "-m", "skilleval_action", "github", name]
        done = subprocess.run(
            command, env=os.environ | self.environ, capture_output=True, text=True
        )
        self.log += done.stdout + done.stderr
        return done.returncode

    def measure(self):
        assert self.stage("plan") == 0, self.log
        assert self.stage("run") == 0, self.log
        return self

    def finish(self):
        assert self.stage("report") == 0, self.log
        return self.ended(self.stage("publish"))

    def ended(self, status):
        if "cache-key" in self.outputs and self._writable and self.cache.exists():
            shutil.copytree(self.cache, self._writable, dirs_exist_ok=True)
        if folder := self.outputs.get("sessions-path"):
            self.project.github.add_artifact(self.job.id, "skilleval-sessions-1", Path(folder))
        self.project.finish(self.job, passed=status == 0)
        sessions, requests = self._since
        return Ended(
            status,
            self.log,
            (self.folder / "summary").read_text(),
            self.outputs,
            self.project.sessions[sessions:],
            self.project.github.requests[requests:],
        )


def run(project, job, **options):
    runner = Runner(project, job, **options)
    return runner.ended(runner.stage())
