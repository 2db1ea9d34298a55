import math

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.held import Held
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells

_MOST_RATIOS = 256


def _height_and_width(x: Spec) -> Shape:
    return x.shape[2:] if x.format == "NCHW" else x.shape[1:3]


class PriorBox(Operator):
    """Lays default boxes of several sizes and proportions over each cell of a feature map, for an SSD detector.

    The detector then only predicts how far each object is from one of them. Each cell gets, per min size, a square, a
    larger square if there are max sizes, and one box per other aspect ratio. In order, the output holds every box as
    (left, top, right, bottom) in fractions of the image, then the four variances once per box. Only the inputs' shapes
    count.
    """

    min_sizes: Shape = attribute("The sides of the small squares, in pixels.", least=1)
    max_sizes: Shape = attribute("None, or one per min size: adds a square of side √(min × max).", default=(), least=1)
    aspect_ratios: tuple[float, ...] = attribute("Width over height, for boxes of the small square's area.", default=())
    variances: tuple[float, ...] = attribute("Four factors that the detector applies to its predicted offsets.")
    image_size_h: int = attribute("The image's height. 0 takes it from `image`.", least=0)
    image_size_w: int = attribute("The image's width. 0 takes it from `image`.", least=0)
    step_h: float = attribute("The pixels from one row of cells to the next. 0 spreads them over the image.", least=0)
    step_w: float = attribute("The pixels from one column to the next. 0 spreads them over the image.", least=0)
    offset: float = attribute("Where in its cell a box is centred: 0.5 is the middle.")
    flip: bool = attribute("Also uses the inverse of each aspect ratio.")
    clip: bool = attribute("Keeps the corners inside the image.")

    shape_rule = "The output is [1, 4 × boxes, 1, 2], with boxes = the map's height × width × boxes per cell."
    numpy = """boxes = []
for row, column in np.ndindex(fmap_h, fmap_w):
    centre = np.array([(column + offset) * step_w, (row + offset) * step_h])
    for size in np.array(box_sizes):
        boxes.append(np.append(centre - size / 2, centre + size / 2) / ([image_size_w, image_size_h] * 2))
y = np.append(np.clip(boxes, 0, 1) if clip else boxes, variances * len(boxes)).reshape(1, -1, 1, 2)"""
    aliases = "Caffe PriorBox, PyTorch torchvision.DefaultBoxGenerator"
    example = {
        "features": cells(1, 1, 2, 1),
        "image": cells(1, 4, 8, 1),
        "min_sizes": (2,),
        "aspect_ratios": (),
        "max_sizes": (),
        "variances": (0.1, 0.1, 0.2, 0.2),
        "offset": 0.5,
    }
    ranks = {"features": 4, "image": 4}
    shape_only = ("features", "image")
    float_results = True

    def populate(self, features: Spec, image: Spec) -> None:
        template = "{node} needs 4 variances, but has {value}"
        require(len(self.variances) == 4, "parameter-length", template, value=self.variances)
        template = "{node} needs min_sizes, and no max_sizes or one for each, but has {mins} and {maxes}"
        holds = self.min_sizes and len(self.max_sizes) in (0, len(self.min_sizes))
        require(holds, "parameter-length", template, mins=self.min_sizes, maxes=self.max_sizes)
        self.fmap_h, self.fmap_w = _height_and_width(features)
        height, width = _height_and_width(image)
        self.image_size_h = self.image_size_h or height
        self.image_size_w = self.image_size_w or width
        template = "{node} needs an image and a feature map with cells, but gets {size} and {shape} from {x}"
        size = (self.image_size_h, self.image_size_w)
        require(
            all((*size, self.fmap_h, self.fmap_w)), "empty-input", template, size=size, shape=features.shape, x=features
        )
        self.step_h = self.step_h or self.image_size_h / self.fmap_h
        self.step_w = self.step_w or self.image_size_w / self.fmap_w
        self.box_sizes = self._box_sizes()

    def _box_sizes(self) -> tuple[tuple[float, float], ...]:
        """The width and height of each box of one cell."""
        template = "{node} has {count} sizes and aspect ratios, and the limit is {limit}"
        count = len(self.aspect_ratios) + len(self.min_sizes)
        require(count <= _MOST_RATIOS, "too-large", template, count=count, limit=_MOST_RATIOS)
        ratios = [1.0]
        for ratio in self.aspect_ratios:
            template = "{node} needs aspect ratios above 0, but has {value}"
            require(0 < ratio < math.inf, "parameter-range", template, value=self.aspect_ratios)
            if all(abs(ratio - other) >= 1e-6 for other in ratios):
                ratios += [ratio, 1 / ratio] if self.flip else [ratio]
        sizes: list[tuple[float, float]] = []
        for place, side in enumerate(self.min_sizes):
            square, *oblongs = ((side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios)
            larger = [math.sqrt(side * most) for most in self.max_sizes[place : place + 1]]
            sizes += [square, *zip(larger, larger), *oblongs]
        return tuple(sizes)

    def infer(self, features: Spec, image: Spec) -> Shape:
        return (1, 4 * self.fmap_h * self.fmap_w * len(self.box_sizes), 1, 2)

    def dtypes(self, features: Spec, image: Spec) -> np.dtype:
        return np.dtype("float32")

    def compute(self, features: np.ndarray, image: np.ndarray) -> np.ndarray:
        y = np.empty((2, self.fmap_h, self.fmap_w, len(self.box_sizes), 4), np.float32)
        half_sizes = np.array(self.box_sizes)[..., None] * (-0.5, 0.5)
        across = (np.arange(self.fmap_w)[:, None, None] + self.offset) * self.step_w
        down = (np.arange(self.fmap_h)[:, None, None, None] + self.offset) * self.step_h
        y[0, ..., 0::2] = (across + half_sizes[:, 0]) / self.image_size_w
        y[0, ..., 1::2] = (down + half_sizes[:, 1]) / self.image_size_h
        if self.clip:
            y[0].clip(0, 1, out=y[0])
        y[1] = self.variances
        return y.reshape(1, -1, 1, 2)

    def held_sizes(self) -> list[Held]:
        height = 2 if self.inputs[0].format == "NCHW" else 1
        return [Held("image_size_h", "resampling", [height]), Held("image_size_w", "resampling", [height + 1])]
