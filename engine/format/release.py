"""The release of the converter that wrote a file. It says nothing of the device."""

import re

Release = tuple[int, int]


def release_of(version: str) -> Release | None:
    """None if the version is empty, as some converters leave it, or foreign."""
    found = re.match(r"MindSpore Lite (\d{1,4})\.(\d{1,4})", version)
    return (int(found[1]), int(found[2])) if found else None
