"""Rewrites the markup that office-oxide would misread."""

import io
import re
import zipfile
from pathlib import Path

REWRITES = {
    # It takes the numbers that place a comment's box for the comment's text.
    "xl/comments": (re.compile(rb"<xdr:(col|row|colOff|rowOff)>-?\d+</xdr:\1>"), b""),
    # It skips a positional tab, which joins the words on either side.
    "word/": (re.compile(rb"(</?(?:\w+:)?)ptab\b"), rb"\1tab"),
}


def of(path: Path) -> bytes:
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(data := io.BytesIO(), "w") as new:
        for name in dict.fromkeys(old.namelist()):
            part = old.read(name)
            for start, (pattern, replacement) in REWRITES.items():
                if name.startswith(start) and name.endswith(".xml"):
                    part = pattern.sub(replacement, part)
            new.writestr(name, part)
    return data.getvalue()
