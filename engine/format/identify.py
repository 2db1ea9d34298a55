"""Says what a file is when it is not an MSL2 model. It goes by content, since names can mislead."""

import re
from pathlib import Path, PurePath

from engine.base import limits
from engine.base.errors import ModelFileError
from engine.base.shell import quote
from engine.format.schema import IDENTIFIER
from engine.format.source import Source

_SAMPLE_BYTES = 4096
_AGAIN = "convert its source model again with converter_lite 1.2 or later"
_LENGTH = rb"[\x80-\xff]{0,4}[\x00-\x7f]"  # of a protobuf field
_TEXT = rb"[^\x00-\x1f]"

# The pattern of a file's first bytes, what it is, and either advice or the converter's --fmk. The first match wins.
_SIGNATURES = [
    (rb".{4}MSL1", "is in the format of MindSpore Lite 1.1, which later runtimes do not read", _AGAIN),
    (rb".{4}TFL3", "is a TFLite model", "TFLITE"),
    (rb"(\xef\xbb\xbf)?version https://git-lfs", "is a Git LFS pointer", "fetch the model itself with `git lfs pull`"),
    (rb"[\xd8-\xda]\x5e\x3a\x7f", "is encrypted", "convert its source model again with --encryption=false"),
    (
        rb"PK\x03\x04.{26}[^\0]*/data\.pkl|\x80[\x02-\x05]\x8a\x0a",
        "is a PyTorch file",
        "export it to ONNX and convert that",
    ),
    (rb"\x89HDF", "is a Keras file", "export it to TFLite and convert that"),
    (rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy", "holds numpy arrays", "give it as the input of a .ms model"),
    (
        rb"PK\x03\x04|\x1f\x8b\x08|BZh\d|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|.{257}ustar",
        "is an archive",
        "unpack it and open the .ms file inside",
    ),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html)", "is a web page", "download the model's raw file"),
    (rb"[\t-\r -\xff]*\blayers?\s*:?\s*\{", "is a Caffe network", "CAFFE"),
    (rb"\x08\x01\x12", "is a TensorFlow SavedModel", "freeze it or export it to TFLite, and convert that"),
    (rb"\x08[\x02-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", "is an ONNX model", "ONNX"),
    (rb"(\x0a[\x01-\x08][\d.]+)?\x12\x09MindSpore", "is a MindIR model", "MINDIR"),
    (rb"(\x0a.%s*)?(\x1a.%s+(\x20%s)*)*\xa2\x06" % (_TEXT, _TEXT, _LENGTH), "holds Caffe weights", "CAFFE"),
    (rb"\x0a%s\x0a%s%s+\x12.[A-Z]\w+" % (_LENGTH, _LENGTH, _TEXT), "is a TensorFlow graph", "TF"),
    (rb"\x0a.%s+[\x12\x1a]" % _TEXT, "holds Caffe weights", "CAFFE"),
]
_SUFFIXES = {"TFLITE": ".tflite", "ONNX": ".onnx", "MINDIR": ".mindir", "TF": ".pb", "CAFFE": ".prototxt"}

MS_MODEL = "a MindSpore Lite model"
_WEIGHTS_MAGIC = (0x12345678).to_bytes(4, "little")


def precious_content(path: Path) -> str | None:
    """What a file holds, if that is a model or weights. The name counts too, since the content may be encrypted."""
    try:
        with path.open("rb") as file:
            head = file.read(8)
    except OSError:
        head = b""
    suffix = path.resolve().suffix.lower()
    if head[4:7] == IDENTIFIER[:3]:
        return MS_MODEL
    if head.startswith(_WEIGHTS_MAGIC) or suffix in (".msw", ".caffemodel"):
        return "a model's weights"
    if suffix in _SUFFIXES.values():
        return "a source model"
    return MS_MODEL if suffix == ".ms" else None


def require_msl2(source: Source) -> None:
    head = source.read(0, min(source.size, _SAMPLE_BYTES)).tobytes()
    if head[4:8] != IDENTIFIER:
        raise ModelFileError(f"{source.name} {_what_it_is(source, head)}.")
    if source.size > limits.FILE_BYTES:
        raise ModelFileError(f"{source.name} is {limits.in_units(source.size)}, and a .ms file holds at most 2 GiB.")


def _what_it_is(source: Source, head: bytes) -> str:
    if not head:
        return "is empty: copy or convert it again"
    for signature, what, advice in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            if advice in _SUFFIXES:
                advice = _conversion(source, framework=advice, weights="weights" in what)
            return f"{what}: {advice}"
    tail = source.read(source.size - len(head), len(head)).tobytes()
    if version := re.search(rb"MindSpore Lite (0\.\d|1\.[01])\.", head + tail):
        return f"is in the format of MindSpore Lite {version[1].decode()}, which later runtimes do not read: {_AGAIN}"
    return "is not a MindSpore Lite model, or is encrypted or damaged: open the .ms file that converter_lite wrote"


def _conversion(source: Source, framework: str, weights: bool) -> str:
    """Advice with the converter's command line. The converter insists on each framework's suffix."""
    given = source.given or "model"
    suffix = PurePath(given).suffix
    stem = given.removesuffix(suffix)
    wanted = ".caffemodel" if weights else _SUFFIXES[framework]
    flags = [f"--fmk={framework}", f"--modelFile={quote(stem + _SUFFIXES[framework])}"]
    if framework == "CAFFE":
        flags.append(f"--weightFile={quote(stem + '.caffemodel')}")
    renaming = "" if suffix == wanted else f"name it {stem + wanted} and "
    return f"{renaming}convert it with `converter_lite {' '.join(flags)} --outputFile={quote(stem)}`"
