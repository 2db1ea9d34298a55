"""Cache blocking: runs a chain of elementwise steps on one piece at a time, so that its data stay in the cache."""

from collections.abc import Callable

import numpy as np

PIECE = 3 * 2**14  # cells


def repeats_along(pattern: np.ndarray, x: np.ndarray) -> bool:
    """Whether `x` is large and broadcasting simply repeats `pattern` along it, like a bias on the last axis."""
    if x.size < 4 * PIECE or not 1 < pattern.size <= PIECE or pattern.ndim > x.ndim:
        return False
    first = next(axis for axis, size in enumerate(pattern.shape) if size != 1)
    return pattern.shape[first:] == x.shape[first - pattern.ndim :]


def tiled(x: np.ndarray, count: int) -> np.ndarray:
    """`np.tile` along the last axis, without its overhead."""
    return x[..., None, :].repeat(count, -2).reshape(*x.shape[:-1], -1)


def in_pieces(
    kernel: Callable[..., object], x: np.ndarray, *patterns: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """What `kernel(x, *patterns, out)` writes. The patterns share one shape, which broadcasts to that of `x`.

    `out` is used if it is suitable, and may be `x` itself.
    """
    if out is None or not out.flags.c_contiguous:
        out = np.empty(x.shape, x.dtype)
    step = PIECE
    if patterns:
        if not repeats_along(patterns[0], x):
            kernel(x, *patterns, out)
            return out
        # numpy restarts its inner loop at the end of each short row. Tiled patterns make a piece one long row.
        patterns = tuple(tiled(pattern.ravel(), PIECE // pattern.size) for pattern in patterns)
        step = patterns[0].size
    elif x.size <= PIECE and x.ndim:
        kernel(x, out)
        return out
    source = x.reshape(-1)
    target = out.reshape(-1)
    for start in range(0, x.size, step):
        piece = source[start : start + step]
        kernel(piece, *[pattern[: piece.size] for pattern in patterns], target[start : start + step])
    return out
