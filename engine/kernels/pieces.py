"""Cache blocking: a chain of steps runs on one piece of a tensor at a time, so that its data stay in the cache."""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from engine.base import memory
from engine.base.cores import share
from engine.ir.graph import Shape

PIECE = 3 * 2**14  # cells, for a chain with several arrays in play
BAND = 2**17  # cells, for one that goes over a single array
_RUN = 2**13  # numpy copies shorter rows to a buffer, to broadcast over them
_SHARED_PIECES = 8  # fewer are not worth waking another thread

Slices = tuple[slice, ...]


def evenly(count: int, wanted: int) -> int:
    """The size, near `wanted`, of nearly equal parts of `count`."""
    return math.ceil(count / max(round(count / max(wanted, 1)), 1)) or 1


@lru_cache(1024)
def bands(shape: Shape, wanted: int) -> tuple[Slices, ...]:
    """Cuts an array into contiguous blocks of about `wanted` positions."""
    for axis in reversed(range(len(shape))):
        inner = math.prod(shape[axis + 1 :])
        step = evenly(shape[axis], wanted // max(inner, 1))
        if step < shape[axis]:
            steps = [1] * axis + [step]
            cuts = [[slice(at, at + each) for at in range(0, size, each)] for size, each in zip(shape, steps)]
            return tuple(itertools.product(*cuts))
        wanted = max(wanted, inner * shape[axis])
    return ((),)


def repeats_along(pattern: Shape, x: Shape) -> bool:
    """Whether `x` is large and broadcasting simply repeats `pattern` along it, like a bias on the last axis."""
    if math.prod(x) < 4 * _RUN or not 1 < math.prod(pattern) <= PIECE or len(pattern) > len(x):
        return False
    first = next(axis for axis, size in enumerate(pattern) if size != 1)
    return pattern[first:] == x[first - len(pattern) :]


def tiled(x: np.ndarray, count: int) -> np.ndarray:
    """`np.tile` along the last axis, without its overhead."""
    return x[..., None, :].repeat(count, -2).reshape(*x.shape[:-1], -1)


def rows_per_run(rows: int, cells: int, run: int) -> int:
    """How many rows of `cells` to join so that they make equal runs of at least `run`, as far as that is possible."""
    least = min(-(-run // cells), rows)
    counts = itertools.chain(range(least, min(4 * least, rows) + 1), range(least, 0, -1))
    return next(count for count in counts if rows % count == 0)


def in_pieces(
    kernel: Callable[..., object],
    x: np.ndarray,
    *patterns: np.ndarray,
    out: np.ndarray | None = None,
    cells: int = PIECE,
) -> np.ndarray:
    """What `kernel(x, *patterns, out)` writes. The patterns share one shape, which broadcasts to that of `x`.

    `out` is used if it is suitable, and may be `x` itself.
    """
    if out is None or not out.flags.c_contiguous:
        out = memory.empty(x.shape, x.dtype)
    shape, repeats, pieces = _pieces(x.shape, patterns[0].shape if patterns else None, cells)
    if not pieces:
        kernel(x, *patterns, out)
        return out
    if repeats > 1:
        patterns = tuple([pattern.reshape(1, -1).repeat(repeats, 0).ravel() for pattern in patterns])
    else:
        patterns = tuple(map(np.ravel, patterns))
    source = x.reshape(shape)
    target = out.reshape(shape)
    if len(pieces) == 1:
        kernel(source, *patterns, target)
    else:
        share(lambda piece: kernel(source[piece], *patterns, target[piece]), pieces, _SHARED_PIECES)
    return out


@lru_cache(1024)
def _pieces(x: Shape, pattern: Shape | None, cells: int) -> tuple[Shape, int, list[slice]]:
    """`x` as equal runs, the repeats of the pattern in a run, and the runs of each piece, if it is cut at all."""
    size = math.prod(x)
    if not (size > cells or not x if pattern is None else repeats_along(pattern, x)):
        return x, 1, []
    period = math.prod(pattern or ())
    repeats = rows_per_run(size // period, period, _RUN) if pattern else 1
    runs = size // (repeats * period)
    step = evenly(runs, cells // (repeats * period))
    step += 0 if pattern else -step % 16  # whole cache lines
    return (runs, -1) if pattern else (runs,), repeats, [slice(at, at + step) for at in range(0, runs, step)]
