"""Says what a file is when it is not an MSL2 model."""

from engine import limits
from engine.errors import ModelFileError
from engine.format.layout import IDENTIFIER
from engine.format.source import Source


def require_msl2(source: Source) -> None:
    if source.size > limits.FILE_BYTES:
        raise ModelFileError(f"{source.name} is {limits.in_units(source.size)}, and a .ms file holds at most 2 GiB.")
    if source.read(0, min(source.size, 8)).tobytes()[4:] != IDENTIFIER:
        raise ModelFileError(f"{source.name} is not a MindSpore Lite model: convert it with converter_lite.")
