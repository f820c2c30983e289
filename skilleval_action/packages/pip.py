"""Installs Python packages with pip, from the indexes in the user's pip settings."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from skilleval_action.core.content import Frozen
from skilleval_action.core.settings import Grants
from skilleval_action.packages import base, names
from skilleval_action.sandbox.base import Software

PREFIX = names.PYPI
RUNTIME = "python3"
LINK = "python-packages"
STARTUP = "startup"
CERTIFICATE = "registry.pem"
_OPTIONS = (
    *("--target", "site", "--no-input", "--no-cache-dir", "--disable-pip-version-check"),
    *("--retries", "2", "--progress-bar", "off"),
)


class _Settings(Frozen):
    indexes: tuple[str, ...]
    find_links: tuple[str, ...]
    file_hosts: tuple[str, ...]
    trusted_hosts: tuple[str, ...]
    certificate: str | None

    @property
    def urls(self) -> list[str]:
        return list(filter(_is_remote, (*self.indexes, *self.find_links)))

    @property
    def folders(self) -> list[Path]:
        """Local sources. An index links to files beside it."""
        indexes = [_path(place).parent for place in self.indexes if not _is_remote(place)]
        found = [*indexes, *(_path(place) for place in self.find_links if not _is_remote(place))]
        return [path for path in found if path.is_absolute() and path != path.parent]

    def variables(self, *, local: bool) -> dict[str, str]:
        indexes, links = (
            [_as_url(place) for place in places if local or _is_remote(place)]
            for places in (self.indexes, self.find_links)
        )
        values = {
            "PIP_NO_INDEX": "" if indexes else "1",
            "PIP_INDEX_URL": " ".join(indexes[:1]),
            "PIP_EXTRA_INDEX_URL": " ".join(indexes[1:]),
            "PIP_FIND_LINKS": " ".join(links),
            "PIP_TRUSTED_HOST": " ".join(self.trusted_hosts),
        }
        return {name: value for name, value in values.items() if value}


def install(wanted: Sequence[str], installer: base.Installer) -> None:
    """Try wheels alone, and then source archives, whose code must not see a credential."""
    script = Path(__file__).with_name("run_pip.py").read_text("utf-8")
    asking: list[str | Path] = [installer.program(RUNTIME), "-I", "-c", script, "settings"]
    settings = _Settings.model_validate_json(installer.read_settings("pip", asking))
    hosts = [*map(base.host_of, settings.urls), *settings.file_hosts]
    secrets = base.credentials_in(settings.urls)
    argv, options = [RUNTIME, "-I", "-c", script], list(_OPTIONS)
    if certificate := settings.certificate or installer.environ.get("REQUESTS_CA_BUNDLE"):
        shutil.copyfile(certificate, installer.folder / CERTIFICATE)
        options += ["--cert", CERTIFICATE]
    # Before any package's code can put a link in its place.
    (installer.folder / STARTUP).mkdir()
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), installer.folder / STARTUP)
    errors = installer.run(
        [*argv, "wheels", "install", *options, "--only-binary", ":all:", *wanted],
        settings.variables(local=True),
        hosts=[*hosts, *installer.grants.hosts],
        readable=settings.folders,
        secrets=secrets,
    )
    if errors and settings.urls and not secrets:
        command = [*argv, "source", "install", *options, *wanted]
        errors = installer.run(command, settings.variables(local=False), hosts=hosts)
    if errors:
        raise base.CannotInstall(_cause(errors))


def software(folder: Path, grants: Grants) -> Software:
    variables: dict[str, str | Path] = {
        "PYTHONPATH": Path(LINK, "site"),
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    if not grants.hosts:  # so that pip does not wait for a network that is not there
        variables["PIP_NO_INDEX"] = "1"
    return Software({LINK: folder}, [Path(LINK, "site/bin")], variables)


def software_by_script(folders: Mapping[str, Path], grants: Grants) -> Software:
    """Describe a folder for each script. The first serves all other code."""
    distinct = dict.fromkeys(folders.values())
    links = {folder: f"{LINK}-{number}" for number, folder in enumerate(distinct, 1)}
    first = next(iter(links))
    # A script that the skill links to elsewhere has a path that starts with `../`.
    scripts = [(script.replace("../", ""), links[folder]) for script, folder in folders.items()]
    variables: dict[str, str | Path] = {
        **software(first, grants).variables,
        "PYTHONPATH": Path(links[first], STARTUP),
        "SKILLEVAL_SCRIPT_PACKAGES": json.dumps(scripts),
    }
    programs = [Path(link, "site/bin") for link in links.values()]
    return Software({link: folder for folder, link in links.items()}, programs, variables)


def _cause(errors: str) -> str:
    """Pick the last error from pip's output, with any fault of the connection before it."""
    stated = re.findall(r"^ *(?:ERROR|error): (?!ResolutionImpossible)(.+)", errors, re.MULTILINE)
    broken = re.findall(r"connection broken by '(.+)'", errors)
    cause = stated[-1] if stated else errors.partition("\n")[0]
    if re.search("require a different python|requires a different Python", errors):
        return f"{cause}. If it needs a newer Python, name one in grants.programs"
    return f"{cause}. The index did not answer: {broken[-1]}" if broken else cause


def _is_remote(place: str) -> bool:
    return place.startswith(("http://", "https://"))


def _path(place: str) -> Path:
    return Path(unquote(urlsplit(place).path) if place.startswith("file:") else place).expanduser()


def _as_url(place: str) -> str:
    return place if _is_remote(place) else _path(place).absolute().as_uri()
