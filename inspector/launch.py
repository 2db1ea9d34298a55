"""The only paths that the page ever reads: the file or folder named when the server was started."""

import sys
from itertools import islice
from pathlib import Path

_MOST_FILES = 500


def named_path() -> Path | None:
    return Path(sys.argv[1]) if len(sys.argv) > 1 else None


def shown_name(name: str) -> str:
    """In an ASCII locale, Python gives the bytes of a file's name undecoded."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def launched_models() -> dict[str, Path]:
    """By the name shown to visitors. A link that leads out of the folder was not named, and is left out."""
    path = named_path()
    if path is None:
        return {}
    if not path.is_dir():
        return {shown_name(path.name): path}
    folder = path.resolve()
    found = (file for file in folder.rglob("*.[mM][sS]") if file.is_file() and file.resolve().is_relative_to(folder))
    return {shown_name(file.relative_to(folder).as_posix()): file for file in sorted(islice(found, _MOST_FILES))}
