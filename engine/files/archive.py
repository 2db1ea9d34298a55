"""Reads single files of a zip, and never more of one than is asked for."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.file import File

_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, OverflowError, NotImplementedError)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class Member(NamedTuple):
    path: str
    size: int
    read: Callable[[int], bytes]  # the first n bytes


class _Stream(io.RawIOBase):
    """As BytesIO, which would copy the content into memory."""

    def __init__(self, content: memoryview) -> None:
        self._content = content
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, len(self._content))[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        part = self._content[self._position : self._position + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)


def members(file: File) -> list[Member]:
    """The files in a zip, without folders and what macOS adds."""
    content = file.view()
    if (count := sum(1 for _ in re.finditer(b"PK\x01\x02", content))) > limits.ARCHIVE_FILES:
        raise UsageError(f"{file.name} holds {count:,} files, over the limit of {limits.ARCHIVE_FILES:,}.")
    try:
        packed = zipfile.ZipFile(io.BufferedReader(_Stream(content)))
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
