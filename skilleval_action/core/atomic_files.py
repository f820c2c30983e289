"""Writes a file so that no reader ever sees half of it."""

import os
from collections.abc import Iterable
from pathlib import Path


def write(path: Path, data: str | bytes | Iterable[str | bytes]) -> None:
    """Replace `path` with `data`, text as UTF-8. A symlink at `path` is replaced, not followed."""
    parts = [data] if isinstance(data, str | bytes) else data
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            file.writelines(p.encode(errors="replace") if isinstance(p, str) else p for p in parts)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
