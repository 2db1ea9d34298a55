"""Reads single files of a zip, and never more of one than is asked for."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.file import File

_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, OverflowError, NotImplementedError)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class Member(NamedTuple):
    path: str
    size: int
    read: Callable[[int], bytes]  # the first n bytes


def members(file: File) -> list[Member]:
    """The files in a zip, without folders and what macOS adds."""
    content = file.read()
    if (count := content.count(b"PK\x01\x02")) > limits.ARCHIVE_FILES:
        raise UsageError(f"{file.name} holds {count:,} files, over the limit of {limits.ARCHIVE_FILES:,}.")
    try:
        packed = zipfile.ZipFile(io.BytesIO(content))
    except _DAMAGE as error:
        size = f"{len(content):,} bytes"
        raise UsageError(f"{file.name} ({size}) is not a zip archive, or was cut short while being copied.") from error
    found = (Member(_path(info), info.file_size, partial(_read, file.name, packed, info)) for info in packed.infolist())
    return [member for member in found if not member.path.endswith("/") and "__MACOSX/" not in member.path]


def _path(info: zipfile.ZipInfo) -> str:
    # macOS and Linux write UTF-8 names without saying so.
    name = (
        info.filename
        if info.flag_bits & _UTF8_NAME
        else info.filename.encode("cp437", "replace").decode(errors="replace")
    )
    return name.replace("\\", "/")


def _read(name: str, packed: zipfile.ZipFile, info: zipfile.ZipInfo, size: int) -> bytes:
    limits.require_within(f"{info.filename} in {name}", size, limits.UNPACKED_BYTES)
    # Python unpacks the other methods whole, however little is asked for.
    if info.flag_bits & _ENCRYPTED or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UsageError(f"{name} has a password or an unusual compression: pack it again as a plain zip.")
    try:
        with packed.open(info) as stream:
            content = stream.read(size)
    except _DAMAGE as error:
        raise UsageError(f"{name} is damaged: {info.filename} cannot be unpacked.") from error
    if len(content) < min(size, info.file_size):
        raise UsageError(f"{name} is damaged: {info.filename} ends after {len(content):,} of {info.file_size:,} bytes.")
    return content
