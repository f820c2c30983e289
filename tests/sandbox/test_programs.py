"""Installed programs work in the sandbox, and the machine's secrets stay outside."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from skilleval_action.sandbox import etc_files, visible_programs
from tests.support.project import SETTINGS, case, suite

pytestmark = pytest.mark.slow

JAVA = (
    "class A { public static void main(String[] a) { java.util.UUID.randomUUID(); } }"  # reads /etc
)
POM = (
    "<project><modelVersion>4.0.0</modelVersion>"
    "<groupId>a</groupId><artifactId>b</artifactId><version>1</version></project>"
)
JOBS = {
    "java": f"echo '{JAVA}' > A.java && java A.java",
    "mvn": f"echo '{POM}' > pom.xml && mvn --offline validate",
    "chromium": "echo Hi > a.html && chromium --headless --print-to-pdf=a.pdf a.html && ls a.pdf",
    "soffice": "echo Hi > a.txt && soffice --headless --convert-to pdf a.txt && ls a.pdf",
}


@pytest.fixture
def succeeds(project):
    def check(command, *granted):
        checks = [{"type": "command", "command": command}]
        grants = f"[grants]\nprograms = {list(map(str, granted))}\n"
        project.repo.commit(
            {"skilleval.toml": SETTINGS + grants, **suite(case("alpha", assertions=checks))}
        )
        result = project.run("run", "demo", "--runs", "1", "--no-cache")
        return result.row["arms"]["head"]["pass_rate"] == 1

    return check


def write(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)


@pytest.mark.parametrize("program", JOBS)
def test_a_program_of_the_system_does_its_job(succeeds, program):
    if not visible_programs.in_system(program):
        pytest.skip(f"{program} is not installed")
    assert succeeds(JOBS[program])


def test_of_etc_only_shipped_and_essential_files_come_in(succeeds, tmp_path, monkeypatch):
    shipped = ("tool/defaults", "maven/settings.xml", "tool/private", "profile")
    write(tmp_path / "etc", dict.fromkeys((*shipped, "java-21/security/java.security"), "plain"))
    added = ("maven/settings.xml", "tool/token", "java-21/management/jmxremote.password", "npmrc")
    write(tmp_path / "etc", dict.fromkeys(added, "CANARY"))
    (tmp_path / "etc/tool/private").chmod(0o600)
    md5 = hashlib.md5(b"plain").hexdigest()
    write(tmp_path, {"status": "Conffiles:" + "".join(f"\n /etc/{n} {md5}" for n in shipped)})
    monkeypatch.setattr(etc_files, "ETC", tmp_path / "etc")
    monkeypatch.setattr(etc_files, "DPKG_STATUS", tmp_path / "status")

    assert succeeds("cd /etc && cat tool/defaults java-21/security/java.security")
    assert not succeeds("grep -r CANARY /etc")
    assert not succeeds("cat /etc/tool/private || cat /etc/profile")


@pytest.mark.parametrize("granted", ["python", "python3"])
def test_a_granted_python_has_both_names(succeeds, tmp_path, granted):
    write(tmp_path, {f"own/bin/{granted}": "#!/bin/sh\necho own"})

    assert succeeds('[ "$(python)$(python3)" = ownown ]', tmp_path / "own/bin" / granted)


def test_a_shim_grants_the_program_behind_it(succeeds, tmp_path, monkeypatch):
    root = tmp_path / ".pyenv"
    write(root, {"shims/tide": "#!/bin/sh\nexit 1", "versions/1/bin/tide": "#!/bin/sh\necho high"})
    write(root, {"bin/pyenv": f'#!/bin/sh\n[ "$1" = which ] && echo {root}/versions/1/bin/$2'})
    monkeypatch.setenv("PATH", str(root / "shims"), prepend=os.pathsep)

    assert succeeds("tide | grep high", "tide")


def test_maven_outside_the_system_works_without_its_passwords(succeeds, tmp_path):
    if not visible_programs.in_system("mvn"):
        pytest.skip("mvn is not installed")
    home = shutil.copytree(Path(shutil.which("mvn")).resolve().parents[1], tmp_path / "maven")

    assert succeeds(f"{JOBS['mvn']} && [ ! -e {home}/conf/settings.xml ]", home / "bin/mvn")
