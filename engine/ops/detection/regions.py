import math

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.indices import as_rows, require_indices, within
from engine.opdef.links import Link, Links
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells, listed

_MOST_REGIONS = 100_000
_LARGE_BIN = 2048  # cells; a larger bin is faster with a numpy call of its own
_FARTHEST = 2.0**30  # a coordinate beyond any tensor, which still fits an integer


def _require_rows(boxes: Spec, meaning: tuple[str, ...]) -> None:
    template = "{node} needs {count} numbers per box ({meaning}), but {boxes} has the shape {shape}"
    facts = {"count": len(meaning), "meaning": ", ".join(meaning), "boxes": boxes, "shape": boxes.shape}
    require(boxes.shape[1] == len(meaning), "box-size", template, **facts)


def _bins(first: np.ndarray, last: np.ndarray, count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Per region, where each bin starts and ends along one axis. Neighbours share a cell that a border cuts."""
    limits.reserve((len(first), count + 1), 8)
    step = np.maximum(last - first + 1, 1).astype(np.float32) / np.float32(count)
    borders = step[:, None] * np.arange(count + 1, dtype=np.float32)
    starts = np.floor(borders[:, :-1]).astype(np.intp)
    ends = np.ceil(borders[:, 1:]).astype(np.intp)
    return (starts + first[:, None]).clip(0, size), (ends + first[:, None]).clip(0, size)


def _bin_maxima(x: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The maximum over each range of the first axis. Large ranges are reduced one by one, small ones together."""
    limits.reserve((len(starts), *x.shape[1:]), x.itemsize)
    if x.size > _LARGE_BIN * len(starts):
        return np.stack([x[min(start, end - 1) : end or None].max(axis=0) for start, end in zip(starts, ends)])
    y = x[np.minimum(starts, ends - 1)]
    for step in range(1, (ends - starts).max()):
        np.maximum(y, x[np.minimum(starts + step, ends - 1)], out=y)
    return y


class RegionOperator(Operator):
    """Reads boxes out of a batch of images."""

    accepts = "f"
    layouts = ("NHWC",)

    def _images(self, numbers: np.ndarray) -> np.ndarray:
        x = self.inputs[0]
        return within(numbers, x.shape[0], x.axis_name(0), x, wraps=False)

    def links(self, x: np.ndarray, *per_box: np.ndarray) -> list[Links | None]:
        return [None, *[{0: Link(0)}] * len(per_box)]


class ROIPooling(RegionOperator):
    """Cuts regions out of a feature map, divides each into the same grid of bins, and keeps each bin's maximum.

    Faster R-CNN uses it to give proposals of any size the one size that its classifier needs. A region is (image, top,
    left, bottom, right), with both ends included. A bin that lies outside the map gives 0.
    """

    pooled_h: int = attribute("The rows of bins.", "count", least=1)
    pooled_w: int = attribute("The columns of bins.", "count", least=1)
    scale: float = attribute("Turns a region's coordinates into cells of the map: 1/16 if that is 16 times smaller.")

    shape_rule = "From x [N, H, W, C] and regions [R, 5], the output is [R, pooled_h, pooled_w, C]."
    numpy = """y = np.zeros((len(regions), pooled_h, pooled_w, x.shape[3]))
for r, i, j in np.ndindex(y.shape[:3]):
    top, left, bottom, right = np.floor(regions[r, 1:] * scale + 0.5).astype(int)
    h, w = (bottom - top + 1) / pooled_h, (right - left + 1) / pooled_w
    rows = slice(top + int(i * h), top + int(np.ceil((i + 1) * h)))
    columns = slice(left + int(j * w), left + int(np.ceil((j + 1) * w)))
    y[r, i, j] = x[int(regions[r, 0]), rows, columns].max(axis=(0, 1))"""
    aliases = "ONNX MaxRoiPool, PyTorch torchvision.ops.roi_pool, Caffe ROIPooling"
    example = {"x": cells(1, 5, 6, 1), "regions": listed([[0, 1, 2, 4, 5]]), "pooled_h": 2, "pooled_w": 2, "scale": 1.0}
    ranks = {"x": 4, "regions": 2}
    same_dtype = ("x", "regions")

    def infer(self, x: Spec, regions: Spec) -> Shape:
        _require_rows(regions, ("image", "top", "left", "bottom", "right"))
        template = "{node} gets {count} regions from {regions}, and the limit is {limit}"
        count = regions.shape[0]
        require(count <= _MOST_REGIONS, "too-large", template, count=count, regions=regions, limit=_MOST_REGIONS)
        if regions.value is not None:
            self._images(_as_integers(regions.value[:, 0]))
        return (count, self.pooled_h, self.pooled_w, x.shape[3])

    def compute(self, x: np.ndarray, regions: np.ndarray) -> np.ndarray:
        images = self._images(_as_integers(regions[:, 0]))
        scaled = regions[:, 1:] * np.float32(self.scale)
        top, left, bottom, right = _as_integers(scaled + np.copysign(0.5, scaled)).T
        y = np.zeros((len(regions), self.pooled_h, self.pooled_w, x.shape[3]), x.dtype)
        if not (y.size and x.size):
            return y
        rows = _bins(top, bottom, self.pooled_h, x.shape[1])
        columns = _bins(left, right, self.pooled_w, x.shape[2])
        for pooled, image, tops, bottoms, lefts, rights in zip(y, images, *rows, *columns):
            if rights[-1] > lefts[0]:
                bands = _bin_maxima(x[image, :, lefts[0] : rights[-1]], tops, bottoms).swapaxes(0, 1)
                pooled[...] = _bin_maxima(bands, lefts - lefts[0], rights - lefts[0]).swapaxes(0, 1)
        y[(rows[0] == rows[1])[:, :, None] | (columns[0] == columns[1])[:, None]] = 0
        return y

    def extra_cells(self, output: Shape) -> int:
        """Any region may cover its whole image."""
        return output[0] * (math.prod(self.inputs[0].shape[1:]) + 10 * limits.PASS_CELLS)


def _as_integers(coordinates: np.ndarray) -> np.ndarray:
    return np.nan_to_num(coordinates).clip(-_FARTHEST, _FARTHEST).astype(np.intp)


class CropAndResize(RegionOperator):
    """Cuts boxes out of a batch of images and resamples each to one size, as the second stage of a detector needs.

    A box is (top, left, bottom, right) as fractions, where 0 is the first cell and 1 the last. The samples are spread
    evenly from edge to edge, so a box whose edges are swapped comes out flipped. `images` says which image each box is
    cut from.
    """

    size: Shape = operand(3, "The height and width of every crop.", "spatial", least=1)
    method: str = attribute("LINEAR blends the four cells round a sample; NEAREST takes the closest.")
    extrapolation_value: float = attribute("What a sample outside the image gives.")

    shape_rule = "From x [N, H, W, C], boxes [B, 4] and images [B], the output is [B, height, width, C]."
    numpy = """y = np.full((len(boxes), *size, x.shape[3]), extrapolation_value)
for b, i, j in np.ndindex(y.shape[:3]):  # for LINEAR, and sizes above 1
    row = np.linspace(boxes[b, 0], boxes[b, 2], size[0])[i] * (x.shape[1] - 1)
    column = np.linspace(boxes[b, 1], boxes[b, 3], size[1])[j] * (x.shape[2] - 1)
    if 0 <= row <= x.shape[1] - 1 and 0 <= column <= x.shape[2] - 1:
        down = np.maximum(1 - abs(np.arange(x.shape[1]) - row), 0)
        across = np.maximum(1 - abs(np.arange(x.shape[2]) - column), 0)
        y[b, i, j] = np.einsum("h,w,hwc->c", down, across, x[images[b]])"""
    aliases = "TensorFlow image.crop_and_resize, PyTorch torchvision.ops.roi_align"
    example = {
        "x": cells(1, 5, 5, 1),
        "boxes": listed([[0.25, 0, 0.75, 1]]),
        "images": listed([0], "int32"),
        "size": (2, 3),
    }
    ranks = {"x": 4, "boxes": 2, "images": 1}
    same_dtype = ("x", "boxes")

    def infer(self, x: Spec, boxes: Spec, images: Spec) -> Shape:
        template = "{node} has the method {method}, but only LINEAR and NEAREST are defined for it"
        require(self.method in ("LINEAR", "NEAREST"), "parameter-range", template, method=self.method)
        template = "{node} needs images with cells, but {x} has the shape {shape}"
        require(all(x.shape[1:3]), "empty-input", template, x=x, shape=x.shape)
        _require_rows(boxes, ("top", "left", "bottom", "right"))
        require_indices(images)
        template = "{node} needs one image number per box: {size} from {boxes}, {other_size} from {images}"
        facts = {"boxes": boxes, "size": boxes.shape[0], "images": images, "other_size": images.shape[0]}
        require(boxes.shape[0] == images.shape[0], "same-shape", template, **facts)
        if images.value is not None:
            self._images(images.value)
        return (boxes.shape[0], *self.size, x.shape[3])

    def _samples(self, first: np.ndarray, last: np.ndarray, count: int, size: int) -> tuple[np.ndarray, ...]:
        """Per box and sample on one axis: the two neighbours, the second one's weight, and whether it is inside."""
        if count == 1:
            places = (first + last) / 2 * (size - 1)
        else:
            step = (last - first) * (size - 1) / (count - 1)
            places = first * (size - 1) + step * np.arange(count, dtype=first.dtype)
        inside = (places >= 0) & (places <= size - 1)
        places = np.where(inside, np.floor(places + 0.5) if self.method == "NEAREST" else places, 0)
        before, after = (edge(places).astype(np.intp).clip(0, size - 1) for edge in (np.floor, np.ceil))
        return before, after, places % 1, inside

    def compute(self, x: np.ndarray, boxes: np.ndarray, images: np.ndarray) -> np.ndarray:
        limits.reserve((len(boxes), *self.size), 8)
        height, width = x.shape[1:3]
        top, left, bottom, right = boxes.T[..., None]
        above, below, down, inside = (a[:, :, None] for a in self._samples(top, bottom, self.size[0], height))
        before, after, across, between = (a[:, None] for a in self._samples(left, right, self.size[1], width))
        pixels = as_rows(x, 3)
        firsts = self._images(images)[:, None, None] * height

        def line(rows: np.ndarray) -> np.ndarray:
            starts = (firsts + rows) * width
            return _blended(pixels.take(starts + before, 0), pixels.take(starts + after, 0), across)

        y = _blended(line(above), line(below), down)
        y[~(inside & between)] = self.extrapolation_value
        return y


def _blended(near: np.ndarray, far: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Linear interpolation, which overwrites `far`."""
    far -= near
    far *= share[..., None]
    far += near
    return far
