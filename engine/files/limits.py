"""Sizes past which a user's file is refused unread. docs/limits.md lists them."""

from engine.base.errors import UsageError
from engine.base.limits import in_units

FILE_BYTES = 2**31  # an archive too
UNPACKED_BYTES = 2**31  # what is unpacked at once: one file of a dump, or all inputs in an .npz
ARCHIVE_FILES = 500_000  # a dump folder too
EXPECTED_BYTES = 2**27
VALUES_BYTES = 2**24  # a tensor as text
LABELS_BYTES = 2**22
TYPED_CHARACTERS = 20_000  # a shape or a parameter
PICTURE_PIXELS = 80_000_000


def require_within(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UsageError(f"{name} takes {in_units(min(size, 2**999))}, over the limit of {in_units(limit)}.")
