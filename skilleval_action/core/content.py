"""File contents, and the hashes that everything stored is keyed by."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable record that survives a trip through JSON, bytes included."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64"
    )

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        # A cached hash of the original must not pass for the copy's.
        if "key" not in type(self).model_fields:
            copy.__dict__.pop("key", None)
        return copy


class File(Frozen):
    data: bytes
    executable: bool = False

    @property
    def text(self) -> str:
        """For display and for models: bytes that are not UTF-8 are replaced."""
        return self.data.decode("utf-8-sig", errors="replace")


Files = Mapping[str, File]
"""Files by relative POSIX path."""


def digest(*parts: object) -> str:
    """A stable hash of JSON values, bytes and records."""
    text = json.dumps(parts, sort_keys=True, default=_hashable)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _hashable(value: object) -> object:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, BaseModel):
        # Defaults are left out, so that a new optional field keeps stored keys valid.
        former = getattr(value, "FORMER_DEFAULTS", {})
        stated = {
            name: getattr(value, name)
            for name, field in type(value).model_fields.items()
            if getattr(value, name) != field.get_default(call_default_factory=True)
            and (name, getattr(value, name)) not in former.items()
        }
        return stated | {"": type(value).__name__}
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"cannot hash a {type(value).__name__}")


def write_files(files: Files, folder: Path) -> None:
    for name, file in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.data)
        if file.executable:
            path.chmod(0o755)
