"""Installs Node packages with npm, from the registries in the user's npm settings."""

import json
import logging
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from skilleval_action.core.settings import Grants
from skilleval_action.packages import base, names
from skilleval_action.sandbox.base import Software

log = logging.getLogger(__name__)

PREFIX = names.NPM
RUNTIME = "node"
LINK = "node-packages"
MODULES = "lib/node_modules"
"""Where npm keeps global packages, so that `npm root -g` and `npx` find them."""
CERTIFICATE = "registry.pem"
VARIABLE = "npm_config_"
_REGISTRY = re.compile(r"(@[\w.-]+:)?registry")
_CREDENTIAL = re.compile(r"//.+:(_authToken|_auth|_password|username)")
_OPTIONS = (
    *("--prefix", "lib", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"),
    *("--no-package-lock", "--fetch-retries=1", "--fetch-retry-mintimeout=1000"),
)


def install(wanted: Sequence[str], installer: base.Installer) -> None:
    """Download with the user's credentials, then run install scripts with none and no network."""
    folder, settings = installer.folder, _settings(installer)
    registries = {key: value for key, value in settings.items() if _REGISTRY.fullmatch(key)}
    credentials = {key: value for key, value in settings.items() if _CREDENTIAL.fullmatch(key)}
    (folder / "lib").mkdir()
    (folder / "lib/package.json").write_text("{}")
    (folder / "bin").symlink_to(f"{MODULES}/.bin")
    (folder / "wrapper").mkdir()
    shutil.copyfile(Path(__file__).with_name("npm_wrapper.cjs"), folder / "wrapper/npm")
    (folder / "wrapper/npm").chmod(0o755)
    variables = {"NPMRC": "\n".join(f"{k}={v}" for k, v in (registries | credentials).items())}
    if certificate := settings.get("cafile") or installer.environ.get("NODE_EXTRA_CA_CERTS"):
        shutil.copyfile(certificate, folder / CERTIFICATE)
        variables["NODE_EXTRA_CA_CERTS"] = CERTIFICATE
    # A package from git is built even with --ignore-scripts.
    download = 'printf %s "$NPMRC" > ~/.npmrc && exec npm install --ignore-scripts --git=false "$@"'
    errors = installer.run(
        ["sh", "-c", download, "npm", *_OPTIONS, *wanted],
        variables,
        hosts=[*map(base.host_of, registries.values()), *installer.grants.hosts],
        secrets=[*credentials.values(), *base.credentials_in(registries.values())],
    )
    if errors:
        raise base.CannotInstall(_cause(errors))
    (folder / MODULES / ".package-lock.json").unlink(missing_ok=True)  # it holds the URLs
    building = {
        f"{VARIABLE}nodedir": str(installer.program(RUNTIME).resolve().parent.parent),
        f"{VARIABLE}dangerously_allow_all_scripts": "true",
    }
    # Many such scripts only download an extra, without which the package still works.
    if errors := installer.run(["npm", "rebuild", *_OPTIONS], building):
        log.debug("An install script failed, and its package is kept as it is: %s", _cause(errors))


def software(folder: Path, grants: Grants) -> Software:
    variables: dict[str, str | Path] = {
        "NODE_PATH": Path(LINK, MODULES),
        f"{VARIABLE}prefix": Path(LINK),
    }
    if not grants.hosts:  # so that npm does not wait for a network that is not there
        variables[f"{VARIABLE}offline"] = "true"
    # `import` ignores NODE_PATH, and looks in the folders above the script.
    folders = {LINK: folder, "node_modules": folder / MODULES}
    return Software(folders, [Path(LINK, "wrapper"), Path(LINK, "bin")], variables)


def _settings(installer: base.Installer) -> dict[str, str]:
    """Return npm's settings, with the credentials that `npm config` does not print."""
    environ = installer.environ
    asking: list[str | Path] = [installer.program("npm"), "config", "list", "--json"]
    listed = json.loads(installer.read_settings("npm", asking))
    settings = {key: value for key, value in listed.items() if isinstance(value, str)}
    if (own := Path(settings["userconfig"])).is_file():
        for line in own.read_text("utf-8-sig", "replace").splitlines():
            line = re.sub(r"\$\{(\w+)\??\}", lambda found: environ.get(found[1], ""), line)
            key, _, value = (part.strip(" \t\"'") for part in line.partition("="))
            if _REGISTRY.fullmatch(key) or _CREDENTIAL.fullmatch(key):
                settings[key] = value
    for name, value in environ.items():
        if name.lower().startswith(VARIABLE) and value:
            key = name[len(VARIABLE) :]
            settings[key if key.startswith("//") else key.lower()] = value
    return settings


def _cause(errors: str) -> str:
    """Pick the line that says what went wrong from npm's output."""
    line = r"^npm (?:error|ERR!) (?!code |errno |syscall )(?:notarget )?(.{12,})"
    found = re.search(line, errors, re.MULTILINE)
    return found[1] if found else errors.partition("\n")[0]
