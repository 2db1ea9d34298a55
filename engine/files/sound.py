"""A WAV file as a model's input. Python's `wave` refuses the float and extensible files that torchaudio writes."""

import struct

import numpy as np

from engine.base.errors import UsageError, counted
from engine.files.fitting import described
from engine.ir.graph import Tensor

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_UNKNOWN_LENGTH = (0, 0x7FFFFFFF, 0xFFFFFFFF)  # what programs write when they stream
_MOST_CHUNKS = 1000


def read_sound(name: str, content: bytes, tensor: Tensor) -> tuple[np.ndarray, list[str]]:
    """The samples along the input's time axis, from -1 to 1 or as int16, and what was done to them."""
    samples, rate = _decoded(name, content)
    count, channels = samples.shape
    done = [f"{counted(count, 'sample')} of sound at {rate:,} Hz, not resampled"]
    shape = list(tensor.shape or ())
    if len(shape) > 1 and shape[0] == -1 and max(map(abs, shape[1:])) + shape[1:].count(-1) > 1:
        shape[0] = 1
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    stereo = next((axis for axis in axes if shape[axis] == channels), None) if len(axes) == 2 else None
    axes = [axis for axis in axes if axis != stereo]
    if len(axes) != 1 or (tensor.dtype.kind != "f" and tensor.dtype != np.int16):
        raise UsageError(
            f"{name} is sound, but {tensor.name} is {described(tensor.dtype, tensor.shape)}, which is no waveform: "
            "compute the model's features first, and save them with numpy.save."
        )
    if stereo is None and channels > 1:
        samples = samples.mean(axis=1)
        done.append(f"{channels} channels averaged")
    shape[axes[0]] = count
    samples = (samples.T if stereo is not None and stereo < axes[0] else samples).reshape(shape)
    if tensor.dtype == np.int16:
        return np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16), done
    return samples, [*done, "scaled to between -1 and 1"]


def _decoded(name: str, content: bytes) -> tuple[np.ndarray, int]:
    """Float32 [time, channels], and the sample rate."""
    chunks = _chunks(name, content)
    header, data = chunks.get(b"fmt ", b""), chunks.get(b"data", b"")
    if len(header) < 16 or not data:
        raise UsageError(f"{name} is not a WAV file, or holds no sound.")
    encoding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(header[24:26], "little")
    if not channels or bits not in {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}.get(encoding, ()):
        raise UsageError(f"{name} is compressed or damaged: save it again as a PCM WAV file.")
    width = bits // 8
    if len(data) % (width * channels):
        raise UsageError(f"{name} ends in the middle of a sample, so it may have been cut short.")
    samples: np.ndarray
    if encoding == _FLOAT:
        samples = np.frombuffer(data, f"<f{width}").astype(np.float32)
    elif width == 1:  # the only unsigned width
        samples = np.frombuffer(data, np.uint8) / np.float32(128) - 1
    else:
        padded = np.pad(np.frombuffer(data, np.uint8).reshape(-1, width), [(0, 0), (4 - width, 0)])
        samples = padded.view("<i4").astype(np.float32) / 2**31
    return samples.reshape(-1, channels), rate


def _chunks(name: str, content: bytes) -> dict[bytes, bytes]:
    """The RIFF chunks, up to that of the samples."""
    chunks: dict[bytes, bytes] = {}
    start = 12
    for _ in range(_MOST_CHUNKS):
        if content[8:12] != b"WAVE" or b"data" in chunks or start + 8 > len(content):
            break
        tag, size = struct.unpack_from("<4sI", content, start)
        if tag == b"data" and size in _UNKNOWN_LENGTH:
            size = len(content) - start - 8
        if start + 8 + size > len(content):
            raise UsageError(f"{name} was cut short: it has {len(content):,} of {start + 8 + size:,} bytes.")
        chunks[tag] = content[start + 8 : start + 8 + size]
        start += 8 + size + size % 2
    return chunks
