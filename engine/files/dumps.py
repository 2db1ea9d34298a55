"""The per-node dumps that `benchmark` leaves on a device. Only names are read until a tensor is asked for."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.base.limits import RANK
from engine.files import limits
from engine.files.archive import Member, members
from engine.files.file import File
from engine.files.layout import FIRST, LAST, array_to, shape_to
from engine.ir.graph import Node, Shape

_NAME = re.compile(
    rf"(.*)_(input|output)_(\d{{1,9}})_shape_((?:\d{{1,10}}_){{0,{RANK}}})"
    r"((?:Float|U?Int)(?:8|16|32|64)|Bool|String|Tensor|)(?:_([A-Z][A-Z0-9]*))?\.bin",
    re.DOTALL,
)


class Dumped(NamedTuple):
    """One file of a dump."""

    member: Member
    shape: Shape
    dtype: str  # as the name has it; empty for int64, float64 and others
    format: str

    def array(self, like: np.ndarray, layout: str = "NHWC") -> np.ndarray:
        return self.readings(like, layout)[0]

    def readings(self, like: np.ndarray, layout: str = "NHWC") -> list[np.ndarray]:
        """The values, unpacked. Our own tensor and its `layout` supply what the name leaves out.

        Packed channels lie in blocks of 4, or of 8 in float16 and with AVX. Where both fit, there are two readings.
        """
        name = self.member.path.rpartition("/")[2]
        size = self.member.size
        cells = math.prod(self.shape)
        if self.dtype in ("String", "Tensor", "Float8"):
            raise UsageError(f"{name} holds no numbers.")
        dtype = np.dtype(self.dtype.lower() or ("float64" if like.dtype.kind == "f" else "int64"))
        limits.require_within(name, math.prod(filter(None, self.shape)) * dtype.itemsize, limits.UNPACKED_BYTES)
        shape, blocks = self.shape, [1]
        if packed := self.format in ("NC4HW4", "NHWC4") and len(shape) == 4 and cells > 0:
            # Versions of the runtime differ in the order in which they name a packed tensor's sizes.
            if self.format == "NC4HW4" and (shape == like.shape) == (layout == "NCHW"):
                shape = shape_to(LAST, shape)
            blocks = [8, 4] if dtype == np.float16 else [4, 8]
        padded = {block: cells // shape[-1] * (shape[-1] + -shape[-1] % block) if packed else cells for block in blocks}
        blocks = [block for block in blocks if size in (cells * dtype.itemsize, padded[block] * dtype.itemsize)]
        if not blocks:
            sizes = f"{size:,} bytes where {dtype} {list(self.shape)} takes {cells * dtype.itemsize:,}"
            raise UsageError(f"{name} has {sizes}: it may have been cut short, or changed by a copy in text mode.")
        flat = np.frombuffer(self.member.read(size), "u1" if dtype.kind == "b" else dtype).astype(dtype, copy=False)
        if not packed:
            return [flat.reshape(shape)]
        if self.format == "NHWC4":
            return [flat.reshape(*shape[:3], -1)[..., : shape[3]]]
        arrays = [_unpacked(flat, shape, block) for block in blocks]
        return [array_to(FIRST, array) for array in arrays] if layout == "NCHW" else arrays


def _unpacked(flat: np.ndarray, shape: Shape, block: int) -> np.ndarray:
    """Channels-last, from planes of `block` channels each. The last plane may have fewer."""
    batch, height, width, channels = shape
    cells = block * height * width
    planes = np.split(flat.reshape(batch, -1), range(cells, flat.size // batch, cells), 1)
    return np.concatenate([plane.reshape(batch, height, width, -1) for plane in planes], -1)[..., :channels]


class Dump(NamedTuple):
    name: str
    run: str  # the folder that `files` come from
    runs: list[str]  # every folder that has dump files, oldest first
    files: dict[tuple[str, str, int], list[Dumped]]  # by node, "input" or "output", and place; a loop may leave several


class SeveralNets(UsageError):
    """Nothing says which of a dump's folders is meant."""

    def __init__(self, name: str, runs: list[str]) -> None:
        super().__init__(f"{name} holds {len(runs)} run(s) ({', '.join(runs[:8])}): say which of them to use.")
        self.runs = runs


def dumped_name(node: Node) -> str:
    return node.name.replace("/", ".")


def read_dump(file: File, run: str | None = None) -> Dump:
    """A zip of a dump folder. Of several runs the latest is taken, unless `run` names another."""
    return _indexed(file.name, members(file), run)


def gather_dump(files: Iterable[File], run: str | None = None) -> Dump:
    """The files of a dump folder, as a browser uploads them."""

    def member(file: File) -> Member:
        return Member(file.name, file.size, file.head)

    return _indexed("the dump", map(member, files), run)


def open_dump(path: str | os.PathLike[str], run: str | None = None) -> Dump:
    """A dump folder, any folder above it, or a zip of either."""
    root = Path(path)
    return _indexed(root.name or str(root), _walk(root), run) if root.is_dir() else read_dump(File.at(root), run)


def _walk(root: Path) -> Iterator[Member]:
    seen = 0
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name != "__MACOSX"]
        seen += len(inner) + len(names)
        if seen > limits.ARCHIVE_FILES:
            raise UsageError(f"{root} holds more than {limits.ARCHIVE_FILES:,} files: give the dump's own folder.")
        for path in (Path(folder, name) for name in names if name.endswith(".bin")):
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where a folder may not be searched)
                yield _on_disk(root, path)


def _on_disk(root: Path, path: Path) -> Member:
    listed = path.stat().st_size

    def read(size: int) -> bytes:
        content = File.at(path).read()
        if len(content) != listed:
            raise UsageError(f"{path.name} has gone from {listed:,} to {len(content):,} bytes: open the dump again.")
        return content[:size]

    return Member(path.relative_to(root).as_posix(), listed, read)


def _indexed(name: str, found: Iterable[Member], run: str | None) -> Dump:
    paths = {member.path: member for member in found}
    runs: dict[str, dict[tuple[str, str, int], list[Dumped]]] = {}
    for path, member in paths.items():
        folder, slash, base = path.rpartition("/")
        litter = base.startswith("._") and folder + slash + base[2:] in paths
        if not litter and len(base) < 1024 and (parts := _NAME.fullmatch(base)):
            dumped = Dumped(member, tuple(map(int, parts[4].split("_")[:-1])), parts[5], parts[6] or "")
            runs.setdefault(folder or ".", {}).setdefault((parts[1], parts[2], int(parts[3])), []).append(dumped)
    if not runs:
        raise UsageError(
            f"{name} has no file named like NODE_output_0_shape_1_8_Float32_NHWC.bin: "
            "names that start with a dot are hidden, and may have been left behind in copying."
        )
    ordered = sorted(runs, key=lambda folder: (len(folder), folder))
    if run is None:
        series = {re.sub(r"(^|/)\d+$", "", folder) for folder in runs}
        chosen = ordered[-1:] if len(series) == 1 else ordered
    else:
        chosen = [run] if run in runs else [folder for folder in ordered if folder.endswith(f"/{run}")]
    if len(chosen) != 1:
        raise SeveralNets(name, ordered)
    return Dump(name, chosen[0], ordered, runs[chosen[0]])
