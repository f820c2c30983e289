"""The eval-hillclimb skill, which ships with the package."""

from pathlib import Path

from skilleval_action.core.content import File, write_files
from skilleval_action.core.errors import InputError

NAME = "eval-hillclimb"
DIFFERS = "{folder} exists and differs from this release's skill. Remove it to install afresh."

_IN_WHEEL = Path(__file__).with_name("skill")
_IN_CHECKOUT = Path(__file__).parents[2] / "skills" / NAME


def install(skills_folder: Path) -> Path:
    source = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT
    files = {
        path.relative_to(source).as_posix(): File(data=path.read_bytes())
        for path in (source / "SKILL.md", *source.glob("references/*"))
    }
    folder = skills_folder / NAME
    missing = {name: file for name, file in files.items() if not (folder / name).exists()}
    if any((folder / name).read_bytes() != files[name].data for name in files.keys() - missing):
        raise InputError(DIFFERS.format(folder=folder))
    write_files(missing, folder)
    return folder
