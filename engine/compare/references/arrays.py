"""A file of arrays as the reference: expected outputs, or the named tensors that any framework can save."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError, some_of
from engine.base.memory import set_aside
from engine.compare.metrics import Values, measure_values
from engine.compare.references.base import Reference, Unmatched, quantisation_of, shaped_like, values_of
from engine.compare.references.names import inner_names, simplified
from engine.compare.tolerance import Tolerance
from engine.files.benchmark import read_expected
from engine.files.file import File
from engine.files.fitting import without_ones
from engine.files.kinds import kind_of
from engine.files.layout import LAST, array_to, shape_to
from engine.files.npy import npy_array, npz_arrays
from engine.inference.infer import check
from engine.ir.graph import Node, Shape
from engine.model.model import Model
from engine.ops import traits


class _Entry(NamedTuple):
    name: str
    read: Callable[[], np.ndarray]


class _Outline(NamedTuple):
    """Enough of an array to find it by its values, in any layout."""

    shape: Shape
    magnitude: float

    @staticmethod
    def of(array: np.ndarray) -> "_Outline":
        with np.errstate(all="ignore"):
            return _Outline(array.shape, float(np.abs(array).sum(dtype=np.float64)))


class ArraysReference(Reference):
    """Outputs are paired by name or position alone. Other tensors are also found by their values."""

    def __init__(self, model: Model, file: File) -> None:
        self.name = file.name
        self._model = model
        self._specs = check(model).specs
        self._kind = kind_of(file)
        self._entries = _entries(file, model)
        self._by_name: dict[str, list[int]] = {}
        for place, entry in enumerate(self._entries):
            self._by_name.setdefault(entry.name, []).append(place)
        self._pairs: dict[int, int | None] = {}  # from our tensors to places among the entries
        self._taken: set[int] = set()
        self._transposed: set[str] = set()
        self._pair_ends()

    def _take(self, index: int, place: int | None) -> None:
        self._pairs[index] = place
        if place is not None:
            self._taken.add(place)

    def _named(self, *names: str) -> int | None:
        return next((at for name in names for at in self._by_name.get(name, ()) if at not in self._taken), None)

    def _pair_ends(self) -> None:
        model = self._model
        for place, tensor in enumerate(model.outputs):
            names = [tensor.name, f"out{place}", f"output{place}", f"output_{place}"]
            if len(self._entries) == len(model.outputs):
                names.append(f"arr_{place}")
            if (found := self._named(*names)) is not None:
                self._take(tensor.index, found)
        for place, tensor in enumerate(model.inputs):
            if self._kind == "npz" and tensor.index not in self._pairs:
                self._take(tensor.index, self._named(tensor.name, f"in{place}"))
        free = [place for place in range(len(self._entries)) if place not in self._taken]
        if len(free) == len(model.outputs) == 1 and model.output_indices[0] not in self._pairs:
            inner = {simplified(node.name) for node in model.nodes if model.output_indices[0] not in node.outputs}
            if self._kind != "npz" or simplified(self._entries[free[0]].name) not in inner:
                self._take(model.output_indices[0], free[0])  # whatever it is called, it can be nothing else

    @cached_property
    def _outlines(self) -> list[_Outline]:
        return [_Outline.of(entry.read()) for entry in self._entries]

    @cached_property
    def _by_size(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for place, outline in enumerate(self._outlines):
            found.setdefault(math.prod(outline.shape), []).append(place)
        return found

    @cached_property
    def _by_simple_name(self) -> dict[str, int]:
        counts = Counter(simplified(entry.name) for entry in self._entries)
        return {simplified(e.name): at for at, e in enumerate(self._entries) if counts[simplified(e.name)] == 1}

    @cached_property
    def _is_channels_first(self) -> bool:
        """Whether the shapes that have only one reading say so, which settles those that have two."""
        specs = (self._specs[index] for node in self._model.nodes if traits(node).layouts for index in node.outputs)
        ours = {spec.dims for spec in specs if spec}
        shapes = [outline.shape for outline in self._outlines if len(outline.shape) == 4]
        return sum((shape_to(LAST, shape) in ours) - (shape in ours) for shape in shapes) > 0

    def _find(self, index: int, ours: np.ndarray) -> int | None:
        """A fused node has its first node's name and its last node's value, so equal values outrank the name."""
        model, tensor = self._model, self._model.tensors[index]
        maker = model.nodes[model.producers[index]] if index in model.producers else None
        names = [tensor.name, *([maker.name] if maker and len(maker.outputs) == 1 else [])]
        modules = [name.rpartition("/")[0] for name in names if name.startswith("/")]
        fused = (
            [inner for inner in inner_names(maker.name) if "/" in inner] if maker and not traits(maker).moves else []
        )
        similar = (self._by_simple_name.get(simplified(name)) for name in names + fused + modules)
        namesake = self._named(*names)
        if namesake is None and maker and not traits(maker).adapts:
            namesake = next((place for place in similar if place is not None and place not in self._taken), None)
        if index in model.output_indices:
            return namesake if namesake is not None else self._only_one_of(ours.shape)
        if self._kind != "npz" or (maker and traits(maker).adapts):
            return namesake
        mine = values_of(model, index, ours)
        magnitude = _Outline.of(mine.real).magnitude
        for place in sorted(self._by_size.get(ours.size, ()), key=lambda place: place != namesake):
            if place not in self._taken and math.isclose(self._outlines[place].magnitude, magnitude, rel_tol=1e-3):
                theirs = self._values_at(place, index, ours)
                if Tolerance().judge(measure_values(mine, theirs, "float32")).passes:
                    return place
        return namesake if namesake is not None and self._fits(namesake, ours) else None

    def _fits(self, place: int, ours: np.ndarray) -> bool:
        return len(self._outlines[place].shape) == ours.ndim or math.prod(self._outlines[place].shape) == ours.size

    def _only_one_of(self, shape: Shape) -> int | None:
        """An output that is named otherwise is known by its shape, if no other output or array has that."""
        rivals = [spec for index in self._model.output_indices if (spec := self._specs[index]) and spec.dims == shape]
        alike = [at for at, found in enumerate(self._outlines) if found.shape == shape and at not in self._taken]
        return (
            alike[0]
            if len(alike) == 1 and len(rivals) <= 1 and len(self._entries) <= len(self._model.outputs)
            else None
        )

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        if index not in self._pairs:
            self._take(index, self._find(index, ours))
        if (place := self._pairs[index]) is not None:
            return self._values_at(place, index, ours)
        if index in self._model.output_indices:
            raise UsageError("The file has no output of this name.")
        raise UsageError("The file has no array for it." if self._kind == "npz" else "The file has only outputs.")

    def _values_at(self, place: int, index: int, ours: np.ndarray) -> Values:
        array = self._in_our_layout(self._entries[place].read(), index, ours.shape)
        quantisation = quantisation_of(self._model, index, ours)
        if quantisation and array.shape == ours.shape:
            quant_params, dtype = quantisation
            # `benchmark` takes a quantised output's integers, but a file from the float model has real values.
            if ours.dtype == dtype and (array == np.trunc(array)).all() and np.abs(array).max(initial=0) > 1:
                return values_of(self._model, index, ours)._replace(real=quant_params.real(array))
            steps = array / quant_params.scales
            if np.abs(steps - np.round(steps)).max(initial=0) < 0.02:
                return values_of(self._model, index, ours)._replace(real=array)
        if ours.dtype.kind != "f" and not quantisation:
            return Values(array)
        with np.errstate(over="ignore"):
            return Values(array.astype(np.float32), "float16" if array.dtype == np.float16 else "float32")

    def _in_our_layout(self, array: np.ndarray, index: int, shape: Shape) -> np.ndarray:
        """PyTorch and ONNX keep channels first where our graph says that it has them last."""
        spec = self._specs[index]
        is_output = index in self._model.output_indices
        if array.ndim <= 1 and array.size == math.prod(shape):
            return array.reshape(shape)
        maker = self._model.nodes[self._model.producers[index]] if index in self._model.producers else None
        channels_last = (maker and traits(maker).layouts) or (spec and spec.format == "NHWC")
        if self._kind in ("npy", "npz") and len(shape) == 4 and channels_last and array.ndim > 2:
            moved = array_to(LAST, array)
            fits_as_it_is = without_ones(array.shape) == without_ones(shape)
            fits_moved = without_ones(moved.shape) == without_ones(shape)
            is_feature_map = not is_output and (maker is None or traits(maker).keeps_axes)
            if fits_moved and (not fits_as_it_is or (is_feature_map and self._is_channels_first)):
                self._transposed |= {self._model.tensors[index].name} if is_output else set()
                return moved.reshape(shape)
        return shaped_like(array, shape)

    def inputs(self) -> dict[int, np.ndarray]:
        """Those of the model's inputs that the file holds, for `Debugger.feed`."""
        places = [(tensor, self._pairs.get(tensor.index)) for tensor in self._model.inputs]
        return {
            tensor.index: self._in_our_layout(self._entries[place].read(), tensor.index, tensor.shape or ())
            for tensor, place in places
            if place is not None
        }

    def _spare(self) -> list[str]:
        return [entry.name for place, entry in enumerate(self._entries) if place not in self._taken]

    def missing_outputs(self) -> list[str]:
        return [name for name in self._spare() if self._kind != "npz" or re.fullmatch(r"out(put_?)?\d+", name)]

    def leftovers(self) -> list[Unmatched]:
        outputs = some_of([tensor.name for tensor in self._model.outputs], 8)
        reason = "No tensor has its name or values." if self._kind == "npz" else f"The model's outputs are {outputs}."
        return [Unmatched(name, reason) for name in self._spare()]

    def notes(self) -> list[str]:
        names = some_of(sorted(self._transposed))
        return [f"The model gives {names} channels-last, and {self.name} has it channels-first."] if names else []


def _entries(file: File, model: Model) -> list[_Entry]:
    kind = kind_of(file)
    stem = PurePosixPath(file.name).stem
    if kind == "npz":
        return [_Entry(key, stored.array) for key, stored in npz_arrays(file).items()]
    if kind == "npy":
        return _held([(stem, npy_array(file))])
    if kind == "raw" and file.suffix in (".bin", ".raw") and len(model.outputs) == 1:
        spec = check(model).specs[model.output_indices[0]] or model.outputs[0]
        if spec.dtype.kind == "O" or file.size % spec.dtype.itemsize:
            raise UsageError(f"{file.name} has {file.size:,} bytes, which is no whole number of {spec.dtype} values.")
        return _held([(stem, np.frombuffer(file.read(), spec.dtype))])
    return _held([(output.name, output.values) for output in read_expected(file)])


def _held(named: list[tuple[str, np.ndarray]]) -> list[_Entry]:
    arrays = set_aside({place: array for place, (_, array) in enumerate(named)})
    return [_Entry(name, partial(np.asarray, arrays[place])) for place, (name, _) in enumerate(named)]
