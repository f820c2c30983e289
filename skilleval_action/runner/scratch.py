"""A private temporary folder that goes away whatever was done in it."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    made = Path(tempfile.mkdtemp(prefix="skilleval-")).resolve()
    try:
        yield made
    finally:
        try:
            shutil.rmtree(made)
        except (OSError, RecursionError):
            # Locked folders, or more levels than Python can descend.
            for program in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
                subprocess.run([*program, made], capture_output=True, check=False)
