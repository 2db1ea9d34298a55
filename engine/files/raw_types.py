"""Tells from their values that raw bytes were written with another type or order of bytes."""

import numpy as np

BIG_ENDIAN = "-be"  # after a type's name
TELLING_VALUES = 3  # so many values with a 0 after each are no accident
_TELLING_SPREAD = 12  # nor are so many different ones in a narrow range
_ABSURD = 1e15  # and its inverse
_SAMPLE_WORDS = 2048
_SAMPLE_RUNS = 32


@np.errstate(all="ignore")
def sign_of_another_type(content: bytes, dtype: np.dtype, any_length: bool) -> str | None:
    """What is odd about the values. Unless the input takes `any_length`, the file's size has settled their width."""
    sample = _sample(content)
    if not any(sample):
        return None
    values = np.frombuffer(sample, dtype)
    if dtype == np.int32:
        floats = values.view(np.float32)
        if ((np.abs(floats) < 2**24) & (floats == np.trunc(floats))).all() and floats.any():
            return "are 0 or beyond a billion, so it may hold whole numbers as float32"
    if _is_better_swapped(values):
        likeliest = "int64" if dtype == np.int32 and _is_spaced(values, 1, 2) else dtype
        return f"make sense only as big-endian, which Java writes by default, so it may hold {likeliest}{BIG_ENDIAN}"
    if dtype == np.float32 and any_length and _is_pairs_of_float16(sample):
        return "each look like two float16 values, so it may hold those"
    if dtype == np.float32 and _is_absurd(values, any_length):
        return "are absurdly large or small, so it may hold float64, float16 or integers"
    if dtype == np.float16 and np.count_nonzero(np.isnan(_distinct(values))) >= TELLING_VALUES:
        return f"hold NaNs of many kinds, so it may hold float32 or float16{BIG_ENDIAN}"
    if dtype.kind == "f" and any_length and _is_spaced(values, 1, 2):
        return f"have a 0 before each, so it may hold float{16 * dtype.itemsize}"
    if dtype.kind == "b" and any_length and _is_spaced(values.view(np.uint8), 0, 4):
        return "have zeros after each, so it may hold int32 or int64"
    return None


def _sample(content: bytes) -> bytes:
    """Runs of 8-byte words from all over a long file, each from where the zeros end."""
    if len(content) <= 8 * _SAMPLE_WORDS:
        return content
    parts = np.array_split(np.frombuffer(content, "u8", len(content) // 8), _SAMPLE_RUNS)
    return b"".join(part[np.argmax(part != 0) :][: _SAMPLE_WORDS // _SAMPLE_RUNS].tobytes() for part in parts)


def _distinct(values: np.ndarray) -> np.ndarray:
    """One value for each pattern of bits but 0, so that padding or a mask counts once."""
    patterns = np.unique(values.view(f"u{values.itemsize}"))
    return patterns[patterns != 0].view(values.dtype)


def _absurd_share(values: np.ndarray) -> float:
    """Of the values that are not 0. A huge negative one is a mask, and not absurd."""
    real = values[values != 0].astype(np.float64)
    return np.count_nonzero(~(real < _ABSURD) | (np.abs(real) < 1 / _ABSURD)) / max(real.size, 1)


def _makes_more_sense(reading: np.ndarray, values: np.ndarray) -> bool:
    return _absurd_share(values) > max(0.1, 4 * _absurd_share(reading))


def _is_absurd(values: np.ndarray, any_length: bool) -> bool:
    distinct = _distinct(values)
    if not any_length:
        return bool(np.abs(distinct).max() < np.finfo(values.dtype).tiny)  # as integers are
    if values.size % 2 == 0 and distinct.size > TELLING_VALUES and _makes_more_sense(values.view(np.float64), values):
        return True
    huge = np.count_nonzero(~(np.abs(distinct) < _ABSURD))
    return bool(huge >= max(TELLING_VALUES, distinct.size / 10) or np.abs(distinct).max() < 1 / _ABSURD)


def _is_better_swapped(values: np.ndarray) -> bool:
    """In the wrong order, the last digits become the exponent of a float, or the first digits of an integer."""
    distinct = _distinct(values)
    if values.dtype.kind == "f":
        return _makes_more_sense(distinct.byteswap(), distinct)
    sizes, swapped = (np.abs(integers.astype(np.float64)) for integers in (distinct, distinct.byteswap()))
    if values.itemsize <= 2:  # sound fills their range, so it takes many to tell
        return bool(distinct.size >= _TELLING_SPREAD and sizes.mean() > 2 * swapped.mean())
    return bool(sizes.max() >= 256.0 ** (values.itemsize - 1) and sizes.mean() > 16 * swapped.mean())


def _is_pairs_of_float16(sample: bytes) -> bool:
    """The low half of a true float32 is noise or 0. Here it is a number like those in the high halves."""
    low, high = np.abs(np.frombuffer(sample, np.float16).astype(np.float32)).reshape(-1, 2).T
    low, high = np.unique(low[low != 0]), np.unique(high[high != 0])
    if not (low.size and high.size and np.isfinite(low).all() and np.isfinite(high).all()):
        return False
    alike = np.count_nonzero((high[0] / 4 <= low) & (low <= high[-1] * 4))
    return bool(np.isin(low, high).all() or alike >= max(_TELLING_SPREAD, 0.8 * low.size))


def _is_spaced(values: np.ndarray, start: int, step: int) -> bool:
    """Whether all are 0 but those at this step, as when wider numbers are read in pieces."""
    on_step = np.count_nonzero(values[start::step])
    return values.size % step == 0 and bool(np.count_nonzero(values) == on_step >= TELLING_VALUES)
