"""What every convolution declares and checks."""

from collections.abc import Sequence
from typing import ClassVar

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.products import Weighted
from engine.kernels.windows import NO_PADS, require_image
from engine.opdef.parameters import attribute


class Filtering(Weighted):
    kernel_size: Shape = attribute(
        "The height and width of a filter. It must match the weights.", "spatial", default=None
    )
    stride: Shape = attribute("How far the window moves in one step.", "spatial", least=1)
    dilation: Shape = attribute("How far apart a filter's taps lie. 1 leaves no gaps.", "spatial", least=1)
    pad_mode: str = attribute(
        "PAD uses `pad_list`, VALID has no padding, and SAME pads so that only the stride resizes."
    )
    pad_list: Shape = attribute("The rows and columns of zeros round the input.", "sides", default=NO_PADS, least=0)
    group: int = attribute("How many separate sets the channels form. One per channel is depthwise.", "count")

    accepts = "f"
    same_dtype = ("x", "w", "bias")
    ranks = {"x": 4, "w": 4}
    layouts: ClassVar[Sequence[str]] = ("NHWC", "KHWC")

    def check_filters(self, x: Spec, w: Spec) -> None:
        require_image(x)
        require(w.size, "empty-weights", "{node} has no weights: {w} has the shape {shape}", w=w, shape=w.shape)
        kernel = w.shape[1:3]
        template = "{node} has kernel_size {kernel_size}, but its weights {w} are {shape}, which makes it {kernel}"
        facts = {"kernel_size": self.kernel_size, "w": w, "shape": w.shape, "kernel": kernel}
        require(self.kernel_size in (None, kernel), "kernel-size", template, **facts)
        self.kernel_size = kernel
        if self.group == 0 and w.shape[3] == 1:  # a depthwise node may leave it out
            self.group = w.shape[0]
        template = "{node} needs group of at least 1, but has {value}"
        require(self.group >= 1, "parameter-range", template, value=self.group)

    def check_channels(self, x: Spec, w: Spec, expected: int) -> None:
        template = "{node} gets {channels} channel(s) from {x}, but its weights {w} expect {expected}"
        template += ", in {group} groups" if self.group > 1 else ""
        facts = {"channels": x.shape[3], "x": x, "w": w, "expected": expected, "group": self.group}
        require(x.shape[3] == expected, "channel-count", template, **facts)
        template = "{node} cannot share the {count} filters of {w} equally among {group} groups"
        require(w.shape[0] % self.group == 0, "group-count", template, count=w.shape[0], w=w, group=self.group)
