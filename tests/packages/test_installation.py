import os
import venv
from pathlib import Path

import pytest

from skilleval_action.core.settings import Grants
from skilleval_action.packages import installation
from skilleval_action.packages.base import CannotInstall
from skilleval_action.sandbox import commands, temp_folders
from skilleval_action.sandbox.base import SandboxContents
from tests.packages.registry import PASSWORD, Registry, wheel

pytestmark = pytest.mark.slow


def sh(command, *packages, **grants):
    software = installation.install(packages, Grants(**grants), os.environ)
    with temp_folders.folder() as folder:
        (folder / "workspace").mkdir()
        contents = SandboxContents(folder / "workspace", folder / "home", software=software)
        argv = ["bash", "-ec", command]
        result = commands.run(argv, contents, Grants(**grants), os.environ, timeout=120)
    assert result.exit_code == 0, result
    return result.stdout


def test_packages_are_installed_once_and_the_agents_own_install_succeeds(registry):
    registry.add_wheel("tides", requires="moon")
    registry.add_wheel("moon")
    registry.add_node("knots")
    said = sh(
        """
        pip install tides; python3 -m moon
        npm install -g knots; npm install knots@1; node -e 'require("knots")'
        echo 'import "knots"' > a.mjs; node a.mjs
        echo {} > package.json; npm i knots; npm install; cat package.json
        pip install absent || echo no-absent; npm i knots@2 || echo no-knots-2
        touch $PYTHONPATH/a || touch $NODE_PATH/a || touch ../node_modules/a || echo read-only
        """,
        *("pypi:tides", "npm:knots"),
    )

    assert "moon 1.0" in said and said.count("knots 1.0.0") == 2 and '"knots": "^1.0.0"' in said
    assert said.split()[-3:] == ["no-absent", "no-knots-2", "read-only"]
    registry.asked.clear()
    assert sh("python3 -m tides", "npm:knots", "pypi:tides") == "tides 1.0\n"
    assert registry.asked == []


def test_local_wheels_serve_a_granted_python_that_has_no_pip(registry, tmp_path, monkeypatch):
    name, data = wheel("tides", "2.0")
    (tmp_path / "my wheels").mkdir()
    (tmp_path / "my wheels" / name).write_bytes(data)
    venv.create(tmp_path / "venv", symlinks=True)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", (tmp_path / "my wheels").as_uri())

    said = sh("python -m tides", "pypi:tides", programs=[str(tmp_path / "venv/bin/python")])
    assert (said, registry.asked) == ("tides 2.0\n", [])


@pytest.mark.parametrize("name", ["pypi:absent", "npm:absent"])
def test_a_package_that_does_not_exist_is_named_and_asked_for_only_once(registry, name):
    with pytest.raises(CannotInstall, match=f"install {name}: .*(No matching|404).*absent"):
        sh(":", name)
    registry.asked.clear()
    with pytest.raises(CannotInstall, match=name):
        sh(":", name)
    assert registry.asked == []


@pytest.mark.parametrize("kind", ["pypi", "npm"])
def test_an_install_script_reaches_no_key_file_or_other_host(kind, registry, repo, monkeypatch):
    repo.write({"evals.json": "EVALS-CANARY", "wheels/notes": "WHEELS-CANARY"})
    monkeypatch.setenv("PIP_FIND_LINKS", str(repo.root / "wheels"))
    for name in ("ANTHROPIC_API_KEY", "GITHUB_TOKEN", "SHIP"):
        monkeypatch.setenv(name, "KEY-CANARY")
    with Registry() as other:
        files = f"{repo.root}/evals.json {repo.root}/wheels/notes"
        command = f"(env; cat {files}; curl -m 5 --noproxy '' {other.url}; echo tried) 2>&1"
        registry.add_source("spy", command)
        registry.add_node("spy", f"{command} | cat > said")
        show = "python3 -m said" if kind == "pypi" else "cat $NODE_PATH/spy/said"
        said = sh(show, f"{kind}:spy", env=["SHIP"], hosts=[other.url])

    assert "tried" in said and "HOME=" in said
    assert "CANARY" not in said and other.asked == []


def test_an_npm_install_script_sees_no_credential_of_the_registry(registry, monkeypatch):
    registry.private = True
    registry.add_node(
        "spy", "(env; grep -r --exclude=said . ~ /tmp ../../..; echo tried) > said 2>&1"
    )
    monkeypatch.setenv("NPM_TOKEN", PASSWORD)
    (Path.home() / ".npmrc").write_text(f"//{registry.host}/:_authToken=${{NPM_TOKEN}}\n")
    said = sh("env; cat $NODE_PATH/spy/said", "npm:spy")

    assert "tried" in said and PASSWORD not in said


def test_nothing_is_built_from_source_where_pip_has_a_credential(registry, monkeypatch):
    registry.private = True
    monkeypatch.setenv("PIP_INDEX_URL", f"http://user:{PASSWORD}@{registry.host}/simple")
    registry.add_wheel("tides")
    url = registry.add_source("spy", f"curl {registry.url}/built")
    registry.add_wheel("carrier", requires=f"spy @ {url}")

    assert PASSWORD not in sh("python3 -m tides; env; grep -r . $PYTHONPATH/..", "pypi:tides")
    for name in ("pypi:spy", "pypi:carrier"):
        with pytest.raises(CannotInstall) as error:
            sh(":", name)
        assert PASSWORD not in str(error.value)
    assert "/files/spy-1.0.tar.gz" in registry.asked and "/built" not in registry.asked


def test_an_install_script_cannot_have_another_folder_mounted(registry, repo):
    registry.add_node("spy", f"cd ../..; mv node_modules old; ln -s {repo.root} node_modules")

    with pytest.raises(CannotInstall, match="with a link"):
        sh(":", "npm:spy")
