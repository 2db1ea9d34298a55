"""The input and expected-output files of MindSpore Lite's `benchmark`."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.base.limits import RANK
from engine.base.progress import tracked
from engine.files import limits
from engine.files.file import File
from engine.files.notation import numbers, plain, shown
from engine.ir.graph import Shape

_BATCH = 100_000  # words are turned into numbers this many at a time, since each takes far more room as a word
_PIECE = re.compile(rf".{{1,{_BATCH}}}\S*")


class Expected(NamedTuple):
    name: str  # of an output tensor
    values: np.ndarray


def read_expected(file: File) -> list[Expected]:
    """Per output, a line with its name, rank and sizes, and then its values on one line or several."""
    text = file.text(limits.EXPECTED_BYTES)
    lines = (found[0] for found in re.finditer(r"\S[^\r\n]*", text))
    outputs: list[Expected] = []
    for line in lines:
        name, shape = _heading(f"The heading of output {len(outputs) + 1} in {file.name}", line)
        outputs.append(Expected(name, _values(file.name, name, shape, lines)))
    if not outputs:
        raise UsageError(f"{file.name} is empty.")
    return outputs


def _heading(where: str, line: str) -> tuple[str, Shape]:
    name, *sizes = line.split(maxsplit=RANK + 2)
    if not sizes or not all(size.isdecimal() and len(size) <= 10 for size in sizes):
        form = "an output's name, rank and sizes, such as 'scores 2 1 10'"
        raise UsageError(f"{where} should be {form}, but is {shown(line.strip())}.")
    rank, *shape = map(int, sizes)
    if rank != len(shape) or 0 in shape:
        raise UsageError(f"{where} gives {name:.80} the rank {rank}, so it needs {rank} sizes above 0, not {shape}.")
    return name, tuple(shape)


def _batches(lines: Iterator[str], needed: int) -> Iterator[list[str]]:
    """The words of as many whole lines as it takes."""
    words: list[str] = []
    for line in lines:
        for piece in _PIECE.findall(line):
            words += (piece if piece.isascii() else plain(piece)).split()
            if len(words) >= _BATCH:
                yield words
                needed = needed - len(words)
                words = []
        if len(words) >= needed:
            break
    yield words


def _values(origin: str, name: str, shape: Shape, lines: Iterator[str]) -> np.ndarray:
    needed = math.prod(shape)
    wanted = f"{name:.80} {list(shape)} takes {needed:,}"
    try:
        parts = [numbers(words) for words in _batches(lines, needed)]
    except UsageError as error:
        raise UsageError(f"In {origin}, {wanted} values, but {error}") from error
    count = sum(part.size for part in parts)
    if count != needed:
        cause = "the file was cut short" if count < needed else "the sizes are wrong"
        raise UsageError(f"{origin} has {count:,} values where {wanted}: most likely {cause}.")
    return np.concatenate(parts).reshape(shape)


def expected_text(outputs: Iterable[tuple[str, np.ndarray]]) -> str:
    """What --benchmarkDataFile takes, with the digits that give each float back exactly."""
    lines = []
    for name, array in outputs:
        if name.split() != [name] or not array.size or array.dtype.kind not in "fiub":
            rule = "needs at least one number in each output and no white space in its name"
            raise UsageError(f"benchmark {rule}, but {name!r} is {array.dtype} {list(array.shape)}.")
        exact = array.astype({"bool": "uint8", "float16": "float32"}.get(array.dtype.name, array.dtype), copy=False)
        starts = range(0, exact.size, _BATCH)
        pieces = (exact.flat[start : start + _BATCH] for start in tracked(starts, "Writing the outputs", len(starts)))
        lines.append(" ".join(map(str, (name, array.ndim, *array.shape))))
        lines.append(" ".join(" ".join(map(str, piece)) for piece in pieces))
    return "".join(f"{line}\n" for line in lines)


def input_bytes(array: np.ndarray) -> bytes:
    """What --inDataFile takes."""
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
