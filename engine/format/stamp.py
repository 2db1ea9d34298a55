"""Tells whether a file still has the contents that it had, without reading all of a large one.

A copy can keep a file's size, inode and modification time, and then only its status-change time (ctime) moves. But
chmod, chown and a new hard link move that too. A checksum tells the two apart.
"""

import os
import zlib
from io import FileIO
from typing import NamedTuple

_BLOCK_BYTES = 2**13
_SAMPLED_BLOCKS = 32


class Stamp(NamedTuple):
    size: int
    version: tuple[int, int]  # inode and modification time
    status_time: int
    metadata: tuple[int, ...]  # what moves `status_time` and leaves the contents alone
    checksum: int
    whole: bool  # whether the checksum covers every byte, or evenly spaced blocks

    @staticmethod
    def of(file: FileIO, whole: bool = False) -> "Stamp":
        status = os.fstat(file.fileno())
        whole = whole or status.st_size <= _BLOCK_BYTES * _SAMPLED_BLOCKS
        step = _BLOCK_BYTES if whole else status.st_size // _SAMPLED_BLOCKS
        checksum = 0
        for start in range(0, status.st_size, step):
            file.seek(start)
            checksum = zlib.crc32(file.read(_BLOCK_BYTES), checksum)
        metadata = status.st_mode, status.st_uid, status.st_gid, status.st_nlink
        return Stamp(status.st_size, _version(status), _status_time(status), metadata, checksum, whole)

    def renewed(self, file: FileIO) -> "Stamp | None":
        """The file's present stamp, or None if its contents may have changed."""
        status = os.fstat(file.fileno())
        if status.st_size != self.size or _version(status) != self.version:
            return None
        if _status_time(status) == self.status_time:
            return self
        now = Stamp.of(file, self.whole)
        if (now.size, now.version, now.checksum) != (self.size, self.version, self.checksum):
            return None
        # A sample can miss a small overwrite, so it is trusted only where the metadata explain the new time.
        return now if self.whole or now.metadata != self.metadata else None


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_mtime_ns


def _status_time(status: os.stat_result) -> int:
    return 0 if os.name == "nt" else status.st_ctime_ns  # Windows has the time of creation there
