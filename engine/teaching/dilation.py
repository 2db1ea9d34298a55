"""Why SpaceToBatchND exists: around a plain convolution, it makes a dilated one."""

import numpy as np

from engine.base.errors import UsageError
from engine.execution.debugger import Debugger
from engine.model.builder import Builder
from engine.teaching.playground import Playground


def both_ways(playground: Playground, kernel: np.ndarray | None = None) -> Debugger:
    """Runs `deal`, `plain` and `weave` on the input of a SpaceToBatch example, and `dilated` beside them.

    The kernel is applied to each channel. By default it adds up 2 × 2 cells, which is easy to follow.
    """
    op = playground.resolved.op
    (x,) = playground.inputs
    kernel = np.ones((2, 2)) if kernel is None else kernel
    if playground.errors or op is None or x.ndim != 4 or not x.size or op.populated["m"] != 2:
        raise UsageError("A convolution needs a working example with N, H, W and C axes and a block of two sizes.")
    block = op.populated["block_sizes"]
    paddings = op.populated["paddings"]
    if any(np.less(playground.resolved.outputs[0].shape[1:3], kernel.shape)):
        raise UsageError("The small pictures are smaller than the kernel: make x larger, or the block smaller.")
    net = Builder("dilation")
    picture = net.input("x", x.shape)
    w = net.constant("w", np.tile(kernel[None, :, :, None], (x.shape[3], 1, 1, 1)).astype(np.float32))
    shared = {"stride": (1, 1), "group": x.shape[3]}
    dealt = net.add("SpaceToBatchND", "deal", picture, block_shape=block, paddings=paddings)
    plain = net.add("Conv2DFusion", "plain", dealt, w, dilation=(1, 1), **shared)
    woven = net.add("BatchToSpace", "weave", plain, block_size=block, crops=(0, 0, 0, 0))
    dilated = net.add("Conv2DFusion", "dilated", picture, w, dilation=block, pad_list=paddings, **shared)
    debugger = Debugger(net.model(woven, dilated), [x])
    debugger.run()
    return debugger
