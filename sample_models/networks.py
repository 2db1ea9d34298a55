"""The samples that work. Each function's docstring is its story, and its name that of its file."""

import numpy as np

from engine.model.builder import Builder
from engine.model.model import Model
from sample_models.layers import conv, dense, double, halve, random_conv, weights


def crop() -> Model:
    """Crop cuts a 3×4 window, shaped like its second input, out of a 6×6 map."""
    net = Builder("crop")
    x = net.input("map", (1, 6, 6, 1))
    like = net.input("like", (1, 3, 4, 1))
    return net.model(net.add("Crop", "trim", x, like, axis=1, offsets=(2, 1, 0)))


def space_to_batch() -> Model:
    """SpaceToBatchND pads a 3×5 map to 4×6 and deals its cells out to four small images."""
    net = Builder("space_to_batch")
    x = net.input("map", (1, 3, 5, 1))
    return net.model(net.add("SpaceToBatchND", "to_batch", x, block_shape=(2, 2), paddings=((0, 1), (0, 1))))


def arg_max() -> Model:
    """ArgMax finds the two best classes of each row, and gives both their places and their scores."""
    net = Builder("arg_max")
    return net.model(*net.add_many("ArgMaxFusion", "best", 2, net.input("scores", (3, 5)), axis=-1, top_k=2))


def arg_min() -> Model:
    """ArgMin finds the nearest of five centres for each of four points, and drops the axis that it searched."""
    net = Builder("arg_min")
    return net.model(net.add("ArgMinFusion", "nearest", net.input("distances", (4, 5)), axis=1, top_k=1))


def fill() -> Model:
    """Fill makes a tensor of one value, in a shape that another node reads off the input."""
    net = Builder("fill")
    x = net.input("x", (2, 4))
    halves = net.add("Fill", "halves", np.float32(0.5), net.add("Shape", "shape_of_x", x))
    return net.model(net.add("AddFusion", "shifted", x, halves))


def broadcast_to() -> Model:
    """BroadcastTo repeats a column across four columns and two planes."""
    net = Builder("broadcast_to")
    return net.model(net.add("BroadcastTo", "spread", net.input("column", (3, 1)), shape=(2, 3, 4)))


def pad() -> Model:
    """PadFusion frames a 3×4 map: try the REFLECT and SYMMETRIC modes."""
    net = Builder("pad")
    x = net.input("map", (1, 3, 4, 1))
    return net.model(net.add("PadFusion", "frame", x, paddings=((0, 0), (1, 1), (2, 2), (0, 0))))


def chain() -> Model:
    """Fill, Crop, PadFusion, SpaceToBatchND, BroadcastTo, ArgMax and ArgMin in a row: edit one, and watch the rest."""
    net = Builder("chain")
    x = net.input("map", (1, 6, 6, 1))
    like = net.add("Fill", "template", np.float32(0), shape=(1, 4, 4, 1))
    x = net.add("Crop", "trim", x, like, axis=1, offsets=(1, 1, 0))
    x = net.add("PadFusion", "frame", x, paddings=((0, 0), (0, 0), (1, 1), (0, 0)))
    x = net.add("SpaceToBatchND", "to_batch", x, block_shape=(2, 2), paddings=((0, 0), (0, 0)))
    x = net.add("BroadcastTo", "spread", x, shape=(4, 2, 3, 2))
    x = net.add("ArgMaxFusion", "row_peaks", x, axis=2, top_k=1, keep_dims=True, out_max_value=True)
    return net.model(net.add("ArgMinFusion", "lowest_peak", x, axis=0, top_k=1))


def unet() -> Model:
    """A small U-Net. Give its input an odd size, and see how the skip connections stop fitting."""
    net = Builder("unet")
    enc1 = random_conv(net, "enc1", net.input("scan", (1, 32, 32, 1)), 1, 4)
    enc2 = random_conv(net, "enc2", halve(net, "pool1", enc1), 4, 8)
    x = random_conv(net, "bottom", halve(net, "pool2", enc2), 8, 16)
    x = random_conv(net, "dec2", net.add("Concat", "skip2", double(net, "up2", x, 16, 8), enc2, axis=3), 16, 8)
    x = random_conv(net, "dec1", net.add("Concat", "skip1", double(net, "up1", x, 8, 4), enc1, axis=3), 8, 4)
    return net.model(random_conv(net, "mask", x, 4, 1, 1, activation_type="NO_ACTIVATION"))


def dilated() -> Model:
    """SpaceToBatchND, a plain convolution and BatchToSpace make a dilated convolution, as TensorFlow exports it."""
    net = Builder("dilated")
    x = net.input("features", (1, 6, 6, 1))
    y = net.add("SpaceToBatchND", "to_batch", x, block_shape=(2, 2), paddings=((2, 2), (2, 2)))
    y = random_conv(net, "atrous", y, 1, 1, pad_list=(0, 0, 0, 0), activation_type="NO_ACTIVATION")
    y = net.add("BatchToSpace", "to_space", y, block_size=(2, 2), crops=((0, 0), (0, 0)))
    return net.model(net.add("AddFusion", "join", x, y))


def halving_loop() -> Model:
    """A loop halves its input until the largest value is below 0.1: step through its subgraphs turn by turn."""
    net = Builder("halving_loop")
    test, body, after = (net.subgraph(name) for name in ("test", "body", "after"))

    def function(name: str, subgraph: int, argument: int) -> int:
        return net.add("PartialFusion", name, argument, sub_graph_index=subgraph)

    net.add("Call", "enter", function("first_test", test, net.input("x", (2, 3))))
    with net.inside(test):
        x = net.input("tested", (2, 3))
        peak = net.add("ReduceFusion", "peak", net.add("Reshape", "flat", x, shape=(-1,)), axes=(0,), mode="ReduceMax")
        large = net.add("GreaterEqual", "still_large", peak, np.float32(0.1))
        chosen = net.add("Switch", "choose", large, function("go_on", body, x), function("stop", after, x))
        net.add("Call", "branch", chosen)
    with net.inside(body):
        half = net.add("MulFusion", "halve", net.input("current", (2, 3)), np.float32(0.5))
        net.add("Call", "repeat", function("next_test", test, half))
    with net.inside(after):
        percent = net.add("MulFusion", "percent", net.input("small", (2, 3)), np.float32(100))
    return net.model(percent)


# Working networks from which only broken samples are made


def skip_crop() -> Model:
    net = Builder("skip_crop")
    outer = conv(net, "outer", net.input("image", (1, 8, 8, 1)), np.ones((1, 1, 1, 1), "float32"))
    inner = conv(net, "inner", outer, np.full((1, 5, 5, 1), 1 / 25, "float32"), pad_list=(0, 0, 0, 0))
    trimmed = net.add("Crop", "trim", outer, inner, axis=1, offsets=(2, 2, 0))
    return net.model(net.add("Concat", "merge", trimmed, inner, axis=3))


def digit_reader() -> Model:
    net = Builder("digit_reader")
    x = halve(net, "pool1", random_conv(net, "conv1", net.input("image", (1, 16, 16, 3)), 3, 4))
    x = halve(net, "pool2", random_conv(net, "conv2", x, 4, 8))
    x = net.add("Reshape", "flatten", x, shape=(1, 128))
    return net.model(net.add("Softmax", "scores", dense(net, "dense", x, weights("dense", 10, 128)), axis=(-1,)))


def residual() -> Model:
    net = Builder("residual")
    x = random_conv(net, "stem", net.input("image", (1, 10, 10, 3)), 3, 8)
    y = random_conv(net, "second", random_conv(net, "first", x, 8, 8), 8, 8, activation_type="NO_ACTIVATION")
    return net.model(net.add("AddFusion", "join", x, y, activation_type="RELU"))


def attention() -> Model:
    net = Builder("attention")
    x = net.input("tokens", (1, 5, 8))
    query, key, value = (net.add("MatMulFusion", name, x, weights(name, 8, 4)) for name in ("query", "key", "value"))
    scores = net.add("MatMulFusion", "scores", query, net.add("Transpose", "turn_keys", key, perm=(0, 2, 1)))
    return net.model(net.add("MatMulFusion", "mixed", net.add("Softmax", "shares", scores, axis=(-1,)), value))


def two_branches() -> Model:
    net = Builder("two_branches")
    x = random_conv(net, "stem", net.input("image", (1, 9, 9, 3)), 3, 4)
    pooled = halve(net, "pool", x, round_mode="CEIL")
    merged = net.add("Concat", "merge", pooled, random_conv(net, "strided", x, 4, 4, stride=(2, 2)), axis=3)
    return net.model(random_conv(net, "head", merged, 8, 2, 1))


def labelled_boxes() -> Model:
    net = Builder("labelled_boxes")
    boxes = net.input("boxes", (1, 6, 4))
    scores = net.input("class_scores", (1, 6, 3))
    best = net.add("ArgMaxFusion", "best_score", scores, axis=2, top_k=1, keep_dims=True, out_max_value=True)
    return net.model(net.add("Concat", "detections", boxes, best, axis=2))
