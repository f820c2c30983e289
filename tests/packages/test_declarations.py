import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.core.content import File
from skilleval_action.core.settings import Grants
from skilleval_action.packages import declarations, installation, names
from skilleval_action.packages.base import CannotInstall
from skilleval_action.pipeline import missing_dependencies
from skilleval_action.report.schema import SessionReport

SCRIPT = '#!/bin/env python\n# /// script\n# dependencies = [\n#   "rich>=13",\n#\n# ]\n# ///\n'
MANIFEST = {
    "dependencies": {"@a/b": "^1.2", "c": "", "d": "file:../d", "e": "user/repo", "f": "."},
    "devDependencies": {"jest": "*"},
}
FILES = {
    "requirements.txt": "# Tools\npillow >= 10  # images\n-r more.txt\n-e .\n--index-url http://a\n",
    "more.txt": 'a[b]==1 ; python_version < "4" \\\n  --hash=sha256:0\nb @ http://a/b\n-r more.txt',
    "scripts/pyproject.toml": '[project]\ndependencies = ["lxml", "own_lib"]\n'
    '[tool.uv.sources]\nown-lib = {path = ".."}',
    "scripts/package.json": json.dumps(MANIFEST),
    "scripts/run.py": SCRIPT,
    "templates/app/package.json": '{"dependencies": {"react": "19"}}',
    "sample/requirements.txt": "django",
}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_only_the_skills_own_registry_packages_are_declared(saved):
    files = {path: File(data=saved(text).encode()) for path, text in FILES.items()}

    assert declarations.declared(files) == (
        *("npm:@a/b@^1.2", "npm:c@*", 'pypi:a[b]==1 ; python_version < "4"'),
        *("pypi:lxml", "pypi:pillow >= 10", "pypi:rich>=13 # scripts/run.py"),
    )


@given(st.sampled_from(sorted(FILES)), st.integers(0, 150), st.text(max_size=5))
def test_a_damaged_file_costs_no_other_files_packages(path, cut, junk):
    texts = {path: FILES[path][:cut] + junk, "other.py": SCRIPT}
    files = {name: File(data=text.encode(errors="replace")) for name, text in texts.items()}

    assert "pypi:rich>=13" in map(names.bare, declarations.declared(files))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_requirements_are_read_in_each_encoding_that_pip_reads(encoding):
    files = {"requirements.txt": File(data="\ufeffa==1\r\nb\r\n".encode(encoding))}

    assert declarations.declared(files) == ("pypi:a==1", "pypi:b")


def test_a_constraint_pins_a_required_package_and_adds_none():
    texts = {"requirements.txt": '-c "pins.txt"\nA_b', "pins.txt": "a-b==1\nc==2"}
    files = {path: File(data=text.encode()) for path, text in texts.items()}

    assert declarations.declared(files) == ("pypi:A_b", "pypi:a-b==1")


def test_a_script_needs_no_extension():
    assert declarations.declared({"scripts/run": File(data=SCRIPT.encode())}) == ("pypi:rich>=13",)


@pytest.mark.parametrize("name", ["rich", "pypi:--pre", "pypi:a.whl", "npm:a@git+ssh://b", "npm:."])
def test_a_name_that_is_no_registry_package_is_refused(name):
    with pytest.raises(CannotInstall, match="Write pypi:NAME or npm:NAME"):
        installation.install([name], Grants(), {})


@pytest.mark.parametrize(
    ("error", "line"),
    [
        ("No module named 'PIL.Image'", 'packages = ["pypi:pillow"]'),
        ("No matching distribution found for a-b==1", 'packages = ["pypi:a-b"]'),
        ("Cannot find module '@a/b/c'\nNo module named d", 'packages = ["pypi:d", "npm:@a/b"]'),
        ("request to http://r/@a%2fb failed: cache mode is", 'packages = ["npm:@a/b"]'),
        ("bash: line 1: pandoc: command not found", 'programs = ["pandoc"]'),
        ("curl: (6) Could not resolve host: example.com", 'hosts = ["example.com"]'),
        ("skilleval: example.com:80 is not in grants.hosts.", 'hosts = ["example.com"]'),
        ("skilleval: example.com:8080 is not in grants.hosts.", 'hosts = ["example.com:8080"]'),
    ],
)
def test_an_error_gives_the_line_of_settings_that_mends_it(error, line):
    session = SessionReport(case="a", arm="head", repeat="0", answer=error)

    assert f"add `{line}` under `[grants]`" in missing_dependencies.advice([session])
