"""A model for each row of the quirk table that no generated case reaches, and for the faults of several nodes."""

from dataclasses import replace

import numpy as np

import engine
from engine.ir.graph import Nodes
from engine.opdef.samples import cells, constant, digits, listed
from tests.reference.edges import as_fresh, changed, fed

VARIABLE, NCHW = {"constant": False}, {"format": "NCHW"}


def typed(kind, dtype, *names, **changes):
    return changed(kind, **{name: {"dtype": dtype} for name in names}, **changes)


def single(kind, *inputs, outputs=1, **parameters):
    """A tuple among the inputs is the shape of a float input of the model."""
    net = engine.Builder(kind)
    given = [net.input(f"x{place}", x) if isinstance(x, tuple) else x for place, x in enumerate(inputs)]
    return fed(net, *net.add_many(kind, kind, outputs, *given, **parameters))


def computed(kind, position, values, *shapes, **parameters):
    """A node whose input at `position` is an input of the model, with these values."""
    net, values = engine.Builder(kind), np.array(values, "int32")
    given = [net.input(f"x{place}", x) if isinstance(x, tuple) else x for place, x in enumerate(shapes)]
    given.insert(position, net.input("given", values.shape, "int32"))
    model, inputs = fed(net, net.add(kind, kind, *given, **parameters))
    return model, [*inputs[:-1], values]


def quantised(kind, shape, *constants, dtype="int8", into=(0.1, 0), out=(0.1, 0), **parameters):
    net = engine.Builder(kind)
    x = net.quantise(net.input("x", shape), [into[0]], [into[1]], dtype)
    y = net.add(kind, kind, x, *constants, quant_type="QUANT_ALL", **parameters)
    model = net.model(net.quantise(y, [out[0]], [out[1]], dtype))
    return model, [digits(*shape, low=0 if dtype == "uint8" else -100, high=100, dtype=dtype).array()]


def weights(*shape):
    return digits(*shape).array(1) / 8


def convolution(net, name, x, channels, out, kernel=1, group=1, pad=0):
    w = weights(out, kernel, kernel, channels // group)
    window = {"stride": (1, 1), "dilation": (1, 1), "kernel_size": (kernel, kernel), "pad_list": (pad,) * 4}
    return net.add("Conv2DFusion", name, x, w, group=group, in_channel=channels, out_channel=out, **window)


def swapping(shape=(2, 3, 3, 2), perm=(0, 2, 1, 3), fed_directly=False, after_another=False, read_twice=False):
    net = engine.Builder("swapping")
    x = net.input("x", shape[::-1] if after_another else shape)
    x = net.add("Transpose", "other", x, perm=(3, 2, 1, 0)) if after_another else x
    swapped = net.add("Transpose", "swap", x if fed_directly else net.add("Abs", "before", x), perm=perm)
    y = net.add("Neg", "after", net.add("Reshape", "flat", swapped, shape=(-1,)))
    return fed(net, y, *([net.add("Square", "also", swapped)] if read_twice else []))


def normalising(there=(0, 3, 1, 2), back=(0, 2, 3, 1), position=0):
    net = engine.Builder("normalising")
    x = net.input("x", (1, 8, 8, 8))
    y = net.add("Transpose", "there", convolution(net, "conv", x, 8, 8), perm=there)
    y = net.add(
        "Transpose", "back", net.add("InstanceNorm", "norm", y, weights(8), weights(8), epsilon=1e-3), perm=back
    )
    skip = net.add("Abs", "skip", x)
    return fed(net, net.add("SubFusion", "join", *((y, skip) if position == 0 else (skip, y))))


def blocking(channels, exposed=False, activation=None):
    net = engine.Builder("blocking")
    y = first = convolution(net, "conv", net.input("x", (1, 5, 6, 3)), 3, channels)
    y = net.add("Activation", "act", y, activation_type=activation) if activation else y
    y = net.add("InstanceNorm", "norm", y, weights(channels), weights(channels), epsilon=1e-3)
    return fed(net, net.add("Neg", "after", y), *([first] if exposed else []))


def sharing_filters(*sizes, strides=(1, 1)):
    """One head on several levels of a pyramid."""
    net = engine.Builder("sharing")
    w, heads = net.constant("w", weights(12, 3, 3, 8)), []
    for level, (size, stride) in enumerate(zip(sizes, strides)):
        window = {"stride": (stride, stride), "dilation": (1, 1), "kernel_size": (3, 3), "pad_list": (1,) * 4}
        x = net.input(f"x{level}", (1, size, size, 8))
        heads.append(net.add("Conv2DFusion", f"head{level}", x, w, group=1, in_channel=8, out_channel=12, **window))
    return fed(net, *heads)


def sharing_matrix(transposed):
    net = engine.Builder("tied")
    w = net.constant("w", weights(20, 20))
    code = net.add("MatMulFusion", "encode", net.input("x", (5, 20)), w)
    return fed(net, net.add("MatMulFusion", "decode", code, w, transpose_b=transposed))


def summing_parts(axis=1, summed=1, batch=2, reverse=False, leading=False):
    net = engine.Builder("summing")
    x = net.add("Neg", "first", net.input("x", (batch, 6, 4)))
    parts = net.add_many("Split", "split", 2, x, axis=axis, size_splits=(2, 4), output_num=2)
    options = {"mode": "ReduceSum", "keep_dims": True}
    sums = [net.add("ReduceFusion", f"sum{n}", part, [summed], **options) for n, part in enumerate(parts)]
    joined = [x, *sums] if leading else sums
    model = net.model(net.add("Concat", "join", *(joined[::-1] if reverse else joined), axis=axis))
    return model, [digits(2, 6, 4).array()]


def strip(rows):
    """A depthwise window of five columns, on a map of one."""
    net = engine.Builder("strip")
    window = {"stride": (1, 1), "dilation": (1, 1), "kernel_size": (rows, 5), "pad_list": (rows // 2, rows // 2, 2, 2)}
    x, w = net.input("x", (1, 5, 1, 8)), weights(8, rows, 5, 1)
    return fed(net, net.add("Conv2DFusion", "conv", x, w, group=8, in_channel=8, out_channel=8, **window))


def expanding():
    """As the converter writes an Expand whose target it has folded."""
    model, inputs = single("BroadcastTo", (1, 4, 1), [1, 1, 1])
    node = model.nodes[0]
    return replace(model, nodes=Nodes([node._replace(attributes={"shape": (1,)})])), inputs


def halving(size, added=0, divisor=2, factor=1):
    net = engine.Builder("halving")
    x = net.input("x", (size, 2))
    rows = net.add("Gather", "rows", net.add("Shape", "shape", x), [0], axis=0)
    rows = net.add("AddFusion", "more", rows, [added]) if added else rows
    part = net.add("DivFusion", "part", rows, [divisor])
    part = net.add("MulFusion", "again", part, [factor]) if factor != 1 else part
    part = net.add("Cast", "real", part, dst_type=43)
    return fed(net, net.add("MulFusion", "scaled", x, part))


def mixed_labels(batch=1, shape_by=None):
    """A convolution reads the sum of a map and its transpose. `shape_by` is an operator that picks sizes for it."""
    net = engine.Builder("mixed_labels")
    x = net.add("Abs", "size", net.input("x", (batch, 4, 4, 4)))
    if shape_by:
        picked = ([0, 1], [0]) if shape_by == "Gather" else ([0], [2], [0], [1])
        front = net.add(shape_by, "front", net.add("Shape", "shape", x), *picked)
        x = net.add("Reshape", "same", x, net.add("Concat", "target", front, [4, 4], axis=0))
    turned = net.add("Neg", "minus", net.add("Transpose", "turn", x, perm=(0, 3, 1, 2)))
    window = {"kernel_size": (1, 1), "stride": (1, 1), "dilation": (1, 1), "group": 1, "pad_list": (0,) * 4}
    y = net.add("AddFusion", "sum", x, turned)
    y = net.add("Conv2DFusion", "conv", y, np.ones((2, 1, 1, 4), "f4"), in_channel=4, out_channel=2, **window)
    return net.model(y), [digits(1, 4, 4, 4).array()]


def chunking(parts):
    """The second of PyTorch's chunks."""
    net = engine.Builder("chunking")
    x = net.input("x", (2, 12))
    size = net.add("Gather", "size", net.add("Shape", "shape", x), [1], axis=0)
    length = net.add("DivFusion", "length", net.add("AddFusion", "more", size, [parts - 1]), [parts])
    start, stop = (net.add("MulFusion", f"edge{n}", length, [n]) for n in (1, 2))
    return fed(net, net.add("StridedSlice", "chunk", x, start, stop, [1], [1]))


def unsized(then, shape):
    """A file with dynamic sizes, whose second node `then` adds."""
    net = engine.Builder("unsized")
    model = net.model(then(net, net.add("Neg", "first", net.input("x", (1, -1, -1, shape[3])))))
    return model, [digits(*shape).array()]


def depthwise(kernel):
    return lambda net, x: convolution(net, "conv", x, 8, 8, kernel, 8, kernel // 2)


def sloped(count):
    return lambda net, x: net.add("PReLUFusion", "slopes", x, weights(count))


def partial(own):
    net = engine.Builder("partial")
    x, numbers = net.input("x", (2,)), [net.subgraph("one"), net.subgraph("other")]
    for number in numbers:
        with net.inside(number):
            given = net.input(f"x{number}", (2,)) if own else np.ones(2, "f4")
            if own and number == 1:
                net.add("PartialFusion", "again", given, sub_graph_index=1)
            net.add("Neg", f"neg{number}", given)
    functions = [net.add("PartialFusion", f"to{n}", *([x] if own else []), sub_graph_index=n) for n in numbers]
    return fed(net, net.add("Call", "call", net.add("Switch", "switch", net.input("flag", (), "bool"), *functions)))


def passing_on():
    net = engine.Builder("passing")
    x = net.input("x", (2,))
    net.add("Neg", "unread", x)
    return fed(net, x)


def exposing_a_branch():
    net = engine.Builder("exposing")
    x, (first, other, last) = net.input("x", (2,)), map(net.subgraph, ("first", "other", "last"))
    inner = []
    for number in (first, other):
        with net.inside(number):
            inner.append(net.add("Neg", f"neg{number}", net.input(f"x{number}", (2,))))
            net.add("Call", f"on{number}", net.add("PartialFusion", f"next{number}", inner[-1], sub_graph_index=last))
    with net.inside(last):
        y = net.add("Abs", "end", net.input("joined", (2,)))
    functions = [net.add("PartialFusion", f"to{n}", x, sub_graph_index=n) for n in (first, other)]
    net.add("Call", "call", net.add("Switch", "switch", net.input("flag", (), "bool"), *functions))
    return fed(net, y, inner[0])


def affine(batch):
    net = engine.Builder("affine")
    x = net.input("x", (batch, 5, 2))
    y = net.add("Affine", "affine", x, weights(4, 3), weights(3), context=(-1, 1), output_dim=4)
    return fed(net, net.add("Neg", "after", y))


def mixed():
    net = engine.Builder("mixed")
    a, b = net.quantise(net.input("a", (2, 3)), [0.1], [0]), net.input("b", (2, 3))
    return fed(net, net.quantise(net.add("AddFusion", "add", a, b, quant_type="QUANT_ALL"), [0.1], [0]))


def choosing_int8():
    net = engine.Builder("choosing")
    values = [net.quantise(net.input(name, (2, 3)), [0.1], [0]) for name in "ab"]
    y = net.add("Select", "select", net.input("condition", (2, 3), "bool"), *values)
    return fed(net, net.quantise(y, [0.1], [0]))


def int8_filters(kind, **parameters):
    net = engine.Builder(kind)
    stored = kind == "FullConnection"
    x = net.input("x", (2, 4) if stored else (1, 3, 3, 4))
    w = net.constant("w", digits(*((3, 4) if stored else (4, 2, 2, 3)), dtype="int8").array())
    inputs = x if stored else net.quantise(x, [0.1], [0]), net.quantise(w, [0.1], [0])
    y = net.add(kind, kind, *inputs, quant_type="QUANT_WEIGHT" if stored else "QUANT_ALL", **parameters)
    return fed(net, y if stored else net.quantise(y, [0.1], [0]))


def models():
    """The rule that must warn, or None where the runtime agrees and nothing may, then the model and its inputs."""
    image, window = (1, 4, 4, 2), {"stride": (1, 1), "dilation": (1, 1)}
    pool = {"global": True, "strides": (2, 2), "kernel_size": (3, 3)}
    nearest, pair = {"method": "NEAREST", "coordinate_transform_mode": "ASYMMETRIC"}, constant(listed([2, 3], "int32"))
    gru = {"x": digits(4, 2, 2), "h": digits(1, 2, 16), "w": constant(digits(1, 48, 2))}
    gru |= {"r": constant(digits(1, 48, 16)), "bias": constant(digits(1, 96))}
    both_ways = {"w": {"shape": (2, 6, 2)}, "r": {"shape": (2, 6, 2)}, "bias": {"shape": (2, 12)}}
    both_ways |= {"h": {"shape": (2, 1, 2)}, "bidirectional": True}
    return [
        ("transpose-deleted", swapping()),
        (None, swapping(fed_directly=True)),
        (None, swapping((2, 3, 3, 4), after_another=True)),
        (None, swapping(read_twice=True)),
        (None, swapping((2, 1, 1, 3))),
        (None, normalising()),
        ("norm-transposes", normalising(position=1)),
        ("norm-transposes", normalising(back=(0, 3, 2, 1))),
        (None, blocking(5)),
        (None, blocking(5, activation="RELU")),
        ("norm-blocks", blocking(16, exposed=True)),
        (None, halving(7)),
        (None, halving(6, added=1)),
        ("shape-division", halving(7, added=1)),
        ("shape-division", halving(41, divisor=41)),
        ("depthwise-narrow", unsized(depthwise(7), (1, 4, 2, 8))),
        (None, unsized(depthwise(7), (1, 4, 3, 8))),
        ("needs-size", unsized(sloped(8), (1, 2, 2, 8))),
        (None, unsized(sloped(1), (1, 2, 2, 8))),
        ("needs-size", unsized(lambda net, x: net.add("ScaleFusion", "scale", x, weights(8), axis=3), (1, 2, 2, 8))),
        ("needs-size", unsized(lambda net, x: net.add("Crop", "crop", x, x, axis=1, offsets=(0, 0, 0)), (1, 2, 2, 8))),
        (None, unsized(lambda net, x: net.add("Crop", "crop", x, x, axis=0, offsets=(0,) * 4), (1, 2, 2, 8))),
        ("outputs-are-inputs", passing_on()),
        ("output-in-branch", exposing_a_branch()),
        ("equal-bounds", changed("Activation", activation_type="HARD_TANH", min_val=1.0, max_val=1.0)),
        ("equal-bounds", changed("Clip", min=1.0, max=1.0)),
        ("clip-bound-inputs", single("Clip", (2, 3), np.float32(2), np.float32(4), min=0.0, max=6.0)),
        ("partial-no-input", partial(own=False)),
        ("partial-own-subgraph", partial(own=True)),
        ("assert-details", changed("Assert", details=[cells(2)])),
        ("runtime-no-kernel", changed("TensorArray")),
        ("grouped-computed-weights", single("Conv2DFusion", (1, 3, 3, 4), (4, 1, 1, 2), group=2, **window)),
        (
            "pointwise-pads",
            single("Conv2DFusion", image, weights(3, 1, 1, 2), group=1, pad_list=(0, 1, 0, 1), **window),
        ),
        ("empty-constant", changed("Fill", shape=np.zeros(0, "int32"))),
        ("empty-constant", single("Concat", (2, 3), np.zeros((0, 3), "float32"), axis=0)),
        ("empty-constant", single("Reshape", (1,), np.zeros(0, "int32"))),
        ("fill-no-cells", changed("Fill", shape=(0, 2))),
        ("runtime-no-kernel", changed("RandomStandardNormal", shape=pair._replace(constant=False))),
        (
            "runtime-dtype",
            changed("Range", **{n: listed(v, "int64") for n, v in (("start", 1), ("limit", 5), ("delta", 1))}),
        ),
        ("runtime-needs-constant", computed("OneHot", 1, 4, [2, 0], np.float32(1), np.float32(0), axis=-1)),
        ("runtime-needs-constant", changed("DetectionPostProcess", anchors=VARIABLE)),
        ("runtime-needs-constant", changed("CumSum", axis=listed(1, "int32"))),
        ("runtime-needs-constant", changed("ExpandDims", axis=listed(1, "int32"))),
        ("runtime-needs-constant", changed("ReduceFusion", axes=listed([1], "int32"))),
        ("prior-absent-list", changed("PriorBox", max_sizes=None)),
        ("prior-steps", changed("PriorBox", step_h=3.0, step_w=3.0)),
        ("runtime-type", typed("NotEqual", "uint8", "a", "b")),
        ("runtime-dtype", typed("Equal", "bool", "a", "b")),
        ("runtime-type", typed("LogicalOr", "int32", "a", "b")),
        ("runtime-type", typed("LogicalAnd", "uint8", "a", "b")),
        ("and-of-numbers", changed("LogicalAnd", a=digits(4, 8), b=digits(4, 8))),
        ("or-of-floats", changed("LogicalOr", a=digits(2, 4), b=digits(2, 1))),
        ("pow-rank", changed("PowFusion", exponent=constant(listed([[[2]]])))),
        ("pow-integer-exponent", changed("PowFusion", exponent=constant(listed(2, "int32")))),
        ("pow-mixed-signs", single("PowFusion", (16,), np.resize(np.float32([2, -1]), 16))),
        ("runtime-dtype", typed("ScatterNdUpdate", "bool", "x", "updates")),
        ("runtime-dtype", typed("Gather", "uint8", "x")),
        ("runtime-dtype", typed("ScatterNd", "int64", "indices")),
        ("runtime-dtype", typed("Transpose", "int64", "x")),
        ("runtime-dtype", typed("ReduceFusion", "int64", "x")),
        ("runtime-dtype", typed("StridedSlice", "bool", "x")),
        ("negative-coordinate", single("GatherNd", (3, 4), [[-1, 1]])),
        ("negative-coordinate", single("ScatterNd", [[1], [-1], [0]], (3, 4), shape=(3, 4))),
        ("scatter-lone-index", single("ScatterNdUpdate", (4, 3), [1], (3,))),
        ("select-values", changed("Select", if_false=cells(4))),
        ("quant-cast-types", single("QuantDTypeCast", (2, 3), src_t=43, dst_t=43)),
        ("uint8-kernel", quantised("Activation", (2, 3), dtype="uint8", activation_type="RELU")),
        ("int8-mixed-types", mixed()),
        ("int8-kernel", quantised("Neg", (2, 3))),
        ("int8-kernel", quantised("Activation", (2, 3), activation_type="GELU")),
        ("int8-kernel", choosing_int8()),
        ("int8-fixed-output", quantised("Softmax", (2, 3), out=(0.01, 0), axis=(-1,))),
        ("int8-fixed-output", quantised("L2NormalizeFusion", (2, 3), out=(0.02, 0), axis=(1,))),
        ("int8-zero-bytes", quantised("Triu", (3, 3), into=(0.1, 9), out=(0.1, 9), k=0)),
        ("int8-pad-rank", quantised("PadFusion", (2, 3), paddings=(1, 1, 2, 0))),
        ("int8-cubic", quantised("Resize", image, method="CUBIC", new_height=6, new_width=6)),
        ("int8-transposed-convolution", int8_filters("Conv2dTransposeFusion", group=1, kernel_size=(2, 2), **window)),
        ("quantised-weights", int8_filters("FullConnection")),
        ("fake-quant-kernel", changed("FakeQuantWithMinMaxVars")),
        ("runtime-dtype", changed("QuantDTypeCast", dst_t=33)),
        ("dynamic-channels", changed("DynamicQuant", activation_channel=True, prefer_axis=0)),
        ("training-only", changed("AbsGrad")),
        ("affine-batch", affine(2)),
        ("block-limit", single("BatchToSpace", (8, 1, 1, 1), block_size=(2, 2, 2), crops=((0, 0),) * 3)),
        ("slice-ellipsis", changed("StridedSlice", ellipsis_mask=2)),
        ("slice-zero-stride", changed("StridedSlice", strides=(0, 1), shrink_axis_mask=1)),
        ("slice-axes-new-axis", single("StridedSlice", (2, 6), [0], [1], [0], [1], new_axis_mask=1)),
        ("runtime-rank", single("ReverseSequence", (2, 3, 1, 2, 2, 2), seq_lengths=(3, 2), seq_dim=1, batch_dim=0)),
        ("runtime-rank", single("TileFusion", (2,) + (1,) * 7, multiples=(2,) * 8)),
        ("runtime-negative-axis", changed("SplitWithOverlap", split_dim=-2)),
        ("runtime-negative-axis", changed("SliceFusion", axes=(0, -1))),
        (
            "split-one-part",
            changed("SplitWithOverlap", number_split=1, ratio=(1,), extend_top=(0,), extend_bottom=(0,), outputs=1),
        ),
        ("no-axes", changed("ReverseV2", axis=())),
        ("empty-constant", changed("Transpose", perm=np.zeros(0, "int32"))),
        ("empty-constant", single("BroadcastTo", (), np.zeros(0, "int32"))),
        ("no-axes", single("Unsqueeze", (2, 1), axis=())),
        ("tile-zero", changed("TileFusion", multiples=(1, 0))),
        ("l2-no-axes", changed("L2NormalizeFusion", axis=None)),
        ("ignored-activation", changed("L2NormalizeFusion", activation_type="TANH")),
        ("instance-norm-rank", changed("InstanceNorm", x=digits(1, 2, 5)._replace(**NCHW))),
        ("instance-norm-rank", changed("InstanceNorm", x=digits(1, 5, 2))),
        ("instance-norm-rank", changed("InstanceNorm", x=digits(1, 2, 2, 3, 2))),
        ("lrn-radius", changed("LRN", depth_radius=0)),
        ("global-no-strides", single("AvgPoolFusion", image, **{"global": True})),
        ("global-pads", single("AvgPoolFusion", image, pad=(1, 1, 1, 1), **pool)),
        ("global-pads", single("AvgPoolFusion", image, pad=(1, 0, 1, 0), **pool)),
        (None, single("MaxPoolFusion", image, pad=(1, 1, 1, 1), **pool)),
        ("gru-lengths", changed("GRU", lengths=(2, 3), **gru)),
        ("gru-short-backwards", changed("GRU", lengths=(2,), **both_ways)),
        ("reduce-to-end-keep", changed("ReduceFusion", reduce_to_end=True, keep_dims=True)),
        ("reduce-integer-mode", typed("ReduceFusion", "int32", "x", mode="ReduceSumSquare")),
        ("reduce-integer-refused", typed("ReduceFusion", "int32", "x", mode="ReduceL2")),
        ("empty-constant", changed("ReduceFusion", axes=np.zeros(0, "int32"))),
        ("resize-nearest-border", single("Resize", (1, 2, 14, 1), new_height=2, new_width=4, **nearest)),
        ("resize-one-corner", changed("Resize", new_height=1)),
        ("resize-size-type", changed("Resize", size=np.array([4, 7], "int64"))),
        ("shared-weights", sharing_filters(8, 16)),
        ("shared-weights", sharing_filters(16, 16, strides=(2, 1))),
        (None, sharing_filters(4, 8)),
        ("shared-weights", sharing_matrix(transposed=True)),
        (None, sharing_matrix(transposed=False)),
        ("sums-fused", summing_parts()),
        ("sums-fused", summing_parts(summed=2, batch=-1)),
        ("sums-fused", summing_parts(leading=True)),
        (None, summing_parts(batch=-1)),
        (None, summing_parts(axis=-2)),
        (None, summing_parts(reverse=True)),
        ("depthwise-narrow", strip(rows=1)),
        (None, strip(rows=3)),
        (None, expanding()),
        ("shape-division", halving(7, factor=2)),
        (None, halving(8, factor=2)),
        ("shape-division", chunking(3)),
        (None, chunking(2)),
        ("late-label", mixed_labels(batch=-1)),
        ("late-label", mixed_labels(shape_by="StridedSlice")),
        (None, mixed_labels(shape_by="Gather")),
        (None, mixed_labels()),
    ]


def fresh():
    return as_fresh("corners", models())
