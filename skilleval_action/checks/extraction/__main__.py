"""Prints what a document holds, as JSON with the fields of `document_reader.Document`."""

import sys
from pathlib import Path

from .contents import Contents


def main(path: Path) -> None:
    contents = Contents()
    if path.suffix == ".pdf":
        from .pdf import read
    elif path.suffix in (".xlsx", ".xlsm"):
        from .workbook import read
    else:
        from .office import read
    read(path, contents)
    sys.stdout.buffer.write(contents.to_json().encode(errors="replace"))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Exception as error:  # a damaged file can make a library raise anything
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
