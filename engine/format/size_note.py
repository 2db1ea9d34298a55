"""A saved file's note of an input size that its nodes still hold. It stands at the end of the graph's name."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_NUMBERS = r"(?:-1|\d{1,10})(?:,(?:-1|\d{1,10}))*"
_OPENING = " [baked-size: "
_CONTENT = r"(?:made for ([-0-9,;]*)|at nodes ([0-9,]*); perhaps at ([0-9,]*))\]"


class SizeNote(NamedTuple):
    """Either the shapes, or where other edits rule out a return to them, the nodes."""

    made_for: Mapping[int, tuple[int, ...]]  # by input tensor
    stale: Sequence[int] = ()  # nodes that hold the old size
    doubted: Sequence[int] = ()  # nodes that may


def split_name(name: str, inputs: Sequence[int]) -> tuple[str, SizeNote | None]:
    """A graph's stored name without its note, and the note."""
    bare, opening, content = name.rpartition(_OPENING)
    match = re.fullmatch(_CONTENT, content) if opening else None
    if match is None:
        return name, None
    shapes, stale, doubted = match.groups("")
    made_for = dict(zip(inputs, map(_numbers, shapes.split(";")))) if shapes else {}
    return bare, SizeNote(made_for, _numbers(stale), _numbers(doubted))


def noted_name(name: str | bytes, note: SizeNote | None, inputs: Sequence[int], places: Mapping[int, int]) -> bytes:
    """With this note in the place of any other. `places` has each node's position in the file."""
    bare, _ = split_name(name if isinstance(name, str) else name.decode(errors="surrogateescape"), ())
    if note and note.made_for:
        bare += f"{_OPENING}made for {';'.join(_listed(note.made_for.get(index, ())) for index in inputs)}]"
    elif note:
        stale, doubted = (_listed([places[index] for index in nodes]) for nodes in (note.stale, note.doubted))
        bare += f"{_OPENING}at nodes {stale}; perhaps at {doubted}]"
    return bare.encode(errors="surrogateescape")


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(","))) if re.fullmatch(_NUMBERS, text) else ()


def _listed(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))
