"""The page's style and scripts, and the policy under which nothing else runs or loads."""

import base64
import hashlib
import re
from pathlib import Path

from markupsafe import Markup

FOLDER = Path(__file__).with_name("templates")
SCRIPTS = ("elements", "answers", "files", "verdicts", "compare", "navigation")
# Inline styles are allowed for previews of HTML files, which inherit this policy.
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src '{script}'; img-src data:; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)


def style() -> Markup:
    return Markup(_read(FOLDER / "page.css"))


def script() -> Markup:
    """Join the libraries, their licences and the page's own code."""
    licences = _read(FOLDER / "vendor" / "LICENSES.txt")
    libraries = ";\n".join(map(_read, sorted((FOLDER / "vendor").glob("*.js"))))
    libraries = re.sub(r"//# sourceMappingURL=\S+", "", libraries)
    # Inside a script element, `<!--` changes how the browser looks for the element's end.
    libraries = libraries.replace("<!--", r"\x3C!--")
    own = "\n".join(_read(FOLDER / "scripts" / f"{name}.js") for name in SCRIPTS)
    return Markup(f'/*\n{licences}*/\n{libraries};\n(() => {{\n"use strict";\n{own}}})();')


def policy(script: str) -> str:
    hashed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return POLICY.format(script=f"sha256-{hashed}")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
