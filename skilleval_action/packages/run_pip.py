"""A script that runs pip in the Python that sessions use, which may be an old one.

Its first argument is `settings`, `wheels` or `source`, and the others are pip's.
"""

import json
import runpy
import subprocess
import sys
from importlib import import_module, util


def _borrow_pip() -> None:
    """Use the system's pip in a virtual environment that has none."""
    code = "import pip; print(pip.__path__[0] + '/..')"
    found = subprocess.run(["/usr/bin/python3", "-I", "-c", code], capture_output=True, text=True)
    if found.returncode:
        sys.exit("ERROR: python3 has no pip. On Debian or Ubuntu: apt-get install python3-pip")
    sys.path.append(found.stdout.strip())


def _print_settings() -> None:
    options, _ = import_module("pip._internal.commands").create_command("install").parse_args([])
    default = import_module("pip._internal.models.index").PyPI
    indexes = [] if options.no_index else [options.index_url, *options.extra_index_urls]
    is_default = any(url.rstrip("/") == default.simple_url for url in indexes)
    settings = {
        "indexes": indexes,
        "find_links": options.find_links,
        "file_hosts": [default.file_storage_domain] if is_default else [],
        "trusted_hosts": options.trusted_hosts,
        "certificate": options.cert,
    }
    print(json.dumps(settings))


def _forbid_programs(event: str, _: object) -> None:
    # Even with --only-binary, pip builds a source archive that a wheel requires by its URL.
    if event == "subprocess.Popen":
        raise PermissionError("nothing is built from source in this step")


if __name__ == "__main__":
    mode = sys.argv.pop(1)
    if not util.find_spec("pip"):
        _borrow_pip()
    if mode == "settings":
        _print_settings()
    else:
        if mode == "wheels":
            sys.addaudithook(_forbid_programs)
        runpy.run_module("pip", run_name="__main__")
