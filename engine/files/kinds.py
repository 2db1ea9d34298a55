"""What kind of data a file holds, by its first bytes and its suffix."""

import re
from typing import Literal

from engine.base.errors import UsageError
from engine.files.file import File

Kind = Literal["npy", "npz", "picture", "sound", "text", "unnamed text", "raw"]

_SIGNATURES: dict[Kind, bytes] = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04",
    "picture": rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]..(?:JFIF|Exif)|GIF8[79]a|RIFF....WEBP",
    "sound": rb"RIFF....WAVE",
}
_SUFFIXES: dict[Kind, str] = {"npy": ".npy", "npz": ".npz", "sound": ".wav", "text": ".txt .csv .tsv .json"}
# Read as raw memory, these would fit a dynamic input and give nonsense.
_REFUSED = {
    ".pt .pth .pkl .pickle": "a pickle, which is never loaded: save the array with numpy.save",
    ".mp3 .flac .ogg .opus .m4a .aac .amr .aiff": "sound in a format that is not read: convert it to WAV",
    ".xlsx .xls .ods": "a spreadsheet: save it as CSV",
    ".safetensors .h5 .hdf5 .mat .pb .parquet .gz .mp4": "in a format that is not read: save it with numpy.save",
}
_HEAD_BYTES = 4096


def kind_of(file: File, picture_suffixes: tuple[str, ...] = ()) -> Kind:
    """Numbers that are written out under another suffix than text's are "unnamed text"."""
    for suffixes, reason in _REFUSED.items():
        if file.suffix in suffixes.split():
            raise UsageError(f"{file.name} is {reason}.")
    head = file.head(_HEAD_BYTES)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    for kind, suffixes in _SUFFIXES.items():
        if file.suffix in suffixes.split():
            return kind
    if file.suffix in picture_suffixes:
        return "picture"
    return "unnamed text" if _looks_like_numbers(head) else "raw"


def _looks_like_numbers(head: bytes) -> bool:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head[2:].replace(b"\0", b"")
    others = head.translate(None, b"0123456789+-.,;eE[] \t\r\n")
    mostly = 2 * len(others) < len(head) or re.fullmatch(rb"[ -~\s]{16,}", head)
    separated = re.search(rb"\d[\s,;\]]|^[-\d.]+$", head)
    return bool(mostly and separated) and not re.search(rb"[\x00-\x08\x0e-\x19]", others)
