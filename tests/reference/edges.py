"""Models on either side of a quirk's condition, which changing an example's sizes and parameters does not reach."""

import numpy as np

import engine
from engine.opdef.samples import cells, constant, digits, listed
from engine.ops import OPERATORS
from tests.reference.fresh import Fresh


def changed(kind, **changes):
    """A dict changes fields of the example's own tensor."""
    recipe = dict(OPERATORS[kind].example)
    for name, change in changes.items():
        recipe[name] = recipe[name]._replace(**change) if isinstance(change, dict) else change
    return engine.example(kind, recipe)


def fed(net, *outputs):
    model = net.model(*outputs)
    return model, [digits(*x.shape, low=1, high=9, dtype=x.dtype.name).array(x.index) for x in model.inputs]


def _int8(kind, *constants, inputs=1, outputs=1, quantised=True, **parameters):
    net = engine.Builder(kind)
    given = [net.quantise(net.input(f"x{place}", (3, 8)), [0.1], [0]) for place in range(inputs)]
    made = net.add_many(kind, kind, outputs, *given, *constants, **parameters)
    if quantised:
        net.quantise(made[0], [0.1], [0])
    return fed(net, *made)


def _calling(switched=True, read=False, **parameters):
    net = engine.Builder("calling")
    x, functions = net.input("x", (2, 3)), []
    for kind in ("Neg", "Square")[: 1 + switched]:
        with net.inside(number := net.subgraph(kind)):
            net.add(kind, kind, net.input(f"{kind}_x", (2, 3)))
        functions.append(net.add("PartialFusion", f"to_{kind}", x, sub_graph_index=number))
    chosen = net.add("Switch", "switch", net.input("flag", (), "bool"), *functions) if switched else functions[0]
    y = net.add("Call", "call", chosen, **parameters)
    return fed(net, net.add("Abs", "after", y) if read else y)


def _filling(writes, reserved=(2,), stacked=(2,)):
    net = engine.Builder("filling")
    x = net.input("x", (2,))
    items = net.add("TensorListReserve", "reserve", element_shape=reserved, num_elements=3, element_dtype=43)
    for index in writes:
        items = net.add("TensorListSetItem", f"write{index}", items, x, index=index)
    return fed(net, net.add("TensorListStack", "stack", items, element_shape=stacked, num_elements=-1))


def _unread(also_read):
    net = engine.Builder("unread")
    net.input("unread", (2,))
    return fed(net, net.add("Neg", "neg", net.input("x", (2,)) if also_read else np.ones(2, "f4")))


def _squaring(read_later, reshaped=False, computed=True):
    net = engine.Builder("squaring")
    x = net.input("x", (2, 3))
    x = net.add("Neg", "neg", x) if computed else x
    earlier = net.add("Abs", "earlier", x)
    flat = net.add("Reshape", "flat", x, shape=(6,)) if reshaped else x
    total = net.add("ReduceFusion", "total", flat, mode="ReduceSumSquare")
    y = net.add("DivFusion", "share", x, total) if read_later else total
    return fed(net, net.add("AddFusion", "sum", earlier, y))


def _scattering(kind, index_shape, update_shape):
    indices = constant(cells(*index_shape)._replace(dtype="int32"))
    target = {"shape": (4, 3)} if kind == "ScatterNd" else {"x": cells(4, 3)}
    return changed(kind, indices=indices, updates=cells(*update_shape), **target)


def models():
    """The rule that must warn, or None where the runtime agrees and nothing may, then the model and its inputs."""
    variable, nchw, wide = {"constant": False}, {"format": "NCHW"}, {"dtype": "int64"}
    maximum = {"x": listed([[-3, -1, -2]]), "mode": "ReduceMax"}
    whole = {"global": True, "pad_mode": "SAME", "strides": (1, 1)}
    return [
        ("no-input-read", changed("Range")),
        ("no-input-read", _unread(also_read=False)),
        (None, _unread(also_read=True)),
        ("call-without-switch", _calling(switched=False)),
        ("call-returns", _calling(read=True)),
        (None, _calling(read=True, is_tail_call=False)),
        ("switch-layer-index", changed("SwitchLayer", index=listed(0, "int32"))),
        ("list-of-scalars", changed("TensorListFromTensor", x=cells(3), element_shape=())),
        ("list-unwritten", _filling([1], reserved=-1)),
        ("list-other-shape", changed("TensorListReserve", item=cells(3))),
        ("list-other-shape", changed("TensorListReserve", item=cells(2, 2), element_shape=-1)),
        ("list-open-shape", _filling([0, 1, 2], reserved=-1, stacked=-1)),
        (None, _filling([0, 1, 2], reserved=-1)),
        (None, _filling([0, 1, 2], stacked=-1)),
        ("reduce-max-negative", changed("ReduceFusion", axes=(0, 1), **maximum)),
        (None, changed("ReduceFusion", axes=(1, 0), **maximum)),
        (None, changed("ReduceFusion", axes=(0,), **maximum)),
        ("reduce-overwrites-input", _squaring(read_later=True)),
        ("reduce-overwrites-input", _squaring(read_later=True, reshaped=True)),
        ("reduce-overwrites-input", _squaring(read_later=True, reshaped=True, computed=False)),
        (None, _squaring(read_later=False)),
        ("runtime-layout", changed("PriorBox", features=nchw, image=nchw)),
        ("computed-bias", changed("FullConnection", bias=variable)),
        ("runtime-index-dtype", changed("Gather", indices={"dtype": "uint8"})),
        ("global-same", changed("AvgPoolFusion", **whole)),
        (None, changed("MaxPoolFusion", **whole)),
        (None, changed("SubFusion", activation_type="LINEAR")),
        ("computed-bias", changed("Conv2DFusion", bias=cells(1))),
        ("computed-bias", changed("Conv2dTransposeFusion", bias=cells(1))),
        ("transposed-depthwise-dilation", changed("Conv2dTransposeFusion", dilation=(1, 2))),
        ("runtime-rank", changed("FullConnection", x=cells(4), use_axis=False)),
        ("runtime-needs-constant", changed("BatchNorm", mean=variable)),
        ("runtime-needs-constant", changed("GRU", w=variable)),
        ("runtime-layout", changed("ROIPooling", x=nchw)),
        ("runtime-layout", changed("CropAndResize", x=nchw)),
        ("runtime-layout", changed("LRN", x=nchw)),
        ("runtime-index-dtype", changed("NLLLoss", labels=wide)),
        ("runtime-index-dtype", changed("SparseReshape", indices=wide)),
        ("runtime-parameter-dtype", changed("ReduceFusion", axes=np.array([1], "int64"))),
        ("runtime-parameter-dtype", changed("TopKFusion", k=np.array(2, "int64"))),
        ("runtime-dtype", changed("PriorBox", features=wide, image=wide)),
        ("runtime-dtype", changed("SparseFillEmptyRows", values=wide, default=wide)),
        ("runtime-dtype", changed("Unique", x={"dtype": "bool"})),
        ("cast-unsized", changed("Cast", dst_type=31)),
        ("slice-negative-mask", changed("StridedSlice", end_mask=-1)),
        ("scatter-update-axes", _scattering("ScatterNd", (2, 2, 1), (2, 2, 3))),
        (None, _scattering("ScatterNd", (4, 1), (4, 3))),
        (None, _scattering("ScatterNdUpdate", (2, 2, 1), (2, 2, 3))),
        (None, _scattering("TensorScatterAdd", (2, 2, 1), (2, 2, 3))),
        ("int8-top-k", _int8("TopKFusion", outputs=2, k=2, axis=1)),
        ("int8-several-best", _int8("ArgMaxFusion", axis=1, top_k=2, out_max_value=True)),
        (None, _int8("ArgMaxFusion", axis=1, top_k=1, out_max_value=True)),
        ("int8-comparison", _int8("Less", inputs=2, quantised=False)),
        ("int8-gather-nd", _int8("GatherNd", [[1, 0]])),
        ("int8-unmarked", _int8("Gather", [1], axis=0)),
        (None, _int8("Gather", [1], axis=0, quant_type="QUANT_ALL")),
    ]


def as_fresh(group, models):
    return [
        (rule, Fresh(group, f"{model.name}: {rule or 'no quirk'}.", engine.to_bytes(model), inputs))
        for rule, (model, inputs) in models
    ]


def fresh():
    return as_fresh("edges", models())
